package e2e

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"valkey-tls-operator/e2e/kit"
	"valkey-tls-operator/e2e/kit/load"
)

func TestValkeyIsDrained(t *testing.T) {
	kit.Slow(t)
	e := kit.NewExclusive(t)
	c := issued(e, kit.Valkey, `replicas: 0`)
	keys, writes, record := c.Fill(200, 0), c.Load(), c.Record()

	e.Step("an only copy moves through a temporary replica")
	drainPrimary(e, c)
	c.AwaitEvent("TemporaryReplica")

	e.Step("a primary hands over to its replica")
	c.Patch(`{replicas: 1}`)
	c.AwaitSettled()
	drainPrimary(e, c)

	e.Must(record.AlwaysReady())
	keys.ExpectIntact()
	writes.ExpectClean()
}

func TestValkeyReplicasGoUpAndDown(t *testing.T) {
	e := kit.NewSlow(t)
	c := issued(e, kit.Valkey, `replicas: 0`)
	leaf, keys, writes, record := c.AwaitIssued(nil), c.FillMixed(2000, 1000), c.Load(), c.Record()
	scaleTo := func(replicas int) {
		e.Helper()
		e.Step("to %d replicas", replicas)
		c.Patch(fmt.Sprintf(`{replicas: %d}`, replicas))
		c.AwaitServing(leaf)
		awaitValkeyNodes(e, c, leaf)
		keys.ExpectIntact()
	}

	scaleTo(2)
	e.Must(record.NoRestart())

	e.Step("both replicas follow a new primary, which then has to go")
	c.Switchover()
	c.Relink()
	scaleTo(0)

	scaleTo(1)
	e.Must(clientOf(e, c.Target()).Set(e.Context(), "apple", "red", 0).Err())
	awaitReadsFromReplica(e, c, "apple", "red")
	e.Must(record.AlwaysReady())
	writes.ExpectClean()
}

func TestValkeyChangesItsCAByReload(t *testing.T) {
	e := kit.NewSlow(t)
	c := issued(e, kit.Valkey, `replicas: 1`)
	old := c.AwaitIssued(nil)
	writes, strict := c.Load(), c.LoadWith(c.Target(), load.Options{NoRetry: true})
	record, stillOpen := c.Record(), c.Hold()

	e.Issuer("other", kit.NewCA("other"))
	changeCA(e, c, old, func() *kit.Cert {
		c.Patch(`{tls: {issuerRef: {name: other}}}`)
		return c.AwaitIssued(old)
	}, nil)

	e.Must(errors.Join(record.NoRestart(), record.AlwaysReady(), stillOpen()))
	e.Eventually("the binding has the new root", func() error { return kit.Write(boundTarget(e, c)) })
	writes.ExpectClean()
	strict.ExpectClean()
}

func TestValkeySwitchesToTLSAndBack(t *testing.T) {
	e := kit.NewSlow(t)
	leaf := kit.NewCA("root").Leaf(e.ValkeyNames("c"))
	e.Secret("tls", leaf.Data())
	c := e.Valkey("c", `{replicas: 1}`)
	c.AwaitSettled()
	keys := c.FillMixed(200, 0)

	e.Step("on one port, clients have to switch too, and lose nothing")
	writes := c.LoadWith(c.Target(), kit.Reconnecting)
	c.Patch(`{tls: {enabled: true, existingSecret: tls}}`)
	awaitMode(e, c, "TLS")
	e.Must(c.Serves(leaf))
	expectOnlyTLS(e, c)
	writes.ExpectNoLoss()

	e.Step("and back")
	writes = c.LoadWith(c.Target(), kit.Reconnecting)
	c.Patch(`{tls: {enabled: false}}`)
	awaitMode(e, c, "Plaintext")
	expectOnlyPlaintext(e, c)
	writes.ExpectNoLoss()

	e.Step("on two ports no client is disturbed, and both follow a switchover")
	plain := c.LoadWith(c.PlainTarget(), kit.Reconnecting)
	c.Patch(`{tls: {enabled: true, port: 6380, allowPlaintext: true}}`)
	awaitMode(e, c, "Mixed")
	secure := c.LoadWith(c.TLSTarget(6380), kit.Reconnecting)
	c.Switchover()
	plain.ExpectClean()

	e.Step("the plaintext port closes")
	c.Patch(`{tls: {allowPlaintext: false}}`)
	awaitMode(e, c, "TLS")
	expectOnlyTLS(e, c)
	secure.ExpectClean()
	keys.ExpectIntact()
}

func TestValkeyUsersReplaceTheGeneratedPassword(t *testing.T) {
	e := kit.NewSlow(t)
	c := e.Valkey("c", `{replicas: 1}`)
	c.AwaitSettled()
	generated, record := boundTarget(e, c), c.Record()

	e.Step("the first users switch default off")
	passwords := newPasswords(e, "c-users", "admin", "app")
	setUsers(c, adminUser, `{name: app, keys: {readWrite: ["load:*", probe]}, commands: {allow: ["@read", "@write", "@connection"]}}`)
	c.User, c.Password = "admin", passwords["admin"]
	c.AwaitSettled()
	app := c.WithPassword("app", passwords["app"])
	e.Must(errors.Join(c.Answers(generated, "WRONGPASS", "PING"), c.Answers(app, "NOPERM", "GET", "other")))
	e.Eventually("the binding has no password", func() error { return kit.Same("it has one", boundTarget(e, c).Password != "", false) })

	e.Step("a user's client follows a switchover")
	writes := c.LoadWith(app, kit.Reconnecting)
	c.Switchover()
	writes.ExpectClean()

	e.Step("a new password reaches both nodes")
	awaitLogin(e, c, "app", changePassword(e, "c-users", "app"))
	e.Must(c.Answers(app, "WRONGPASS", "PING"))

	e.Step("with no user left, default has a generated password again")
	c.Patch(`{users: null}`)
	c.User, c.Password = "", ""
	c.AwaitSettled()
	e.Must(errors.Join(c.Answers(c.WithPassword("", ""), "NOAUTH", "PING"), kit.Write(boundTarget(e, c)), record.NoRestart()))

	e.Step("which its owner can change, to any text")
	const chosen = "a b@c/d"
	e.Patch("Secret", c.Object("operator"), `{stringData: {default-password: "`+chosen+`"}}`)
	e.Eventually("the binding has it", func() error { return kit.Same("it has", boundTarget(e, c).Password == chosen, true) })
	e.Eventually("it logs in", func() error { return kit.Write(boundTarget(e, c)) })
	e.Must(c.Answers(generated, "WRONGPASS", "PING"))
	binding, err := e.ReadSecret(c.Object("binding"))
	e.Must(err)
	options, err := redis.ParseURL(string(binding["uri"]))
	e.Must(errors.Join(err, kit.Same("the uri has it", options != nil && options.Password == chosen, true)))
}

func TestValkeyExporterFollowsBothRoles(t *testing.T) {
	e := kit.NewSlow(t)
	e.Issuer("ca", kit.NewCA("root"))
	c := e.MakeWithAdmin(kit.Valkey, "c", `replicas: 1, tls: {enabled: true, issuerRef: {name: ca}}, exporter: {enabled: true}`)
	c.AwaitServing(c.AwaitIssued(nil))
	awaitScraped(e, c)

	e.Step("a switchover closes the old primary's connections, and restarts no exporter")
	record := c.Record()
	c.Switchover()
	awaitScraped(e, c)
	e.Must(record.NoRestart())
	for _, node := range c.MustNodes() {
		refusals, err := node.Do("ACL", "LOG").Slice()
		e.Must(err)
		if log := fmt.Sprint(refusals); strings.Contains(log, "_exporter") {
			e.Errorf("the ACL log of %s has %s", node.Name, log)
		}
	}
}

func TestValkeyThatNeedsItsReplicaIsUpgradedThroughOneMore(t *testing.T) {
	e := kit.NewSlow(t)
	c := issued(e, kit.Valkey, `replicas: 1, failover: {minReplicas: 1}, persistence: {size: 1Gi, reclaimPolicy: Delete}, image: "`+olderValkey+`"`)
	keys, writes, record := c.FillMixed(200, 0), c.Load(), c.Record()

	c.Patch(`{image: "` + newerValkey + `", config: {maxmemory-policy: volatile-lru}}`)
	c.AwaitEvent("TemporaryReplica")
	c.Await("runs the new version", func(s kit.Status) bool { return s.Version == "9.1.0" && s.Settled() })
	c.AwaitHealed()
	e.Equal("the pods", len(c.MustNodes()), 2)
	e.Equal("the minimum", c.Primary(0).Config("min-replicas-to-write"), "1")
	e.Equal("the setting", c.Replica(0).Config("maxmemory-policy"), "volatile-lru")
	e.Must(record.AlwaysReady())
	keys.ExpectIntact()
	writes.ExpectClean()
}

func TestValkeyRecoversFromExpiryAndFromLostState(t *testing.T) {
	kit.LabOnly(t)
	e := kit.NewSlow(t)
	operator := e.OwnOperator()
	ca := kit.NewCA("root")
	put := func(options ...kit.CertOption) *kit.Cert {
		leaf := ca.Leaf(e.ValkeyNames("c"), options...)
		e.Secret("tls", leaf.Data())
		return leaf
	}
	put()
	c := e.Valkey("c", `{replicas: 1, tls: {enabled: true, existingSecret: tls, requireClientCertificate: true}}`)
	c.ClientCert = ca.Client("app").Pair()
	c.AwaitSettled()
	keys, record := c.Fill(200, 0), c.Record()

	e.Step("the certificate expires while no operator runs")
	c.AwaitServing(put(kit.Valid(-time.Minute, lastMinute/2)))
	operator.Stop()
	e.Eventually("new clients fail", func() error { return kit.Same("failed", kit.Write(c.Target()) != nil, true) })
	fresh := put()
	operator.Start()
	c.AwaitServing(fresh)
	c.Relink()
	e.Must(record.NoRestart())

	e.Step("the serving Secret and the certificate are deleted, and then the primary is lost")
	s, password := succession{c, c.Primary(0), c.Replica(0)}, boundTarget(e, c).Password
	operator.Stop()
	e.Delete("Secret", c.Object("serving"))
	e.Delete("Secret", "tls")
	operator.Start()
	c.AwaitCondition("Degraded=True/StateLost", "tls")
	c.Destroy(s.old.Pod)
	e.Eventually("the heir leads", func() error { return errors.Join(s.promoted(), s.routed()) })
	keys.ExpectIntact()

	e.Step("the certificate is back, and the generated password is the same")
	e.Secret("tls", fresh.Data())
	c.AwaitEvent("StateRebuilt")
	c.AwaitHealed()
	e.Equal("the password has changed", boundTarget(e, c).Password != password, false)
	e.Must(c.Answers(c.WithPassword("", ""), "NOAUTH", "PING"))
	keys.ExpectIntact()
}

func TestLossIsReportedWithEveryRecordOfAValkeyGone(t *testing.T) {
	kit.LabOnly(t)
	e := kit.NewSlow(t)
	operator := e.OwnOperator()
	c := e.Valkey("c", `{replicas: 1}`)
	c.AwaitSettled()
	c.Fill(20, 0)
	pods := c.MustPods()

	e.Step("with no operator, all that names the primary is deleted, and so is every copy")
	operator.Stop()
	e.Delete("Secret", c.Object("serving"))
	e.Delete("Service", c.ClientService(0))
	e.Kubectl("annotate", "statefulset", c.ShardObject(0), kit.AppointmentAnnotation+"-")
	c.Destroy(pods...)

	e.Step("the last status tells that the shard had served")
	operator.Start()
	c.AwaitCondition("Degraded=True/DataLost", "shard 0")
	c.AwaitHealed()
}
