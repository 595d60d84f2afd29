package main

import (
	_ "embed"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/blang/semver/v4"
	operators "github.com/operator-framework/api/pkg/operators/v1alpha1"
	apps "k8s.io/api/apps/v1"
	core "k8s.io/api/core/v1"
	rbac "k8s.io/api/rbac/v1"
	extensions "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

//go:embed base.yaml
var baseCSV []byte

func generate(manifest, source, out string) error {
	chart, err := readChart(source)
	if err != nil {
		return err
	}
	examples, err := readExamples(source)
	if err != nil {
		return err
	}
	objects, err := readObjects(manifest)
	if err != nil {
		return err
	}
	csv, err := newCSV(chart, examples)
	if err != nil {
		return err
	}

	documents := map[string]any{}
	for _, object := range objects {
		ownFile, err := absorb(csv, object, chart.Name)
		if err != nil {
			return fmt.Errorf("%s %s: %w", object.GetKind(), object.GetName(), err)
		}
		if ownFile {
			object.SetNamespace("")
			object.SetName(unqualified(object.GetName()))
			documents[fmt.Sprintf("manifests/%s.%s.yaml", object.GetName(), strings.ToLower(object.GetKind()))] = object.Object
		}
	}
	documents["manifests/"+chart.Name+".clusterserviceversion.yaml"] = csv
	return write(out, chart.Name, documents)
}

func newCSV(chart chart, examples []map[string]any) (*operators.ClusterServiceVersion, error) {
	csv := &operators.ClusterServiceVersion{}
	if err := yaml.UnmarshalStrict(baseCSV, csv); err != nil {
		return nil, err
	}
	version, err := semver.Parse(chart.Version)
	if err != nil {
		return nil, err
	}
	examplesJSON, err := json.MarshalIndent(examples, "", "  ")
	if err != nil {
		return nil, err
	}
	csv.Name = chart.Name + ".v" + chart.Version
	csv.Annotations["alm-examples"] = string(examplesJSON)
	csv.Annotations["olm.skipRange"] = "<" + chart.Version
	csv.Spec.Version.Version = version
	csv.Spec.Keywords = chart.Keywords
	csv.Spec.MinKubeVersion = strings.TrimSuffix(strings.TrimPrefix(chart.KubeVersion, ">="), "-0")
	csv.Spec.InstallStrategy.StrategyName = operators.InstallStrategyNameDeployment
	return csv, nil
}

// absorb describes the object in the CSV, and says whether the bundle must also hold it as a file.
func absorb(csv *operators.ClusterServiceVersion, object unstructured.Unstructured, account string) (bool, error) {
	install := &csv.Spec.InstallStrategy.StrategySpec
	switch object.GetKind() {
	case "Namespace", "ServiceAccount", "RoleBinding", "ClusterRoleBinding":
		// OLM makes these itself.
		return false, nil
	case "ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding":
		// OLM refuses a bundle that has these kinds, so its users apply deploy/deletion-policy.yaml.
		return false, nil
	case "Service":
		return true, nil
	case "Role":
		return false, grant(&install.Permissions, object, account)
	case "ClusterRole":
		if aggregated(object) {
			// These are for users, and the CSV would give them to the operator. OLM v1 makes none of its own.
			return true, nil
		}
		return false, grant(&install.ClusterPermissions, object, account)
	case "Deployment":
		return false, deploy(csv, object)
	case "CustomResourceDefinition":
		return true, own(csv, object)
	}
	return false, fmt.Errorf("the bundle has no place for this kind")
}

// aggregated says whether Kubernetes adds the role to one of its own.
func aggregated(role unstructured.Unstructured) bool {
	for label := range role.GetLabels() {
		if strings.HasPrefix(label, rbac.GroupName+"/aggregate-to-") {
			return true
		}
	}
	return false
}

// unqualified turns the chart's NAMESPACE:NAME:PART into NAME-PART, since a bundle is installed in any namespace.
func unqualified(name string) string {
	return strings.ReplaceAll(name[strings.Index(name, ":")+1:], ":", "-")
}

func grant(permissions *[]operators.StrategyDeploymentPermissions, object unstructured.Unstructured, account string) error {
	role, err := convert[rbac.Role](object)
	*permissions = append(*permissions, operators.StrategyDeploymentPermissions{ServiceAccountName: account, Rules: role.Rules})
	return err
}

func deploy(csv *operators.ClusterServiceVersion, object unstructured.Unstructured) error {
	deployment, err := convert[apps.Deployment](object)
	for i := range deployment.Spec.Template.Spec.Containers {
		container := &deployment.Spec.Template.Spec.Containers[i]
		container.Env = slices.DeleteFunc(container.Env, claimsTheDeletionPolicy)
		csv.Annotations["containerImage"] = container.Image
	}
	install := &csv.Spec.InstallStrategy.StrategySpec
	install.DeploymentSpecs = append(install.DeploymentSpecs,
		operators.StrategyDeploymentSpec{Name: deployment.Name, Spec: deployment.Spec, Label: deployment.Labels})
	return err
}

// The chart says that the policy comes with it, which is not true of a bundle.
func claimsTheDeletionPolicy(variable core.EnvVar) bool {
	return variable.Name == "VALKEY_OPERATOR_HAS_DELETION_POLICY"
}

func own(csv *operators.ClusterServiceVersion, object unstructured.Unstructured) error {
	crd, err := convert[extensions.CustomResourceDefinition](object)
	for _, version := range crd.Spec.Versions {
		csv.Spec.CustomResourceDefinitions.Owned = append(csv.Spec.CustomResourceDefinitions.Owned, operators.CRDDescription{
			Name:        crd.Name,
			Version:     version.Name,
			Kind:        crd.Spec.Names.Kind,
			DisplayName: crd.Spec.Names.Kind,
			Description: version.Schema.OpenAPIV3Schema.Description,
		})
	}
	return err
}

func write(out, name string, documents map[string]any) error {
	const prefix = "operators.operatorframework.io.bundle."
	annotations := map[string]string{
		prefix + "mediatype.v1":       "registry+v1",
		prefix + "manifests.v1":       "manifests/",
		prefix + "metadata.v1":        "metadata/",
		prefix + "package.v1":         name,
		prefix + "channels.v1":        "alpha",
		prefix + "channel.default.v1": "alpha",
	}
	documents["metadata/annotations.yaml"] = map[string]any{"annotations": annotations}
	for _, folder := range []string{"manifests", "metadata"} {
		if err := os.MkdirAll(filepath.Join(out, folder), 0o755); err != nil {
			return err
		}
	}
	for path, document := range documents {
		text, err := yaml.Marshal(document)
		if err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(out, path), text, 0o644); err != nil {
			return err
		}
	}

	dockerfile := "FROM scratch\n"
	for _, key := range slices.Sorted(maps.Keys(annotations)) {
		dockerfile += fmt.Sprintf("LABEL %s=%s\n", key, annotations[key])
	}
	dockerfile += "COPY manifests /manifests/\nCOPY metadata /metadata/\n"
	return os.WriteFile(filepath.Join(out, "Dockerfile"), []byte(dockerfile), 0o644)
}
