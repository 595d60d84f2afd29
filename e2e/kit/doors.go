package kit

import (
	"fmt"
	"strings"
	"sync"
	"time"

	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Throughout runs check again and again in the background, to catch a state that lasts only a moment.
// The result stops it, and gives its first error.
func (e *Case) Throughout(what string, check func() error) (stop func() error) {
	stopping, verdict := make(chan struct{}), make(chan error, 1)
	go func() {
		for last := false; ; {
			if err := check(); err != nil {
				verdict <- fmt.Errorf("%s want that %s: %w", clock(time.Now()), what, err)
				return
			} else if last {
				verdict <- nil
				return
			}
			select {
			case <-stopping:
				last = true
			case <-time.After(20 * time.Millisecond):
			}
		}
	}()
	stop = sync.OnceValue(func() error { close(stopping); return <-verdict })
	e.Cleanup(func() { stop() })
	return stop
}

// RefuseUpdatesOf has the API server refuse every change to a Secret, until the result is called.
func (e *Case) RefuseUpdatesOf(secret string) (allow func()) {
	e.Helper()
	return e.refuse("UPDATE", "secrets", secret, func() error {
		_, err := Kube.CoreV1().Secrets(e.Namespace).Patch(ctx, secret, types.MergePatchType,
			[]byte(`{"stringData": {"probe": ""}}`), meta.PatchOptions{DryRun: []string{meta.DryRunAll}})
		return err
	})
}

// RefuseDeletionOf has the API server refuse to delete a volume claim, until the result is called.
func (e *Case) RefuseDeletionOf(claim string) (allow func()) {
	e.Helper()
	return e.refuse("DELETE", "persistentvolumeclaims", claim, func() error {
		dryRun := meta.DeleteOptions{DryRun: []string{meta.DryRunAll}}
		return ignoreNotFound(Kube.CoreV1().PersistentVolumeClaims(e.Namespace).Delete(ctx, claim, dryRun))
	})
}

// refuse learns from try when the policy has come into force, and when it has gone.
func (e *Case) refuse(operation, resource, object string, try func() error) (allow func()) {
	e.Helper()
	name := e.Namespace + "-" + object
	e.Apply(fmt.Sprintf(`
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: %s}
spec:
  matchConstraints:
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %s}}
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [%s], resources: [%s], resourceNames: [%s]}]
  validations: [{expression: "false", message: frozen by policy}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: %[1]s}
spec: {policyName: %[1]s, validationActions: [Deny]}`, name, e.Namespace, operation, resource, object))
	e.Eventually("the policy is in force", func() error {
		return Same("refused", strings.Contains(fmt.Sprint(try()), "frozen by policy"), true)
	})
	return func() {
		e.Delete("ValidatingAdmissionPolicyBinding", name)
		e.Eventually("the policy is lifted", try)
	}
}
