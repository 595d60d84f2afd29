package e2e

import (
	"crypto/tls"
	"errors"
	"testing"
	"time"

	"valkey-tls-operator/e2e/kit"
	"valkey-tls-operator/e2e/kit/load"
)

// presenting is the cluster's target for a client with that certificate, or with none.
func presenting(c *kit.Cluster, certificate *tls.Certificate) load.Target {
	target := c.Target()
	target.Certificate = func() (*tls.Certificate, error) { return certificate, nil }
	return target
}

// expectTurnedAway checks that a client cannot write, while the usual one can.
func expectTurnedAway(e *kit.Case, c *kit.Cluster, who string, certificate *tls.Certificate) {
	e.Helper()
	if kit.Write(presenting(c, certificate)) == nil {
		e.Errorf("%s could write", who)
	}
	e.Must(kit.Write(c.Target()))
}

func TestMutualTLS(t *testing.T) {
	e := kit.New(t)
	e.ApplyExample("mtls.yaml", "shards: 3", "shards: 1\n  config: {enable-debug-command: \"yes\"}")
	c := e.Attach("mutual")
	e.AwaitIssued("my-app-tls", nil)
	app, err := e.ReadSecret("my-app-tls")
	e.Must(err)
	pair, err := tls.X509KeyPair(app["tls.crt"], app["tls.key"])
	e.Must(err)
	c.ClientCert = &pair

	e.Equal("the mode", c.AwaitServing(c.AwaitIssued(nil)).TLS.Mode, "mTLS")
	writes := c.Load()
	expectTurnedAway(e, c, "a client without a certificate", nil)
	expectTurnedAway(e, c, "a client of another CA", kit.NewCA("other").Client("my-app").Pair())

	e.Step("off, on a live cluster")
	c.Patch(`{tls: {requireClientCertificate: false}}`)
	e.Equal("the mode", c.AwaitSettled().TLS.Mode, "TLS")
	e.Must(kit.Write(presenting(c, nil)))
	c.Relink()

	e.Step("and on again")
	c.Patch(`{tls: {requireClientCertificate: true}}`)
	e.Equal("the mode", c.AwaitSettled().TLS.Mode, "mTLS")
	for _, node := range c.MustNodes() {
		e.Equal("tls-auth-clients of "+node.Name, node.Config("tls-auth-clients"), "yes")
	}
	c.Relink()

	e.Step("a renewal")
	record := c.Record()
	c.AwaitServing(c.Renew())
	c.Relink()
	expectTurnedAway(e, c, "a client without a certificate", nil)
	e.Must(errors.Join(record.OrderedRoll(), record.AlwaysReady()))
	writes.ExpectClean()
}

func TestClientsOfTheOldCAWorkUntilRetireAfter(t *testing.T) {
	e := kit.New(t)
	oldCA, newCA := kit.NewCA("old"), kit.NewCA("new")
	first, second := oldCA.Leaf(e.Names("c")), newCA.Leaf(e.Names("c"))
	e.Secret("tls", first.Data())
	c := e.Cluster("c", `{shards: 1, tls: {enabled: true, existingSecret: tls, requireClientCertificate: true,
		rotation: {strategy: Reload, clientTrustDelay: 2s}}}`)
	oldClient := oldCA.Client("app").Pair()
	c.ClientCert = oldClient
	c.AwaitServing(first)
	writes := c.Load()

	changed := time.Now().Truncate(time.Second)
	e.Secret("tls", second.Data())
	status := c.AwaitServing(second)
	e.Equal("the phase", status.TLS.Phase, "RetiringTrust")
	c.AwaitTrust(oldCA, newCA)
	retireAt := retirement(status, oldCA)
	if began := retireAt.Add(-2160 * time.Hour); began.Before(changed) || began.After(time.Now()) {
		e.Errorf("the old root retires at %s, want 2160h after the change", retireAt)
	}
	e.Equal("the new root never retires", retirement(status, newCA).IsZero(), true)
	writes.ExpectClean()

	e.Step("the old root goes when its time has come, with nothing to wake the operator")
	c.ClientCert = newCA.Client("app").Pair()
	writes = c.Load()
	after := time.Since(retireAt.Add(-2160*time.Hour)).Round(time.Second) + 8*time.Second
	c.Patch(`{tls: {rotation: {retireAfter: ` + after.String() + `}}}`)
	retired := c.Await("has retired the old root", func(s kit.Status) bool { return s.Settled() && s.TLS.Phase == "Current" })
	if due := retireAt.Add(after - 2160*time.Hour); retired.Seen.Before(due) {
		e.Errorf("the old root was gone at %s, before %s", retired.Seen, due)
	}
	expectTurnedAway(e, c, "a client of the retired CA", oldClient)
	c.AwaitTrust(newCA)
	writes.ExpectClean()
}

func retirement(status kit.Status, root *kit.Cert) (at time.Time) {
	for _, trusted := range status.TLS.Trust {
		if trusted.Fingerprint == root.Fingerprint() {
			at = trusted.RetireAt
		}
	}
	return at
}
