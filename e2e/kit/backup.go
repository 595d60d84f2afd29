package kit

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"

	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const jobLabel = "valkey.io/job-of"

// BackupStatus is the status of a ValkeyBackup.
type BackupStatus struct {
	Phase, Message, Path, Job, SourceUID string
	S3                                   map[string]any
	Size                                 int64
	Keys                                 int
	StartedAt, CompletedAt               time.Time
}

// Backup is a ValkeyBackup.
type Backup struct {
	Name string
	e    *Case
}

// Backup asks for a backup of the resource. It does not wait.
func (c *Cluster) Backup(name string) Backup {
	c.e.Helper()
	return c.e.BackupOf(c.Kind, c.Name, name)
}

// BackupOf is Backup for a source that need not exist.
func (e *Case) BackupOf(kind, source, name string) Backup {
	e.Helper()
	e.applyObject(e.resourceObject(ValkeyBackup, name, fmt.Sprintf(`{source: {kind: %s, name: %s}}`, kind, source)))
	return e.AttachBackup(name)
}

// AttachBackup is for a ValkeyBackup that somebody else has made.
func (e *Case) AttachBackup(name string) Backup { return Backup{Name: name, e: e} }

// Status reads it anew.
func (b Backup) Status() BackupStatus {
	b.e.Helper()
	return BackupStatusOf(b.e.MustGet(ValkeyBackup, b.Name))
}

// BackupStatusOf decodes the status of a ValkeyBackup.
func BackupStatusOf(object Object) BackupStatus {
	var typed struct{ Status BackupStatus }
	if err := json.Unmarshal(must(object.MarshalJSON()), &typed); err != nil {
		panic(err)
	}
	return typed.Status
}

// Await waits for a phase whose message holds every part. A backup that ends otherwise ends the test.
func (b Backup) Await(phase string, messageParts ...string) (status BackupStatus) {
	b.e.Helper()
	b.e.Eventually(fmt.Sprintf("backup %s is %s %q", b.Name, phase, messageParts), func() error {
		status = b.Status()
		if status.Phase == phase && containsAll(status.Message, messageParts) {
			return nil
		}
		if status.Phase == "Completed" || status.Phase == "Failed" {
			b.e.Fatalf("backup %s is %s with %q, want %s with %q", b.Name, status.Phase, status.Message, phase, messageParts)
		}
		return fmt.Errorf("it is %s: %s", status.Phase, status.Message)
	})
	b.e.Step("backup %s is %s: %s", b.Name, status.Phase, status.Message)
	return status
}

// JobPods are those of the resource's Jobs, finished ones too.
func (c *Cluster) JobPods() ([]core.Pod, error) {
	pods, err := Kube.CoreV1().Pods(c.e.Namespace).List(ctx, meta.ListOptions{LabelSelector: jobLabel + "=" + c.Name})
	return pods.Items, err
}

// AwaitJobPod waits until a pod of the resource's Jobs is running.
func (c *Cluster) AwaitJobPod() (pod core.Pod) {
	c.e.Helper()
	c.e.Eventually("a Job of "+c.Name+" runs", func() error {
		pods, err := c.JobPods()
		for _, pod = range pods {
			if pod.Status.Phase == core.PodRunning && IsReady(pod) {
				return nil
			}
		}
		return errors.Join(err, errors.New("none does"))
	})
	return pod
}

// AwaitBootstrap waits for that status.bootstrap.phase.
func (c *Cluster) AwaitBootstrap(phase string) Status {
	c.e.Helper()
	return c.Await("has the bootstrap phase "+phase, func(s Status) bool { return s.Bootstrap.Phase == phase })
}

// AwaitRestored waits until the data is loaded and the resource has settled. An attempt that fails ends the test.
func (c *Cluster) AwaitRestored() Status {
	c.e.Helper()
	c.awaitLoaded("Completed")
	return c.AwaitSettled()
}

// AwaitFollowing is AwaitRestored for bootstrap.replicaOf.
func (c *Cluster) AwaitFollowing() Status {
	c.e.Helper()
	c.awaitLoaded("Following")
	return c.AwaitSettled()
}

func (c *Cluster) awaitLoaded(phase string) {
	c.e.Helper()
	status := c.Await("has loaded its data", func(s Status) bool { return s.Bootstrap.Phase == phase || s.Bootstrap.Phase == "Failed" })
	if status.Bootstrap.Phase != phase {
		c.e.Fatalf("%s could not load its data: %s", c.Name, status)
	}
}

// KeysHeld counts the keys on all nodes, in all databases. It logs in as the operator, so it also works while users are switched off.
func (c *Cluster) KeysHeld() (count int, err error) {
	own, err := c.e.ReadSecret(c.Object("operator"))
	pods, podsErr := c.Pods()
	if err := errors.Join(err, podsErr, Same("the number of pods", len(pods), c.size())); err != nil {
		return 0, err
	}
	for _, pod := range pods {
		info, err := Node{Pod: pod, c: c, user: OperatorUser, password: string(own["password"])}.Fields("INFO", "keyspace")
		if err != nil {
			return 0, err
		}
		for _, line := range info {
			var keys int
			fmt.Sscanf(line, "keys=%d", &keys)
			count += keys
		}
	}
	return count, nil
}

// Closed checks that the resource is not Ready, and that every node is up but turns away both the kit's login and
// a client with none.
func (c *Cluster) Closed() error {
	pods, err := c.Pods()
	err = errors.Join(err, Same("the number of pods", len(pods), c.size()), Same("Ready", c.Status().Has("Ready=True"), false))
	for _, pod := range pods {
		node := Node{Pod: pod, c: c}
		for want, answer := range map[string]error{
			"WRONGPASS": node.Do("DBSIZE").Err(),
			"NOAUTH":    node.DoAs(c.WithPassword("", ""), "DBSIZE").Err(),
		} {
			if !containsAll(fmt.Sprint(answer), []string{want}) {
				err = errors.Join(err, fmt.Errorf("%s answers a read with the error %v, want %s", pod.Name, answer, want))
			}
		}
	}
	return err
}
