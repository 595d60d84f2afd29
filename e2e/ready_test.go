package e2e

import (
	"errors"
	"net"
	"slices"
	"testing"
	"time"

	"valkey-tls-operator/e2e/kit"
)

func TestABrokenExporterIsNotReadyAndHoldsNoRenewal(t *testing.T) {
	kit.LabOnly(t)
	e := kit.NewSlow(t)
	const (
		image = "oliver006/redis_exporter:missing"
		// With this pull policy, the missing image is asked of no registry.
		broken = `exporter: {enabled: true, image: "` + image + `"}, containers: [{name: metrics-exporter, imagePullPolicy: Never}]`
		mended = `{exporter: {image: null}, containers: null}`
	)
	e.Issuer("ca", kit.NewCA("root"))

	e.Step("the servers of a new cluster run, but the client Service leads to none")
	began := time.Now()
	c := e.Cluster("c", `{shards: 1, replicas: 1, tls: {enabled: true, issuerRef: {name: ca}}, `+broken+`}`)
	awaitCause(e, c, began, "PodFailing", image)
	c.AwaitCondition("Ready=False/NoEndpoints")
	e.Equal("a client gets in", kit.Write(c.Target()) == nil, false)
	e.Equal("it has been Ready", slices.ContainsFunc(c.History(), func(s kit.Status) bool { return s.Has("Ready=True") }), false)

	c.Patch(mended)
	awaitMended(e, c)
	keys, writes, record := c.Fill(200, 0), c.Load(), c.Record()

	e.Step("on a running cluster the same mistake stops at the replica")
	began = time.Now()
	c.Patch(`{` + broken + `}`)
	awaitCause(e, c, began, "PodFailing", image)

	e.Step("a renewal reaches both nodes all the same")
	leaf := c.Renew()
	c.AwaitEvent("ReloadedInPlace", "failing")
	c.Await("serves the renewal", func(s kit.Status) bool { return s.TLS.Served.Fingerprint == leaf.Fingerprint() })
	e.Must(c.Serves(leaf))
	c.AwaitCondition("Degraded=True/PodFailing", image)
	e.Equal("the number of restarts", len(record.Restarts()), 1)

	c.Patch(mended)
	awaitMended(e, c)
	c.AwaitServing(leaf)
	c.Relink()
	e.Must(record.AlwaysReady())
	keys.ExpectIntact()
	writes.ExpectClean()
}

// The name goes stale only in a DNS cache that outlasts the restart, such as the full suite's.
func TestNotSettledWhileAPrimarysNameLeadsElsewhere(t *testing.T) {
	kit.LabOnly(t)
	e := kit.NewSlow(t)
	c := issuedCluster(e, `shards: 1, persistence: {size: 1Gi}`)
	keys, old := c.Fill(200, 0), c.Primary(0).Pod
	dnsGivesThePrimary := func() error {
		addresses, err := net.LookupHost(c.Host(old.Name) + ".")
		return errors.Join(err, kit.Same("its addresses", addresses, []string{e.MustGet("Pod", old.Name).Field("status.podIP")}))
	}
	e.Eventually("any DNS cache holds the primary's address", dnsGivesThePrimary)

	e.Step("the primary comes back at another address")
	e.Delete("Pod", old.Name)
	c.AwaitCondition("Ready=False")
	c.AwaitReplaced(old)
	if status := c.AwaitCondition("Ready=True"); dnsGivesThePrimary() == nil {
		e.Step("DNS knew the new address in time")
	} else if !status.Has("Progressing=True/AwaitingDNS", old.Name) {
		e.Errorf("the name is stale, and status says: %s", status)
	}

	c.Await("has settled", kit.Status.Settled)
	e.Step("settled, so a client that follows the name gets in")
	e.Must(errors.Join(dnsGivesThePrimary(), kit.Write(c.Target())))
	keys.ExpectIntact()
}
