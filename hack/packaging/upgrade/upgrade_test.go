// Package upgrade moves a release between the released chart and this one, and tries the chart's admission policies.
// That adds and changes CRDs and policies, which a shared lab cannot bear, so each test has an API server to itself.
package upgrade

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	authorization "k8s.io/api/authorization/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	releasedCommit = "00d4ef6"
	checkout       = "../../.."
	chartPath      = "charts/valkey-tls-operator"
	clusterCRDPath = "crds/valkeyclusters.valkey.io.yaml"
	chart          = checkout + "/" + chartPath
	release        = "valkey-tls-operator"
	namespace      = "home"

	onlyClusters = "valkeyclusters"
	allKinds     = "valkeybackups valkeyclusters valkeynodes valkeypools valkeys"
)

func TestTheNewKindsComeWithAnUpgradeAndOutliveARollback(t *testing.T) {
	s := startServer(t)
	s.helm("install", release, filepath.Join(released(t), chartPath))
	s.expect("the released CRDs", s.crds(), onlyClusters)

	s.helm("upgrade", release, chart, "--reuse-values")
	s.expect("the CRDs after the upgrade", s.crds(), allKinds)
	s.expect("what the operator may watch after the upgrade", s.watchable(), allKinds)
	s.expect("the image of Jobs", s.variable("VALKEY_OPERATOR_IMAGE"), s.kubectl("get", "deployments", "--output", "jsonpath={..image}"))
	s.expect("whether the operator is told of the policy", s.variable("VALKEY_OPERATOR_HAS_DELETION_POLICY"), "true")
	s.expect("how many may restart at once", s.variable("VALKEY_OPERATOR_MAX_CONCURRENT_RESTARTS"), "10")
	s.expect("whether the fleet is paused", s.variable("VALKEY_OPERATOR_FLEET_PAUSED"), "false")
	resources := s.createOneOfEachKind()

	s.helm("rollback", release)
	s.expect("the CRDs after the rollback", s.crds(), allKinds)
	s.expect("what the operator may watch after the rollback", s.watchable(), onlyClusters)
	s.expect("the resources after the rollback", s.resources(), resources)

	s.helm("upgrade", release, chart, "--reset-then-reuse-values")
	s.expect("what the operator may watch after the second upgrade", s.watchable(), allKinds)

	s.helm("uninstall", release)
	s.expect("the CRDs after the uninstall", s.crds(), allKinds)
	s.expect("the resources after the uninstall", s.resources(), resources)
}

func TestAReleaseWithoutCRDsNeedsOnlyTheReleasedOne(t *testing.T) {
	s := startServer(t)
	old := released(t)
	s.kubectl("apply", "--server-side", "--filename", filepath.Join(old, clusterCRDPath))
	s.helm("install", release, filepath.Join(old, chartPath), "--set", "crds.install=false,watchNamespaces={"+namespace+"}")

	s.helm("upgrade", release, chart, "--reset-then-reuse-values")
	s.expect("the CRDs after the upgrade", s.crds(), onlyClusters)
	s.helm("rollback", release)
	s.expect("what the operator may watch after the rollback", s.watchable(), onlyClusters)

	s.helm("upgrade", release, chart, "--reuse-values")
	s.kubectl("apply", "--server-side", "--filename", checkout+"/crds")
	s.expect("the CRDs once they are applied", s.crds(), allKinds)
	s.expect("what the operator may watch", s.watchable(), allKinds)
}

func TestAnUpgradeAdoptsCRDsThatWereAppliedByHandOnlyIfTold(t *testing.T) {
	s := startServer(t)
	s.helm("install", release, filepath.Join(released(t), chartPath))
	s.kubectl("apply", "--server-side", "--filename", checkout+"/crds/valkeys.valkey.io.yaml")

	if _, stderr, err := s.try("helm", "upgrade", release, chart); err == nil || !strings.Contains(stderr, "ownership") {
		t.Errorf("want a refusal about ownership, got %v: %s", err, stderr)
	}
	s.helm("upgrade", release, chart, "--take-ownership")
	s.helm("rollback", release)
	s.expect("the CRDs after the rollback", s.crds(), allKinds)
}

// released gives a folder with the released chart and CRD.
func released(t *testing.T) string {
	t.Helper()
	folder := t.TempDir()
	archive := filepath.Join(folder, "released.tar")
	for _, command := range []*exec.Cmd{
		exec.Command("git", "-C", checkout, "archive", "--output", archive, releasedCommit, chartPath, clusterCRDPath),
		exec.Command("tar", "-xf", archive, "-C", folder),
	} {
		if output, err := command.CombinedOutput(); err != nil {
			t.Fatalf("%s: %v\n%s\nIn a shallow clone, run git fetch --unshallow.", command, err, output)
		}
	}
	return folder
}

// crds lists the plurals of the CRDs that are not being deleted.
func (s server) crds() string {
	s.Helper()
	return s.kubectl("get", "crds", "--output",
		`go-template={{range .items}}{{if not .metadata.deletionTimestamp}}{{.spec.names.plural}} {{end}}{{end}}`)
}

// variable gives a value of the operator's environment.
func (s server) variable(name string) string {
	s.Helper()
	return s.kubectl("get", "deployments", "--output", `jsonpath={..env[?(@.name=="`+name+`")].value}`)
}

// watchable lists the plurals that the operator's account may watch, whether or not they have a CRD.
func (s server) watchable() string {
	s.Helper()
	var allowed []string
	for plural := range strings.FieldsSeq(allKinds) {
		review, err := s.client.AuthorizationV1().SubjectAccessReviews().Create(s.Context(), &authorization.SubjectAccessReview{
			Spec: authorization.SubjectAccessReviewSpec{
				User:               "system:serviceaccount:" + namespace + ":" + release,
				ResourceAttributes: &authorization.ResourceAttributes{Namespace: namespace, Verb: "watch", Group: "valkey.io", Resource: plural},
			},
		}, meta.CreateOptions{})
		if err != nil {
			s.Fatal(err)
		}
		if review.Status.Allowed {
			allowed = append(allowed, plural)
		}
	}
	return strings.Join(allowed, " ")
}

// createOneOfEachKind applies the OLM bundle's examples, which so meet a real server's validation.
func (s server) createOneOfEachKind() (resources string) {
	s.Helper()
	s.kubectl("wait", "crds", "--all", "--for", "condition=Established")
	s.kubectl("create", "--filename", "../olm/examples.yaml")
	resources = s.resources()
	if len(strings.Fields(resources)) != 4 {
		s.Fatalf("want one resource of each kind, got %q", resources)
	}
	return resources
}

func (s server) resources() string {
	s.Helper()
	return s.kubectl("get", "vk,vkp,vkc,vkb", "--output", "jsonpath={.items[*].metadata.uid}")
}
