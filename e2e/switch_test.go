package e2e

import (
	"errors"
	"testing"
	"time"

	"valkey-tls-operator/e2e/kit"
)

func awaitMode(e *kit.Case, c *kit.Cluster, mode string) {
	e.Helper()
	e.Equal("the mode", c.AwaitSettled().TLS.Mode, mode)
	c.Relink()
}

func expectOnlyPlaintext(e *kit.Case, c *kit.Cluster) {
	e.Helper()
	for _, node := range c.MustNodes() {
		for setting, want := range map[string]string{"tls-port": "0", "tls-cluster": "no", "tls-replication": "no"} {
			e.Equal(setting+" of "+node.Name, node.Config(setting), want)
		}
	}
}

func TestSwitchToTLSAndBack(t *testing.T) {
	e := kit.New(t)
	leaf := toSecret(e, "root")()
	c := e.Cluster("c", `{shards: 2, replicas: 1}`)
	c.AwaitSettled()
	before, record := c.LoadWith(c.Target(), kit.Reconnecting), c.Record()

	e.Step("to TLS")
	c.Patch(`{tls: {enabled: true, existingSecret: tls}}`)
	awaitMode(e, c, "TLS")
	e.Must(errors.Join(c.Serves(leaf), record.AtMostOneRestartEach()))
	expectOnlyTLS(e, c)
	before.ExpectNoLoss()
	during := c.LoadWith(c.Target(), kit.Reconnecting)

	e.Step("a spec that has lost its tls block stays on TLS")
	c.Patch(`{tls: null}`)
	status := c.AwaitCondition("TLSReady/TLSSpecRemoved", "enabled: false")
	e.Equal("Ready", status.Has("Ready=True"), true)
	e.Consistently(3*time.Second, "it serves TLS", func() error { return c.Serves(leaf) })
	during.ExpectClean()
	during = c.LoadWith(c.Target(), kit.Reconnecting)

	e.Step("back, with a pod replaced in the middle")
	replica := c.Replica(0)
	c.Patch(`{tls: {enabled: false}}`)
	c.AwaitCondition("Progressing=True")
	c.ReplacePod(replica.Name)
	awaitMode(e, c, "Plaintext")
	expectOnlyPlaintext(e, c)
	during.ExpectNoLoss()
	c.Load().ExpectClean()
}

func TestSwitchOverTwoPortsDisturbsNoClient(t *testing.T) {
	e := kit.NewSlow(t)
	const tlsPort = 6380
	leaf := toSecret(e, "root")()
	c := e.Cluster("c", `{shards: 2, replicas: 1}`)
	c.AwaitSettled()
	plain := c.LoadWith(c.PlainTarget(), kit.Reconnecting)

	e.Step("both ports")
	c.Patch(`{tls: {enabled: true, existingSecret: tls, port: 6380, allowPlaintext: true}}`)
	awaitMode(e, c, "Mixed")
	c.AwaitCondition("TLSReady/PlaintextAllowed", "plaintext")
	e.Must(c.Serves(leaf))
	secure := c.LoadWith(c.TLSTarget(tlsPort), kit.Reconnecting)

	e.Step("a pod that restarts now comes back with both")
	c.ReplacePod(c.Replica(1).Name)
	awaitMode(e, c, "Mixed")
	c.Failover(1)
	plain.ExpectClean()

	e.Step("the plaintext port closes")
	c.Patch(`{tls: {allowPlaintext: false}}`)
	awaitMode(e, c, "TLS")
	expectOnlyTLS(e, c)

	e.Step("and opens again")
	c.Patch(`{tls: {allowPlaintext: true}}`)
	awaitMode(e, c, "Mixed")
	plain = c.LoadWith(c.PlainTarget(), kit.Reconnecting)
	secure.ExpectClean()

	e.Step("TLS ends")
	c.Patch(`{tls: {enabled: false}}`)
	awaitMode(e, c, "Plaintext")
	expectOnlyPlaintext(e, c)
	plain.ExpectClean()
}
