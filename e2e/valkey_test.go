package e2e

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"valkey-tls-operator/e2e/kit"
	"valkey-tls-operator/e2e/kit/load"
)

// issued starts a resource "c" of that kind under TLS with these further fields of its spec, and waits until it serves.
func issued(e *kit.Case, kind, fields string) *kit.Cluster {
	e.Helper()
	e.Issuer("ca", kit.NewCA("root"))
	c := e.Make(kind, "c", `{tls: {enabled: true, issuerRef: {name: ca}}, `+fields+`}`)
	c.AwaitServing(c.AwaitIssued(nil))
	return c
}

func TestValkeyServesAnOrdinaryApplication(t *testing.T) {
	e := kit.New(t)
	c := issued(e, kit.Valkey, `replicas: 1`)
	keys, writes := c.Fill(200, 0), c.Load()
	e.Equal("status.primary", c.Status().Primary, c.Primary(0).Name)

	e.Step("the binding is all that a plain client needs, and commands may span keys")
	app := clientOf(e, boundTarget(e, c))
	_, err := app.TxPipelined(e.Context(), func(tx redis.Pipeliner) error {
		tx.Set(e.Context(), "apple", "red", 0)
		tx.Set(e.Context(), "pear", "green", 0)
		return nil
	})
	e.Must(err)
	e.Equal("MGET", app.MGet(e.Context(), "apple", "pear").Val(), []any{"red", "green"})

	e.Step("nobody gets in without the generated password, and it cannot administer")
	e.Must(c.Answers(c.WithPassword("", ""), "NOAUTH", "PING"))
	for _, command := range []string{"CONFIG GET primaryauth", "ACL SETUSER intruder", "REPLICAOF NO ONE"} {
		e.Contains("the answer to "+command, fmt.Sprint(app.Do(e.Context(), words(command)...).Err()), "NOPERM")
	}
	awaitReadsFromReplica(e, c, "apple", "red")

	e.Step("a renewal is a reload, which not even a client with no retries notices")
	strict, record, stillOpen := c.LoadWith(c.Target(), load.Options{NoRetry: true}), c.Record(), c.Hold()
	c.AwaitServing(c.Renew())
	c.Relink()
	e.Must(errors.Join(stillOpen(), record.NoRestart(), record.AlwaysReady()))
	strict.ExpectClean()

	e.Step("a switchover on request moves both Services")
	c.Switchover()
	e.Equal("status.primary", c.Status().Primary, c.Primary(0).Name)
	awaitReadsFromReplica(e, c, "apple", "red")
	e.Must(record.NoRestart())

	e.Step("a renewal by restart")
	c.Patch(`{tls: {rotation: {strategy: RollingRestart}}}`)
	c.AwaitSettled()
	record = c.Record()
	leaf := c.Renew()
	c.AwaitServing(leaf)
	c.Relink()
	e.Must(errors.Join(record.OrderedRoll(), record.AlwaysReady()))
	awaitValkeyNodes(e, c, leaf)
	writes.ExpectClean()
	keys.ExpectIntact()

	if kit.Lab == "" {
		return
	}
	e.Step("the primary is killed, and comes straight back empty")
	writes, heir := c.LoadWith(c.Target(), confirmedWrites), c.Replica(0)
	c.Crash(c.Primary(0).Pod)
	c.AwaitHealed()
	e.Equal("the primary", c.Primary(0).ID, heir.ID)
	keys.ExpectIntact()
	writes.AwaitWrites()
	writes.ExpectNoLoss()
}

func TestValkeyStandaloneKeepsItsKeysWithNoVolume(t *testing.T) {
	e := kit.New(t)
	c := e.Valkey("c", `{}`)
	c.AwaitSettled()
	keys, writes, record := c.Fill(200, 0), c.Load(), c.Record()

	e.Step("there is nobody to switch over to")
	c.RequestSwitchover()
	c.AwaitEvent("Warning/SwitchoverRefused")

	e.Step("a restart goes through a temporary replica")
	old := c.Primary(0)
	c.Annotate("valkey.io/restart-requested", "1")
	c.AwaitReplaced(old.Pod)
	c.AwaitHealed()
	c.AwaitEvent("TemporaryReplica")
	keys.ExpectIntact()

	e.Step("it gains a replica, which takes over")
	c.Patch(`{replicas: 1}`)
	c.AwaitSettled()
	c.Switchover()

	e.Step("and loses it again, although the pod that has to go is the primary")
	c.Patch(`{replicas: 0}`)
	e.Equal("status.primary", c.AwaitSettled().Primary, "valkey-c-0")
	e.Must(record.AlwaysReady())
	keys.ExpectIntact()
	writes.ExpectClean()

	e.Delete(c.Kind, c.Name)
	awaitOnlyLeft(e)
}

// boundTarget is an application that has nothing but the binding Secret as it is now.
func boundTarget(e *kit.Case, c *kit.Cluster) load.Target {
	e.Helper()
	binding, err := e.ReadSecret(c.Status().Binding.Name)
	e.Must(err)
	target := load.Target{
		Mode: load.Plain, Address: fmt.Sprintf("%s:%s", binding["host"], binding["port"]),
		User: string(binding["username"]), Password: string(binding["password"]), Dial: c.Target().Dial,
	}
	if shards, pooled := binding["shards"]; pooled {
		target.Mode, target.Address = load.Ring, string(shards)
	}
	if string(binding["ssl"]) == "true" {
		target.Roots = func(context.Context) ([]byte, error) { return binding["ca.crt"], nil }
	}
	return target
}

// clientOf waits until target can be written to, and gives a client that lasts as long as the case.
func clientOf(e *kit.Case, target load.Target) redis.UniversalClient {
	e.Helper()
	e.Eventually("a client can write", func() error { return kit.Write(target) })
	client := target.Client()
	e.Cleanup(func() { client.Close() })
	return client
}

// awaitReadsFromReplica waits until new connections to the replicas Service all reach the only replica, and find the key.
func awaitReadsFromReplica(e *kit.Case, c *kit.Cluster, key, want string) {
	e.Helper()
	replica := c.Replica(0)
	read := func() error {
		client := c.ReplicasTarget(0).Client()
		defer client.Close()
		info, infoErr := client.Info(e.Context(), "server").Result()
		value, err := client.Get(e.Context(), key).Result()
		return errors.Join(infoErr, err, kit.Same("it is the replica", strings.Contains(info, replica.ID), true), kit.Same(key, value, want))
	}
	e.Eventually("the replicas Service leads to "+replica.Name+" alone", func() error {
		// A Service that had the primary too would pass this once in 256 times.
		for range 8 {
			if err := read(); err != nil {
				return err
			}
		}
		return nil
	})
}

// awaitValkeyNodes waits until each pod has a ValkeyNode that says what its server does, and there is no other.
// In plaintext, leaf is nil.
func awaitValkeyNodes(e *kit.Case, c *kit.Cluster, leaf *kit.Cert) {
	e.Helper()
	var fingerprint, notAfter string
	if leaf != nil {
		fingerprint, notAfter = leaf.Fingerprint(), leaf.NotAfter.UTC().Format(time.RFC3339)
	}
	var want []string
	for _, node := range c.MustNodes() {
		info, err := node.Fields("INFO", "server")
		e.Must(err)
		want = append(want, strings.Join([]string{
			node.Name, node.Name, node.Role, fmt.Sprint(node.Shard), "true", node.Status.PodIP, info["valkey_version"], fingerprint, notAfter,
		}, " "))
	}
	slices.Sort(want)
	e.Eventually("the ValkeyNodes show the pods", func() error {
		var shown []string
		for _, object := range e.List(kit.ValkeyNode) {
			row := object.GetName()
			for _, field := range []string{"podName", "role", "shard", "ready", "podIP", "version", "certificate.fingerprint", "certificate.notAfter"} {
				row += " " + object.Field("status."+field)
			}
			shown = append(shown, row)
		}
		slices.Sort(shown)
		return kit.Same("the list", shown, want)
	})
}
