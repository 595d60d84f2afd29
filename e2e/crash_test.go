package e2e

import (
	"errors"
	"fmt"
	"regexp"
	"testing"
	"time"

	core "k8s.io/api/core/v1"

	"valkey-tls-operator/e2e/kit"
	"valkey-tls-operator/e2e/kit/load"
)

// confirmedWrites counts only what a replica has, since a crash may lose the rest.
var confirmedWrites = load.Options{Wait: 1, Reconnect: time.Second, Mixed: true}

// issuedCluster starts cluster "c" under TLS with these further fields of its spec, and waits until it serves.
func issuedCluster(e *kit.Case, fields string) *kit.Cluster {
	e.Helper()
	return issued(e, kit.ValkeyCluster, fields)
}

// issuedWithAdmin is issuedCluster with a login, which switches the default user off.
func issuedWithAdmin(e *kit.Case, fields string) *kit.Cluster {
	e.Helper()
	e.Issuer("ca", kit.NewCA("root"))
	c := e.AdminCluster("c", `tls: {enabled: true, issuerRef: {name: ca}}, `+fields)
	c.AwaitServing(c.AwaitIssued(nil))
	return c
}

func TestKilledPrimaryDoesNotWipeItsReplica(t *testing.T) {
	kit.LabOnly(t)
	e := kit.NewSlow(t)
	operator := e.OwnOperator()
	c := issuedWithAdmin(e, `shards: 1, replicas: 1`)
	keys, writes := c.FillMixed(200, 0), c.LoadWith(c.Target(), confirmedWrites)

	e.Step("the primary of the only shard comes straight back, empty")
	heir := c.Replica(0)
	c.Crash(c.Primary(0).Pod)
	c.AwaitHealed()
	e.Equal("the primary", c.Primary(0).ID, heir.ID)
	keys.ExpectIntact()
	writes.AwaitWrites()

	e.Step("with no operator and nobody to vote, the replica keeps its copy and waits")
	operator.Stop()
	heir = c.Replica(0)
	held := heir.KeyCount()
	c.Crash(c.Primary(0).Pod)
	e.Consistently(5*time.Second, "the replica keeps its keys", func() error {
		return kit.Same("kept", heir.KeyCount() >= held, true)
	})
	operator.Start()
	c.AwaitHealed()
	keys.ExpectIntact()
	writes.AwaitWrites()

	e.Step("the primary's whole pod is lost")
	c.Destroy(c.Primary(0).Pod)
	c.AwaitHealed()
	keys.ExpectIntact()
	writes.AwaitWrites()
	writes.ExpectNoLoss()
}

func TestThreeShardsFailOverWithNoOperator(t *testing.T) {
	kit.LabOnly(t)
	e := kit.NewSlow(t)
	operator := e.OwnOperator()
	c := issuedWithAdmin(e, `shards: 3, replicas: 1`)
	keys := c.FillMixed(200, 0)
	heirs, leaving, crashing := []kit.Node{c.Replica(0), c.Replica(1)}, c.Primary(0), c.Primary(1)
	operator.Stop()

	e.Step("on SIGTERM a primary hands over, with every write")
	writes := c.LoadMixed()
	e.Delete("Pod", leaving.Name)
	awaitPromoted(e, heirs[0])
	e.Contains("the heir's log", e.Kubectl("logs", heirs[0].Name), "Forced failover primary request accepted")
	writes.AwaitWrites()
	writes.ExpectNoLoss()

	e.Step("on SIGKILL the other primaries elect the replica")
	writes = c.LoadWith(c.Target(), confirmedWrites)
	c.Crash(crashing.Pod)
	awaitPromoted(e, heirs[1])
	writes.AwaitWrites()
	keys.ExpectIntact()

	operator.Start()
	c.AwaitHealed()
	keys.ExpectIntact()
	writes.ExpectNoLoss()
}

func TestAHungServerIsReplaced(t *testing.T) {
	e := kit.NewSlow(t)
	c := issuedWithAdmin(e, `shards: 1, replicas: 1`)
	keys, hung, heir := c.FillMixed(200, 0), c.Primary(0), c.Replica(0)

	go hung.Do("DEBUG", "SLEEP", 3600)
	awaitPromoted(e, heir)
	c.AwaitHealed()
	keys.ExpectIntact()
}

func TestLosingEveryCopyOfAShardIsReported(t *testing.T) {
	kit.LabOnly(t)
	e := kit.NewSlow(t)
	c := e.AdminCluster("c", `shards: 2, replicas: 1`)
	c.AwaitSettled()
	keys := c.FillMixed(200, 0)
	primary := c.Primary(1)
	doomed, slots := primary.KeyCount(), primary.Slots()
	if primary.Do("EXISTS", "probe").Val() == int64(1) {
		doomed--
	}

	c.Destroy(primary.Pod, c.Replica(1).Pod)
	c.AwaitCondition("Degraded=True/DataLost", "shard 1")
	c.AwaitEvent("Warning/DataLost", "shard 1")

	e.Step("its slots are served again, and the other shard has lost nothing")
	status := c.AwaitHealed()
	e.Equal("the slots of shard 1", c.Primary(1).Slots(), slots)
	e.Equal("the number of lost keys", len(keys.Missing()), doomed)
	c.LoadMixed().ExpectClean()

	e.Step("the report stays until somebody does as it says")
	e.Equal("DataLost", status.Has("Degraded=True/DataLost"), true)
	advice := regexp.MustCompile(`valkey.io/acknowledge-data-loss=\S+Z`).FindString(status.Condition("Degraded").Message)
	e.Kubectl("annotate", "vkc", c.Name, advice)
	c.AwaitCondition("Degraded=False")
}

func TestAReusedAddressMisleadsNobody(t *testing.T) {
	e := kit.NewSlow(t)
	c, stranger := e.AdminCluster("c", `shards: 1, replicas: 1`), e.Cluster("stranger", `{shards: 1}`)
	c.AwaitSettled()
	stranger.AwaitSettled()
	keys, theirs := c.FillMixed(50, 0), stranger.FillMixed(50, 0)
	primary, replica, outsider := c.Primary(0), c.Replica(0), stranger.Primary(0)

	// No API chooses a pod's address, so the pod's status is made to lag as it would. kubelet keeps mending it.
	showAddress := func(of core.Pod) {
		e.Patch("Pod", replica.Name, fmt.Sprintf(`{status: {podIP: %q, podIPs: [{ip: %[1]q}]}}`, of.Status.PodIP), "status")
	}
	for _, holder := range []kit.Node{outsider, primary} {
		e.Step("the replica seems to have the address of %s", holder.Name)
		e.Eventually("the operator has refused the node there", func() error {
			showAddress(holder.Pod)
			return kit.Same("refused", c.Status().Has("Progressing=True", replica.Name, "to answer"), true)
		})
		showAddress(replica.Pod)
		c.AwaitSettled()
	}

	e.Equal("the stranger's peers", stranger.Primary(0).Peers, []string(nil))
	e.Equal("the primary", c.Primary(0).ID, primary.ID)
	e.Equal("the primary's peers", c.Primary(0).Peers, []string{replica.ID})
	keys.ExpectIntact()
	theirs.ExpectIntact()

	e.Step("whatever it believes, the operator's user cannot reset or empty a node")
	users, err := primary.Do("ACL", "LIST").StringSlice()
	e.Must(err)
	user := regexp.MustCompile(`_operator\S*`).FindString(fmt.Sprint(users))
	for _, command := range [][]any{{"CLUSTER", "RESET"}, {"FLUSHALL"}} {
		verdict, err := primary.Do(append([]any{"ACL", "DRYRUN", user}, command...)...).Text()
		e.Must(err)
		e.Contains("the verdict", verdict, "no permissions")
	}
}

// With these, the operator is on no machine that a case cuts off.
const (
	onFirstMachine  = `nodeSelector.kubernetes\.io/hostname=n1`
	offFirstMachine = `scheduling: {affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution:
		{nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: NotIn, values: [n1]}]}]}}}}`
)

func reconnectMachine(e *kit.Case, machine string) {
	e.Helper()
	e.Must(kit.RunLab("node-up", machine))
	e.Eventually(machine+" is back", func() error { return kit.Same("its taints", e.MustGet("Node", machine).Field("spec.taints"), "") })
}

func TestLostKubernetesNodeHeals(t *testing.T) {
	kit.Slow(t)
	e := kit.NewExclusive(t)
	e.OwnOperator(onFirstMachine)
	c := issuedWithAdmin(e, `shards: 1, replicas: 1, `+offFirstMachine)
	keys, writes := c.FillMixed(200, 0), c.LoadWith(c.Target(), confirmedWrites)
	lost, heir := c.Primary(0), c.Replica(0)
	machine := lost.Spec.NodeName
	e.Must(kit.Same("both pods share a node", machine == heir.Spec.NodeName, false))

	e.Step("%s is cut off, with the only primary", machine)
	func() {
		defer reconnectMachine(e, machine)
		e.Must(kit.RunLab("node-down", machine))
		awaitPromoted(e, heir)
		writes.AwaitWrites()
		c.AwaitReplaced(lost.Pod)
		c.AwaitHealed()
		keys.ExpectIntact()
	}()

	e.Step("the old primary, which ran on meanwhile, takes nothing back")
	e.Eventually("kubelet has stopped it", func() error { return kit.Same("it answers", lost.Do("PING").Err() == nil, false) })
	c.AwaitHealed()
	e.Equal("the primary", c.Primary(0).ID, heir.ID)
	keys.ExpectIntact()
	writes.AwaitWrites()
	writes.ExpectNoLoss()
}

func awaitPromoted(e *kit.Case, node kit.Node) {
	e.Helper()
	e.Eventually(node.Name+" is a primary", func() error { return leads(node) })
}

func leads(node kit.Node) error {
	info, err := node.Fields("INFO", "replication")
	return errors.Join(err, kit.Same("the role of "+node.Name, info["role"], "master"))
}
