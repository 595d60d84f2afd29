package e2e

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"valkey-tls-operator/e2e/kit"
	"valkey-tls-operator/e2e/kit/load"
)

// lastMinute is long enough to deploy a certificate on a busy machine, and short enough to wait out.
const lastMinute = time.Minute

func TestOverdueRenewalIsReported(t *testing.T) {
	e := kit.NewSlow(t)
	e.AllowShortCertificates()
	ca := kit.NewCA("root")
	e.Issuer("ca", ca)
	c := e.Cluster("c", fmt.Sprintf(`{shards: 1, tls: {enabled: true, issuerRef: {name: ca}, certificate: {duration: %s}}}`, shortLife))
	first := c.AwaitIssued(nil)
	c.AwaitServing(first)

	e.Delete("Issuer", "ca")
	bringRenewalForward(c, first)
	status := c.AwaitCondition("TLSReady=False/RenewalOverdue", "Issuer", "ca")
	c.AwaitEvent("Warning/RenewalOverdue")
	e.Equal("Ready", status.Has("Ready=True"), true)
	e.Contains("the Certificate's conditions", e.MustGet("Certificate", c.Object("tls")).Field("status.conditions"), "status:True type:Ready")

	e.Issuer("ca", ca)
	second := c.AwaitIssued(first)
	c.Patch(`{tls: {certificate: {renewBefore: null}}}`)
	c.AwaitServing(second)
	c.AwaitCondition("TLSReady=True/CertificateValid")
}

func TestDatesOfAnExistingSecret(t *testing.T) {
	e := kit.New(t)
	root := kit.NewCA("root")
	ending := root.Intermediate("ending", kit.Valid(-365*day, 2*day))
	first := ending.Leaf(e.Names("c"))
	e.Secret("tls", first.Data())
	c := e.Cluster("c", `{shards: 1, tls: {enabled: true, existingSecret: tls}}`)

	e.Step("the warning goes by the earliest date in the chain")
	status := c.AwaitServing(first)
	e.Equal("notAfter", status.TLS.NotAfter.Unix(), ending.NotAfter.Unix())
	c.AwaitCondition("TLSReady/ExpiringSoon", ending.NotAfter.Format(time.DateOnly))
	c.AwaitEvent("Warning/ExpiringSoon")
	writes := c.Load()

	e.Step("a leaf from the future is held")
	e.Secret("tls", root.Leaf(e.Names("c"), kit.Valid(day, 365*day)).Data())
	c.AwaitCondition("TLSReady=False/CertificateNotYetValid")
	e.Must(c.Serves(first))

	e.Step("until it is valid, with nothing to wake the operator")
	second := root.Leaf(e.Names("c"), kit.Valid(8*time.Second, 365*day))
	e.Secret("tls", second.Data())
	c.AwaitServing(second)
	c.AwaitCondition("TLSReady=True/CertificateValid")
	writes.ExpectClean()
}

// Once the certificates have expired, the unix socket is the only way in.
const cutLinksBySocket = `cli="valkey-cli -s /run/valkey/valkey.sock"
$cli DEBUG CLUSTERLINK KILL ALL "$($cli CLUSTER NODES | grep -v myself | cut -d' ' -f1)" && $cli CLIENT KILL TYPE replica`

func TestRecoversFromExpiryWhileItWasDown(t *testing.T) {
	e := kit.NewSlow(t)
	operator := e.OwnOperator()
	type story struct {
		c               *kit.Cluster
		expiring, fresh *kit.Cert
		writes          *kit.Load
	}
	ca := kit.NewCA("root")
	stories := map[string]*story{"leaf": {}, "ca": {}}
	for name, s := range stories {
		e.Secret(name, ca.Leaf(e.Names(name)).Data())
		s.c = e.Cluster(name, fmt.Sprintf(`{shards: 1, replicas: 1, tls: {enabled: true, existingSecret: %s,
			requireClientCertificate: true, rotation: {strategy: Reload, clientTrustDelay: 0s, retireAfter: 0s}}}`, name))
		s.c.ClientCert = ca.Client("app").Pair()
	}
	for _, s := range stories {
		s.c.AwaitSettled()
	}

	e.Step("one cluster gets a leaf that is about to expire, and the other such a CA")
	endingCA, nextCA := kit.NewCA("ending", kit.Valid(-time.Minute, lastMinute)), kit.NewCA("next")
	stories["leaf"].expiring, stories["leaf"].fresh = ca.Leaf(e.Names("leaf"), kit.Valid(-time.Minute, lastMinute)), ca.Leaf(e.Names("leaf"))
	stories["ca"].expiring, stories["ca"].fresh = endingCA.Leaf(e.Names("ca")), nextCA.Leaf(e.Names("ca"))
	for name, s := range stories {
		e.Secret(name, s.expiring.Data())
		s.c.ClientCert = s.expiring.Root().Client("app").Pair()
	}
	for _, s := range stories {
		s.c.AwaitTrust(s.expiring.Root())
		s.c.AwaitServing(s.expiring)
		s.writes = s.c.LoadWith(s.c.Target(), load.Options{})
	}
	operator.Stop()

	for name, s := range stories {
		e.Eventually("new clients of "+name+" fail", func() error { return kit.Same("failed", kit.Write(s.c.Target()) != nil, true) })
		e.Step("%s has expired; its links break at their next handshake", name)
		for _, pod := range []string{s.c.Object("0-0"), s.c.Object("0-1")} {
			e.Contains("the answer", e.Kubectl("exec", pod, "-c", "server", "--", "sh", "-c", cutLinksBySocket), "OK")
		}
		e.Secret(name, s.fresh.Data())
		// The defaults: neither a restart nor a wait for clients can come first now.
		s.c.Patch(`{tls: {rotation: null}}`)
		s.c.ClientCert = s.fresh.Root().Client("app").Pair()
	}

	operator.Start()
	for _, s := range stories {
		s.c.AwaitServing(s.fresh)
		s.c.Relink()
		s.writes.ExpectNoLoss()
	}
}

func TestPauseAndWindowsHoldRestartsButNeverUntilExpiry(t *testing.T) {
	e := kit.NewSlow(t)
	ca := kit.NewCA("root")
	put := func(options ...kit.CertOption) *kit.Cert {
		leaf := ca.Leaf(e.Names("c"), options...)
		e.Secret("tls", leaf.Data())
		return leaf
	}
	first := put()
	c := e.Cluster("c", `{shards: 1, replicas: 1, rollout: {paused: true}, tls: {enabled: true, existingSecret: tls}}`)
	c.AwaitServing(first)
	writes, record := c.Load(), c.Record()
	isHeld := func(reason string, at *kit.Cert) {
		e.Helper()
		c.AwaitCondition("Progressing/" + reason)
		e.Consistently(3*time.Second, "the rotation is held", func() error { return errors.Join(record.NoRestart(), c.Serves(at)) })
	}
	window := func(opens time.Duration) string {
		at := time.Now().Add(opens).In(time.FixedZone("Asia/Tokyo", 9*60*60))
		return fmt.Sprintf(`[{schedule: "%d %d * * *", duration: 2h, timeZone: Asia/Tokyo}]`, at.Minute(), at.Hour())
	}

	second := put()
	isHeld("Paused", first)
	c.Patch(`{rollout: {paused: false, windows: ` + window(6*time.Hour) + `}}`)
	isHeld("OutsideWindow", first)
	c.Patch(`{rollout: {windows: ` + window(-time.Hour) + `}}`)
	c.AwaitServing(second)
	c.Relink()
	e.Must(record.OrderedRoll())

	for _, hold := range []string{`{paused: true}`, `{paused: false, windows: ` + window(6*time.Hour) + `}`} {
		e.Step("held by %s, a certificate is reloaded before it expires", hold)
		record = c.Record()
		c.Patch(`{rollout: ` + hold + `, tls: {rotation: {strategy: Reload}}}`)
		c.AwaitSettled()
		expiring := put(kit.Valid(-time.Minute, lastMinute*2/3))
		c.AwaitServing(expiring)
		c.Patch(`{tls: {rotation: null}}`)
		c.AwaitSettled()
		c.AwaitServing(put())
		c.Relink()
		e.Must(record.NoRestart())
	}
	c.AwaitEvent("ReloadedInPlace", "expire")
	writes.ExpectClean()
}

func TestExpiryCutsTheWaitForClientsShort(t *testing.T) {
	e := kit.NewSlow(t)
	leaf := toSecret(e, "old")()
	c := e.Cluster("c", `{shards: 1, tls: {enabled: true, existingSecret: tls, rotation: {clientTrustDelay: 1h}}}`)
	c.AwaitServing(leaf)
	writes := c.Load()
	expiring := leaf.Root().Leaf(e.Names("c"), kit.Valid(-time.Minute, lastMinute*2/3))
	e.Secret("tls", expiring.Data())
	c.AwaitServing(expiring)

	awaitCurrent(c, toSecret(e, "new")())
	writes.ExpectClean()
}
