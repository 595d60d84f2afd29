package e2e

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"valkey-tls-operator/e2e/kit"
)

// awaitWarned waits for a warning in status and as an event. It must not count as a fault.
func awaitWarned(e *kit.Case, c *kit.Cluster, reason string, messageParts ...string) {
	e.Helper()
	status := c.Await(fmt.Sprintf("warns of %s %q", reason, messageParts), func(s kit.Status) bool {
		return s.Settled() && s.Warns(reason, messageParts...)
	})
	if !status.Has("Degraded=False", messageParts...) {
		e.Errorf("want Degraded to be False, and to tell of %s: %s", reason, status)
	}
	c.AwaitEvent("Warning/"+reason, messageParts...)
}

func awaitNotWarned(e *kit.Case, c *kit.Cluster, reason string) {
	e.Helper()
	c.Await("does not warn of "+reason, func(s kit.Status) bool { return s.Settled() && !s.Warns(reason) })
}

func TestFieldsAreAppliedOrNamed(t *testing.T) {
	e := kit.New(t)
	e.Issuer("ca", kit.NewCA("root"))
	c := e.AdminCluster("c", `shards: 1, resources: {limits: {memory: 512Mi}},
		persistence: {size: 1Gi, reclaimPolicy: Delete}, podSecurityContext: {runAsUser: 1234},
		config: {maxmemory: 256Mi, maxmemory-policy: allkeys_lru, appendonly: yes},
		tls: {enabled: true, issuerRef: {name: ca}, certificate: {duration: 60d, renewBefore: 10d}}`)

	e.Step("what has only one meaning is accepted")
	leaf := c.AwaitIssued(nil)
	status := c.AwaitServing(leaf)
	node, record := c.Primary(0), c.Record()
	e.Equal("maxmemory", node.Config("maxmemory"), strconv.Itoa(256<<20))
	e.Equal("maxmemory-policy", node.Config("maxmemory-policy"), "allkeys-lru")
	e.Equal("appendonly", node.Config("appendonly"), "yes")
	e.Equal("the certificate's life", leaf.NotAfter.Sub(leaf.NotBefore).Round(time.Minute), 60*day)
	e.Equal("its renewal time", c.Status().TLS.RenewalTime.Unix(), leaf.NotAfter.Add(-10*day).Unix())
	e.Equal("Degraded=False", status.Has("Degraded=False"), true)

	e.Step("runAsUser alone can write to its volume")
	e.Equal("there is an fsGroup", node.Spec.SecurityContext.FSGroup != nil, true)
	e.Equal("who owns the AOF", e.Kubectl("exec", node.Name, "--", "stat", "-c", "%u", "/data/appendonlydir"), "1234\n")

	const reader = `{name: reader, nopass: true, permissions: "~* +get%s"}`
	for _, slip := range []struct{ spec, reason, named, mended string }{
		{`{config: {maxmemory: 1Gi}}`, "MaxmemoryAboveLimit", "maxmemory", `{config: {maxmemory: 256Mi}}`},
		{`{config: {appendonly: no}}`, "VolumesKeepNothing", "appendonly", `{config: {save: "60 1"}}`},
		{`{users: [` + adminUser + `, ` + fmt.Sprintf(reader, "") + `]}`, "UserCannotFindSlots", "reader",
			`{users: [` + adminUser + `, ` + fmt.Sprintf(reader, " +cluster|slots") + `]}`},
		{`{tls: {key: my.key}}`, "FieldIgnored", "tls.key", `{tls: {key: null}}`},
		{`{exporter: {args: [--ping-on-connect]}}`, "FieldIgnored", "exporter", `{exporter: null}`},
		{`{networkPolicy: {egress: true}}`, "FieldIgnored", "networkPolicy", `{networkPolicy: {enabled: false}}`},
	} {
		e.Step("%s is warned of, until it is mended", slip.spec)
		e.Equal("a warning of "+slip.reason+" beforehand", c.Status().Warns(slip.reason), false)
		c.Patch(slip.spec)
		awaitWarned(e, c, slip.reason, slip.named)
		c.Patch(slip.mended)
		awaitNotWarned(e, c, slip.reason)
	}

	e.Step("a second certificate, as Valkey 9.2 offers, would get past the operator")
	c.Patch(`{config: {tls-alt-cert-file: /data/other.crt}}`)
	c.AwaitCondition("Degraded=True/InvalidSpec", "tls-alt-cert-file")
	c.Patch(`{config: {tls-alt-cert-file: null}}`)
	c.AwaitCondition("Degraded=False")

	e.Step("a module in the server's arguments is not dropped in silence")
	c.Patch(`{containers: [{name: server, args: [--loadmodule, /modules/json.so]}]}`)
	c.AwaitCondition("Degraded=True/InvalidSpec", "args", "config.loadmodule")
	e.Consistently(2*time.Second, "nothing has restarted", func() error { return errors.Join(record.NoRestart(), record.AlwaysReady()) })
}

func TestUpstreamClientAuth(t *testing.T) {
	e := kit.NewSlow(t)
	const withClientAuth = `networking: {tls: {certificates: {server: {secretName: tls}}, clientAuth: %s}}`
	for clientAuth, named := range map[string][]string{
		`{mode: Required, certificateUser: URI}`: {"certificateUser", "URI"},
		`{mode: Disabled, certificateUser: CN}`:  {"certificateUser: CN", "set mode to"},
		`{ca: [{secretName: clients}]}`:          {"ca is not supported", "caBundle"},
		`{mode: Sometimes}`:                      {"clientAuth.mode", "Required"},
	} {
		verdict := e.Admit("c", "{shards: 1, "+fmt.Sprintf(withClientAuth, clientAuth)+"}")
		e.Contains("the verdict on "+clientAuth, fmt.Sprint(verdict), append(named, "is invalid")...)
	}

	leaf := toSecret(e, "root")()
	trusted, foreign := leaf.Root().Client("admin").Pair(), kit.NewCA("other").Client("admin").Pair()
	c := e.AdminCluster("c", `shards: 1, replicas: 1, `+fmt.Sprintf(withClientAuth, `{mode: Required}`))
	c.ClientCert = trusted
	status := c.AwaitServing(leaf)
	record, writes := c.Record(), c.Load()
	change := func(clientAuth string) kit.Status {
		e.Helper()
		e.Step("%s", clientAuth)
		c.Patch("{" + fmt.Sprintf(withClientAuth, clientAuth) + "}")
		c.AwaitSettled()
		c.Relink()
		return c.Status()
	}

	e.Step("Required lets no client in without a certificate, and a certificate is no login")
	e.Equal("the mode", status.TLS.Mode, "mTLS")
	expectTurnedAway(e, c, "a client without a certificate", nil)
	expectUntrusted(e, c, foreign)
	e.Must(c.Answers(c.WithCertificate(trusted), "NOAUTH", "PING"))

	change(`{mode: Required, certificateUser: CN}`)
	expectTurnedAway(e, c, "a client without a certificate", nil)
	e.Must(c.Answers(c.WithCertificate(trusted), "admin", "ACL", "WHOAMI"))

	e.Equal("the mode", change(`{mode: Optional, certificateUser: CN}`).TLS.Mode, "TLS")
	e.Must(kit.Write(presenting(c, nil)))
	expectUntrusted(e, c, foreign)
	e.Must(c.Answers(c.WithCertificate(trusted), "admin", "ACL", "WHOAMI"))

	change(`{mode: Optional, certificateUser: Disabled}`)
	e.Must(kit.Write(presenting(c, nil)))
	expectUntrusted(e, c, foreign)
	e.Must(c.Answers(c.WithCertificate(trusted), "NOAUTH", "PING"))

	// A node that asks for no certificate never sees the foreign one.
	change(`{mode: Disabled, certificateUser: Disabled}`)
	e.Must(errors.Join(kit.Write(presenting(c, nil)), kit.Write(presenting(c, foreign))))
	e.Must(c.Answers(c.WithCertificate(trusted), "NOAUTH", "PING"))

	e.Step("options for a Certificate do nothing beside a Secret of one's own")
	c.Patch(`{networking: null, tls: {enabled: true, existingSecret: tls, certificate: {duration: 48h}}}`)
	awaitWarned(e, c, "FieldIgnored", "tls.certificate")
	e.Must(record.NoRestart())
	writes.ExpectClean()
}

// demandLabel has the API server refuse new pods that lack a label.
func demandLabel(e *kit.Case, label string) {
	e.Helper()
	e.Apply(fmt.Sprintf(`
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: %s}
spec:
  matchConstraints:
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %[1]s}}
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]
  validations: [{expression: "has(object.metadata.labels) && '%s' in object.metadata.labels", message: the label is missing}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: %[1]s}
spec: {policyName: %[1]s, validationActions: [Deny]}`, e.Namespace, label))
	pods := kit.Kube.CoreV1().Pods(e.Namespace)
	running, err := pods.List(e.Context(), meta.ListOptions{})
	e.Must(err)
	unlabelled := &core.Pod{ObjectMeta: meta.ObjectMeta{Name: "unlabelled"}, Spec: running.Items[0].Spec}
	e.Eventually("the policy is in force", func() error {
		_, err := pods.Create(e.Context(), unlabelled, meta.CreateOptions{DryRun: []string{meta.DryRunAll}})
		return kit.Same("refused", strings.Contains(fmt.Sprint(err), "the label is missing"), true)
	})
}

func TestALabelReachesNewPodsAndRestartsNothing(t *testing.T) {
	e := kit.NewSlow(t)
	c := e.Cluster("c", `{shards: 1, replicas: 1}`)
	c.AwaitSettled()
	keys, writes := c.Fill(200, 0), c.LoadWith(c.Target(), kit.Reconnecting)
	mark := func(metadata, team, owner string) {
		e.Helper()
		record := c.Record()
		c.Patch(`{metadata: ` + metadata + `}`)
		e.Eventually("the template is marked", func() error {
			set := e.MustGet("StatefulSet", c.Object("0"))
			return errors.Join(
				kit.Same("its label", set.Field("spec.template.metadata.labels.team"), team),
				kit.Same("its annotation", set.Field("spec.template.metadata.annotations.owner"), owner),
				kit.Same("the generation that Kubernetes has seen", set.Field("status.observedGeneration"), fmt.Sprint(set.GetGeneration())))
		})
		e.Equal("the updated nodes", c.AwaitSettled().Updated, "2/2")
		e.Consistently(5*time.Second, "nothing restarts", record.NoRestart)
	}
	expectOneRoll := func(cause func()) {
		e.Helper()
		record := c.Record()
		cause()
		record.AwaitRestarts(2)
		c.AwaitSettled()
		e.Consistently(2*time.Second, "each pod has restarted once", record.OrderedRoll)
	}

	e.Step("a policy begins to demand a label, and the cluster is given it")
	demandLabel(e, "team")
	mark(`{labels: {team: shop}, annotations: {owner: ann}}`, "shop", "ann")

	e.Step("a pod that is replaced is admitted, and no other follows it")
	record := c.Record()
	c.ReplacePod(c.Replica(0).Name)
	c.AwaitHealed()
	e.Equal("the number of restarts", len(record.Restarts()), 1)

	e.Step("a real change still restarts each pod once, also together with a label")
	expectOneRoll(func() { c.Patch(`{resources: {requests: {memory: 32Mi}}, metadata: {labels: {team: till}}}`) })
	for _, pod := range c.MustPods() {
		e.Equal("the memory of "+pod.Name, pod.Spec.Containers[0].Resources.Requests.Memory().String(), "32Mi")
	}

	e.Step("a mark that is removed restarts nothing either, and kubectl rollout restart still does")
	mark(`{annotations: null}`, "till", "")
	expectOneRoll(func() { e.Kubectl("rollout", "restart", "statefulset", c.Object("0")) })

	e.Step("a label does not call off restarts that are due")
	expectOneRoll(func() {
		c.Patch(`{rollout: {paused: true}, resources: {requests: {memory: 48Mi}}}`)
		c.AwaitCondition("Progressing=True/Paused")
		c.Patch(`{metadata: {labels: {team: depot}}}`)
		c.AwaitCondition("Progressing=True/Paused")
		c.Patch(`{rollout: {paused: false}}`)
	})
	keys.ExpectIntact()
	writes.ExpectClean()
}

func TestAdviceLeadsToACertificate(t *testing.T) {
	e := kit.NewSlow(t)
	issuer := e.ClusterIssuer(kit.NewCA("corporate", func(ca *kit.Cert) { ca.PermittedDNSDomains = []string{kit.ClusterDomain} }))

	e.Step("a ClusterIssuer is named without its kind")
	c := e.Cluster("c", `{shards: 1, tls: {enabled: true, issuerRef: {name: `+issuer+`}}}`)
	c.AwaitCondition("TLSReady=False/IssuerNotFound", issuer, "kind: ClusterIssuer")

	e.Step("its CA may sign only names in the cluster's domain")
	c.Patch(`{tls: {issuerRef: {kind: ClusterIssuer}}}`)
	forbidden := c.AwaitIssued(nil)
	c.AwaitCondition("TLSReady=False", "omitShortNames")
	expectNoPod(e, c)

	c.Patch(`{tls: {certificate: {omitShortNames: true}}}`)
	c.AwaitServing(c.AwaitIssued(forbidden))
	e.Eventually("a client that verifies can write", func() error { return kit.Write(c.Target()) })
}
