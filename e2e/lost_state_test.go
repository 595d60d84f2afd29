package e2e

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"valkey-tls-operator/e2e/kit"
)

// guardedPair starts a primary and a replica with the user admin, under the certificate in the Secret "tls".
func guardedPair(e *kit.Case) (c *kit.Cluster, leaf *kit.Cert) {
	e.Helper()
	leaf = toSecret(e, "root")()
	password := newPasswords(e, "c-users", "admin")["admin"]
	c = e.Cluster("c", `{shards: 1, replicas: 1, users: [`+adminUser+`], config: {maxmemory-policy: allkeys-lru},
		tls: {enabled: true, existingSecret: tls, rotation: {strategy: Reload}}}`)
	c.User, c.Password = "admin", password
	c.AwaitServing(leaf)
	return c, leaf
}

// asItIsNow notes the nodes' users and settings, the serving Secret and the CA ConfigMap. The result checks that they are the same.
func asItIsNow(e *kit.Case, c *kit.Cluster) (unchanged func() error) {
	look := func() map[string]string {
		seen := map[string]string{}
		for kind, name := range map[string]string{"Secret": c.Object("serving"), "ConfigMap": c.Object("ca")} {
			if object, err := e.Get(kind, name); err == nil {
				seen[kind+" "+name] = object.GetResourceVersion()
			}
		}
		for _, node := range c.MustNodes() {
			seen["the users of "+node.Name] = fmt.Sprint(node.Do("ACL", "LIST").Result())
			for _, setting := range []string{"maxmemory-policy", "tls-cert-file", "tls-ca-cert-file"} {
				seen[setting+" of "+node.Name] = node.Config(setting)
			}
		}
		return seen
	}
	before := look()
	return func() (err error) {
		now := look()
		for what := range now {
			if now[what] != before[what] {
				err = errors.Join(err, fmt.Errorf("%s: changed", what))
			}
		}
		return errors.Join(err, kit.Same("the number of things seen", len(now), len(before)))
	}
}

func TestLostStateOpensNothing(t *testing.T) {
	e := kit.New(t)
	operator := e.OwnOperator()
	c, leaf := guardedPair(e)
	record, writes := c.Record(), c.Load()
	closed := watchForStrangers(e, c)

	for _, loss := range []struct {
		how    string
		damage func()
	}{
		{"deleted", func() { e.Delete("Secret", c.Object("serving")) }},
		{"garbled", func() { e.Patch("Secret", c.Object("serving"), `{stringData: {state.json: "{nonsense"}}`) }},
	} {
		e.Step("with no operator, the serving Secret is %s and the passwords are deleted", loss.how)
		operator.Stop()
		loss.damage()
		e.Delete("Secret", "c-users")
		unchanged := asItIsNow(e, c)
		operator.Start()
		c.AwaitCondition("Degraded=True")
		e.Consistently(3*time.Second, "nothing is changed", unchanged)
		c.AwaitCondition("Degraded=True/StateLost", "c-users")

		e.Step("the passwords are back")
		e.Secret("c-users", kit.Data{"admin": []byte(c.Password)})
		c.AwaitCondition("Degraded=False")
		c.AwaitEvent("StateRebuilt")
		c.AwaitServing(leaf)
	}
	c.Relink()
	e.Must(errors.Join(closed(), record.NoRestart()))
	writes.ExpectClean()
}

func TestLostStateKillsNoServerAndStillFailsOver(t *testing.T) {
	kit.LabOnly(t)
	e := kit.NewSlow(t)
	operator := e.OwnOperator()
	c, leaf := guardedPair(e)
	keys, record := c.Fill(200, 0), c.Record()
	primary, heir := c.Primary(0), c.Replica(0)

	e.Step("with no operator, the serving Secret and the certificate are deleted")
	operator.Stop()
	e.Delete("Secret", c.Object("serving"))
	e.Delete("Secret", "tls")
	unchanged := asItIsNow(e, c)
	operator.Start()
	c.Await("has noticed", func(s kit.Status) bool { return !s.Has("TLSReady=True") || s.Has("Degraded=True") })
	e.Consistently(5*time.Second, "nothing is changed", unchanged)
	c.AwaitCondition("Degraded=True/StateLost", "tls")
	e.Must(record.NoRestart())

	e.Step("the primary is lost too, and its new pod has nothing to start from")
	c.Destroy(primary.Pod)
	awaitPromoted(e, heir)
	keys.ExpectIntact()

	e.Step("the certificate is back")
	e.Secret("tls", leaf.Data())
	c.AwaitEvent("StateRebuilt")
	c.AwaitHealed()
	c.AwaitCondition("Degraded=False")
	c.Relink()
	e.Equal("the heir's container", c.Primary(0).Status.ContainerStatuses[0].ContainerID, heir.Status.ContainerStatuses[0].ContainerID)
	e.Must(c.Answers(c.WithPassword("", ""), "NOAUTH", "PING"))
	keys.ExpectIntact()
}

func TestLostStateLeavesNoCertificateOfARemovedUser(t *testing.T) {
	e := kit.NewSlow(t)
	operator := e.OwnOperator()
	e.Issuer("ca", kit.NewCA("root"))
	const kept, removed = `{name: kept, certificate: {secretName: kept}}`, `{name: Removed, certificate: {secretName: removed}}`
	c := e.Cluster("c", `{shards: 1, tls: {enabled: true, issuerRef: {name: ca}}, users: [`+kept+`, `+removed+`]}`)
	c.Await("has settled", kit.Status.Settled)
	e.MustGet("Secret", "removed")
	before := e.MustGet("Secret", "kept").GetUID()

	e.Step("with no operator, the serving Secret is deleted and a user is removed")
	operator.Stop()
	e.Delete("Secret", c.Object("serving"))
	c.Patch(`{users: [` + kept + `]}`)
	operator.Start()

	e.AwaitGone("Secret", "removed")
	e.Eventually("the nodes' Certificate and the other user's are left", func() error {
		return kit.Same("the number of Certificates", len(e.List("Certificate")), 2)
	})
	c.Await("has settled", kit.Status.Settled)
	e.Equal("the other user's Secret", e.MustGet("Secret", "kept").GetUID(), before)
}
