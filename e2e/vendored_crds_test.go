package e2e

import (
	"os"
	"slices"
	"testing"

	"valkey-tls-operator/e2e/kit"
)

type crdSchema struct {
	Type                 string                `json:"type"`
	Required             []string              `json:"required"`
	Properties           map[string]*crdSchema `json:"properties"`
	Items                *crdSchema            `json:"items"`
	AdditionalProperties *crdSchema            `json:"additionalProperties"`
}

func TestVendoredCRDsArePartOfTheRealOnes(t *testing.T) {
	e := kit.New(t)
	text, err := os.ReadFile("../vendored-crds/cert-manager.yaml")
	e.Must(err)
	vendored, err := kit.Parse(string(text))
	e.Must(err)
	e.Equal("the number of vendored CRDs", len(vendored), 4)

	for _, ours := range vendored {
		real := e.MustGet("CustomResourceDefinition", ours.GetName())
		for _, field := range []string{"spec.scope", "spec.names.kind"} {
			e.Equal(field+" of "+ours.GetName(), ours.Field(field), real.Field(field))
		}
		// The operator only reads issuers, so it need not know what writing one requires.
		written := slices.Contains([]string{"Certificate", "CertificateRequest"}, ours.Field("spec.names.kind"))
		expectSubset(e, ours.GetName(), v1Schema(e, ours), v1Schema(e, real), written)
	}
}

func v1Schema(e *kit.Case, crd kit.Object) *crdSchema {
	var typed struct {
		Spec struct {
			Versions []struct {
				Name   string `json:"name"`
				Schema struct {
					Root *crdSchema `json:"openAPIV3Schema"`
				} `json:"schema"`
			} `json:"versions"`
		} `json:"spec"`
	}
	e.Must(crd.Into(&typed))
	for _, version := range typed.Spec.Versions {
		if version.Name == "v1" && version.Schema.Root.Properties["spec"] != nil {
			return version.Schema.Root
		}
	}
	e.Fatalf("%s has no schema for v1", crd.GetName())
	return nil
}

func expectSubset(e *kit.Case, path string, ours, real *crdSchema, written bool) {
	if ours == nil {
		return
	}
	if real == nil {
		e.Errorf("cert-manager has no %s", path)
		return
	}
	e.Equal("the type of "+path, ours.Type, real.Type)
	for _, name := range real.Required {
		if written && ours.Properties[name] == nil {
			e.Errorf("cert-manager requires %s.%s, which the operator never sends", path, name)
		}
	}
	for name, property := range ours.Properties {
		expectSubset(e, path+"."+name, property, real.Properties[name], written)
	}
	expectSubset(e, path+"[]", ours.Items, real.Items, written)
	expectSubset(e, path+".*", ours.AdditionalProperties, real.AdditionalProperties, written)
}
