package e2e

import (
	"bytes"
	"errors"
	"fmt"
	"testing"
	"time"

	"valkey-tls-operator/e2e/kit"
)

func withDefaultNames(leaf *kit.Cert) kit.Data {
	return kit.Data{"server.crt": leaf.ChainPEM(), "server.key": leaf.KeyPEM(), "ca.crt": leaf.Root().PEM()}
}

// with gives a copy of data in which one entry is changed.
func with(data kit.Data, key string, value []byte) kit.Data {
	changed := kit.Data{key: value}
	for name, old := range data {
		if name != key {
			changed[name] = old
		}
	}
	return changed
}

// awaitRefused waits for the condition and the warning that bad material must give.
func awaitRefused(c *kit.Cluster, reason string, messageParts ...string) {
	c.AwaitCondition("TLSReady=False/"+reason, messageParts...)
	c.AwaitEvent("Warning/"+reason, messageParts...)
}

func TestExistingSecret(t *testing.T) {
	e := kit.New(t)
	ca, names := kit.NewCA("root"), e.Names("own")
	first, second := ca.Leaf(names), ca.Leaf(names)

	e.Step("no pod starts until the Secret is good")
	e.ApplyExample("existing-secret.yaml", oneShard...)
	c := e.Attach("own")
	c.Patch(`{config: {enable-debug-command: "yes"}}`)
	awaitRefused(c, "SecretMissing", "my-tls")
	e.Secret("my-tls", kit.Data{"cert.pem": first.PEM(), "ca.crt": ca.PEM()})
	awaitRefused(c, "KeysMissing", "server.crt", "server.key", "cert.pem")
	expectNoPod(e, c)

	e.Secret("my-tls", withDefaultNames(first))
	status := c.AwaitServing(first)
	e.Equal("the mode", status.TLS.Mode, "TLS")
	e.Equal("notAfter", status.TLS.NotAfter.Unix(), first.NotAfter.Unix())
	e.Equal("renewalTime is absent", status.TLS.RenewalTime.IsZero(), true)
	c.AwaitTrust(ca)
	expectOnlyTLS(e, c)
	load, record := c.Load(), c.Record()

	e.Step("bad material never reaches a node")
	good := withDefaultNames(second)
	for _, bad := range []struct {
		reason, mentions string
		data             kit.Data
	}{
		{"InvalidPEM", "server.crt", with(good, "server.crt", second.PEM()[:200])},
		{"KeyMismatch", "server.key", with(good, "server.key", first.KeyPEM())},
		{"CertificateExpired", "server.crt", withDefaultNames(ca.Leaf(names, kit.Valid(-time.Hour, -time.Minute)))},
		{"UntrustedCertificate", "ca.crt", with(good, "ca.crt", kit.NewCA("other").PEM())},
	} {
		e.Secret("my-tls", bad.data)
		awaitRefused(c, bad.reason, "my-tls", bad.mentions)
	}
	e.Delete("Secret", "my-tls")
	c.AwaitCondition("TLSReady=False/SecretMissing")
	e.Must(errors.Join(c.Serves(first), record.NoRestart(), record.AlwaysReady()))

	e.Step("a pod that starts meanwhile gets the last good material")
	c.ReplacePod(c.Replica(0).Name)
	c.Relink()
	e.Must(c.Serves(first))

	e.Step("the same material in another form, and new metadata, restart nothing")
	record = c.Record()
	e.Secret("my-tls", with(withDefaultNames(first), "server.crt", bytes.ReplaceAll(first.PEM(), []byte("\n"), []byte("\r\n"))))
	c.AwaitCondition("TLSReady=True")
	e.Patch("Secret", "my-tls", `{metadata: {labels: {edited: "yes"}}}`)
	e.Consistently(3*time.Second, "nothing restarts", record.NoRestart)

	e.Step("a new certificate is rolled out")
	e.Secret("my-tls", good)
	c.AwaitServing(second)
	c.Relink()
	e.Must(errors.Join(record.OrderedRoll(), record.AlwaysReady()))
	load.ExpectClean()

	e.Delete("ValkeyCluster", c.Name)
	awaitOnlyLeft(e, "Secret/my-tls")
}

func TestShardWithoutReplicaIsReloadedInPlace(t *testing.T) {
	e := kit.New(t)
	ca := kit.NewCA("root")
	put := func() *kit.Cert {
		leaf := ca.Leaf(e.Names("c"))
		e.Secret("tls", kit.Data{"a.pem": leaf.PEM(), "b.pem": leaf.KeyPEM(), "c.pem": ca.PEM()})
		return leaf
	}
	first := put()
	c := e.Cluster("c", `{shards: 2, tls: {enabled: true, existingSecret: tls, cert: a.pem, key: b.pem, ca: c.pem}}`)
	c.AwaitServing(first)
	load, record := c.Load(), c.Record()

	c.AwaitServing(put())
	c.Relink()

	c.AwaitEvent("ReloadedInPlace", "replica")
	e.Must(errors.Join(record.NoRestart(), record.AlwaysReady()))
	load.ExpectClean()
}

// expectOnlyTLS checks that clients, replication and the bus have no way around TLS.
func expectOnlyTLS(e *kit.Case, c *kit.Cluster) {
	e.Helper()
	settings := map[string]string{"port": "0", "tls-replication": "yes"}
	if c.Kind == kit.ValkeyCluster {
		settings["tls-cluster"] = "yes"
	}
	for _, node := range c.MustNodes() {
		for setting, want := range settings {
			e.Equal(fmt.Sprint(setting, " of ", node.Name), node.Config(setting), want)
		}
	}
	if kit.Write(c.PlainTarget()) == nil {
		e.Error("a plaintext client could write")
	}
}
