package e2e

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	core "k8s.io/api/core/v1"

	"valkey-tls-operator/e2e/kit"
)

// How each release of valkey-io/valkey-operator names the TLS Secret.
const (
	upstreamV04 = `tls: {certificate: {secretName: %s}}`
	upstreamV05 = `networking: {tls: {certificate: {secretName: %s}}}`
	upstreamV06 = `networking: {tls: {certificates: {server: {secretName: %s}}}}`
)

func TestUpstreamFieldsAreRefusedByName(t *testing.T) {
	e := kit.New(t)
	v04, v06 := fmt.Sprintf(upstreamV04, "a"), fmt.Sprintf(upstreamV06, "a")
	for fields, message := range map[string]string{
		v04 + ", " + v06: "TLS is set twice",
		`tls: {enabled: true, issuerRef: {name: i}}, ` + v06:                                         "TLS is set twice",
		`tls: {enabled: false}, ` + v06:                                                              "TLS is set twice",
		`tls: {enabled: true, existingSecret: a, certificate: {secretName: b}}`:                      "two sources",
		`tls: {issuerRef: {name: i}, certificate: {secretName: b}}`:                                  "two sources",
		`networking: {tls: {certificate: {secretName: a}, certificates: {server: {secretName: b}}}}`: "exactly one of",
		`networking: {tls: {}}`:                                                                      "exactly one of",
		`workloadType: Deployment`:                                                                   "workloadType",
		`scheduling: {zone: {pinning: {zones: [a]}}}`:                                                "pinning is not supported",
		`scheduling: {node: {spread: {primaries: {mode: Required}}}}`:                                "primaries is not supported",
		`config: {tls-auth-clients: "yes"}`:                                                          "tls-auth-clients is set by the operator",
	} {
		e.Contains("the verdict on "+fields, fmt.Sprint(e.Admit("c", "{shards: 1, "+fields+"}")), "is invalid", message)
	}
	e.Must(e.Admit("c", `{shards: 1, scheduling: {zone: {spread: {primaries: {mode: Disabled}}}}}`))
}

func TestUpstreamManifest(t *testing.T) {
	e := kit.NewSlow(t)
	ca, service := kit.NewCA("root"), "valkey-sample."+e.Namespace+".svc."+kit.ClusterDomain
	// Such certificates often name no pod.
	leaf := ca.Leaf([]string{service, "localhost"})
	e.Secret("valkey-tls", leaf.Data())
	password := newPasswords(e, "sample-users", "admin")["admin"]
	e.ApplyExample("upstream.yaml", "shards: 3", "shards: 1", "replicas: 1", "replicas: 0", "  containers:\n", `  containers:
    - {name: sidecar, image: "valkey/valkey:9.1.0", command: [sleep, "3600"],
       securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}}
`)
	c := e.Attach("sample")
	c.User, c.Password = "admin", password

	e.Step("it runs as written, under TLS, with no exporter")
	e.Equal("the mode", c.AwaitServing(leaf).TLS.Mode, "TLS")
	c.AwaitEvent("Warning/NamesMissing")
	node := c.Primary(0)
	pod, server := node.Spec, node.Spec.Containers[0]
	e.Equal("maxmemory-policy", node.Config("maxmemory-policy"), "allkeys-lfu")
	e.Equal("the containers", []any{len(pod.Containers), pod.Containers[1].Name}, []any{2, "sidecar"})
	e.Equal("the server has TZ", slices.Contains(server.Env, core.EnvVar{Name: "TZ", Value: "UTC"}), true)
	e.Equal("its memory", server.Resources.Requests.Memory().String(), "128Mi")
	e.Equal("the grace period", *pod.TerminationGracePeriodSeconds, int64(45))
	e.Equal("the toleration", pod.Tolerations[0].Key, "dedicated")
	e.Equal("the node selector", pod.NodeSelector, map[string]string{"kubernetes.io/os": "linux"})
	e.Equal("the spread", pod.TopologySpreadConstraints[0].WhenUnsatisfiable, core.ScheduleAnyway)
	e.MustGet("PodDisruptionBudget", c.Object("0"))
	record := c.Record()

	e.Step("each spelling names the Secret")
	for i, spelling := range []string{"networking: null, " + upstreamV04, "tls: null, " + upstreamV05} {
		secret := fmt.Sprint("tls-", i)
		leaf = ca.Leaf([]string{service})
		e.Secret(secret, leaf.Data())
		c.Patch("{" + fmt.Sprintf(spelling, secret) + "}")
		e.Equal("TLS is stated, and not just remembered", c.AwaitServing(leaf).Has("TLSReady/TLSSpecRemoved"), false)
	}

	e.Step("serverName must be in the certificate")
	c.Patch(`{networking: {tls: {serverName: valkey.example.com}}}`)
	c.AwaitCondition("TLSReady=False", "valkey.example.com")
	c.Patch(`{networking: {tls: {serverName: ` + service + `}, discovery: {preferredEndpointType: IP}}, podDisruptionBudget: {mode: Disabled}}`)
	c.AwaitCondition("TLSReady=True")
	c.AwaitSettled()
	e.Must(c.Answers(c.WithPassword("admin", password), "not "+c.Host(node.Name), "PING"))
	e.Equal("what redirects name", node.Config("cluster-preferred-endpoint-type"), "ip")
	e.AwaitGone("PodDisruptionBudget", c.Object("0"))

	e.Step("and so does this operator's own spelling")
	c.Patch(`{networking: null, tls: {enabled: true, existingSecret: tls-1}}`)
	c.AwaitServing(leaf)
	e.Must(errors.Join(record.NoRestart(), record.AlwaysReady()))
}

func TestUpstreamClusterDomainAndExporterPatch(t *testing.T) {
	e := kit.NewSlow(t)
	e.Issuer("ca", kit.NewCA("root"))
	c := e.Cluster("c", `{shards: 1, tls: {enabled: true, issuerRef: {name: ca}}, networking: {clusterDomain: other.test.},
		containers: [{name: metrics-exporter, env: [{name: TZ, value: UTC}]}]}`)
	leaf := c.AwaitIssued(nil)
	c.AwaitServing(leaf)
	host := "valkey-c-0-0.valkey-c." + e.Namespace + ".svc.other.test"
	e.Equal("the announced name", c.Primary(0).Config("cluster-announce-hostname"), host)
	e.Must(leaf.VerifyHostname(host))

	e.Step("a patch for the exporter, which upstream runs unasked, is not dropped in silence")
	c.AwaitCondition("Degraded=True/InvalidSpec", "metrics-exporter", "exporter.enabled")
	c.Patch(`{exporter: {enabled: false}}`)
	c.AwaitCondition("Degraded=False")
}
