package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/operator-framework/api/pkg/manifests"
	rbac "k8s.io/api/rbac/v1"
)

const checkout = "../../.."

func generated(t *testing.T) string {
	t.Helper()
	out := t.TempDir()
	if err := generate(filepath.Join(checkout, "deploy/valkey-tls-operator.yaml"), checkout, out); err != nil {
		t.Fatal(err)
	}
	return out
}

func TestTheBundleIsValid(t *testing.T) {
	warnings, err := validate(generated(t))
	if err != nil {
		t.Error(err)
	}
	for _, warning := range warnings {
		t.Log(warning)
	}
}

func TestTheDeploymentsAccountGetsTheChartsRules(t *testing.T) {
	bundle, err := manifests.GetBundleFromDir(generated(t))
	if err != nil {
		t.Fatal(err)
	}
	install := bundle.CSV.Spec.InstallStrategy.StrategySpec
	if len(install.DeploymentSpecs) != 1 || len(install.Permissions) != 1 || len(install.ClusterPermissions) != 1 {
		t.Fatalf("want one Deployment, one Role and one ClusterRole, got %+v", install)
	}
	account := install.DeploymentSpecs[0].Spec.Template.Spec.ServiceAccountName
	for _, granted := range append(install.Permissions, install.ClusterPermissions...) {
		if granted.ServiceAccountName != account || len(granted.Rules) == 0 {
			t.Errorf("%d rules go to %q, and the pod runs as %q", len(granted.Rules), granted.ServiceAccountName, account)
		}
	}
}

func TestTheOperatorIsToldItsImageAndNotOfAPolicyThatIsLeftOut(t *testing.T) {
	bundle, err := manifests.GetBundleFromDir(generated(t))
	if err != nil {
		t.Fatal(err)
	}
	container := bundle.CSV.Spec.InstallStrategy.StrategySpec.DeploymentSpecs[0].Spec.Template.Spec.Containers[0]
	variables := map[string]string{}
	for _, variable := range container.Env {
		variables[variable.Name] = variable.Value
	}
	if variables["VALKEY_OPERATOR_IMAGE"] != container.Image || variables["VALKEY_OPERATOR_HAS_DELETION_POLICY"] != "" {
		t.Errorf("the operator runs %s with %v", container.Image, variables)
	}
}

func TestUsersRolesAreInTheBundleAndNotTheOperators(t *testing.T) {
	bundle, err := manifests.GetBundleFromDir(generated(t))
	if err != nil {
		t.Fatal(err)
	}
	joins := map[string][]string{}
	for _, object := range bundle.Objects {
		if strings.Contains(object.GetKind(), "Role") {
			name := object.GetKind() + " " + object.GetName()
			joins[name] = nil
			for _, role := range []string{"view", "edit", "admin"} {
				if object.GetLabels()[rbac.GroupName+"/aggregate-to-"+role] == "true" {
					joins[name] = append(joins[name], role)
				}
			}
		}
	}
	want := map[string][]string{
		"ClusterRole valkey-tls-operator-view": {"view", "edit", "admin"},
		"ClusterRole valkey-tls-operator-edit": {"edit", "admin"},
	}
	if !reflect.DeepEqual(joins, want) {
		t.Errorf("the bundle's roles join %v, want %v", joins, want)
	}

	verbs := map[string][]string{}
	install := bundle.CSV.Spec.InstallStrategy.StrategySpec
	for _, granted := range slices.Concat(install.Permissions, install.ClusterPermissions) {
		for _, rule := range granted.Rules {
			for _, resource := range rule.Resources {
				verbs[resource] = append(verbs[resource], rule.Verbs...)
			}
		}
	}
	for _, resource := range []string{"valkeyclusters", "valkeys", "valkeypools"} {
		if !slices.Equal(verbs[resource], []string{"get", "list", "watch"}) {
			t.Errorf("the operator may %v %s, and should only read them", verbs[resource], resource)
		}
	}
}

func TestEachKindIsOwnedAndHasAnExampleOrIsInternal(t *testing.T) {
	bundle, err := manifests.GetBundleFromDir(generated(t))
	if err != nil {
		t.Fatal(err)
	}
	var examples []struct{ Kind string }
	var internal []string
	if err := errors.Join(
		json.Unmarshal([]byte(bundle.CSV.Annotations["alm-examples"]), &examples),
		json.Unmarshal([]byte(bundle.CSV.Annotations["operators.operatorframework.io/internal-objects"]), &internal),
	); err != nil {
		t.Fatal(err)
	}
	type offer struct{ example, internal bool }
	offers := map[string]offer{}
	for _, crd := range bundle.CSV.Spec.CustomResourceDefinitions.Owned {
		offers[crd.Kind] = offer{slices.Contains(examples, struct{ Kind string }{crd.Kind}), slices.Contains(internal, crd.Name)}
	}
	want := map[string]offer{
		"ValkeyCluster": {example: true},
		"Valkey":        {example: true},
		"ValkeyPool":    {example: true},
		"ValkeyBackup":  {example: true},
		"ValkeyNode":    {internal: true},
	}
	if !maps.Equal(offers, want) {
		t.Errorf("the bundle offers %+v, want %+v", offers, want)
	}
}

func TestTheValidatorRefusesABrokenBundle(t *testing.T) {
	for name, edit := range map[string]struct{ old, new, complaint string }{
		"another CRD is owned": {"kind: ValkeyCluster", "kind: Stranger", "Stranger"},
		"no install mode":      {"supported: true", "supported: false", "InstallMode"},
		"unknown category":     {"Database,Security", "Gardening", "Gardening"},
	} {
		t.Run(name, func(t *testing.T) {
			out := generated(t)
			path := filepath.Join(out, "manifests/valkey-tls-operator.clusterserviceversion.yaml")
			csv, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			if err := os.WriteFile(path, bytes.ReplaceAll(csv, []byte(edit.old), []byte(edit.new)), 0o644); err != nil {
				t.Fatal(err)
			}
			if _, err := validate(out); err == nil || !strings.Contains(err.Error(), edit.complaint) {
				t.Errorf("want an error about %s, got: %v", edit.complaint, err)
			}
		})
	}
}
