package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	rbac "k8s.io/api/rbac/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"valkey-tls-operator/e2e/kit"
)

// forbidNewPods holds a story still: a pod that goes does not come back until the result is called.
func forbidNewPods(e *kit.Case) (allow func()) {
	quota, err := kit.Parse(`{apiVersion: v1, kind: ResourceQuota, metadata: {name: no-pods}, spec: {hard: {pods: "0"}}}`)
	e.Must(err)
	_, err = kit.Resource("ResourceQuota", e.Namespace).Create(e.Context(), quota[0].Unstructured, meta.CreateOptions{})
	e.Must(err)
	e.Eventually("the quota is in force", func() error {
		return kit.Same("its limit", e.MustGet("ResourceQuota", "no-pods").Field("status.hard.pods"), "0")
	})
	return func() { e.Delete("ResourceQuota", "no-pods") }
}

func TestNamespacedModeNeedsOnlyRolesAndNamesADeniedCall(t *testing.T) {
	e := kit.New(t)
	operator := e.OwnOperator("watchNamespaces={" + e.Namespace + "}")
	ofRelease := meta.ListOptions{LabelSelector: "app.kubernetes.io/instance=" + operator.Release}
	for _, kind := range []string{"ClusterRole", "ClusterRoleBinding"} {
		ours, err := kit.Resource(kind, "").List(e.Context(), ofRelease)
		e.Must(err)
		e.Equal("the number of its "+kind+"s", len(ours.Items), 0)
	}
	requests := operator.Audit()
	e.Apply(fmt.Sprintf(`{apiVersion: valkey.io/v1alpha1, kind: ValkeyCluster, metadata: {name: unwatched, namespace: %s}, spec: {shards: 1}}`, operator.Release))
	issuer := e.ClusterIssuer(kit.NewCA("root"))
	c := e.Cluster("c", fmt.Sprintf(`{shards: 1, replicas: 1, tls: {enabled: true, issuerRef: {name: %s, kind: ClusterIssuer}}}`, issuer))
	status := c.AwaitServing(c.AwaitIssued(nil))
	e.Contains("status.tls.issuer", status.TLS.Issuer, "Not followed", "namespaced mode")
	if kit.Lab != "" {
		sent, err := requests()
		e.Must(errors.Join(err, kit.Same("it sent requests", len(sent) > 0, true)))
		for _, request := range sent {
			e.Equal("it was denied "+request.String(), request.Response.Code == http.StatusForbidden, false)
		}
	}
	load, record := c.Load(), c.Record()

	e.Step("with no right to evict, a renewal stops and says why")
	roles, err := kit.Kube.RbacV1().Roles(e.Namespace).List(e.Context(), ofRelease)
	e.Must(errors.Join(err, kit.Same("the number of its Roles", len(roles.Items), 1)))
	role := roles.Items[0]
	setRules := func(rules []rbac.PolicyRule) {
		patch, err := json.Marshal(map[string]any{"rules": rules})
		e.Must(err)
		e.Patch("Role", role.Name, string(patch))
	}
	setRules(slices.DeleteFunc(slices.Clone(role.Rules), func(rule rbac.PolicyRule) bool { return slices.Contains(rule.Resources, "pods/eviction") }))
	leaf := c.Renew()
	c.AwaitCondition("Degraded=True/Forbidden", "cannot create", "pods/eviction", e.Namespace, "ServiceAccount")
	c.AwaitEvent("Warning/Forbidden", "pods/eviction")
	e.Must(record.NoRestart())

	e.Step("given the right, it goes on")
	setRules(role.Rules)
	c.AwaitServing(leaf)
	c.AwaitCondition("Degraded=False")
	c.Relink()
	e.Must(errors.Join(record.OrderedRoll(), record.AlwaysReady()))
	load.ExpectClean()
	e.Equal("the status in a namespace that it does not watch", e.In(operator.Release).MustGet("ValkeyCluster", "unwatched").Field("status"), "")
}

func TestStandbyFinishesARotation(t *testing.T) {
	e := kit.New(t)
	operator := e.OwnOperator("replicas=2")
	e.Issuer("ca", kit.NewCA("root"))
	c := e.Cluster("c", `{shards: 1, replicas: 1, tls: {enabled: true, issuerRef: {name: ca}}}`)
	c.AwaitServing(c.AwaitIssued(nil))
	load, record, replica := c.Load(), c.Record(), c.Replica(0).Name
	// Otherwise the dead leader's replacement could win the Lease.
	forbidNewPods(e.In(operator.Release))

	e.Step("the leader dies between the replica's restart and the primary's")
	allowPods := forbidNewPods(e)
	leaf := c.Renew()
	begun := c.AwaitEvent("Restarting", replica)
	e.AwaitGone("Pod", replica)
	first := operator.Leader()
	operator.Kill(first)
	allowPods()

	c.AwaitServing(leaf)
	c.Relink()
	e.Must(errors.Join(record.OrderedRoll(), record.AlwaysReady()))
	load.ExpectClean()
	second := operator.Leader()
	e.Equal("the standby leads", second.Name != first.Name, true)
	e.Equal("who began", begun.ReportingInstance, first.Name)
	e.Equal("who finished", c.AwaitEvent("RotationComplete").ReportingInstance, second.Name)
	events, err := c.Events()
	e.Must(err)
	times := map[string]int{}
	for _, event := range events {
		times[event.Reason]++
	}
	for reason, want := range map[string]int{"ReplacingLeaves": 1, "Restarting": 2, "FailingOver": 1, "RotationComplete": 1} {
		e.Equal("the number of "+reason+" events", times[reason], want)
	}
}

// Argo CD and Flux would prune a generated object that bore their marks, and revert a change to the manifest's.
func TestNothingDriftsUnderGitOps(t *testing.T) {
	e := kit.New(t)
	const application = "tracked-application"
	e.Issuer("ca", kit.NewCA("root"))
	e.Apply(strings.ReplaceAll(`
apiVersion: valkey.io/v1alpha1
kind: ValkeyCluster
metadata:
  name: c
  labels:
    app.kubernetes.io/instance: APP
    argocd.argoproj.io/instance: APP
    kustomize.toolkit.fluxcd.io/name: APP
    helm.toolkit.fluxcd.io/name: APP
  annotations:
    argocd.argoproj.io/tracking-id: APP:valkey.io/ValkeyCluster:c
    meta.helm.sh/release-name: APP
spec:
  shards: 1
  persistence: {size: 1Gi, reclaimPolicy: Delete}
  tls: {enabled: true, issuerRef: {name: ca}}
`, "APP", application))
	c := e.Attach("c")
	c.AwaitServing(c.AwaitIssued(nil))
	c.AwaitServing(c.Renew())

	resource := e.MustGet("ValkeyCluster", "c")
	e.Equal("the generation", resource.GetGeneration(), int64(1))
	for _, object := range []kit.Object{resource, e.MustGet("Issuer", "ca"), e.MustGet("Secret", "ca-ca")} {
		var writers []string
		for _, entry := range object.GetManagedFields() {
			if entry.Subresource != "status" {
				writers = append(writers, entry.Manager)
			}
		}
		e.Equal("who wrote the "+object.GetKind(), writers, []string{"e2e"})
	}
	for _, kind := range []string{
		"StatefulSet", "Pod", "PersistentVolumeClaim", "Service", "Secret", "ConfigMap", "PodDisruptionBudget", "Certificate", "CertificateRequest",
	} {
		objects := e.List(kind)
		e.Equal("there is a "+kind, len(objects) > 0, true)
		for _, object := range objects {
			e.Equal(kind+" "+object.GetName()+" bears a tracking mark", strings.Contains(fmt.Sprint(object.Object), application), false)
		}
	}
}
