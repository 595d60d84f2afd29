package e2e

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"valkey-tls-operator/e2e/kit"
)

// from is the YAML of a bootstrap from that path in the bucket.
func from(bucket *kit.Bucket, path string) string {
	return `bootstrap: {s3: ` + bucket.S3(fmt.Sprintf("path: %q", path)) + `}`
}

// awaitRestoreFailed waits for the cause, and checks that nothing is served.
func awaitRestoreFailed(e *kit.Case, c *kit.Cluster, cause ...string) {
	e.Helper()
	status := c.Await(fmt.Sprintf("has failed to restore with %q", cause), func(s kit.Status) bool {
		return s.Has("Degraded=True/RestoreFailed", cause...) && s.Has("Ready=False/RestoreFailed") && s.Bootstrap.Phase == "Failed"
	})
	e.Step("%s: %s", c.Name, status.Condition("Degraded").Message)
	e.Must(c.Closed())
}

func expectKeysHeld(e *kit.Case, c *kit.Cluster, want int) {
	e.Helper()
	keys, err := c.KeysHeld()
	e.Must(errors.Join(err, kit.Same("the number of keys on the nodes", keys, want)))
}

func TestRestoreOfAValkeyHappensOnce(t *testing.T) {
	kit.LabOnly(t)
	e := kit.New(t)
	bucket := e.Bucket()
	c := backedUp(e, bucket, kit.Valkey, `replicas: 0`)
	c.FillEveryType()
	data := c.FillSecondDatabase()
	expectWhole(e, bucket, c, c.Backup("first"), data)
	e.Contains("the verdict on adding bootstrap", fmt.Sprint(e.AdmitKind(kit.Valkey, "c", `{replicas: 0, bootstrap: {backup: {name: first}}}`)), "is invalid", "bootstrap")

	onVolume := e.MakeWithAdmin(kit.Valkey, "on-volume", `replicas: 0, bootstrap: {backup: {name: first}}, `+onAVolume)
	inMemory := e.AdminCluster("in-memory", `shards: 2, config: {cluster-databases: "2"}, bootstrap: {backup: {name: first}}`)
	for _, restored := range []*kit.Cluster{onVolume, inMemory} {
		restored.AwaitRestored()
		restored.ExpectContents(data)
	}

	e.Step("a pod that restarts has what its volume has, or nothing")
	e.Must(onVolume.Primary(0).Do("UNLINK", "string:2", "list:large").Err())
	changed, requests := onVolume.Contents(), len(bucket.Requests())
	onVolume.ReplacePod(onVolume.Primary(0).Name)
	onVolume.AwaitHealed()
	onVolume.ExpectContents(changed)
	emptied := inMemory.Primary(0)
	inMemory.ReplacePod(emptied.Name)
	inMemory.AwaitHealed()
	e.Equal("the keys of "+emptied.Name, inMemory.Primary(0).KeyCount(), 0)

	e.Step("the field may go")
	record := onVolume.Record()
	onVolume.Patch(`{bootstrap: null}`)
	onVolume.AwaitSettled()
	onVolume.ExpectContents(changed)
	e.Must(errors.Join(record.NoRestart(), record.AlwaysReady()))
	e.Equal("the requests to the bucket", len(bucket.Requests()), requests)
}

func TestRestoreNamesWhatIsWrongAndServesNothing(t *testing.T) {
	kit.LabOnly(t)
	e := kit.New(t)
	bucket, source := e.Bucket(), e.StartRedis(nil)
	source.FillEveryType()
	for n := range 200 {
		e.Must(source.Do("SET", fmt.Sprint("large:", n), strings.Repeat("large", 20_000)).Err())
	}
	data, dump := source.Contents(), source.Dump()
	bucket.Put("redis/dump.rdb", dump)
	// The value is still one, so only the checksum at the very end can tell.
	bucket.Put("redis/flipped.rdb", bytes.Replace(dump, []byte("the empty key"), []byte("the empty kex"), 1))
	bucket.Put("redis/short.rdb", dump[:len(dump)*3/4])
	bucket.Put("redis/7.4.rdb", slices.Concat([]byte("REDIS0012"), dump[9:]))
	bucket.Put("future/manifest.json", []byte(`{"format": 99, "volumes": []}`))

	c := e.MakeWithAdmin(kit.Valkey, "c", `replicas: 0, `+from(bucket, "redis/absent.rdb"))
	awaitRestoreFailed(e, c, "absent.rdb", "does not exist")
	for _, bad := range [][2]string{
		{"redis/flipped.rdb", "is damaged"}, {"redis/7.4.rdb", "newer format"}, {"redis/short.rdb", "is damaged"}, {"future", "newer format"},
	} {
		c.Patch(`{` + from(bucket, bad[0]) + `}`)
		awaitRestoreFailed(e, c, bad[1])
		expectKeysHeld(e, c, 0)
	}

	e.Step("no key is evicted to make room")
	c.Patch(`{config: {maxmemory: 12mb, maxmemory-policy: allkeys-lru}, ` + from(bucket, "redis/dump.rdb") + `}`)
	awaitRestoreFailed(e, c, "too little memory")
	expectKeysHeld(e, c, 0)

	e.Step("with enough memory, the file of Redis restores")
	c.Patch(`{config: {maxmemory: 200mb}}`)
	c.AwaitBootstrap("Completed")
	e.Equal("Degraded", c.AwaitSettled().Has("Degraded=False"), true)
	c.ExpectContents(data)
}

func TestRestoreChecksABackupAgainstItsManifest(t *testing.T) {
	kit.LabOnly(t)
	e := kit.NewSlow(t)
	bucket := e.Bucket()
	c := backedUp(e, bucket, kit.ValkeyPool, `shards: 2, replicas: 1`)
	data, before := c.FillEveryType(), snapshotsServed(e, c)
	status := expectWhole(e, bucket, c, c.Backup("first"), data)
	expectServedByReplicas(e, c, before)
	e.Delete(c.Kind, c.Name)

	e.Step("the clients of a pool of another size would look for the keys elsewhere")
	larger := e.MakeWithAdmin(kit.ValkeyPool, "larger", `shards: 3, replicas: 0, bootstrap: {backup: {name: first}}`)
	awaitRestoreFailed(e, larger, "shards")
	expectKeysHeld(e, larger, 0)
	e.Delete(larger.Kind, larger.Name)

	e.Step("the second file is a sound one, but not that of the backup")
	second := bucket.Get(status.Path + "/shard-1.rdb")
	bucket.Put(status.Path+"/shard-1.rdb", e.StartRedis(nil).Dump())
	restored := e.AdminCluster("restored", `shards: 2, replicas: 1, `+from(bucket, status.Path+"/manifest.json"))
	awaitRestoreFailed(e, restored, "shard-1.rdb", "is damaged")
	e.Eventually("the first file's keys have left the replicas too", func() error {
		keys, err := restored.KeysHeld()
		return errors.Join(err, kit.Same("their number", keys, 0))
	})

	e.Step("once it is put back, the next attempt comes by itself, and outlasts a broken download")
	bucket.Put(status.Path+"/shard-1.rdb", second)
	cut := bucket.CutOnce("GET", "shard-1.rdb")
	restored.AwaitBootstrap("Completed")
	cut.Await()
	restored.AwaitSettled()
	restored.ExpectContents(data)
}

func TestRestoreOfFilesThatValkeySaved(t *testing.T) {
	kit.LabOnly(t)
	e := kit.NewSlow(t)
	bucket := e.Bucket()
	c := e.AdminCluster("c", `shards: 2`)
	c.AwaitSettled()
	data := c.FillEveryType()
	save := func(node kit.Node) []byte {
		e.Must(node.Do("SAVE").Err())
		return []byte(e.Kubectl("exec", node.Name, "-c", "server", "--", "cat", "/data/dump.rdb"))
	}

	e.Step("a file of each shard, with a manifest written by hand")
	bucket.Put("export/a.rdb", save(c.Primary(0)))
	bucket.Put("export/b.rdb", save(c.Primary(1)))
	bucket.Put("export/manifest.json", []byte(`{"format": 1, "shards": [{"file": "a.rdb"}, {"file": "b.rdb"}]}`))
	one := e.MakeWithAdmin(kit.Valkey, "one", `replicas: 0, persistence: {size: 1Gi}, `+from(bucket, "export"))
	one.AwaitRestored()
	one.ExpectContents(data)

	e.Step("one file, below a prefix")
	bucket.Put("export/dump.rdb", save(one.Primary(0)))
	again := e.AdminCluster("again", `shards: 3, bootstrap: {s3: `+bucket.S3("prefix: export", "path: dump.rdb")+`}`)
	again.AwaitRestored()
	again.ExpectContents(data)

	e.Step("keys on a retained volume are not touched")
	e.Must(one.Primary(0).Do("SET", "newer", "than the file").Err())
	retained := one.Contents()
	e.Delete(one.Kind, one.Name)
	e.AwaitGone("StatefulSet", one.ShardObject(0))
	e.AwaitGone("Pod", one.Object("0"))
	one = e.MakeWithAdmin(kit.Valkey, "one", `replicas: 0, persistence: {size: 1Gi}, `+from(bucket, "export/dump.rdb"))
	awaitRestoreFailed(e, one, "claims", "spec.bootstrap")
	expectKeysHeld(e, one, len(retained.Keys))
	one.Patch(`{bootstrap: null}`)
	one.AwaitSettled()
	one.ExpectContents(retained)
}

func TestBackupAndRestoreWithSentinels(t *testing.T) {
	kit.LabOnly(t)
	e := kit.NewSlow(t)
	bucket := e.Bucket()
	e.Issuer("ca", kit.NewCA("root"))
	const fields = `replicas: 1, sentinel: {}, tls: {enabled: true, issuerRef: {name: ca}}, `
	c := backedUp(e, bucket, kit.Valkey, fields)
	c.FillEveryType()
	data, before := c.FillSecondDatabase(), snapshotsServed(e, c)
	status := expectWhole(e, bucket, c, c.Backup("first"), data)
	expectServedByReplicas(e, c, before)
	c.AwaitSettled()
	e.Delete(c.Kind, c.Name)

	e.Step("a restore whose Job is killed starts anew")
	held := bucket.Hold("GET", "shard-0.rdb")
	restored := e.MakeWithAdmin(kit.Valkey, "restored", fields+from(bucket, status.Path))
	held.Await()
	e.Must(kit.KillContainer(restored.AwaitJobPod(), "job"))
	awaitRestoreFailed(e, restored)
	held.End()
	restored.Patch(`{config: {maxmemory-samples: "6"}}`)
	restored.AwaitBootstrap("Completed")
	restored.AwaitSettled()
	restored.ExpectContents(data)
	restored.LoadBySentinel().ExpectClean()
}

func TestRestoreThatIsCalledOffHalfWayStaysClosed(t *testing.T) {
	kit.LabOnly(t)
	e := kit.NewSlow(t)
	bucket := e.Bucket()
	c := backedUp(e, bucket, kit.ValkeyCluster, `shards: 2`)
	c.FillEveryType()

	e.Step("a backup that has read every shard outlives its source")
	held, backup := bucket.Hold("PUT", "manifest.json"), c.Backup("last")
	held.Await()
	e.Delete(c.Kind, c.Name)
	e.AwaitGone("Pod", c.Object("1-0"))
	held.End()
	status := backup.Await("Completed")

	e.Step("its restore is killed and called off")
	held = bucket.Hold("GET", "shard-1.rdb")
	restored := e.MakeWithAdmin(kit.Valkey, "restored", `replicas: 0, `+from(bucket, status.Path))
	held.Await()
	e.Eventually("half the data is loaded", func() error {
		keys, err := restored.KeysHeld()
		return errors.Join(err, kit.Same("any key", keys > 0, true))
	})
	e.Must(kit.KillContainer(restored.AwaitJobPod(), "job"))
	restored.Patch(`{bootstrap: null}`)
	awaitRestoreFailed(e, restored)
	e.Consistently(3*time.Second, "the half is not served", restored.Closed)
}
