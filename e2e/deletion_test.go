package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"valkey-tls-operator/e2e/kit"
)

// protected makes a resource with deletionProtection, and takes that off at the end so that the namespace can go.
func protected(e *kit.Case, kind, name, fields string) *kit.Cluster {
	e.Helper()
	c := e.Make(kind, name, `{deletionProtection: true, `+fields+`}`)
	e.Cleanup(func() {
		if _, err := e.Get(kind, name); err == nil {
			c.Patch(`{deletionProtection: false}`)
		}
	})
	// The policy, and the API server's knowledge of the kind, may be only a moment old.
	e.Eventually("the policy is in force", func() error {
		err := kit.Resource(kind, e.Namespace).Delete(e.Context(), name, meta.DeleteOptions{DryRun: []string{meta.DryRunAll}})
		return kit.Same(fmt.Sprint("a refusal in ", err), strings.Contains(fmt.Sprint(err), "deletionProtection"), true)
	})
	return c
}

func TestDeletionProtectionRefusesADelete(t *testing.T) {
	e := kit.New(t)
	for kind, size := range map[string]string{kit.Valkey: "replicas: 0", kit.ValkeyPool: "shards: 1", kit.ValkeyCluster: "shards: 1"} {
		c := protected(e, kind, strings.ToLower(kind), size+", "+neverScheduled)
		resources := kit.Resource(kind, e.Namespace)
		e.Contains("the refusal", fmt.Sprint(resources.Delete(e.Context(), c.Name, meta.DeleteOptions{})),
			"is forbidden", "spec.deletionProtection is true", "patch")
		e.Contains("the refusal of all at once", fmt.Sprint(resources.DeleteCollection(e.Context(), meta.DeleteOptions{}, meta.ListOptions{})),
			"spec.deletionProtection is true")
		e.Equal("the warning", c.AwaitCondition("Ready=False").Warns("DeletionUnprotected"), false)
		e.Equal("the finalizers", len(e.MustGet(kind, c.Name).GetFinalizers()), 0)

		c.Patch(`{deletionProtection: false}`)
		e.Delete(kind, c.Name)
		e.AwaitGone(kind, c.Name)
	}
}

func TestDeletionProtectionThatTheOperatorCannotSeeIsWarnedOf(t *testing.T) {
	e := kit.NewSlow(t)
	operator := e.OwnOperator("watchNamespaces={" + e.Namespace + "}")
	c := protected(e, kit.Valkey, "c", neverScheduled)
	c.Await("warns", func(s kit.Status) bool { return s.Warns("DeletionUnprotected") })

	operator.Install("crds.hasDeletionPolicy=true")
	c.Await("warns no more", func(s kit.Status) bool { return !s.Warns("DeletionUnprotected") })
}

func TestDeletionProtectionWithoutItsPolicyIsWarnedOf(t *testing.T) {
	e := kit.NewExclusive(t)
	c := protected(e, kit.Valkey, "c", neverScheduled)
	defer func() { e.Must(kit.InstallCRD()) }()
	for _, kind := range []string{"ValidatingAdmissionPolicyBinding", "ValidatingAdmissionPolicy"} {
		e.Step("the %s is deleted", kind)
		e.Delete(kind, kit.DeletionPolicy)
		c.Await("warns", func(s kit.Status) bool { return s.Warns("DeletionUnprotected") })
		e.Must(kit.InstallCRD())
		c.Await("warns no more", func(s kit.Status) bool { return !s.Warns("DeletionUnprotected") })
	}
}

func TestDeletionProtectionDoesNotSaveTheDataFromANamespacesDeletion(t *testing.T) {
	kit.LabOnly(t)
	e := kit.NewSlow(t)
	c := protected(e, kit.Valkey, "c", `replicas: 0, persistence: {size: 1Gi}`)
	c.AwaitSettled()

	e.Delete("Namespace", e.Namespace)
	for kind, name := range map[string]string{"Pod": c.Object("0"), "PersistentVolumeClaim": "data-" + c.Object("0"), "Secret": c.Object("binding")} {
		e.AwaitGone(kind, name)
	}
	e.Eventually("the namespace says what holds it", func() error {
		conditions := e.MustGet("Namespace", e.Namespace).Field("status.conditions")
		return kit.Same("the policy in "+conditions, strings.Contains(conditions, "spec.deletionProtection is true"), true)
	})
	e.Consistently(3*time.Second, "the resource stays", func() error { _, err := e.Get(c.Kind, c.Name); return err })
	e.Step("namespace: %s\nresource: %s", e.MustGet("Namespace", e.Namespace).Field("status"), c.Status())

	c.Patch(`{deletionProtection: false}`)
	e.AwaitGone("Namespace", e.Namespace)
}
