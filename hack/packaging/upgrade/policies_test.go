package upgrade

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// Each kind, with the least that its spec needs.
var leastSpecs = map[string]string{"Valkey": "replicas: 0", "ValkeyPool": "shards: 1", "ValkeyCluster": "shards: 1"}

func TestAProtectedResourceIsDeletedOnlyAfterTheFixInTheRefusal(t *testing.T) {
	s := startServer(t)
	s.install()
	s.helm("uninstall", release)
	for kind := range leastSpecs {
		s.create(kind, "kept", "deletionProtection: true")
		s.create(kind, "plain", "")
		s.awaitRefusal("delete", kind, "kept", "--dry-run=server")

		s.expectVerdict("deleting all", s.verdict("delete", "--raw", "/apis/valkey.io/v1alpha1/namespaces/"+namespace+"/"+strings.ToLower(kind)+"s"), "deletionProtection")
		s.kubectl("delete", kind, "plain", "--ignore-not-found")
		_, fix, found := strings.Cut(s.verdict("delete", kind, "kept"), "first run: kubectl ")
		if !found {
			t.Fatalf("the refusal for a %s names no fix", kind)
		}
		s.kubectl(strings.Fields(strings.ReplaceAll(fix, "'", ""))...)
		s.kubectl("delete", kind, "kept")
	}
}

func TestThePolicyByItselfProtectsAllButTheCRD(t *testing.T) {
	s := startServer(t)
	s.kubectl("apply", "--server-side", "--filename", checkout+"/crds", "--filename", checkout+"/deploy/deletion-policy.yaml")
	s.kubectl("wait", "crds", "--all", "--for", "condition=Established")
	s.create("Valkey", "kept", "deletionProtection: true")
	s.awaitRefusal("delete", "vk", "kept", "--dry-run=server")
	s.kubectl("delete", "crd", "valkeys.valkey.io", "--timeout", "1m")
}

func TestTenantsGiveAJobOnlyWhatIsListed(t *testing.T) {
	const (
		listed   = `bucket: b, endpoint: "https://s3.test", credentialsSecret: s3`
		unlisted = `bucket: b, endpoint: "https://s3.test.other.test", credentialsSecret: s3`
		restore  = `backup: {name: b}`
	)
	s := startServer(t)
	s.install()
	s.create("Valkey", "old", `backup: {serviceAccountName: admin, s3: {`+unlisted+`}}, bootstrap: {replicaOf: {host: other.test}}`)
	s.helm("upgrade", release, chart, "--set", "tenantPolicy.enabled=true")
	s.awaitRefusal(s.trial("Valkey", `backup: {s3: {`+listed+`}}`)...)
	s.expectVerdict("a source with no list", s.verdict(s.trial("Valkey", `bootstrap: {replicaOf: {host: old.test}}`)...), "replicaOfSources")

	s.helm("upgrade", release, chart, "--reuse-values", "--set", "tenantPolicy.s3Endpoints={https://s3.test}",
		"--set", "tenantPolicy.serviceAccounts={backups},tenantPolicy.replicaOfSources={old.test:6379}")
	s.await("the lists are in force", func() bool { return s.verdict(s.trial("Valkey", `backup: {s3: {`+listed+`}}`)...) == "" })
	for kind := range leastSpecs {
		for _, tried := range []struct{ fields, refusal string }{
			{`backup: null, bootstrap: null`, ""},
			{`backup: {serviceAccountName: backups, s3: {region: eu-west-1, ` + listed + `}}, bootstrap: {` + restore + `}`, ""},
			{`backup: {serviceAccountName: null, s3: {region: null, ` + listed + `}}, bootstrap: {s3: null, serviceAccountName: "", ` + restore + `}`, ""},
			{`bootstrap: {s3: {path: p, ` + listed + `}}`, ""},
			{`backup: {s3: {` + unlisted + `}}`, "spec.backup.s3.endpoint"},
			{`backup: {s3: {bucket: b}}`, "spec.backup.s3.endpoint"},
			{`backup: {s3: {region: other.test/, ` + listed + `}}`, "spec.backup.s3.region"},
			{`backup: {serviceAccountName: admin, s3: {` + listed + `}}`, "spec.backup.serviceAccountName"},
			{`bootstrap: {s3: {path: p, ` + unlisted + `}}`, "spec.bootstrap.s3.endpoint"},
			{`bootstrap: {serviceAccountName: admin, ` + restore + `}`, "spec.bootstrap.serviceAccountName"},
		} {
			s.expectVerdict(kind+" "+tried.fields, s.verdict(s.trial(kind, tried.fields)...), tried.refusal)
		}
	}
	for source, refusal := range map[string]string{
		`host: old.test`:             "",
		`host: old.test, port: 6379`: "",
		`host: old.test, port: 80`:   "spec.bootstrap.replicaOf",
		`host: other.test`:           "spec.bootstrap.replicaOf",
	} {
		s.expectVerdict(source, s.verdict(s.trial("Valkey", `bootstrap: {replicaOf: {passwordSecret: {name: p}, `+source+`}}`)...), refusal)
	}

	// A resource from before the policy keeps what it has, and gains nothing.
	for patch, refusal := range map[string]string{
		`{backup: {schedule: "0 3 * * *", retention: {keep: 1}}}`: "",
		`{backup: null, bootstrap: null}`:                         "",
		`{bootstrap: null}`:                                       "",
		`{backup: {s3: {credentialsSecret: other}}}`:              "spec.backup.",
		`{bootstrap: {replicaOf: {passwordSecret: {name: p}}}}`:   "spec.bootstrap.",
		`{bootstrap: {replicaOf: {host: old.test}}}`:              "spec.bootstrap.serviceAccountName",
	} {
		s.expectVerdict(patch, s.verdict("patch", "vk", "old", "--dry-run=server", "--type", "merge", "--patch", "spec: "+patch), refusal)
	}
}

func TestTheExamplesOfBackupsAreAdmitted(t *testing.T) {
	s := startServer(t)
	s.install()
	for _, example := range []string{"backup", "restore", "move-in"} {
		s.kubectl("create", "--filename", checkout+"/examples/"+example+".yaml")
	}
}

func (s server) install() {
	s.Helper()
	s.helm("install", release, chart)
	s.kubectl("wait", "crds", "--all", "--for", "condition=Established")
}

// manifest gives a file with one resource.
func (s server) manifest(kind, name, fields string) string {
	s.Helper()
	path := filepath.Join(s.TempDir(), "resource.yaml")
	text := fmt.Sprintf("apiVersion: valkey.io/v1alpha1\nkind: %s\nmetadata: {name: %s}\nspec: {%s, %s}", kind, name, leastSpecs[kind], fields)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		s.Fatal(err)
	}
	return path
}

func (s server) create(kind, name, fields string) {
	s.Helper()
	s.kubectl("create", "--filename", s.manifest(kind, name, fields))
}

// trial gives the arguments that have a new resource judged, and not stored.
func (s server) trial(kind, fields string) []string {
	return []string{"create", "--dry-run=server", "--filename", s.manifest(kind, "new", fields)}
}

// verdict runs kubectl, and gives its complaint, or nothing if it succeeds.
func (s server) verdict(args ...string) string {
	if _, stderr, err := s.try("kubectl", args...); err != nil {
		return stderr
	}
	return ""
}

func (s server) expectVerdict(what, verdict, refusal string) {
	s.Helper()
	if (verdict == "") != (refusal == "") || !strings.Contains(verdict, refusal) {
		s.Errorf("%s: got the refusal %q, want %q", what, verdict, refusal)
	}
}

// The API server takes a moment to load a policy.
func (s server) awaitRefusal(args ...string) {
	s.Helper()
	s.await("a policy refuses", func() bool { return strings.Contains(s.verdict(args...), "ValidatingAdmissionPolicy") })
}

func (s server) await(what string, isSo func() bool) {
	s.Helper()
	for deadline := time.Now().Add(time.Minute); !isSo(); time.Sleep(200 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.Fatalf("timed out until %s", what)
		}
	}
}
