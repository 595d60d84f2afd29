package e2e

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	apps "k8s.io/api/apps/v1"
	authorization "k8s.io/api/authorization/v1"
	core "k8s.io/api/core/v1"
	networking "k8s.io/api/networking/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"valkey-tls-operator/e2e/kit"
)

const safeToEvict = "cluster-autoscaler.kubernetes.io/safe-to-evict"

// podsAreSafeToEvict checks the annotation on every pod, where "" is none.
func podsAreSafeToEvict(c *kit.Cluster, want string) func() error {
	return func() error {
		pods, err := c.Pods()
		err = errors.Join(err, kit.Same("there are pods", len(pods) > 0, true))
		for _, pod := range pods {
			err = errors.Join(err, kit.Same("safe-to-evict on "+pod.Name, pod.Annotations[safeToEvict], want))
		}
		return err
	}
}

// expectIdsLeftToOpenShift marks the namespace as OpenShift does. The lab has no admission that would fill the ids in,
// so this reads the templates of clusters whose pods are never scheduled.
func expectIdsLeftToOpenShift(e *kit.Case) {
	e.Helper()
	e.Patch("Namespace", e.Namespace, `{metadata: {annotations: {openshift.io/sa.scc.uid-range: 1000680000/10000}}}`)
	contextOf := func(name, fields string) *core.PodSecurityContext {
		e.Helper()
		c := e.Cluster(name, `{shards: 1, scheduling: {nodeSelector: {no-such: node}}, `+fields+`}`)
		var set apps.StatefulSet
		e.Eventually(name+" has a StatefulSet", func() error { _, err := e.Get("StatefulSet", c.Object("0")); return err })
		e.Must(e.MustGet("StatefulSet", c.Object("0")).Into(&set))
		return set.Spec.Template.Spec.SecurityContext
	}
	left := contextOf("left", `persistence: {size: 1Gi, reclaimPolicy: Delete}`)
	e.Equal("runAsUser, runAsGroup and fsGroup", []*int64{left.RunAsUser, left.RunAsGroup, left.FSGroup}, []*int64{nil, nil, nil})
	e.Equal("runAsNonRoot", left.RunAsNonRoot, new(true))
	e.Equal("a user that is asked for", contextOf("chosen", `podSecurityContext: {runAsUser: 1000680001}`).RunAsUser, new(int64(1000680001)))
}

// egressTo lists the ports that a policy opens to peers that match, with "all" for a rule that names none.
func egressTo(policy networking.NetworkPolicy, matches func([]networking.NetworkPolicyPeer) bool) (ports []string) {
	for _, rule := range policy.Spec.Egress {
		if !matches(rule.To) {
			continue
		}
		if len(rule.Ports) == 0 {
			ports = append(ports, "all")
		}
		for _, port := range rule.Ports {
			ports = append(ports, fmt.Sprintf("%s/%s", port.Port, *port.Protocol))
		}
	}
	slices.Sort(ports)
	return ports
}

func TestClusterSuitsItsPlatform(t *testing.T) {
	e := kit.New(t)
	c := e.Cluster("c", `{shards: 1, networkPolicy: {enabled: true}}`)
	c.AwaitSettled()
	node, record := c.Primary(0), c.Record()

	e.Step("the default image names its registry, as CRI-O demands")
	image := node.Spec.Containers[0].Image
	e.Equal(image+" is in full", strings.HasPrefix(image, "docker.io/valkey/valkey:"), true)

	e.Step("an autoscaler may evict a pod for as long as a budget guards its data")
	e.Eventually("the pod is marked", podsAreSafeToEvict(c, "true"))
	c.Patch(`{podDisruptionBudget: {mode: Disabled}}`)
	e.Eventually("the mark has gone", podsAreSafeToEvict(c, ""))
	c.Patch(`{podDisruptionBudget: null}`)
	e.Eventually("the mark is back", podsAreSafeToEvict(c, "true"))
	c.Patch(`{metadata: {annotations: {` + safeToEvict + `: "false"}}}`)
	e.Eventually("the user's own value wins", podsAreSafeToEvict(c, "false"))

	// The lab enforces no NetworkPolicy, so this reads the object.
	e.Step("under default-deny egress, nodes may reach each other, DNS and what the user adds")
	awaitPolicy := func(types ...networking.PolicyType) (policy networking.NetworkPolicy) {
		e.Helper()
		e.Eventually("the policy has its types", func() error {
			policy = networking.NetworkPolicy{}
			return errors.Join(e.MustGet("NetworkPolicy", "valkey-c").Into(&policy), kit.Same("policyTypes", policy.Spec.PolicyTypes, types))
		})
		return policy
	}
	c.Patch(`{networkPolicy: {egress: true, extraEgress: [{to: [{podSelector: {matchLabels: {app: backup}}}], ports: [{port: 443}]}]}}`)
	policy := awaitPolicy("Ingress", "Egress")
	pods := func(selector string) func([]networking.NetworkPolicyPeer) bool {
		return func(to []networking.NetworkPolicyPeer) bool {
			return len(to) == 1 && to[0].NamespaceSelector == nil && meta.FormatLabelSelector(to[0].PodSelector) == selector
		}
	}
	own, backup := pods(meta.FormatLabelSelector(&policy.Spec.PodSelector)), pods("app=backup")
	e.Equal("the ports to its own pods", egressTo(policy, own), []string{"all"})
	e.Equal("the ports to the backup", egressTo(policy, backup), []string{"443/TCP"})
	// OpenShift's DNS pods listen on 5353.
	e.Equal("the ports to anything else", egressTo(policy, func(to []networking.NetworkPolicyPeer) bool { return !own(to) && !backup(to) }),
		[]string{"53/TCP", "53/UDP", "5353/TCP", "5353/UDP"})
	c.Patch(`{networkPolicy: {egress: null, extraEgress: null}}`)
	e.Equal("the egress rules without the option", len(awaitPolicy("Ingress").Spec.Egress), 0)

	e.Step("where the namespace has a range of ids, a new cluster leaves them to the platform")
	expectIdsLeftToOpenShift(e)
	c.Patch(`{rollout: {maxParallelShards: 1}}`)
	c.AwaitSettled()
	e.Must(errors.Join(record.NoRestart(), record.AlwaysReady()))
}

func TestNamespacedModeSuitsItsPlatform(t *testing.T) {
	e := kit.NewSlow(t)
	e.OwnOperator("watchNamespaces={" + e.Namespace + "}")
	c := e.Cluster("c", `{shards: 1}`)
	c.AwaitSettled()

	e.Step("this operator sees no drain coming, so an only copy is not safe to evict")
	e.Consistently(3*time.Second, "the pod is not marked", podsAreSafeToEvict(c, ""))
	c.Patch(`{replicas: 1}`)
	c.AwaitSettled()
	e.Eventually("both copies are marked", podsAreSafeToEvict(c, "true"))
	c.Patch(`{replicas: 0}`)
	c.AwaitSettled()
	e.Eventually("the copy that is left is not", podsAreSafeToEvict(c, ""))

	e.Step("its Role lets it see the namespace's range of ids")
	expectIdsLeftToOpenShift(e)
}

// aggregatedRoles are the ClusterRoles with which the chart adds to Kubernetes' own.
func aggregatedRoles(e *kit.Case, values string) (roles []kit.Object) {
	e.Helper()
	manifest, err := kit.Helm("template", e.Namespace, kit.Chart, "--namespace", e.Namespace, "--set", values)
	e.Must(err)
	objects, err := kit.Parse(manifest)
	e.Must(err)
	return slices.DeleteFunc(objects, func(object kit.Object) bool {
		return !strings.Contains(object.Field("metadata.labels"), "rbac.authorization.k8s.io/aggregate-to-")
	})
}

// The run shares one CRD, so this applies the roles alone, and does not install the chart with crds.install.
func TestANamespacesAdminCanMakeACluster(t *testing.T) {
	e := kit.NewSlow(t)
	e.Equal("the number of roles without crds.install", len(aggregatedRoles(e, "crds.install=false")), 0)
	for i, role := range aggregatedRoles(e, "crds.install=true") {
		role.SetName(fmt.Sprint(e.Namespace, "-", i))
		manifest, err := role.MarshalJSON()
		e.Must(err)
		e.Apply(string(manifest))
	}
	userWith := func(role string) string { return e.Namespace + "-" + role }
	rightsOf := func(role string) (rights []string) {
		for _, right := range []string{"get", "list", "watch", "create", "patch", "update", "delete", "patch status"} {
			verb, subresource, _ := strings.Cut(right, " ")
			review, err := kit.Kube.AuthorizationV1().SubjectAccessReviews().Create(e.Context(), &authorization.SubjectAccessReview{
				Spec: authorization.SubjectAccessReviewSpec{User: userWith(role), ResourceAttributes: &authorization.ResourceAttributes{
					Namespace: e.Namespace, Group: "valkey.io", Resource: "valkeyclusters", Verb: verb, Subresource: subresource}},
			}, meta.CreateOptions{})
			e.Must(err)
			if review.Status.Allowed {
				rights = append(rights, right)
			}
		}
		return rights
	}

	const read, write = "get list watch", "get list watch create patch update delete"
	// The viewer comes last, so that it is judged once the roles have been aggregated.
	for _, want := range []struct{ role, rights string }{{"admin", write}, {"edit", write}, {"view", read}} {
		e.Apply(fmt.Sprintf(`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: %s},
			roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: %[1]s},
			subjects: [{apiGroup: rbac.authorization.k8s.io, kind: User, name: %s}]}`, want.role, userWith(want.role)))
		e.Eventually(want.role+" has its rights", func() error {
			return kit.Same("what it may do", strings.Join(rightsOf(want.role), " "), want.rights)
		})
	}

	e.Step("the admin makes a cluster, which no operator is to run, and the viewer sees it")
	e.Kubectl("--as", userWith("admin"), "create", "--filename", "../examples/plaintext.yaml")
	e.Contains("the viewer's list", e.Kubectl("--as", userWith("view"), "get", "vkc"), "plain")
}
