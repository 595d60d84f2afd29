package e2e

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"valkey-tls-operator/e2e/kit"
)

// manifest is manifest.json in format 1.
type manifest struct {
	Format int
	Name   string
	Source struct{ Kind, Namespace, Name, UID string }
	Shards []struct {
		File, CRC64, Version string
		Size                 int64
		Keys                 int
		Slots                [][2]int
		TakenAt              time.Time
	}
}

// backedUp makes a resource in plaintext whose backups go to the bucket, and waits until it has settled.
func backedUp(e *kit.Case, bucket *kit.Bucket, kind, fields string) *kit.Cluster {
	e.Helper()
	c := e.MakeWithAdmin(kind, "c", `backup: {s3: `+bucket.S3()+`}, `+fields)
	c.AwaitSettled()
	return c
}

// expectWhole waits for a backup, and checks its status and its manifest against the files and against Valkey's own checker.
func expectWhole(e *kit.Case, bucket *kit.Bucket, c *kit.Cluster, backup kit.Backup, want kit.Contents) kit.BackupStatus {
	e.Helper()
	status, source := backup.Await("Completed"), e.MustGet(c.Kind, c.Name)
	var m manifest
	e.Must(json.Unmarshal(bucket.Get(status.Path+"/manifest.json"), &m))
	e.Equal("the manifest's head", fmt.Sprint(m.Format, " ", m.Name, " ", m.Source),
		fmt.Sprintf("1 %s {%s %s %s %s}", backup.Name, c.Kind, e.Namespace, c.Name, source.GetUID()))
	e.Equal("sourceUID", status.SourceUID, string(source.GetUID()))
	e.Contains("the path", status.Path, fmt.Sprintf("%s/%s-%.8s/%s-%s", e.Namespace, c.Name, source.GetUID(),
		e.MustGet(kit.ValkeyBackup, backup.Name).GetCreationTimestamp().UTC().Format("20060102-150405"), backup.Name))

	files := []string{status.Path + "/manifest.json"}
	var size int64
	var keys, slots int
	for i, shard := range m.Shards {
		files = append(files, fmt.Sprintf("%s/shard-%d.rdb", status.Path, i))
		content := bucket.Get(status.Path + "/" + shard.File)
		checksum := fmt.Sprintf("%016x", binary.LittleEndian.Uint64(content[len(content)-8:]))
		e.Equal("the size and checksum of "+shard.File, fmt.Sprint(shard.Size, shard.CRC64), fmt.Sprint(len(content), checksum))
		e.Contains("the verdict on "+shard.File, checkRDB(e, content), "RDB looks OK", fmt.Sprintf(" %d keys read", shard.Keys))
		size, keys = size+shard.Size, keys+shard.Keys
		for _, span := range shard.Slots {
			slots += span[1] - span[0] + 1
		}
	}
	e.Equal("the files", bucket.Keys(status.Path+"/"), files)
	e.Equal("status.size", status.Size, size)
	e.Equal("the keys in status and in the manifest", []int{status.Keys, keys}, []int{len(want.Keys), len(want.Keys)})
	if c.Kind == kit.ValkeyCluster {
		e.Equal("the slots in the manifest", slots, 16384)
	}
	return status
}

func checkRDB(e *kit.Case, content []byte) string {
	e.Helper()
	file := path.Join(e.TempDir(), "dump.rdb")
	e.Must(os.WriteFile(file, content, 0o600))
	out, err := exec.Command("valkey-check-rdb", file).CombinedOutput()
	return fmt.Sprint(string(out), err)
}

// snapshotsServed is how many snapshots each pod has streamed since it started.
func snapshotsServed(e *kit.Case, c *kit.Cluster) map[string]int64 {
	e.Helper()
	served := map[string]int64{}
	for _, node := range c.MustNodes() {
		count, err := node.Number("stats", "sync_full")
		e.Must(err)
		served[node.Name] = count
	}
	return served
}

// expectServedByReplicas checks that since before, each shard's one replica has streamed a snapshot and no primary has.
func expectServedByReplicas(e *kit.Case, c *kit.Cluster, before map[string]int64) {
	e.Helper()
	now := snapshotsServed(e, c)
	for _, node := range c.MustNodes() {
		e.Equal("the snapshots streamed by the "+node.Role+" "+node.Name, now[node.Name]-before[node.Name],
			map[string]int64{"primary": 0, "replica": 1}[node.Role])
	}
}

// rolesWithAJobUser has the role of each node where a Job can log in.
func rolesWithAJobUser(e *kit.Case, c *kit.Cluster) (roles []string) {
	e.Helper()
	for _, node := range c.MustNodes() {
		users, err := node.Do("ACL", "USERS").StringSlice()
		e.Must(err)
		if slices.ContainsFunc(users, func(user string) bool { return strings.HasPrefix(user, "_job") }) {
			roles = append(roles, node.Role)
		}
	}
	return roles
}

func awaitNoJobLogin(e *kit.Case, c *kit.Cluster) {
	e.Helper()
	e.AwaitGone("Secret", c.Object("job"))
	e.Eventually("the Job's user is gone", func() error { return kit.Same("who has it", rolesWithAJobUser(e, c), []string(nil)) })
}

func ownerLabels(e *kit.Case, c *kit.Cluster) []string {
	return []string{fmt.Sprintf("namespace=%q", e.Namespace), fmt.Sprintf("cluster=%q", c.Name)}
}

func awaitMetric(e *kit.Case, c *kit.Cluster, name string, want int64) {
	e.Helper()
	e.Eventually("the metric "+name+" is right", func() error {
		return e.Operator().Reports(want, "valkey_operator_"+name, ownerLabels(e, c)...)
	})
}

func expectNoMetric(e *kit.Case, c *kit.Cluster, name string) {
	e.Helper()
	values, err := e.Operator().Values("valkey_operator_"+name, ownerLabels(e, c)...)
	e.Must(errors.Join(err, kit.Same("the metric "+name, values, []int64(nil))))
}

func TestBackupOfAClusterUnderMTLSRestoresElsewhere(t *testing.T) {
	kit.LabOnly(t)
	e := kit.New(t)
	bucket := e.BucketUnder(kit.NewCA("storage"))
	mutual := func(e *kit.Case, fields string) *kit.Cluster {
		ca := kit.NewCA("root")
		e.Issuer("ca", ca)
		c := e.AdminCluster("c", `tls: {enabled: true, issuerRef: {name: ca}, requireClientCertificate: true}, `+fields)
		c.ClientCert = ca.Client("app").Pair()
		return c
	}
	c := mutual(e, `shards: 2, replicas: 1, backup: {s3: `+bucket.S3("prefix: team/valkey")+`}`)
	c.AwaitServing(c.AwaitIssued(nil))
	data, before, record := c.FillEveryType(), snapshotsServed(e, c), c.Record()
	expectNoMetric(e, c, "backup_last_success_timestamp_seconds")

	e.Step("the Job has a login of its own, on the replicas only")
	held := bucket.Hold("PUT", "manifest.json")
	plugin(e, 0, "backup", "c", "--name", "first", "--no-wait")
	first := e.AttachBackup("first")
	held.Await()
	first.Await("Running")
	c.Await("shows the backup", func(s kit.Status) bool { return s.Backup.Running == first.Name })
	e.Equal("who has the Job's user", rolesWithAJobUser(e, c), []string{"replica", "replica"})
	instructions, jobErr := e.ReadSecret(c.Object("job"))
	own, ownErr := e.ReadSecret(c.Object("operator"))
	e.Must(errors.Join(jobErr, ownErr))
	given := fmt.Sprintf("%s %v", instructions, c.AwaitJobPod().Spec)
	for entry, value := range own {
		e.Equal("the Job is given the operator's "+entry, strings.Contains(entry, "password") && strings.Contains(given, string(value)), false)
	}
	e.Equal("the Job mounts the operator's Secret", strings.Contains(given, c.Object("operator")), false)
	held.End()

	status := expectWhole(e, bucket, c, first, data)
	e.Equal("the path is under the prefix", strings.HasPrefix(status.Path, "team/valkey/"+e.Namespace+"/"), true)
	expectServedByReplicas(e, c, before)
	awaitNoJobLogin(e, c)
	c.AwaitEvent("Normal/BackingUp")
	c.AwaitEvent("Normal/BackupCompleted", first.Name)
	shown := c.Await("shows the last backup", func(s kit.Status) bool { return s.Backup.LastCompleted == first.Name && s.Backup.Running == "" })
	awaitMetric(e, c, "backup_last_success_timestamp_seconds", shown.Backup.LastCompletedAt.Unix())
	expectNoMetric(e, c, "backup_last_failure_timestamp_seconds")
	expectNoMetric(e, c, "backup_due_timestamp_seconds")
	e.Must(errors.Join(record.NoRestart(), record.AlwaysReady()))
	job, err := c.JobPods()
	e.Must(err)
	for _, request := range bucket.Requests() {
		e.Must(kit.Same("who sent "+request.Method+" "+request.Key, request.From, job[0].Status.PodIP))
	}

	e.Step("the source goes, and its backup stays")
	files := bucket.Objects("")
	e.Delete(c.Kind, c.Name)
	e.AwaitGone("StatefulSet", c.ShardObject(0))
	e.Equal("the phase", first.Status().Phase, "Completed")
	e.Delete(kit.ValkeyBackup, first.Name)
	e.AwaitGone("Job", status.Job)

	e.Step("another namespace, which may only read the bucket, restores it into three shards")
	elsewhere := kit.NewSerial(t)
	bucket.Grant(elsewhere, kit.S3Reader)
	status.S3["path"] = status.Path
	copied, err := json.Marshal(status.S3)
	e.Must(err)
	held = bucket.Hold("GET", "shard-1.rdb")
	restored := mutual(elsewhere, `shards: 3, bootstrap: {s3: `+string(copied)+`}`)
	held.Await()
	elsewhere.Eventually("half the data is loaded", func() error {
		keys, err := restored.KeysHeld()
		return errors.Join(err, kit.Same("any key", keys > 0, true))
	})
	e.Equal("the state", restored.AwaitCondition("Ready=False/Restoring").State, "Initializing")
	e.Must(restored.Closed())
	held.End()
	e.Equal("status.bootstrap.keys", restored.AwaitRestored().Bootstrap.Keys, len(data.Keys))
	restored.ExpectContents(data)
	restored.AwaitEvent("Normal/Restored")
	awaitNoJobLogin(elsewhere, restored)
	for _, s := range restored.History() {
		e.Must(kit.Same("Ready before the data was loaded", s.Has("Ready=True") && s.Bootstrap.Phase != "Completed", false))
	}
	e.Equal("the bucket", bucket.Objects(""), files)
}

func TestExamplesOfBackupAndRestore(t *testing.T) {
	kit.LabOnly(t)
	e := kit.NewSlow(t)
	bucket := e.Bucket()
	inBucket := []string{"bucket: backups", "bucket: " + bucket.Name + "\n      endpoint: " + bucket.Endpoint}
	e.Cleanup(func() { e.Patch(kit.Valkey, "orders", `{spec: {deletionProtection: false}}`) })
	e.ApplyExample("backup.yaml", inBucket...)
	c := e.AttachKind(kit.Valkey, "orders")

	e.Step("a restore that is applied at once waits for the backup, which waits for its source")
	e.ApplyExample("restore.yaml")
	restored := e.Attach("orders-sharded")
	expectWhole(e, bucket, c, e.AttachBackup("orders-first"), kit.Contents{})
	restored.AwaitBootstrap("Completed")
	restored.AwaitSettled()
	e.Eventually("a client can write", func() error { return kit.Write(restored.Target()) })
}

func TestScheduleAndRetention(t *testing.T) {
	kit.LabOnly(t)
	e := kit.New(t)
	bucket := e.Bucket()

	e.Step("an earlier resource of the same name has left a backup")
	namesake := backedUp(e, bucket, kit.Valkey, `replicas: 0`)
	expectWhole(e, bucket, namesake, namesake.Backup("of-the-namesake"), namesake.Contents())
	e.Delete(namesake.Kind, namesake.Name)
	e.AwaitGone("StatefulSet", namesake.ShardObject(0))
	e.AwaitGone("Pod", namesake.Object("0"))

	c := backedUp(e, bucket, kit.Valkey, `replicas: 0`)
	data := c.FillEveryType()
	e.Contains("the plugin's report", plugin(e, 0, "backup", "c", "--name", "by-hand"), "by-hand", "Shard 1 of 1")
	byHand := expectWhole(e, bucket, c, e.AttachBackup("by-hand"), data)
	folder := path.Dir(byHand.Path)
	for _, key := range []string{"notes.txt", folder + "/notes.txt", byHand.Path + "/notes.txt", folder + "0/20200101-000000-old/shard-0.rdb"} {
		bucket.Put(key, []byte("somebody else's"))
	}
	bucket.Put(folder+"/20200101-000000-copied/shard-0.rdb", []byte("a copy"))
	bucket.Put(folder+"/20200101-000000-copied/manifest.json", bucket.Get(e.AttachBackup("of-the-namesake").Status().Path+"/manifest.json"))
	others := bucket.Objects("")
	delete(others, byHand.Path+"/manifest.json")
	delete(others, byHand.Path+"/shard-0.rdb")

	e.Step("a schedule that is none is named")
	c.Patch(`{backup: {schedule: "61 * * * *"}}`)
	c.AwaitCondition("Degraded=True/InvalidSpec", "schedule")

	e.Step("scheduled backups push the oldest out")
	c.Patch(`{backup: {schedule: "*/3 * * * * *", timeZone: Asia/Tokyo, retention: {keep: 2}}}`)
	e.AwaitGone(kit.ValkeyBackup, "by-hand")
	e.AwaitGone(kit.ValkeyBackup, scheduledBackups(e)[0])
	c.Patch(`{backup: {schedule: "0 0 1 1 *"}}`)
	tokyo := time.FixedZone("Asia/Tokyo", 9*60*60)
	newYear := time.Date(time.Now().In(tokyo).Year()+1, 1, 1, 0, 0, 0, 0, tokyo)
	c.Await("has the next backup at New Year", func(s kit.Status) bool { return s.Backup.NextAt.Equal(newYear) })
	e.Eventually("two scheduled backups are left", func() error {
		var phases []string
		for _, backup := range e.List(kit.ValkeyBackup) {
			phases = append(phases, kit.BackupStatusOf(backup).Phase)
		}
		return kit.Same("the phases, with the namesake's", phases, []string{"Completed", "Completed", "Completed"})
	})
	awaitMetric(e, c, "backup_due_timestamp_seconds", newYear.Unix())

	left, kept := bucket.Objects(""), scheduledBackups(e)
	e.Equal("the number of scheduled backups", len(kept), 2)
	for _, name := range kept {
		_, err := time.Parse("c-20060102-150405", name)
		e.Must(err)
		e.Equal("the owners of "+name, len(e.MustGet(kit.ValkeyBackup, name).GetOwnerReferences()), 0)
		status := expectWhole(e, bucket, c, e.AttachBackup(name), data)
		delete(left, status.Path+"/manifest.json")
		delete(left, status.Path+"/shard-0.rdb")
	}
	e.Equal("all else in the bucket", left, others)

	e.Step("retention that may not delete fails no backup")
	bucket.Refuse("DELETE", "", "AccessDenied")
	c.Backup("one-more").Await("Completed", "AccessDenied")
	e.Equal("the scheduled backups", scheduledBackups(e), kept)
}

// scheduledBackups are the names of those ValkeyBackups, the oldest first.
func scheduledBackups(e *kit.Case) (names []string) {
	e.Helper()
	for _, backup := range e.List(kit.ValkeyBackup) {
		if backup.GetLabels()["valkey.io/scheduled"] == "true" {
			names = append(names, backup.GetName())
		}
	}
	return names
}

func TestRotationWaitsForABackupUntilTheLastCall(t *testing.T) {
	kit.LabOnly(t)
	e := kit.NewSlow(t)
	bucket, ca := e.Bucket(), kit.NewCA("root")
	put := func(options ...kit.CertOption) *kit.Cert {
		leaf := ca.Leaf(e.ValkeyNames("c"), options...)
		e.Secret("tls", leaf.Data())
		return leaf
	}
	first := put()
	c := backedUp(e, bucket, kit.Valkey, `replicas: 1, tls: {enabled: true, existingSecret: tls, rotation: {strategy: RollingRestart}}`)
	data, record := c.FillEveryType(), c.Record()
	isHeld := func(at *kit.Cert) {
		e.Helper()
		c.AwaitCondition("Progressing/AwaitingJob")
		e.Consistently(3*time.Second, "the rotation is held", func() error { return errors.Join(record.NoRestart(), c.Serves(at)) })
	}

	held, backup := bucket.Hold("PUT", ".rdb"), c.Backup("first")
	held.Await()
	second := put()
	isHeld(first)
	held.End()
	expectWhole(e, bucket, c, backup, data)
	c.AwaitServing(second)
	e.Must(record.OrderedRoll())

	e.Step("at the last call the certificate is reloaded, and the backup goes on")
	c.Patch(`{tls: {rotation: {strategy: Reload}}}`)
	c.AwaitSettled()
	expiring := put(kit.Valid(-time.Minute, lastMinute))
	c.AwaitServing(expiring)
	c.Patch(`{tls: {rotation: {strategy: RollingRestart}}}`)
	c.AwaitSettled()
	record, held, backup = c.Record(), bucket.Hold("PUT", ".rdb"), c.Backup("second")
	held.Await()
	writes, fresh := c.Load(), put()
	isHeld(expiring)
	c.Await("serves the new certificate", func(s kit.Status) bool { return s.TLS.Served.Fingerprint == fresh.Fingerprint() })
	c.AwaitEvent("ReloadedInPlace", "expire")
	e.Equal("the backup's phase", backup.Status().Phase, "Running")
	held.End()
	backup.Await("Completed")
	c.AwaitServing(fresh)
	c.Relink()
	e.Must(record.NoRestart())
	writes.ExpectClean()
}

func TestSlotsStayDuringABackupWhichOutlivesTheOperator(t *testing.T) {
	kit.LabOnly(t)
	e := kit.NewSlow(t)
	operator, bucket := e.OwnOperator(), e.Bucket()
	c := backedUp(e, bucket, kit.ValkeyCluster, `shards: 2`)
	data, before := c.FillEveryType(), layout(c)

	held, backup := bucket.Hold("PUT", ".rdb"), c.Backup("first")
	held.Await()
	job := c.AwaitJobPod()
	c.Patch(`{shards: 1}`)
	c.AwaitCondition("Progressing/AwaitingJob")
	queued := c.Backup("queued")
	queued.Await("Pending")

	e.Step("a new operator knows of the Job")
	operator.Kill(operator.Leader())
	c.Patch(`{config: {maxmemory-samples: "6"}}`)
	c.AwaitCondition("Progressing/AwaitingJob")
	e.Consistently(3*time.Second, "no slot moves", func() error { return kit.Same("ids and slots", layout(c), before) })
	e.Equal("the Job's pod", c.AwaitJobPod().UID, job.UID)
	held.End()
	expectWhole(e, bucket, c, backup, data)

	e.Step("then both the next backup and the resize have their turn")
	expectWhole(e, bucket, c, queued, data)
	c.AwaitSettled()
	c.ExpectContents(data)

	e.Step("the backup of two shards restores into a Valkey")
	restored := e.MakeWithAdmin(kit.Valkey, "restored", `replicas: 0, bootstrap: {backup: {name: first}}`)
	restored.AwaitRestored()
	restored.ExpectContents(data)
}

func TestBackupAndRestoreByServiceAccount(t *testing.T) {
	kit.LabOnly(t)
	kit.Slow(t)
	t.Parallel()
	t.Run("HTTP", func(t *testing.T) { byServiceAccount(kit.New(t), nil) })
	t.Run("HTTPS", func(t *testing.T) { byServiceAccount(kit.New(t), kit.NewCA("storage")) })
}

func byServiceAccount(e *kit.Case, ca *kit.Cert) {
	bucket, identity := e.BucketUnder(ca), e.PodIdentity("backups", kit.S3Owner)
	e.Delete("Secret", "s3")

	e.Step("a backup waits for its source, and fails if that has no spec.backup")
	early := e.BackupOf(kit.Valkey, "c", "early")
	early.Await("Pending", "does not exist")
	c := e.MakeWithAdmin(kit.Valkey, "c", `replicas: 0`)
	early.Await("Failed", "spec.backup")
	c.AwaitSettled()
	data := c.FillEveryType()

	e.Step("the default service account has no credentials")
	c.Patch(`{backup: {s3: ` + strings.Replace(bucket.S3(), ", credentialsSecret: s3", "", 1) + `}}`)
	c.AwaitSettled()
	c.Backup("anonymous").Await("Failed", "credentials")
	e.Equal("the requests to the bucket", len(bucket.Requests()), 0)

	e.Step("the platform gives them to another")
	c.Patch(`{backup: {serviceAccountName: backups}}`)
	c.AwaitSettled()
	expectWhole(e, bucket, c, c.Backup("first"), data)
	restored := e.MakeWithAdmin(kit.Valkey, "restored", `replicas: 0, bootstrap: {backup: {name: first}, serviceAccountName: backups}`)
	restored.AwaitRestored()
	restored.ExpectContents(data)
	e.Equal("keys were issued to both Jobs", identity.Issued.Load() >= 2, true)
	e.Equal("the requests for instance metadata", identity.Metadata.Load(), int32(0))
}
