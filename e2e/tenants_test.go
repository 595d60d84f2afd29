package e2e

import (
	"fmt"
	"strings"
	"testing"

	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"valkey-tls-operator/e2e/kit"
)

const (
	sidecar         = `containers: [{name: shell, image: busybox}]`
	guardedExporter = `allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}`
	deliveredSecret = `{name: app, passwordSecret: {name: db, keys: [password]}, allowNamespaces: [away]}`
)

// refusedToTenants are fields of a spec, and what the refusal must name.
var refusedToTenants = [][2]string{
	{sidecar, "spec.containers"},
	{`containers: [{name: server, env: [{name: TZ, value: UTC}]}]`, "spec.containers"},
	{`image: example.com/other:1`, "spec.image"},
	{`image: docker.io/valkey/valkey-other:1`, "spec.image"},
	{`image: docker.io/valkey/valkey/other:1`, "spec.image"},
	{`exporter: {enabled: true, image: "example.com/other:1"}`, "spec.exporter.image"},
	{`podSecurityContext: {runAsUser: 0}`, "spec.podSecurityContext.runAsUser"},
	{`podSecurityContext: {runAsUser: "0"}`, "spec.podSecurityContext.runAsUser"},
	{`podSecurityContext: {runAsNonRoot: false}`, "spec.podSecurityContext.runAsNonRoot"},
	{`podSecurityContext: {seccompProfile: {type: Unconfined}}`, "spec.podSecurityContext.seccompProfile"},
	{`podSecurityContext: {seccompProfile: null}`, "spec.podSecurityContext.seccompProfile"},
	{`podSecurityContext: {appArmorProfile: {type: Unconfined}}`, "spec.podSecurityContext.appArmorProfile"},
	{`podSecurityContext: {seLinuxOptions: {type: spc_t}}`, "spec.podSecurityContext.seLinuxOptions"},
	{`podSecurityContext: {sysctls: [{name: kernel.msgmax, value: "1"}]}`, "spec.podSecurityContext.sysctls"},
	{`exporter: {securityContext: {privileged: true, ` + guardedExporter + `}}`, "spec.exporter.securityContext.privileged"},
	{`exporter: {securityContext: {runAsUser: 0, ` + guardedExporter + `}}`, "spec.exporter.securityContext.runAsUser"},
	{`exporter: {securityContext: {procMount: Unmasked, ` + guardedExporter + `}}`, "spec.exporter.securityContext.procMount"},
	{`exporter: {securityContext: {}}`, "allowPrivilegeEscalation: false"},
	{`exporter: {securityContext: {capabilities: {drop: [ALL]}}}`, "allowPrivilegeEscalation: false"},
	{`exporter: {securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL], add: [NET_RAW]}}}`, "{drop: [ALL]}"},
	{`metadata: {annotations: {container.apparmor.security.beta.kubernetes.io/server: unconfined}}`, "spec.metadata.annotations: container.apparmor"},
	{`metadata: {annotations: {prometheus.io/scrape: "true", io.kubernetes.cri-o.Devices: /dev/fuse}}`, "spec.metadata.annotations: io.kubernetes"},
	{`scheduling: {priorityClassName: system-node-critical}`, "spec.scheduling.priorityClassName"},
	{`scheduling: {tolerations: [{operator: Exists}]}`, "spec.scheduling.tolerations"},
	{`scheduling: {tolerations: [{key: "", operator: Exists}]}`, "spec.scheduling.tolerations"},
	{`scheduling: {tolerations: [{key: node-role.kubernetes.io/control-plane, operator: Exists}]}`, "spec.scheduling.tolerations"},
	{`config: {loadmodule: /data/module.so}`, "spec.config.loadmodule"},
	{`config: {LoadModule: /data/module.so}`, "spec.config.LoadModule"},
	{`config: {enable-module-command: true}`, "spec.config.enable-module-command"},
	{`config: {enable-debug-command: local}`, "spec.config.enable-debug-command"},
	{`config: {enable-protected-configs: "yes"}`, "spec.config.enable-protected-configs"},
	{`users: [` + deliveredSecret + `]`, "spec.users: app"},
	{`networking: {external: {mode: NodePort, domain: c.other.example.com}}`, "spec.networking.external is"},
}

var allowedToTenants = []string{
	`replicas: 1`,
	`networking: null`,
	`networking: {external: null}`,
	`containers: null, image: null, podSecurityContext: null, exporter: null, metadata: null, scheduling: null, config: null, users: null`,
	`containers: [], exporter: {image: null, securityContext: null}, metadata: {annotations: null}, scheduling: {tolerations: null, priorityClassName: null}`,
	`image: "docker.io/valkey/valkey:9.1.4", exporter: {enabled: true, image: "docker.io/oliver006/redis_exporter:v1.99.0", args: [--debug]}`,
	`image: "mirror.example.com:5000/valkey:9.2@sha256:` + strings.Repeat("0", 64) + `"`,
	`podSecurityContext: {runAsUser: 1000, runAsGroup: 1000, fsGroup: 1000, runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}`,
	`exporter: {securityContext: {runAsUser: 1000, privileged: false, readOnlyRootFilesystem: true, ` + guardedExporter + `}}`,
	`metadata: {labels: {team: shop}, annotations: {prometheus.io/scrape: "true"}}`,
	`scheduling: {priorityClassName: high, tolerations: [{key: dedicated, operator: Exists}]}`,
	`config: {maxmemory: 1000000, appendonly: true, enable-debug-command: "no", enable-module-command: false}`,
	`users: [{name: a, generatedSecret: a, allowNamespaces: [away]}, {name: b, passwordSecret: {name: b}, allowNamespaces: []}]`,
}

// The resources here have no operator's label, so none gets a pod.
func TestTenantPolicy(t *testing.T) {
	e := kit.New(t)
	exempt, unwatched := e.In(e.ReserveNamespace()), e.In(e.ReserveNamespace())
	e.Kubectl("create", "namespace", exempt.Namespace)
	e.Kubectl("create", "namespace", unwatched.Namespace)
	// Unlike an apply, a create keeps every null.
	create := func(in *kit.Case, kind, name, fields string, dryRun ...string) error {
		if kind != kit.Valkey {
			fields += ", shards: 1"
		}
		manifest, err := yaml.YAMLToJSON(fmt.Appendf(nil, `{apiVersion: valkey.io/v1alpha1, kind: %s, metadata: {name: %s}, spec: {%s}}`, kind, name, fields))
		e.Must(err)
		objects, err := kit.Parse(string(manifest))
		e.Must(err)
		_, err = kit.Resource(kind, in.Namespace).Create(e.Context(), objects[0].Unstructured, meta.CreateOptions{DryRun: dryRun})
		return err
	}
	admit := func(in *kit.Case, kind, fields string) error { return create(in, kind, "new", fields, meta.DryRunAll) }
	e.Must(create(e, kit.Valkey, "old", sidecar+`, users: [`+deliveredSecret+`], networking: {external: {mode: NodePort, domain: old.test}}`))
	e.Must(create(e, kit.Valkey, "mended", sidecar))

	policy, err := kit.Helm("template", "tenants", kit.Chart, "--namespace", e.Namespace, "--show-only", "templates/tenant-policy.yaml",
		"--set", fmt.Sprintf("watchNamespaces={%s,%s}", e.Namespace, exempt.Namespace),
		"--set", fmt.Sprintf("tenantPolicy.enabled=true,tenantPolicy.exemptNamespaces={%s}", exempt.Namespace),
		"--set", "tenantPolicy.externalDomains={example.com}",
		"--set", "defaultImage=mirror.example.com:5000/valkey:9.1.4")
	e.Must(err)
	e.Apply(policy)
	e.Eventually("the policy is in force", func() error { return kit.Same("refused", admit(e, kit.Valkey, sidecar) != nil, true) })

	for _, kind := range []string{kit.ValkeyCluster, kit.Valkey, kit.ValkeyPool} {
		e.Step("a new %s", kind)
		for _, refused := range refusedToTenants {
			e.Contains("the verdict on "+refused[0], fmt.Sprint(admit(e, kind, refused[0])), refused[1], "in this namespace: ")
		}
		for _, allowed := range allowedToTenants {
			e.Equal("the verdict on "+allowed, admit(e, kind, allowed), nil)
		}
		ownDomain := `networking: {external: {mode: NodePort, domain: c.` + e.Namespace + `.example.com, serviceAnnotations: {%s: a}}}`
		e.Equal("the verdict on a domain of its own", admit(e, kind, fmt.Sprintf(ownDomain, "prometheus.io/probe")), nil)
		e.Contains("the verdict on another name for DNS", fmt.Sprint(admit(e, kind, fmt.Sprintf(ownDomain, "external-dns.alpha.kubernetes.io/hostname"))),
			"serviceAnnotations: external-dns")
		e.Equal("the verdict in an exempt namespace", admit(exempt, kind, sidecar), nil)
		e.Equal("the verdict in another operator's namespace", admit(unwatched, kind, sidecar), nil)
	}

	e.Step("a resource from before the policy keeps what it has, and gains nothing")
	expectRefusal := func(name, patch, field string) {
		e.Helper()
		body, err := yaml.YAMLToJSON([]byte(patch))
		e.Must(err)
		_, err = kit.Resource(kit.Valkey, e.Namespace).Patch(e.Context(), name, types.MergePatchType, body, meta.PatchOptions{})
		e.Contains("the verdict on "+patch, fmt.Sprint(err), field, "in this namespace: ")
	}
	e.Patch(kit.Valkey, "old", `{status: {state: Ready, conditions: [], nodes: []}}`, "status")
	e.Patch(kit.Valkey, "old", `{metadata: {annotations: {valkey.io/restart-requested: "1"}}, spec: {replicas: 1, rollout: {paused: true}}}`)
	expectRefusal("old", `{spec: {image: "docker.io/valkey/valkey:9.1.4"}}`, "spec.containers")
	expectRefusal("old", `{spec: {containers: [{name: shell, image: other}]}}`, "spec.containers")
	expectRefusal("old", `{spec: {users: [`+strings.Replace(deliveredSecret, "db", "other", 1)+`]}}`, "spec.users: app")
	expectRefusal("old", `{spec: {networking: {external: {domain: new.test}}}}`, "spec.networking.external is")
	e.Patch(kit.Valkey, "mended", `{spec: {containers: null}}`)
	expectRefusal("mended", `{spec: {`+sidecar+`}}`, "spec.containers")

	e.Step("it can be deleted, also where that takes a finalizer off it")
	foreground := meta.DeletePropagationForeground
	e.Must(kit.Resource(kit.Valkey, e.Namespace).Delete(e.Context(), "old", meta.DeleteOptions{PropagationPolicy: &foreground}))
	e.AwaitGone(kit.Valkey, "old")
}
