package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"valkey-tls-operator/e2e/kit"
)

var crdName = kit.CRDName(kit.ValkeyCluster)

func TestClustersOutliveTheOperator(t *testing.T) {
	e := kit.New(t)
	operator := e.OwnOperator("logFormat=text")
	e.Issuer("ca", kit.NewCA("root"))
	c := e.Cluster("c", `{shards: 1, replicas: 1, tls: {enabled: true, issuerRef: {name: ca}}}`)
	other := e.Cluster("other", `{shards: 1}`)
	leaf := c.AwaitIssued(nil)
	c.AwaitServing(leaf)
	other.AwaitSettled()
	line, _, _ := strings.Cut(operator.Log(), "\n")
	if line == "" || json.Valid([]byte(line)) {
		e.Errorf("with logFormat=text it logs %q", line)
	}
	load, record := c.Load(), c.Record()

	e.Step("uninstalled, the cluster goes on serving")
	operator.Uninstall()
	c.Relink()
	load.AwaitWrites()

	e.Step("reinstalled, it adopts the cluster with no restart")
	operator.Install()
	c.Patch(`{rollout: {maxParallelShards: 1}}`)
	c.AwaitServing(leaf)
	e.Consistently(3*time.Second, "nothing restarts", record.NoRestart)
	e.Must(record.AlwaysReady())
	load.ExpectClean()

	e.Step("with no operator, deleting a cluster or a namespace does not hang")
	operator.Uninstall()
	e.Delete("ValkeyCluster", c.Name)
	for _, gone := range [][2]string{{"Certificate", "tls"}, {"Secret", "tls"}, {"Secret", "serving"}, {"Secret", "operator"}, {"Pod", "0-0"}} {
		e.AwaitGone(gone[0], c.Object(gone[1]))
	}
	e.Delete("Namespace", e.Namespace)
	e.AwaitGone("Namespace", e.Namespace)
}

func TestLeaderElection(t *testing.T) {
	e := kit.New(t)
	operator := e.OwnOperator("replicas=2")
	// It waits for its Secret, so it costs no pod.
	c := e.Cluster("c", `{shards: 1, tls: {enabled: true, existingSecret: absent-0}}`)
	edits := 0
	expectOnlyLeaderWorks := func() core.Pod {
		leader, since := operator.Leader(), time.Now()
		edits++
		c.Patch(fmt.Sprintf(`{tls: {existingSecret: absent-%d}}`, edits))
		c.AwaitCondition("TLSReady=False/SecretMissing", fmt.Sprint("absent-", edits))
		if kit.Lab != "" {
			writes, err := operator.Writes(since)
			e.Must(err)
			for _, write := range writes {
				if write.ObjectRef.Resource != "leases" {
					e.Equal("the sender of "+write.String(), write.Pod(), leader.Name)
				}
			}
		}
		return leader
	}
	first := expectOnlyLeaderWorks()
	pods, err := operator.Pods()
	e.Must(err)
	for _, pod := range pods {
		for _, path := range []string{"/healthz", "/readyz", "/metrics"} {
			_, err := operator.HTTP(pod.Name, path)
			e.Must(err)
		}
	}
	log := operator.Log()
	e.Equal("it has logged", log != "", true)
	for line := range strings.Lines(log) {
		e.Equal("JSON: "+line, json.Valid([]byte(line)), true)
	}

	e.Step("on SIGTERM the leader gives up the Lease and exits cleanly")
	var released atomic.Bool
	var exit atomic.Pointer[core.ContainerStateTerminated]
	e.Watch("Lease", operator.Release, meta.ListOptions{}, func(lease kit.Object, _ bool) {
		if lease.Field("spec.holderIdentity") == "" {
			released.Store(true)
		}
	})
	e.Watch("Pod", operator.Release, meta.ListOptions{FieldSelector: "metadata.name=" + first.Name}, func(object kit.Object, _ bool) {
		var pod core.Pod
		if object.Into(&pod) == nil && len(pod.Status.ContainerStatuses) == 1 {
			exit.CompareAndSwap(nil, pod.Status.ContainerStatuses[0].State.Terminated)
		}
	})
	e.Must(kit.Kube.CoreV1().Pods(operator.Release).Delete(e.Context(), first.Name, meta.DeleteOptions{}))
	e.Eventually("it has exited", func() error {
		return errors.Join(kit.Same("exited", exit.Load() != nil, true), kit.Same("released", released.Load(), true))
	})
	e.Equal("its exit code", exit.Load().ExitCode, int32(0))
	second := expectOnlyLeaderWorks()

	e.Step("a leader that is killed is succeeded too")
	operator.Kill(second)
	if expectOnlyLeaderWorks().Name == second.Name {
		e.Error("the dead pod still leads")
	}
}

func TestStuckClustersHoldUpNoOther(t *testing.T) {
	e := kit.New(t)
	ca := kit.NewCA("root")
	e.Issuer("ca", ca)
	frozen := e.Cluster("frozen", `{shards: 1}`)
	unscheduled := e.Cluster("unscheduled", `{shards: 1, scheduling: {nodeSelector: {no-such: node}}}`)
	frozen.AwaitSettled()

	e.Step("one cluster's node accepts connections and never answers")
	node := frozen.Primary(0)
	conn, err := frozen.Dial(node.Pod, kit.PlainPort)
	e.Must(err)
	defer conn.Close()
	_, err = fmt.Fprintf(conn, "DEBUG SLEEP %.0f\r\n", 3*kit.Patience.Seconds())
	e.Must(err)
	frozen.Patch(`{config: {maxmemory: 100mb}}`)
	frozen.AwaitCondition("Ready=False")

	c := e.Cluster("c", `{shards: 1, tls: {enabled: true, issuerRef: {name: ca}}}`)
	c.AwaitServing(c.AwaitIssued(nil))
	c.AwaitServing(c.Renew())

	for _, stuck := range []*kit.Cluster{frozen, unscheduled} {
		e.Equal(stuck.Name+" is still stuck", stuck.Status().Has("Ready=False"), true)
	}
	// A sleeping server would not answer SIGTERM either.
	e.Delete("ValkeyCluster", frozen.Name)
	e.Must(kit.Kube.CoreV1().Pods(e.Namespace).DeleteCollection(e.Context(), *meta.NewDeleteOptions(1),
		meta.ListOptions{LabelSelector: "valkey.io/cluster=frozen"}))
}

func TestChartInstallsUpgradesAndKeepsTheCRD(t *testing.T) {
	e := kit.NewExclusive(t)
	operator := e.OwnOperator()
	operator.Uninstall()
	removeCRD := func() {
		for _, kind := range kit.Kinds {
			e.Delete("CustomResourceDefinition", kit.CRDName(kind))
			e.AwaitGone("CustomResourceDefinition", kit.CRDName(kind))
		}
		e.Delete("ValidatingAdmissionPolicyBinding", kit.DeletionPolicy)
		e.Delete("ValidatingAdmissionPolicy", kit.DeletionPolicy)
	}
	removeCRD()
	defer func() { removeCRD(); e.Must(kit.InstallCRD()) }()
	shortNames := func() string { return e.MustGet("CustomResourceDefinition", crdName).Field("spec.names.shortNames") }

	operator.Chart = olderChart(e)
	operator.Install("crds.install=true")
	e.Equal("the older CRD's short names", shortNames(), "[older]")
	c := e.Cluster("c", `{shards: 1}`)
	c.AwaitSettled()
	load, record := c.Load(), c.Record()

	operator.Chart = kit.Chart
	operator.Install("crds.install=true")
	e.Equal("the short names after an upgrade", shortNames(), "[vkc]")

	operator.Uninstall()
	e.Equal("the short names after an uninstall", shortNames(), "[vkc]")
	operator.Install("crds.install=true")
	c.Patch(`{rollout: {maxParallelShards: 1}}`)
	c.AwaitSettled()
	e.Must(record.NoRestart())
	load.ExpectClean()
}

// olderChart is a copy of the chart whose CRD differs.
func olderChart(e *kit.Case) string {
	chart := e.TempDir()
	e.Must(os.CopyFS(chart, os.DirFS(kit.Chart)))
	crd, err := os.ReadFile(filepath.Join(kit.Chart, "files", "crds", crdName+".yaml"))
	e.Must(err)
	copied := filepath.Join(chart, "files", "crds", crdName+".yaml")
	e.Must(os.Remove(copied))
	e.Must(os.WriteFile(copied, []byte(strings.Replace(string(crd), "- vkc", "- older", 1)), 0o600))
	return chart
}
