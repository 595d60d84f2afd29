package e2e

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"valkey-tls-operator/e2e/kit"
	"valkey-tls-operator/e2e/kit/load"
)

func TestExternalClusterIsOpenedMovedAndClosedUnderInsideClients(t *testing.T) {
	kit.LabOnly(t)
	e := kit.NewSlow(t)
	c := startWithLogin(e, kit.ValkeyCluster, `shards: 2, `+fromCA)
	first, second := e.HiddenDomain(), e.Domain()
	inside, record, inOrder := c.Load(), c.Record(), c.AnnouncesOnlyServedNames()

	e.Step("the names come by a rolling restart, and are held back while they do not resolve inside")
	c.Patch(`{` + exposed(nodePort, first) + `}`)
	c.AwaitCondition("Progressing=True/AwaitingDNS", first)
	e.Consistently(5*time.Second, "the nodes announce their inside names", c.AnnouncesInside)
	e.ResolveInside()
	c.AwaitExposed(first)
	c.LoadOutside(first).ExpectClean()

	e.Step("another mode and another domain")
	c.Patch(`{` + byReload + `, ` + exposed(tlsRoute, second) + `}`)
	c.AwaitExposed(second)
	expectServices(e, tlsRoute, c.Object("external"), c.Object("0-0-external"), c.Object("1-0-external"))
	c.LoadOutside(second).ExpectClean()

	e.Step("the nodes withdraw their addresses well before those go")
	address := c.Status().Endpoint(c.Object("0-0." + second)).Address()
	c.Patch(closed)
	e.Eventually("the nodes announce their inside names", c.AnnouncesInside)
	e.Consistently(30*time.Second, "the old address is there", func() error { return kit.ReachableFromOutside(address) })
	e.Eventually("nothing is left", func() error {
		return errors.Join(nothingExposed(e, c), kit.Same("TLSRoutes", len(e.List("TLSRoute")), 0))
	})
	c.AwaitSettled()
	e.Must(errors.Join(inOrder(), record.AlwaysReady()))
	inside.ExpectClean()
}

func TestExternalNamesMustBeInAnExistingSecret(t *testing.T) {
	kit.LabOnly(t)
	e := kit.NewSlow(t)
	ca, domain := kit.NewCA("root"), e.Domain()
	insideOnly, complete := ca.Leaf(e.Names("c")), ca.Leaf(append(e.Names("c"), domain, "*."+domain))
	e.Secret("tls", insideOnly.Data())
	c := e.AdminCluster("c", `shards: 1, tls: {enabled: true, existingSecret: tls, rotation: {strategy: Reload}}`)
	c.AwaitServing(insideOnly)
	inside := c.Load()

	c.Patch(`{` + exposed(loadBalancer, domain) + `}`)
	c.AwaitCondition("Degraded=True/NamesMissing", "."+domain)
	e.Consistently(3*time.Second, "the change is held", func() error { return errors.Join(nothingExposed(e, c), c.AnnouncesInside()) })
	e.Secret("tls", complete.Data())
	c.AwaitServing(complete)
	c.AwaitExposed(domain)
	c.AwaitCondition("Degraded=False")
	outside := c.LoadOutside(domain)

	e.Step("a certificate that drops a name in use reaches no node")
	e.Secret("tls", ca.Leaf(append(e.Names("c"), domain)).Data())
	c.AwaitCondition("TLSReady=False/NamesMissing", "."+domain)
	e.Consistently(5*time.Second, "the old one is served", func() error { return c.Serves(complete) })
	inside.ExpectClean()
	outside.ExpectClean()
}

func TestExternalNamesWithNoWildcard(t *testing.T) {
	kit.LabOnly(t)
	e := kit.NewSlow(t)
	domain := e.Domain()
	c := startWithLogin(e, kit.ValkeyCluster, `shards: 1, `+exposed(loadBalancer, domain)+`,
		tls: {enabled: true, issuerRef: {name: ca}, certificate: {omitWildcards: true}, rotation: {strategy: Reload}}`)
	c.AwaitExposed(domain)
	outside := c.LoadOutside(domain)

	c.Patch(`{shards: 2}`)
	c.AwaitExposed(domain)
	expectBalanced(e, c, 2)
	names := c.AwaitIssued(nil).DNSNames
	e.Equal("it names the new pod", slices.Contains(names, c.Object("1-0."+domain)), true)
	e.Equal("it has a wildcard", strings.Contains(fmt.Sprint(names), "*"), false)
	outside.ExpectClean()
}

func TestExternalServicesKeepWhatOthersAdd(t *testing.T) {
	kit.LabOnly(t)
	e := kit.NewSlow(t)
	operator, domain := e.OwnOperator(), e.Domain()
	c := startWithLogin(e, kit.ValkeyCluster, `shards: 1, `+fromCA+`, `+exposed(loadBalancer, domain))
	c.AwaitExposed(domain)
	before := e.ExternalServices()
	hosts := map[string]string{c.Object("external"): domain, c.Object("0-0-external"): c.Object("0-0." + domain)}
	awaitServices := func(annotation func(name string) string, ranges ...string) {
		e.Helper()
		e.Eventually("the Services follow", func() (err error) {
			services := e.ExternalServices()
			for name, host := range hosts {
				now, old := services[name], before[name]
				e.Must(kit.Same("the UID of "+name, now.UID, old.UID))
				err = errors.Join(err,
					kit.Same("the user's annotation", now.Annotations["example.com/name"], annotation(name)),
					kit.Same("the source ranges", now.Spec.LoadBalancerSourceRanges, ranges),
					kit.Same("the name for external-dns", now.Annotations["external-dns.alpha.kubernetes.io/hostname"], host),
					kit.Same("the provider's annotation", now.Annotations[kit.CloudMark], string(old.UID)),
					kit.Same("the finalizers", now.Finalizers, []string{kit.CloudMark}),
					kit.Same("the ports", now.Spec.Ports, old.Spec.Ports))
			}
			return err
		})
	}
	filledIn := func(name string) string { return strings.TrimSuffix(name, "-external") + " at " + hosts[name] }

	e.Step("annotations, and a range that leaves the outside host out")
	address := c.Status().Endpoint(domain).Address()
	c.Patch(`{networking: {external: {serviceAnnotations: {example.com/name: "${pod} at ${host}"}, sourceRanges: [192.0.2.0/24]}}}`)
	awaitServices(filledIn, "192.0.2.0/24")
	e.Eventually("the outside host is kept out", func() error { return kit.Same("it connects", kit.ReachableFromOutside(address) == nil, false) })

	e.Step("a bad range changes nothing")
	c.Patch(`{networking: {external: {sourceRanges: [192.0.2.0/99]}}}`)
	c.AwaitCondition("Degraded=True/InvalidSpec", "192.0.2.0/99")
	awaitServices(filledIn, "192.0.2.0/24")

	e.Step("both are removed")
	c.Patch(`{networking: {external: {serviceAnnotations: null, sourceRanges: null}}}`)
	awaitServices(func(string) string { return "" })
	c.AwaitExposed(domain)

	e.Step("at rest it writes no Service")
	since := time.Now()
	c.Wake()
	e.Consistently(5*time.Second, "no Service is written", func() error {
		writes, err := operator.Writes(since)
		writes = slices.DeleteFunc(writes, func(r kit.Request) bool { return r.ObjectRef.Resource != "services" })
		return errors.Join(err, kit.Same("the writes", fmt.Sprint(writes), "[]"))
	})
}

func TestExternalAccessEndsBeforeTLSDoes(t *testing.T) {
	kit.LabOnly(t)
	e := kit.NewSlow(t)
	domain := e.Domain()
	c := startWithLogin(e, kit.Valkey, `tls: {enabled: true, issuerRef: {name: ca}, port: 6380}, `+exposed(loadBalancer, domain))
	c.AwaitExposed(domain)
	service := e.ExternalServices()[c.Object("external")]

	e.Step("a plaintext port is for the inside alone")
	c.Patch(`{tls: {allowPlaintext: true}}`)
	c.AwaitExposed(domain)
	e.Eventually("it is open inside", func() error { return kit.Write(c.PlainTarget()) })
	e.Equal("the ports", e.ExternalServices()[service.Name].Spec.Ports, service.Spec.Ports)

	e.Step("TLS is turned off")
	plain := c.PlainTarget()
	plain.Dial = kit.DialOutside
	var never []func() error
	for _, port := range []string{"6379", "6380"} {
		plain.Address = net.JoinHostPort(service.Status.LoadBalancer.Ingress[0].IP, port)
		never = append(never, neverWrites(e, plain))
	}
	c.Patch(`{tls: {enabled: false, issuerRef: null, port: null, allowPlaintext: null}}`)
	c.Await("is in plaintext", func(s kit.Status) bool { return s.TLS.Mode == "Plaintext" })
	c.AwaitCondition("Degraded=True/ExposureRefused", "allowInsecure")
	e.Must(errors.Join(nothingExposed(e, c), never[0](), never[1]()))
}

func TestExternalAccessEndsBeforeTheLoginDoes(t *testing.T) {
	kit.LabOnly(t)
	e := kit.NewSlow(t)
	domain := e.Domain()
	c := startWithLogin(e, kit.ValkeyCluster, `shards: 1, `+fromCA+`, `+exposed(nodePort, domain))
	c.AwaitExposed(domain)
	stranger := c.OutsideTarget(domain)
	stranger.Mode, stranger.User, stranger.Password = load.Plain, "", ""
	e.Contains("the answer to a stranger", fmt.Sprint(kit.Write(stranger)), "NOAUTH")
	never := neverWrites(e, stranger)

	c.Patch(`{users: null}`)
	c.User, c.Password = "", ""
	c.AwaitCondition("Degraded=True/ExposureRefused", "allowInsecure")
	e.Eventually("it is open inside", func() error { return kit.Write(c.Target()) })
	e.Must(errors.Join(kit.Same("the number of external Services", len(e.ExternalServices()), 0), c.AnnouncesInside(), never()))
}

// neverWrites keeps trying. The result says if a write got through.
func neverWrites(e *kit.Case, target load.Target) (never func() error) {
	return e.Throughout("nothing is written at "+target.Address, func() error {
		time.Sleep(100 * time.Millisecond)
		// A closed address may answer nothing, and a long wait would miss the moment.
		limited, cancel := context.WithTimeout(e.Context(), time.Second)
		defer cancel()
		client := target.Client()
		defer client.Close()
		return kit.Same("written", client.Set(limited, "probe", "probe", 0).Err() == nil, false)
	})
}

func TestExternalRouteWaitsForTheGatewayAPI(t *testing.T) {
	kit.Slow(t)
	e := kit.NewExclusive(t)
	e.Must(kit.RunLab("gateway", "stop"))
	t.Cleanup(func() { e.Must(kit.RunLab("gateway", "start")) })
	operator, domain := e.OwnOperator(), e.Domain()
	started := operator.Leader()
	e.Issuer("ca", kit.NewCA("root"))
	c := e.Valkey("c", `{`+fromCA+`, `+exposed(tlsRoute, domain)+`}`)
	c.AwaitCondition("Degraded=True/GatewayMissing", "TLSRoute")
	c.AwaitCondition("Ready=True")

	e.Step("once it is there, the same process goes on")
	e.Must(kit.RunLab("gateway", "start"))
	c.AwaitExposed(domain)
	c.AwaitCondition("Degraded=False")
	e.Equal("the operator's container", operator.Leader().Status.ContainerStatuses[0].ContainerID, started.Status.ContainerStatuses[0].ContainerID)
}

func TestExternalRouteNeedsAGatewayThatTakesIt(t *testing.T) {
	kit.LabOnly(t)
	e := kit.NewSlow(t)
	infra, domain := e.OtherNamespace(), e.Domain()
	gateway := func(from string) {
		infra.Apply(fmt.Sprintf(`{apiVersion: gateway.networking.k8s.io/v1, kind: Gateway, metadata: {name: private},
			spec: {gatewayClassName: traefik, listeners: [{name: tls, port: %d, protocol: TLS, tls: {mode: Passthrough},
			allowedRoutes: {namespaces: {from: %s}}}]}}`, kit.GatewayPort, from))
	}
	e.Issuer("ca", kit.NewCA("root"))
	c := e.Valkey("c", fmt.Sprintf(`{%s, networking: {external: {mode: TLSRoute, domain: %s,
		gatewayRef: {name: private, namespace: %s}}}}`, fromCA, domain, infra.Namespace))
	c.AwaitCondition("Degraded=True/GatewayMissing", "private")

	gateway("Same")
	e.Equal("the endpoints", len(c.AwaitCondition("Degraded=True/RouteRefused", c.Object("external")).ExternalEndpoints), 0)

	gateway("All")
	c.AwaitExposed(domain)
	c.AwaitCondition("Degraded=False")
}
