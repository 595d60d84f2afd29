package e2e

import (
	"errors"
	"testing"

	core "k8s.io/api/core/v1"

	"valkey-tls-operator/e2e/kit"
)

// failures is a resource with one good backup, which no failed one may harm.
type failures struct {
	*kit.Cluster
	e      *kit.Case
	bucket *kit.Bucket
	data   kit.Contents
	files  map[string]string
}

func withOneGoodBackup(e *kit.Case, kind, fields string) failures {
	e.Helper()
	f := failures{e: e, bucket: e.Bucket()}
	f.Cluster = e.MakeWithAdmin(kind, "c", `backup: {retention: {keep: 1}, s3: `+f.bucket.S3()+`}, `+fields)
	f.AwaitSettled()
	f.data = f.FillEveryType()
	expectWhole(e, f.bucket, f.Cluster, f.Backup("good"), f.data)
	f.files = f.bucket.Objects("")
	return f
}

func (f failures) expectFailed(backup kit.Backup, cause ...string) {
	e := f.e
	e.Helper()
	backup.Await("Failed", cause...)
	status := f.Await("warns of "+backup.Name, func(s kit.Status) bool { return s.Backup.LastFailed == backup.Name && s.Warns("BackupFailed") })
	f.AwaitEvent("Warning/BackupFailed", backup.Name)
	e.Equal("the last good backup", status.Backup.LastCompleted, "good")
	e.Equal("Ready, and not Degraded", status.Has("Ready=True") && status.Has("Degraded=False"), true)
	e.Equal("the bucket", f.bucket.Objects(""), f.files)
	awaitNoJobLogin(e, f.Cluster)
}

func (f failures) awaitNoUpload() {
	f.e.Helper()
	f.e.Eventually("every upload is aborted", func() error { return kit.Same("what is left", f.bucket.Unfinished(), []string(nil)) })
}

func TestBackupThatTheBucketRefusesCostsNoOlderOne(t *testing.T) {
	kit.LabOnly(t)
	e := kit.New(t)
	f := withOneGoodBackup(e, kit.ValkeyPool, `shards: 2, replicas: 0`)

	e.Step("wrong credentials")
	f.bucket.Grant(e, kit.S3Keys{ID: kit.S3Owner.ID, Secret: "not the secret key"})
	e.Contains("the plugin's report", plugin(e, 1, "backup", "c", "--name", "wrong-key"), "SignatureDoesNotMatch")
	f.expectFailed(e.AttachBackup("wrong-key"), "SignatureDoesNotMatch")
	awaitMetric(e, f.Cluster, "backup_last_failure_timestamp_seconds", f.Status().Backup.LastFailedAt.Unix())

	e.Step("no Secret")
	e.Delete("Secret", "s3")
	f.expectFailed(f.Backup("no-secret"), "s3")
	// As `echo | base64` makes them.
	f.bucket.Grant(e, kit.S3Keys{ID: kit.S3Owner.ID + "\n", Secret: kit.S3Owner.Secret + "\n"})
	e.NeverShow(kit.S3Owner.Secret)

	for name, file := range map[string]string{"full-at-a-shard": "shard-1.rdb", "full-at-the-manifest": "manifest.json"} {
		e.Step("the bucket is full when %s comes", file)
		full := f.bucket.Refuse("PUT", file, "QuotaExceeded")
		f.expectFailed(f.Backup(name), "QuotaExceeded")
		f.awaitNoUpload()
		full.End()
	}

	e.Step("the older backup restores into a pool of that size")
	restored := e.MakeWithAdmin(kit.ValkeyPool, "restored", `shards: 2, replicas: 0, bootstrap: {backup: {name: good}}`)
	restored.AwaitRestored()
	restored.ExpectContents(f.data)

	e.Step("one broken connection to the bucket fails nothing, and the warning goes")
	cut := f.bucket.CutOnce("PUT", "shard-0.rdb")
	expectWhole(e, f.bucket, f.Cluster, f.Backup("better"), f.data)
	cut.Await()
	f.Await("warns no more", func(s kit.Status) bool { return !s.Warns("BackupFailed") })
}

func TestBackupThatIsCutShortLeavesNothingWhole(t *testing.T) {
	kit.LabOnly(t)
	e := kit.NewSlow(t)
	f := withOneGoodBackup(e, kit.ValkeyCluster, `shards: 2`)

	e.Step("the stream of the second shard is cut")
	slow := f.Primary(1)
	e.Must(slow.Do("CONFIG", "SET", "rdb-key-save-delay", 1_000_000).Err())
	backup := f.Backup("cut")
	e.Eventually(slow.Name+" streams a snapshot", func() error {
		saving, err := slow.Number("persistence", "rdb_bgsave_in_progress")
		return errors.Join(err, kit.Same("saving", saving, int64(1)))
	})
	e.Must(slow.Do("CLIENT", "KILL", "TYPE", "replica").Err())
	f.expectFailed(backup, slow.Name)
	f.awaitNoUpload()
	e.Must(slow.Do("CONFIG", "SET", "rdb-key-save-delay", 0).Err())

	running := func(name string) (kit.Backup, core.Pod) {
		held, backup := f.bucket.Hold("PUT", "shard-1.rdb"), f.Backup(name)
		held.Await()
		backup.Await("Running")
		return backup, f.AwaitJobPod()
	}
	e.Step("the Job's pod is deleted")
	backup, pod := running("evicted")
	e.Delete("Pod", pod.Name)
	e.AwaitGone("Pod", pod.Name)
	f.expectFailed(backup)
	f.awaitNoUpload()

	e.Step("the Job is deleted")
	backup, pod = running("deleted")
	e.Kubectl("delete", "job", backup.Status().Job)
	e.AwaitGone("Pod", pod.Name)
	f.expectFailed(backup, "deleted")
	f.awaitNoUpload()

	e.Step("the Job is killed")
	backup, pod = running("killed")
	e.Must(kit.KillContainer(pod, "job"))
	f.expectFailed(backup, "137")

	e.Step("the source is deleted before its second shard is read")
	held, backup := f.bucket.Hold("PUT", "shard-0.rdb"), f.Backup("orphaned")
	held.Await()
	e.Delete(f.Kind, f.Name)
	e.AwaitGone("Pod", f.Object("1-0"))
	held.End()
	backup.Await("Failed", "was deleted while it ran")
	e.Equal("the bucket", f.bucket.Objects(""), f.files)

	e.Step("the older backup restores after its source has gone")
	restored := e.AdminCluster("restored", `shards: 2, replicas: 1, persistence: {size: 1Gi, reclaimPolicy: Delete}, bootstrap: {backup: {name: good}}`)
	restored.AwaitRestored()
	restored.ExpectContents(f.data)
}

// Each of the two waits is a minute, so they pass side by side.
func TestBackupWaitsForNeitherAReplicaNorAPodForever(t *testing.T) {
	kit.LabOnly(t)
	e := kit.NewSlow(t)
	bucket := e.Bucket()
	stuck := e.Valkey("stuck", `{replicas: 0, backup: {serviceAccountName: absent, s3: `+bucket.S3()+`}}`)
	c := backedUp(e, bucket, kit.Valkey, `replicas: 1`)
	stuck.AwaitSettled()
	data, podless := c.FillEveryType(), stuck.Backup("podless")

	e.Step("the replica cannot come back, since only pods with requests are allowed, such as a Job's")
	e.Apply(`{apiVersion: v1, kind: ResourceQuota, metadata: {name: only-jobs}, spec: {hard: {pods: "0"}, scopes: [BestEffort]}}`)
	e.Eventually("the quota is in force", func() error {
		return kit.Same("its limit", e.MustGet("ResourceQuota", "only-jobs").Field("status.hard.pods"), "0")
	})
	replica := c.Replica(0)
	e.Delete("Pod", replica.Name)
	e.AwaitGone("Pod", replica.Name)
	backup := c.Backup("from-the-primary")
	backup.Await("Pending", "replica")
	expectWhole(e, bucket, c, backup, data)

	podless.Await("Failed", "serviceaccount", "absent")
	e.AwaitGone("Secret", stuck.Object("job"))
}
