package e2e

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"valkey-tls-operator/e2e/kit"
)

// oneShard shrinks an example to two pods.
var oneShard = []string{"shards: 3", "shards: 1"}

func TestPlaintextClusterFormsHealsAndIsRemoved(t *testing.T) {
	e := kit.New(t)
	e.ApplyExample("plaintext.yaml", oneShard...)
	c := e.Attach("plain")
	status := c.AwaitSettled()
	e.Equal("state", status.State, "Ready")
	e.Equal("readyShards", status.ReadyShards, 1)
	e.Equal("Degraded=False", status.Has("Degraded=False"), true)
	e.Equal("the headless Service's address", e.MustGet("Service", "valkey-plain").Field("spec.clusterIP"), "None")
	e.Equal("the update strategy", e.MustGet("StatefulSet", c.Object("0")).Field("spec.updateStrategy.type"), "OnDelete")
	load := c.Load()

	e.Step("roles follow the nodes")
	c.Failover(0)
	awaitRolesShown(e, c)

	e.Step("a switchover on request")
	c.Switchover()
	awaitRolesShown(e, c)

	e.Step("a replaced pod joins its shard, and its old id is forgotten")
	old := c.Replica(0)
	c.ReplacePod(old.Name)
	c.AwaitSettled()
	e.Equal("the primary's peers", c.Primary(0).Peers, []string{c.Replica(0).ID})
	if c.Replica(0).ID == old.ID {
		e.Error("a pod with no volume kept its node id")
	}
	awaitValkeyNodes(e, c, nil)
	load.ExpectClean()

	e.Delete("ValkeyCluster", c.Name)
	awaitOnlyLeft(e)
}

// With this many, messages overtake each other on the bus while the nodes meet.
func TestTwelveShardsForm(t *testing.T) {
	kit.Slow(t)
	e := kit.NewExclusive(t)
	c := issuedCluster(e, `shards: 12, replicas: 1`)
	expectBalanced(e, c, 12)
	c.Load().ExpectClean()
}

func TestSpecChangesRollInOrder(t *testing.T) {
	e := kit.New(t)
	c := e.Cluster("c", fmt.Sprintf(`{shards: 1, replicas: 1, image: "valkey/valkey:9.0.3", tls: `+fullTLSBlock+`}`, false, "my-issuer"))
	c.AwaitSettled()
	e.Equal("the number of Certificates with enabled: false", len(e.List("Certificate")), 0)
	load := c.LoadWith(c.PlainTarget(), kit.Reconnecting)

	for _, change := range []string{
		`{image: "valkey/valkey:9.1.0"}`,
		`{resources: {limits: {memory: 256Mi}}}`,
		`{config: {tcp-backlog: "256"}}`,
	} {
		e.Step("%s", change)
		record := c.Record()
		c.Patch(change)
		c.AwaitSettled()
		e.Must(errors.Join(record.OrderedRoll(), record.AlwaysReady()))
	}

	for _, node := range c.MustNodes() {
		info, err := node.Fields("INFO", "server")
		e.Must(err)
		e.Equal("the version", info["valkey_version"], "9.1.0")
		e.Equal("the memory limit", node.Spec.Containers[0].Resources.Limits.Memory().String(), "256Mi")
		e.Equal("tcp-backlog", node.Config("tcp-backlog"), "256")
	}
	load.ExpectClean()
}

func TestSomebodyElsesObjectIsLeftAlone(t *testing.T) {
	e := kit.New(t)
	e.Apply(`{apiVersion: v1, kind: Service, metadata: {name: valkey-c-client}, spec: {ports: [{port: 80}]}}`)
	theirs := e.MustGet("Service", "valkey-c-client")

	c := e.Cluster("c", `{shards: 1}`)
	c.AwaitCondition("Ready=False/NameConflict", "valkey-c-client")
	e.Delete("ValkeyCluster", c.Name)
	awaitOnlyLeft(e, "Service/valkey-c-client")
	e.Equal("the Service's version", e.MustGet("Service", theirs.GetName()).GetResourceVersion(), theirs.GetResourceVersion())
}

// awaitRolesShown waits until status and the pods' labels say what the nodes say.
func awaitRolesShown(e *kit.Case, c *kit.Cluster) {
	e.Helper()
	c.Wake()
	e.Eventually("status and labels show the roles", func() error {
		nodes, err := c.Nodes()
		shown := map[string]string{}
		for _, node := range c.Status().Nodes {
			shown[node.Pod] = fmt.Sprint(node.Shard, node.Role)
		}
		for _, node := range nodes {
			err = errors.Join(err,
				kit.Same("the status of "+node.Name, shown[node.Name], fmt.Sprint(node.Shard, node.Role)),
				kit.Same("the label of "+node.Name, node.Labels["valkey.io/role"], node.Role))
		}
		return err
	})
}

// awaitOnlyLeft waits until the namespace holds nothing that the operator could have made, but for these, as "Kind/name".
func awaitOnlyLeft(e *kit.Case, want ...string) {
	e.Helper()
	slices.Sort(want)
	e.Eventually("the cluster's objects are gone", func() error {
		var left []string
		for _, kind := range slices.Concat(kit.Kinds, []string{
			"StatefulSet", "Pod", "Service", "Secret", "ConfigMap", "PodDisruptionBudget", "Certificate", "CertificateRequest",
		}) {
			for _, object := range e.List(kind) {
				// The first is Kubernetes' own, and the second the load client.
				if object.GetName() != "kube-root-ca.crt" && object.Field("spec.restartPolicy") != "Never" {
					left = append(left, kind+"/"+object.GetName())
				}
			}
		}
		slices.Sort(left)
		return kit.Same("what is left", left, want)
	})
}

func expectNoPod(e *kit.Case, c *kit.Cluster) {
	e.Helper()
	pods, err := c.Pods()
	e.Must(err)
	e.Equal("the number of pods", len(pods), 0)
}
