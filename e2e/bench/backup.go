package bench

import (
	"bufio"
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/redis/go-redis/v9"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"valkey-tls-operator/e2e/bench/report"
	"valkey-tls-operator/e2e/kit"
)

var peakLine = regexp.MustCompile(`Peak memory: (\d+) KiB`)

// vault is a Valkey with no replica, its bucket, and what has been measured with them.
type vault struct {
	*subject
	megabytes int
	bucket    *kit.Bucket
	// s3 takes the same way to the bucket as pods do.
	s3 *minio.Client
	// latest is the only backup that the bucket holds, and file a copy of it on this machine.
	latest, file      string
	backups, restores []jobRun
}

// jobRun is one backup or restore, and the baseline that was taken right after it.
type jobRun struct{ seconds, baseline, mebibytes float64 }

func (b *bench) vault(megabytes int) *vault {
	if v := b.vaults[megabytes]; v != nil {
		return v
	}
	v := &vault{megabytes: megabytes, bucket: b.Bucket(), file: filepath.Join(b.TempDir(), "dump.rdb")}
	var err error
	v.s3, err = minio.New(strings.TrimPrefix(v.bucket.Endpoint, "http://"),
		&minio.Options{Creds: credentials.NewStaticV4(kit.S3Owner.ID, kit.S3Owner.Secret, ""), Region: "us-east-1"})
	b.Must(err)
	// A new SeaweedFS takes seconds over its first upload in parts.
	v.bucket.Put("first", make([]byte, 64<<20))
	name, password := fmt.Sprint("source", megabytes), rand.Text()
	b.Secret(name+"-users", kit.Data{"admin": []byte(password)})
	v.subject = b.apply(name, 1, 0, `users: [{name: admin, permissions: "~* &* +@all"}], backup: {s3: `+v.bucket.S3()+`}`)
	v.User, v.Password = "admin", password
	v.AwaitServing(v.leaf)
	v.fill(megabytes)
	if b.vaults == nil {
		b.vaults = map[int]*vault{}
	}
	b.vaults[megabytes] = v
	return v
}

func timed(work func()) float64 {
	start := time.Now()
	work()
	return time.Since(start).Seconds()
}

func (b *bench) barePodsStart() float64 {
	set := b.startBare("floor", 1)
	set.remove()
	return set.startup.Seconds()
}

// peakMemory is what the latest Job of s said of itself.
func (s *subject) peakMemory() (mebibytes float64) {
	s.b.Eventually("the Job has told its memory", func() error {
		pods, err := s.JobPods()
		if err := errors.Join(err, kit.Same("the number of its pods", len(pods), 1)); err != nil {
			return err
		}
		log := s.b.Kubectl("logs", pods[0].Name)
		match := peakLine.FindStringSubmatch(log)
		if match == nil {
			return fmt.Errorf("its log is %q", log)
		}
		kibibytes, err := strconv.ParseFloat(match[1], 64)
		mebibytes = kibibytes / 1024
		return err
	})
	return mebibytes
}

// backUp replaces the latest backup, so that no retention is timed.
func (v *vault) backUp() jobRun {
	b := v.b
	if v.latest != "" {
		b.Delete(kit.ValkeyBackup, v.latest)
		b.Eventually("its Job has gone", func() error {
			pods, err := v.JobPods()
			return errors.Join(err, kit.Same("the number of its pods", len(pods), 0))
		})
		for _, key := range v.bucket.Keys("") {
			b.Must(v.s3.RemoveObject(b.Context(), v.bucket.Name, key, minio.RemoveObjectOptions{}))
		}
	}
	v.latest = fmt.Sprint(v.Name, "-", len(v.backups))
	ended := make(chan time.Time, 1)
	b.Watch(kit.ValkeyBackup, b.Namespace, meta.ListOptions{FieldSelector: "metadata.name=" + v.latest}, func(object kit.Object, _ bool) {
		if phase := object.Field("status.phase"); (phase == "Completed" || phase == "Failed") && len(ended) == 0 {
			ended <- time.Now()
		}
	})
	time.Sleep(2 * time.Second)
	start := time.Now()
	backup := v.Backup(v.latest)
	status := backup.Await("Completed")
	run := jobRun{seconds: (<-ended).Sub(start).Seconds(), mebibytes: v.peakMemory()}
	b.Must(kit.Same("its keys", status.Keys, v.megabytes*keysPerMegabyte))

	v.download()
	pod, stream := b.barePodsStart(), timed(func() { b.Must(v.streamToNowhere()) })
	upload := timed(func() {
		_, err := v.s3.FPutObject(b.Context(), v.bucket.Name, "baseline", v.file, minio.PutObjectOptions{DisableContentSha256: true})
		b.Must(err)
	})
	run.baseline = pod + max(stream, upload)
	b.Step("backup %.2f s and %.1f MiB; bare pod %.2f s, stream %.2f s, upload %.2f s", run.seconds, run.mebibytes, pod, stream, upload)
	return run
}

func (v *vault) download() {
	object, err := v.s3.GetObject(v.b.Context(), v.bucket.Name, v.b.AttachBackup(v.latest).Status().Path+"/shard-0.rdb", minio.GetObjectOptions{})
	v.b.Must(err)
	file, err := os.Create(v.file)
	v.b.Must(err)
	_, err = io.Copy(file, object)
	v.b.Must(errors.Join(err, file.Close(), object.Close()))
}

// streamToNowhere asks for a snapshot under TLS as the Job does, and reads until its end mark comes again.
func (v *vault) streamToNowhere() error {
	target := v.Target()
	conn, err := target.Connect(v.b.Context(), target.Address)
	if err != nil {
		return err
	}
	defer conn.Close()
	conn.SetDeadline(time.Now().Add(kit.Patience))
	stream := bufio.NewReaderSize(conn, 1<<16)
	var answer []byte
	// One at a time, since SYNC is refused while an answer is pending.
	for _, command := range []string{"AUTH " + v.User + " " + v.Password, "REPLCONF capa eof rdb-only 1 version " + v.Status().Version, "SYNC"} {
		_, err = io.WriteString(conn, command+"\r\n")
		for answer = nil; err == nil && len(answer) == 0; answer = bytes.TrimSpace(answer) {
			answer, err = stream.ReadBytes('\n')
		}
		if err != nil || answer[0] == '-' {
			return errors.Join(err, fmt.Errorf("the server said %q", answer))
		}
	}
	mark := bytes.TrimPrefix(answer, []byte("$EOF:"))
	buffer := make([]byte, 1<<16)
	for held := 0; !bytes.HasSuffix(buffer[:held], mark); {
		held = copy(buffer, buffer[max(0, held-len(mark)):held])
		read, err := stream.Read(buffer[held:])
		if held += read; err != nil && read == 0 {
			return err
		}
	}
	return nil
}

func (v *vault) restore() jobRun {
	b := v.b
	time.Sleep(2 * time.Second)
	s := b.apply(fmt.Sprint("restored", v.megabytes, "-", len(v.restores)), 1, 0, `bootstrap: {backup: {name: `+v.latest+`}}`)
	s.AwaitRestored()
	ready := s.firstSeen(func(status kit.Status) bool { return status.Has("Ready=True") })
	run := jobRun{seconds: ready.Sub(s.applied).Seconds(), mebibytes: s.peakMemory()}
	b.Must(kit.Same("its keys", s.Primary(0).KeyCount(), v.megabytes*keysPerMegabyte))
	b.Delete(s.Kind, s.Name)
	b.AwaitGone("Pod", s.Object("0"))

	pod, download, load := b.barePodsStart(), timed(v.download), v.load()
	run.baseline = pod + download + load
	b.Step("restore %.2f s and %.1f MiB; bare pod %.2f s, download %.2f s, load %.2f s", run.seconds, run.mebibytes, pod, download, load)
	return run
}

// load times a server on this machine, from its start on the file until it answers with all keys.
func (v *vault) load() float64 {
	address := v.b.FreeAddress()
	host, port, _ := net.SplitHostPort(address)
	server := exec.Command("valkey-server", "--bind", host, "--port", port, "--dir", filepath.Dir(v.file), "--save", "")
	v.b.Must(server.Start())
	defer func() { server.Process.Kill(); server.Wait() }()
	return timed(func() {
		v.b.Must(until(func() error {
			client := redis.NewClient(&redis.Options{Addr: address, MaxRetries: -1, DialerRetries: 1, DialerRetryTimeout: time.Nanosecond})
			defer client.Close()
			keys, err := client.DBSize(v.b.Context()).Result()
			return errors.Join(err, kit.Same("the keys loaded", int(keys), v.megabytes*keysPerMegabyte))
		}))
	})
}

func (v *vault) allBackups() []jobRun {
	for len(v.backups) < v.b.runs {
		v.backups = append(v.backups, v.backUp())
	}
	return v.backups
}

func (v *vault) allRestores() []jobRun {
	if v.latest == "" {
		v.backups = append(v.backups, v.backUp())
	}
	for len(v.restores) < v.b.runs {
		v.restores = append(v.restores, v.restore())
	}
	return v.restores
}

func (b *bench) largeVault() *vault { return b.vault(sized(1000, 50)) }

func jobLine(work, baselineName string, runs []jobRun, ratio float64) report.Line {
	return report.Line{
		Work: work, Unit: "s", Ours: samples(runs, func(r jobRun) float64 { return r.seconds }),
		BaselineName: baselineName, Baseline: samples(runs, func(r jobRun) float64 { return r.baseline }), Target: report.Target{Ratio: ratio},
	}
}

func backupTime(b *bench) {
	v := b.largeVault()
	b.report(jobLine(fmt.Sprintf("Backup of %d MB", v.megabytes),
		"A bare pod's start, plus the slower of streaming and uploading", v.allBackups(), 1.5))
}

func restoreTime(b *bench) {
	v := b.largeVault()
	b.report(jobLine(fmt.Sprintf("Restore of %d MB to Ready", v.megabytes),
		"A bare pod's start, plus downloading, plus loading", v.allRestores(), 2))
}

func jobMemory(b *bench) {
	large, small := b.largeVault(), b.vault(sized(100, 5))
	measure := func(job string, runs func(*vault) []jobRun) {
		peaks := func(v *vault) report.Samples { return samples(runs(v), func(r jobRun) float64 { return r.mebibytes }) }
		work := fmt.Sprintf("Peak memory of a %s's Job with %d MB", job, large.megabytes)
		b.report(
			report.Line{
				Work: work, Unit: "MiB", Ours: peaks(large),
				BaselineName: fmt.Sprintf("With %d MB", small.megabytes), Baseline: peaks(small), Target: report.Target{Ratio: 1.2},
			},
			report.Line{Work: work, Unit: "MiB", Ours: peaks(large), Target: report.Target{Limit: new(64.0)}})
	}
	measure("backup", (*vault).allBackups)
	measure("restore", (*vault).allRestores)
}
