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

// Catch is Eventually with hardly a pause, for acting in a state that soon passes. Keep such a wait short.
func (e *Case) Catch(what string, check func() error) {
	e.Helper()
	deadline := time.Now().Add(Patience)
	for err := check(); err != nil; err = check() {
		if time.Now().After(deadline) {
			e.Fatalf("%s waited %s until %s: %v", clock(time.Now()), Patience, what, err)
		}
		time.Sleep(10 * time.Millisecond)
	}
}

// RefuseUpdatesOf has the API server refuse every change to a Secret, until the result is called.
func (e *Case) RefuseUpdatesOf(secret string) (allow func()) {
	e.Helper()
	return e.refuse("UPDATE", "secrets", secret, "true", func() error {
		return e.TryPatch("Secret", secret, `{"stringData": {"probe": ""}}`)
	})
}

// RefuseDeletionOf has the API server refuse to delete a volume claim, until the result is called.
func (e *Case) RefuseDeletionOf(claim string) (allow func()) {
	e.Helper()
	return e.refuse("DELETE", "persistentvolumeclaims", claim, "true", func() error {
		dryRun := meta.DeleteOptions{DryRun: []string{meta.DryRunAll}}
		return ignoreNotFound(Kube.CoreV1().PersistentVolumeClaims(e.Namespace).Delete(ctx, claim, dryRun))
	})
}

// RefuseAppointmentOf has the API server refuse to record that node as its shard's primary, until the result is called.
// The operator may still name it as the successor.
func (c *Cluster) RefuseAppointmentOf(heir Node) (allow func()) {
	c.e.Helper()
	set := c.ShardObject(heir.Shard)
	appointed := fmt.Sprintf(`object.metadata.annotations[%q].matches(r'"primary": *%d\b')`, AppointmentAnnotation, heir.Ordinal())
	patch := fmt.Sprintf(`{"metadata": {"annotations": {%q: "{\"primary\": %d}"}}}`, AppointmentAnnotation, heir.Ordinal())
	return c.e.refuse("UPDATE", "statefulsets", set, appointed, func() error { return c.e.TryPatch("StatefulSet", set, patch) })
}

// RefuseRouting has the API server refuse to point a shard's client Service elsewhere, until the result is called.
func (c *Cluster) RefuseRouting(shard int) (allow func()) {
	c.e.Helper()
	service := c.ClientService(shard)
	return c.e.refuse("UPDATE", "services", service, "object.spec.selector != oldObject.spec.selector", func() error {
		return c.e.TryPatch("Service", service, `{"spec": {"selector": {"probe": "probe"}}}`)
	})
}

// TryPatch gives the API server's verdict on a merge patch in JSON, and stores nothing.
func (e *Case) TryPatch(kind, name, patch string) error {
	_, err := Resource(kind, e.Namespace).Patch(ctx, name, types.MergePatchType, []byte(patch), meta.PatchOptions{DryRun: []string{meta.DryRunAll}})
	return err
}

// refuse denies the requests for which the CEL expression when is true.
// It learns from try when the policy has come into force, and when it has gone.
func (e *Case) refuse(operation, resource, object, when string, try func() error) (allow func()) {
	e.Helper()
	name := e.Namespace + "-" + object
	e.Apply(fmt.Sprintf(`
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: %s}
spec:
  matchConstraints:
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %s}}
    resourceRules: [{apiGroups: ["", apps], apiVersions: [v1], operations: [%s], resources: [%s], resourceNames: [%s]}]
  validations: [{expression: %q, message: frozen by policy}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: %[1]s}
spec: {policyName: %[1]s, validationActions: [Deny]}`, name, e.Namespace, operation, resource, object, "!("+when+")"))
	e.Eventually("the policy is in force", func() error {
		return Same("refused", strings.Contains(fmt.Sprint(try()), "frozen by policy"), true)
	})
	return func() {
		e.Delete("ValidatingAdmissionPolicyBinding", name)
		e.Eventually("the policy is lifted", try)
	}
}
