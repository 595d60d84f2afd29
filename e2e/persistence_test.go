package e2e

import (
	"errors"
	"fmt"
	"testing"

	"valkey-tls-operator/e2e/kit"
)

// secondClass makes another StorageClass that gives volumes.
func secondClass(e *kit.Case) (name string) {
	e.Helper()
	e.Apply(fmt.Sprintf(`{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: %s},
		provisioner: lab.valkey.io/folder, volumeBindingMode: WaitForFirstConsumer}`, e.Namespace))
	return e.Namespace
}

// awaitOnVolumes waits until each node runs on a volume of that class, and no other claim is left.
func awaitOnVolumes(e *kit.Case, c *kit.Cluster, class string) {
	e.Helper()
	status, want := c.AwaitSettled(), map[string]string{}
	for _, node := range c.MustNodes() {
		want["data-"+node.Name] = class + " Bound"
		e.Equal("appendonly on "+node.Name, node.Config("appendonly"), "yes")
		e.Contains("the volumes of "+node.Name, fmt.Sprint(node.Spec.Volumes), "ClaimName:data-"+node.Name)
	}
	e.Equal("Degraded", status.Has("Degraded=False"), true)
	e.Eventually("no other claim is left", func() error {
		claims := map[string]string{}
		for _, claim := range e.List("PersistentVolumeClaim") {
			claims[claim.GetName()] = claim.Field("spec.storageClassName") + " " + claim.Field("status.phase")
		}
		return kit.Same("the claims", claims, want)
	})
}

// expectOutlivesItsPods has all nodes die at once.
func expectOutlivesItsPods(e *kit.Case, c *kit.Cluster, keys *kit.Keys, writes *kit.Load) {
	e.Helper()
	e.Step("all pods die at once")
	pods := c.MustPods()
	c.Destroy(pods...)
	c.AwaitReplaced(pods...)
	c.AwaitHealed()
	keys.ExpectIntact()
	writes.ExpectNoLoss()
}

func TestPersistenceIsAddedToAValkeyWithNoReplica(t *testing.T) {
	kit.LabOnly(t)
	e := kit.New(t)
	c := issued(e, kit.Valkey, `replicas: 0`)
	keys, writes, record := c.FillMixed(200, 0), c.Load(), c.Record()

	c.Patch(`{` + onAVolume + `}`)
	awaitOnVolumes(e, c, "standard")

	e.Step("another class")
	class := secondClass(e)
	c.Patch(`{persistence: {storageClassName: ` + class + `}}`)
	awaitOnVolumes(e, c, class)
	e.Must(record.AlwaysReady())
	writes.ExpectClean()
	expectOutlivesItsPods(e, c, keys, writes)

	e.Step("it cannot be removed")
	e.Contains("the refusal", fmt.Sprint(e.TryPatch(c.Kind, c.Name, `{"spec": {"persistence": null}}`)), "is invalid", "persistence")
}

func TestPersistenceIsAddedToAClusterAndItsClassChanged(t *testing.T) {
	kit.LabOnly(t)
	e := kit.NewSlow(t)
	c := issuedWithAdmin(e, `shards: 2, replicas: 1`)
	keys, writes, record := c.FillMixed(200, 0), c.LoadMixed(), c.Record()

	e.Step("a pause holds the restarts")
	c.Patch(`{rollout: {paused: true}, ` + onAVolume + `}`)
	c.AwaitCondition("Progressing/Paused")
	e.Must(record.NoRestart())
	c.Patch(`{rollout: null}`)
	awaitOnVolumes(e, c, "standard")
	e.Must(errors.Join(record.AtMostOneRestartEach(), record.AlwaysReady()))

	e.Step("a class that gives no volume stops at the first pod")
	record = c.Record()
	c.Patch(`{persistence: {storageClassName: absent}}`)
	c.AwaitCondition("Degraded=True/VolumeUnbound", "absent")
	writes.AwaitWrites()
	e.Equal("the number of restarts", len(record.Restarts()), 1)

	e.Step("and is mended")
	class := secondClass(e)
	c.Patch(`{persistence: {storageClassName: ` + class + `}}`)
	awaitOnVolumes(e, c, class)
	e.Must(record.AlwaysReady())
	writes.ExpectClean()
	expectOutlivesItsPods(e, c, keys, writes)
}

func TestPersistenceIsAddedUnderSentinels(t *testing.T) {
	kit.LabOnly(t)
	e := kit.NewSlow(t)
	c := issued(e, kit.Valkey, `replicas: 1, sentinel: {}`)
	keys, writes, record := c.FillMixed(200, 0), loadBoth(e, c, kit.Reconnecting), c.Record()

	c.Patch(`{persistence: {size: 1Gi, reclaimPolicy: Delete, storageClassName: standard}}`)
	awaitOnVolumes(e, c, "standard")

	e.Step("a class that gives no volume is taken back")
	c.Patch(`{persistence: {storageClassName: absent}}`)
	c.AwaitCondition("Degraded=True/VolumeUnbound", "absent")
	c.Patch(`{persistence: {storageClassName: standard}}`)
	awaitOnVolumes(e, c, "standard")
	e.Must(record.AlwaysReady())
	writes.expectClean()
	expectOutlivesItsPods(e, c, keys, writes.plain)
}

func TestPersistenceIsAddedToAPoolThatCanSpareNoPod(t *testing.T) {
	kit.LabOnly(t)
	e := kit.NewSlow(t)
	c := issued(e, kit.ValkeyPool, `shards: 2, replicas: 1, failover: {minReplicas: 1}`)
	keys, writes, record := c.FillMixed(200, 0), c.Load(), c.Record()

	c.Patch(`{` + onAVolume + `}`)
	awaitOnVolumes(e, c, "standard")
	e.Must(record.AlwaysReady())
	writes.ExpectClean()
	expectOutlivesItsPods(e, c, keys, writes)
}
