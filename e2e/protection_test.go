package e2e

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"valkey-tls-operator/e2e/kit"
)

func TestProbesPassWhenEveryConnectionIsTaken(t *testing.T) {
	e := kit.NewSlow(t)
	c := e.Cluster("c", `{shards: 1, replicas: 1, config: {maxclients: "20"}}`)
	c.AwaitSettled()
	keys, record := c.Fill(100, 0), c.Record()

	for _, node := range c.MustNodes() {
		e.Step("the %s is full", node.Role)
		release := takeEveryConnection(e, node)
		// kubelet would take two minutes to act on these.
		server := node.Spec.Containers[0]
		for _, probe := range [][]string{server.LivenessProbe.Exec.Command, server.ReadinessProbe.Exec.Command} {
			e.Kubectl(append([]string{"exec", node.Name, "--"}, probe...)...)
		}
		e.Equal("a further client is served", node.Do("PING").Err() == nil, false)
		release()
	}
	c.AwaitHealed()
	e.Must(record.NoRestart())
	keys.ExpectIntact()
}

// takeEveryConnection connects until the node has been refusing for a second,
// since a probe or the operator may hold a place for a moment.
func takeEveryConnection(e *kit.Case, node kit.Node) (release func()) {
	e.Helper()
	var closers []func() error
	for lastServed := time.Now(); time.Since(lastServed) < time.Second; {
		client := node.Client()
		if client.Ping(e.Context()).Err() == nil {
			closers, lastServed = append(closers, client.Close), time.Now()
			e.Must(kit.Same("more clients than maxclients", len(closers) > 100, false))
		} else {
			client.Close()
			time.Sleep(50 * time.Millisecond)
		}
	}
	return func() {
		for _, closeClient := range closers {
			e.Must(closeClient())
		}
		e.Eventually(node.Name+" has room again", func() error { return node.Do("PING").Err() })
	}
}

func TestAMemoryLimitEvictsKeysAndKillsNothing(t *testing.T) {
	e := kit.New(t)
	c := e.Cluster("c", `{shards: 1, resources: {limits: {memory: 100Mi}}, config: {maxmemory-policy: allkeys-lru}}`)
	c.AwaitSettled()
	node, record := c.Primary(0), c.Record()
	e.Equal("maxmemory", node.Config("maxmemory"), strconv.Itoa(60<<20))

	e.Step("three times the limit is written")
	client, value := node.Client(), strings.Repeat(".", 100<<10)
	defer client.Close()
	for n := range 3000 {
		e.Must(client.Set(e.Context(), fmt.Sprint("key:", n), value, 0).Err())
	}
	e.Must(record.NoRestart())

	e.Step("a node that runs with no maxmemory is warned of, and left as it is")
	e.Must(node.Do("CONFIG", "SET", "maxmemory", 0).Err())
	c.Wake()
	c.AwaitEvent("Warning/MaxmemoryUnset")
	e.Consistently(2*time.Second, "that is no fault", func() error {
		return kit.Same("Degraded", c.Status().Has("Degraded=True"), false)
	})
	e.Equal("maxmemory", node.Config("maxmemory"), "0")
	e.Must(record.NoRestart())
}
