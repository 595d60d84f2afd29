package e2e

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"valkey-tls-operator/e2e/kit"
	"valkey-tls-operator/e2e/kit/load"
)

const (
	loadBalancer = "LoadBalancer"
	nodePort     = "NodePort"
	tlsRoute     = "TLSRoute"

	closed   = `{networking: {external: null}}`
	fromCA   = `tls: {enabled: true, issuerRef: {name: ca}}`
	byReload = `tls: {enabled: true, issuerRef: {name: ca}, rotation: {strategy: Reload}}`
)

// exposed is the field of a spec that asks for access from outside, by the lab's Gateway if it needs one.
func exposed(mode, domain string) string {
	if mode == tlsRoute {
		mode += ", gatewayRef: " + kit.GatewayRef
	}
	return fmt.Sprintf(`networking: {external: {mode: %s, domain: %s}}`, mode, domain)
}

// startWithLogin starts a resource "c" with an admin and these fields, which name the Issuer "ca", and waits until it serves.
func startWithLogin(e *kit.Case, kind, fields string) *kit.Cluster {
	e.Helper()
	e.Issuer("ca", kit.NewCA("root"))
	c := e.MakeWithAdmin(kind, "c", fields)
	c.AwaitSettled()
	return c
}

func nothingExposed(e *kit.Case, c *kit.Cluster) error {
	return errors.Join(
		kit.Same("the external Services", slices.Collect(maps.Keys(e.ExternalServices())), []string(nil)),
		kit.Same("status.externalEndpoints", c.Status().ExternalEndpoints, []kit.Endpoint(nil)))
}

// expectServices wants just these external Services, each with the client port alone.
func expectServices(e *kit.Case, mode string, names ...string) {
	e.Helper()
	e.Eventually("just the right Services are there", func() error {
		return kit.Same("the list", slices.Sorted(maps.Keys(e.ExternalServices())), slices.Sorted(slices.Values(names)))
	})
	if mode == tlsRoute {
		mode = "ClusterIP"
	}
	for name, service := range e.ExternalServices() {
		e.Equal("the type of "+name, string(service.Spec.Type), mode)
		e.Must(kit.Same("the number of ports of "+name, len(service.Spec.Ports), 1))
		port := kit.PlainPort
		if strings.HasSuffix(name, "-sentinel-external") {
			port = load.SentinelPort
		}
		e.Equal("the port of "+name, int(service.Spec.Ports[0].Port), port)
	}
}

func TestExternalClusterIsOpenedLiveAndGrows(t *testing.T) {
	kit.LabOnly(t)
	e := kit.New(t)
	c, domain := startWithLogin(e, kit.ValkeyCluster, `shards: 2, `+byReload), e.Domain()
	inside, record, inOrder := c.Load(), c.Record(), c.AnnouncesOnlyServedNames()

	e.Step("no node announces an address that is pending")
	release := e.HoldAddresses()
	c.Patch(`{` + exposed(loadBalancer, domain) + `}`)
	c.AwaitCondition("Progressing=True/AwaitingAddress", "-external")
	e.Consistently(2*time.Second, "the nodes announce their inside names", c.AnnouncesInside)
	release()
	c.AwaitExposed(domain)
	expectServices(e, loadBalancer, c.Object("external"), c.Object("0-0-external"), c.Object("1-0-external"))
	e.Eventually("the metrics count the addresses", func() error {
		return e.Operator().Reports(3, "valkey_operator_external_endpoints", fmt.Sprintf("namespace=%q", e.Namespace))
	})
	outside := c.LoadOutside(domain)
	for _, address := range []string{c.Target().Address, fmt.Sprint("[", c.Primary(0).Status.PodIP, "]:", kit.PlainPort)} {
		e.Equal("the outside host reaches "+address, kit.ReachableFromOutside(address) == nil, false)
	}

	e.Step("a renewal")
	leaf := c.Renew()
	c.AwaitServing(leaf)

	e.Step("a new shard gets no slots before its address, and needs no new certificate")
	release = e.HoldAddresses()
	c.Patch(`{shards: 3}`)
	c.AwaitCondition("Progressing=True/AwaitingAddress", c.Object("2-0-external"))
	e.Eventually("its node runs", func() error {
		nodes, err := c.Nodes()
		return errors.Join(err, kit.Same("the number of nodes", len(nodes), 3))
	})
	e.Consistently(8*time.Second, "it has no slots", func() error { return kit.Same("their number", c.Primary(2).SlotCount(), 0) })
	release()
	c.AwaitExposed(domain)
	expectBalanced(e, c, 3)
	e.Must(errors.Join(c.Serves(leaf), inOrder(), record.AlwaysReady(), record.NoRestart()))
	inside.ExpectClean()
	outside.ExpectClean()
}

func TestExternalValkeyBehindAGateway(t *testing.T) {
	kit.LabOnly(t)
	e := kit.New(t)
	// Only a cluster needs its names to resolve inside.
	c, domain := startWithLogin(e, kit.Valkey, `replicas: 1, `+fromCA), e.HiddenDomain()
	inside, record := c.Load(), c.Record()

	c.Patch(`{` + exposed(tlsRoute, domain) + `}`)
	endpoint := c.AwaitExposed(domain).Endpoint(domain)
	e.Equal("the endpoint", endpoint, kit.Endpoint{Host: domain, Port: kit.GatewayPort})
	expectServices(e, tlsRoute, c.Object("external"))
	e.Contains("kubectl valkey status", plugin(e, 0, "status", c.Name), endpoint.Address())
	outside := c.LoadOutside(domain)

	e.Step("a renewal and a switchover")
	c.AwaitServing(c.Renew())
	c.Switchover()
	c.AwaitExposed(domain)
	outside.ExpectClean()

	e.Step("it is closed again")
	c.Patch(closed)
	e.AwaitGone("TLSRoute", c.Object("external"))
	e.Eventually("nothing is exposed", func() error { return nothingExposed(e, c) })
	e.Eventually("the certificate has lost the name", func() error {
		return kit.Same("it is valid for "+domain, c.AwaitIssued(nil).VerifyHostname(domain) == nil, false)
	})
	c.AwaitServing(c.AwaitIssued(nil))
	e.Must(errors.Join(record.AlwaysReady(), record.NoRestart()))
	inside.ExpectClean()
}

func TestExternalAccessNeedsTLSAndALogin(t *testing.T) {
	kit.LabOnly(t)
	e := kit.New(t)
	for block, message := range map[string]string{
		`domain: a.test`:                 "mode",
		`mode: NodePort`:                 "domain",
		`mode: TLSRoute, domain: a.test`: "gatewayRef",
		`mode: NodePort, domain: a.test, gatewayRef: {name: edge}`:   "gatewayRef",
		`mode: NodePort, domain: a.test, sourceRanges: [10.0.0.0/8]`: "sourceRanges",
	} {
		verdict := e.AdmitKind(kit.Valkey, "c", `{networking: {external: {`+block+`}}}`)
		e.Contains("the verdict on "+block, fmt.Sprint(verdict), "is invalid", message)
	}

	e.Issuer("ca", kit.NewCA("root"))
	noLogin := e.Cluster("open", `{shards: 1, `+fromCA+`, `+exposed(nodePort, "open."+e.Domain())+`}`)
	noTLS := e.Valkey("plain", `{`+exposed(nodePort, e.Domain())+`}`)
	for _, c := range []*kit.Cluster{noLogin, noTLS} {
		c.AwaitCondition("Degraded=True/ExposureRefused", "allowInsecure")
		c.AwaitCondition("Ready=True")
	}
	e.Must(errors.Join(nothingExposed(e, noLogin), nothingExposed(e, noTLS), noLogin.AnnouncesInside()))

	e.Step("allowInsecure says that it is meant")
	noTLS.Patch(`{networking: {external: {allowInsecure: true}}}`)
	noTLS.AwaitExposed(e.Domain())
	noTLS.AwaitCondition("Degraded=False")
	expectServices(e, nodePort, noTLS.Object("external"))
	e.Must(kit.Write(noTLS.OutsideTarget(e.Domain())))
}
