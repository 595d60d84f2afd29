package e2e

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"testing"
	"time"

	core "k8s.io/api/core/v1"
	scheduling "k8s.io/api/scheduling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"valkey-tls-operator/e2e/kit"
)

func TestEvictionHandsOverAndWaitsForTheOtherCopy(t *testing.T) {
	e := kit.New(t)
	c := issuedCluster(e, `shards: 1, replicas: 1`)
	keys, writes := c.Fill(200, 0), c.Load()
	primary, heir := c.Primary(0), c.Replica(0)
	if kit.Lab != "" {
		// Each of the lab's nodes is a zone.
		e.Equal("both pods share a node", primary.Spec.NodeName == heir.Spec.NodeName, false)
	}
	// A sync from the heir will take a second for each key, until this is undone.
	e.Must(heir.Do("CONFIG", "SET", "rdb-key-save-delay", 1_000_000).Err())

	e.Step("the primary is evicted")
	e.Eventually("the budget allows it", func() error { return kit.Evict(primary.Pod) })
	heirIsProtected := func() error {
		return kit.Same("refused", apierrors.IsTooManyRequests(kit.Evict(heir.Pod, meta.DryRunAll)), true)
	}
	e.Must(heirIsProtected())
	c.AwaitReplaced(primary.Pod)

	e.Step("the last copy cannot be evicted while the new pod syncs")
	e.Eventually("the sync has begun", func() error {
		saving, err := heir.Number("persistence", "rdb_bgsave_in_progress")
		return errors.Join(err, kit.Same("saving", saving, int64(1)))
	})
	e.Consistently(6*time.Second, "the budget refuses", heirIsProtected)
	e.Must(heir.Do("CONFIG", "SET", "rdb-key-save-delay", 0).Err())
	e.Must(heir.Do("CLIENT", "KILL", "TYPE", "replica").Err())
	c.AwaitHealed()
	e.Eventually("the budget allows it", func() error { return kit.Evict(heir.Pod, meta.DryRunAll) })
	keys.ExpectIntact()
	writes.ExpectClean()
}

// The heir's name goes stale only in a DNS cache that outlasts its restart, such as the full suite's.
func TestEvictionWaitsForAnHeirThatClientsCanFind(t *testing.T) {
	kit.LabOnly(t)
	e := kit.NewSlow(t)
	c := issuedCluster(e, `shards: 1, replicas: 1`)
	writes, record := c.Load(), c.Record()
	primary, heir := c.Primary(0), c.Replica(0)
	dnsGivesTheHeir := func() error {
		addresses, err := net.LookupHost(c.Host(heir.Name) + ".")
		return errors.Join(err, kit.Same("its addresses", addresses, []string{e.MustGet("Pod", heir.Name).Field("status.podIP")}))
	}
	e.Eventually("any DNS cache holds the heir's address", dnsGivesTheHeir)

	e.Step("a rotation gives the heir a new address, and a drain wants the primary")
	leaf := c.Renew()
	record.AwaitRestarts(1)
	e.Eventually("the primary is evicted", func() error {
		err := kit.Evict(primary.Pod)
		if apierrors.IsNotFound(err) || apierrors.IsConflict(err) {
			// The rotation got there first.
			return kit.Same("restarts", len(record.Restarts()), 2)
		}
		return err
	})
	if err := dnsGivesTheHeir(); err != nil {
		e.Errorf("the primary went while clients could not find its heir: %v", err)
	}
	c.AwaitServing(leaf)
	writes.ExpectClean()
}

func TestAFormerPrimaryStaysWhileAClientStillAsksIt(t *testing.T) {
	e := kit.NewSlow(t)
	c := e.Cluster("c", `{shards: 1, replicas: 1}`)
	c.AwaitSettled()
	former := c.Primary(0)

	e.Kubectl("delete", "pod", former.Name, "--wait=false")
	e.Eventually("it has handed over", former.Redirects)
	e.Consistently(4*time.Second, "it tells a client that is slow to learn where to go", former.Redirects)
	c.AwaitReplaced(former.Pod)
	c.AwaitHealed()
}

func TestAFormerPrimaryThatWasLeftAloneStaysForALateClient(t *testing.T) {
	e := kit.NewSlow(t)
	c := e.Cluster("c", `{shards: 1, replicas: 1}`)
	c.AwaitSettled()
	former := c.Primary(0)
	c.Failover(0)
	e.Step("it is left alone for longer than a probe's period, and is then asked again")
	e.Consistently(8*time.Second, "the cluster is whole", c.Healthy)
	e.Must(former.Redirects())

	e.Must(kit.Evict(former.Pod))

	e.Consistently(4*time.Second, "it goes on redirecting", former.Redirects)
	c.AwaitReplaced(former.Pod)
}

func TestRestartRequestsCauseOneOrderedRoll(t *testing.T) {
	e := kit.NewSlow(t)
	c := e.Cluster("c", `{shards: 1, replicas: 1}`)
	c.AwaitSettled()
	writes := c.Load()

	for _, request := range [][]string{
		{"rollout", "restart", "statefulset", c.Object("0")},
		// This is how Reloader restarts a workload.
		{"set", "env", "statefulset", c.Object("0"), "STAKATER_TLS_SECRET=1"},
		{"annotate", "vkc", c.Name, "valkey.io/restart-requested=1"},
	} {
		e.Step("kubectl %v", request)
		record := c.Record()
		e.Kubectl(request...)
		record.AwaitRestarts(2)
		c.AwaitHealed()
		e.Consistently(2*time.Second, "no second roll begins", record.OrderedRoll)
		e.Must(record.AlwaysReady())
	}
	writes.ExpectClean()
}

func TestSchedulingFieldsReachThePod(t *testing.T) {
	e := kit.NewSlow(t)
	classes := kit.Kube.SchedulingV1().PriorityClasses()
	_, err := classes.Create(e.Context(), &scheduling.PriorityClass{ObjectMeta: meta.ObjectMeta{Name: e.Namespace}}, meta.CreateOptions{})
	e.Must(err)
	defer func() { e.Must(classes.Delete(context.Background(), e.Namespace, meta.DeleteOptions{})) }()

	c := e.Cluster("c", fmt.Sprintf(`{shards: 1, scheduling: {
		priorityClassName: %s, nodeSelector: {pool: none}, tolerations: [{key: dedicated, operator: Exists}],
		topologySpreadConstraints: [{topologyKey: rack, maxSkew: 2, whenUnsatisfiable: ScheduleAnyway}],
		affinity: {podAntiAffinity: {preferredDuringSchedulingIgnoredDuringExecution:
			[{weight: 1, podAffinityTerm: {topologyKey: rack, labelSelector: {matchLabels: {app: noisy}}}}]}}}}`, e.Namespace))
	c.AwaitCondition("Degraded=True/PodFailing", "cannot be scheduled")
	e.Step("no node has that label; mending the spec heals")
	c.Patch(`{scheduling: {nodeSelector: {pool: null, kubernetes.io/os: linux}}}`)
	c.AwaitSettled()

	pod := c.Primary(0).Spec
	e.Equal("priorityClassName", pod.PriorityClassName, e.Namespace)
	e.Equal("nodeSelector", pod.NodeSelector, map[string]string{"kubernetes.io/os": "linux"})
	e.Equal("tolerated", slices.Contains(pod.Tolerations, core.Toleration{Key: "dedicated", Operator: "Exists"}), true)
	e.Equal("the spread", pod.TopologySpreadConstraints,
		[]core.TopologySpreadConstraint{{TopologyKey: "rack", MaxSkew: 2, WhenUnsatisfiable: "ScheduleAnyway"}})
	var apart []string
	for _, term := range pod.Affinity.PodAntiAffinity.PreferredDuringSchedulingIgnoredDuringExecution {
		apart = append(apart, term.PodAffinityTerm.TopologyKey)
	}
	e.Equal("the user's anti-affinity, then the default", apart, []string{"rack", core.LabelHostname, core.LabelTopologyZone})
}

func TestDrainMovesAnOnlyCopy(t *testing.T) {
	kit.Slow(t)
	e := kit.NewExclusive(t)
	c := issuedCluster(e, `shards: 1`)
	keys, writes, record := c.Fill(200, 0), c.Load(), c.Record()

	drainPrimary(e, c)
	c.AwaitEvent("TemporaryReplica")
	e.Must(record.AlwaysReady())
	keys.ExpectIntact()
	writes.ExpectClean()
}

// drainPrimary drains the machine of the only shard's primary, and waits until the shard is whole again elsewhere.
func drainPrimary(e *kit.Case, c *kit.Cluster) {
	e.Helper()
	machine, pods := c.Primary(0).Spec.NodeName, fmt.Sprint(len(c.MustPods()))
	e.Eventually("the budget is in force", func() error {
		return kit.Same("healthy pods", e.MustGet("PodDisruptionBudget", c.ShardObject(0)).Field("status.currentHealthy"), pods)
	})

	defer e.Kubectl("uncordon", machine)
	e.Kubectl("drain", machine, "--pod-selector="+c.Selector()+",e2e.valkey.io/case="+markPods(e, c),
		"--delete-emptydir-data", "--timeout="+kit.Patience.String())
	c.AwaitHealed()
	e.Equal("it is still on the drained node", c.Primary(0).Spec.NodeName == machine, false)
}

func TestAnAutoscalersTaintMovesAnOnlyCopy(t *testing.T) {
	kit.Slow(t)
	e := kit.NewExclusive(t)
	c := e.Cluster("c", `{shards: 1}`)
	c.AwaitSettled()
	keys, writes, record := c.Fill(200, 0), c.Load(), c.Record()
	moveBy := func(taint string) {
		pod := c.Primary(0).Pod
		machine := pod.Spec.NodeName
		e.Step("%s gets the taint %s, and is not cordoned", machine, taint)
		e.Kubectl("taint", "node", machine, taint+":NoSchedule")
		defer e.Kubectl("taint", "node", machine, taint+":NoSchedule-")
		c.AwaitReplaced(pod)
		c.AwaitHealed()
		e.Equal("it is still on the tainted node", c.Primary(0).Spec.NodeName == machine, false)
		keys.ExpectIntact()
	}

	moveBy("karpenter.sh/disrupted")
	moveBy("ToBeDeletedByClusterAutoscaler=1700000000")
	e.Must(record.AlwaysReady())
	writes.ExpectClean()
}

// markPods labels a cluster's pods, since a drain selects in all namespaces. It gives the label's value.
func markPods(e *kit.Case, c *kit.Cluster) string {
	for _, pod := range c.MustPods() {
		e.Patch("Pod", pod.Name, `{metadata: {labels: {e2e.valkey.io/case: `+e.Namespace+`}}}`)
	}
	return e.Namespace
}
