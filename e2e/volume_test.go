package e2e

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"valkey-tls-operator/e2e/kit"
)

func TestVolumesOutlivePodsAndTheCluster(t *testing.T) {
	kit.LabOnly(t)
	e := kit.NewSlow(t)
	const fields = `shards: 2, replicas: 1, persistence: {size: %s}`
	c := issuedWithAdmin(e, fmt.Sprintf(fields, "1Gi"))
	keys, before := c.FillMixed(200, 0), layout(c)
	e.Equal("appendonly", c.Primary(0).Config("appendonly"), "yes")

	e.Step("volumes grow with no restart")
	record := c.Record()
	c.Patch(`{persistence: {size: 2Gi}}`)
	e.Eventually("every claim has grown", func() error {
		claims := e.List("PersistentVolumeClaim")
		err := kit.Same("the number of claims", len(claims), 4)
		for _, claim := range claims {
			err = errors.Join(err, kit.Same(claim.GetName(), claim.Field("status.capacity.storage"), "2Gi"))
		}
		return err
	})
	c.AwaitSettled()
	e.Must(record.NoRestart())

	e.Step("all pods die at once, and come back on new addresses")
	pods := c.MustPods()
	c.Destroy(pods...)
	c.AwaitReplaced(pods...)
	c.AwaitHealed()
	for i, pod := range c.MustPods() {
		e.Equal(pod.Name+" has its old address", pod.Status.PodIP == pods[i].Status.PodIP, false)
	}
	e.Equal("ids and slots", layout(c), before)
	keys.ExpectIntact()

	e.Step("a primary's volume is lost")
	lost := c.Primary(0)
	e.Delete("PersistentVolumeClaim", "data-"+lost.Name)
	c.Destroy(lost.Pod)
	c.AwaitReplaced(lost.Pod)
	c.AwaitHealed()
	e.Equal("the new replica has the lost node's id", c.Replica(0).ID == lost.ID, false)
	keys.ExpectIntact()

	e.Step("the cluster is deleted, and made again over its volumes")
	before = layout(c)
	e.Delete("ValkeyCluster", c.Name)
	awaitOnlyLeft(e, "Secret/ca-ca", "Secret/c-users")
	c = issuedWithAdmin(e, fmt.Sprintf(fields, "2Gi"))
	e.Equal("ids and slots", layout(c), before)
	keys.ExpectIntact()

	e.Step("with reclaimPolicy Delete, the volumes go with it")
	c.Patch(`{persistence: {reclaimPolicy: Delete}}`)
	c.AwaitSettled()
	e.Eventually("Kubernetes has given each claim an owner", func() (err error) {
		for _, claim := range e.List("PersistentVolumeClaim") {
			err = errors.Join(err, kit.Same("the owners of "+claim.GetName(), len(claim.GetOwnerReferences()), 1))
		}
		return err
	})
	e.Delete("ValkeyCluster", c.Name)
	e.Eventually("the claims are gone", func() error { return kit.Same("their number", len(e.List("PersistentVolumeClaim")), 0) })
}

func TestRestartOnAVolumeResumesByPartialResync(t *testing.T) {
	kit.LabOnly(t)
	e := kit.New(t)
	c := issuedWithAdmin(e, `shards: 1, replicas: 1, persistence: {size: "1e9", reclaimPolicy: Delete}`)
	keys, writes := c.FillMixed(2000, 1000), c.LoadMixed()

	c.AwaitServing(c.Renew())
	for _, node := range c.MustNodes() {
		log := e.Kubectl("logs", node.Name)
		e.Contains("the log of "+node.Name, log, "Successful partial resynchronization")
		e.Equal(node.Name+" needed a full sync", strings.Contains(log, "Full resync from"), false)
		e.Equal("appendonly on "+node.Name, node.Config("appendonly"), "yes")
	}
	writes.ExpectClean()

	e.Step("what came after the snapshots is in the AOF, and outlives the death of both pods")
	later, pods := c.FillMixed(200, 0), c.MustPods()
	c.Destroy(pods...)
	c.AwaitReplaced(pods...)
	c.AwaitHealed()
	keys.ExpectIntact()
	later.ExpectIntact()
	writes.ExpectNoLoss()
}

// layout gives each pod's node id and each shard's slots, which do not depend on who is primary.
func layout(c *kit.Cluster) map[string]string {
	all := map[string]string{}
	for _, node := range c.MustNodes() {
		all[node.Name] = node.ID
		if node.Role == "primary" {
			all[fmt.Sprint("shard ", node.Shard)] = fmt.Sprint(node.Slots())
		}
	}
	return all
}
