package kit

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Chart is the chart's folder.
const Chart = "../charts/valkey-tls-operator"

// OperatorPods selects the operator's pods in its namespace.
var OperatorPods = meta.ListOptions{LabelSelector: "app.kubernetes.io/name=valkey-tls-operator"}

// Operator is one release of the chart, in a namespace of the same name. It sees only clusters labelled for it.
type Operator struct {
	Release string
	// Chart and Image are what the next Install installs.
	Chart, Image string
	values       []string

	mu sync.Mutex
	// logs are by pod, and outlive it.
	logs map[string]string
}

// OwnOperator is an operator that one case may stop, kill or reinstall.
type OwnOperator struct {
	*Operator
	e        *Case
	replicas int32
}

var (
	releases       sync.Map
	sharedOperator = sync.OnceValues(func() (*Operator, error) { return newOperator(nil) })
)

// Operator is the operator of this case's clusters: unless it has its own, the one that the run shares.
func (e *Case) Operator() *Operator {
	e.Helper()
	if e.operator == nil {
		shared, err := sharedOperator()
		e.Must(err)
		e.operator = shared
	}
	return e.operator
}

// OwnOperator installs the chart for this case alone, with values as for `helm --set`. Call it before making clusters.
func (e *Case) OwnOperator(values ...string) *OwnOperator {
	e.Helper()
	operator, err := newOperator(values)
	e.operator = operator
	e.undo = append(e.undo, operator.remove)
	e.Must(err)
	return &OwnOperator{Operator: operator, e: e}
}

func newOperator(values []string) (*Operator, error) {
	o := &Operator{Release: uniqueName("op"), Chart: Chart, Image: OperatorImage, values: values, logs: map[string]string{}}
	releases.Store(o, nil)
	if err := createNamespace(o.Release); err != nil {
		return o, err
	}
	return o, o.install(nil)
}

func (o *Operator) install(extra []string) error {
	colon := strings.LastIndex(o.Image, ":")
	if colon < 0 {
		return fmt.Errorf("the operator's image %q needs a tag", o.Image)
	}
	args := []string{"upgrade", "--install", o.Release, o.Chart, "--namespace", o.Release,
		"--set-string", "image.repository=" + o.Image[:colon] + ",image.tag=" + o.Image[colon+1:],
		"--set-string", "clusterSelector=" + operatorLabel + "=" + o.Release}
	for _, value := range slices.Concat([]string{"crds.install=false"}, o.values, extra) {
		args = append(args, "--set", value)
	}
	if _, err := Helm(args...); err != nil {
		return err
	}
	return o.awaitRollout()
}

func (o *Operator) awaitRollout() error {
	return poll(func() error {
		deployments, err := Kube.AppsV1().Deployments(o.Release).List(ctx, meta.ListOptions{})
		if err != nil || len(deployments.Items) != 1 {
			return errors.Join(err, errors.New("want one Deployment of the operator"))
		}
		d := deployments.Items[0]
		want, status := *d.Spec.Replicas, d.Status
		if status.ObservedGeneration != d.Generation || status.Replicas != want || status.UpdatedReplicas != want || status.ReadyReplicas != want {
			return fmt.Errorf("the operator has %d of %d pods ready: %v", status.ReadyReplicas, want, status.Conditions)
		}
		return nil
	})
}

func (o *Operator) remove() error {
	if _, ours := releases.LoadAndDelete(o); !ours {
		return nil
	}
	return errors.Join(o.uninstall(), remove("Namespace", "", o.Release))
}

func (o *Operator) uninstall() error {
	_, err := Helm("uninstall", o.Release, "--namespace", o.Release, "--ignore-not-found")
	return err
}

func removeOperators() (err error) {
	for operator := range releases.Range {
		err = errors.Join(err, operator.(*Operator).remove())
	}
	return err
}

// Pods lists the operator's pods, terminating ones too.
func (o *Operator) Pods() ([]core.Pod, error) {
	pods, err := Kube.CoreV1().Pods(o.Release).List(ctx, OperatorPods)
	return pods.Items, err
}

// Log gives what the operator has logged, also in the pods that this kit has ended.
func (o *Operator) Log() string {
	pods, _ := o.Pods()
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, pod := range pods {
		if log := podLog(pod, core.PodLogOptions{}); log != "" {
			o.logs[pod.CreationTimestamp.String()+pod.Name] = log
		}
	}
	var all strings.Builder
	for _, key := range sortedKeys(o.logs) {
		all.WriteString(o.logs[key])
	}
	return all.String()
}

// HTTP gets a path, such as /metrics, from one of the operator's pods.
func (o *Operator) HTTP(pod, path string) (string, error) {
	body, err := Kube.CoreV1().Pods(o.Release).ProxyGet("http", pod, "8080", path, nil).DoRaw(ctx)
	return string(body), err
}

// Reports checks that a metric has just one series whose labels hold every part, and that it has this value.
func (o *Operator) Reports(want int64, metric string, labelParts ...string) error {
	values, err := o.Values(metric, labelParts...)
	return errors.Join(err, Same(metric, values, []int64{want}))
}

// Values are those of each series of a metric whose labels hold every part.
func (o *Operator) Values(metric string, labelParts ...string) (values []int64, err error) {
	pods, err := o.Pods()
	for _, pod := range pods {
		text, failure := o.HTTP(pod.Name, "/metrics")
		err = errors.Join(err, failure)
		for line := range strings.Lines(text) {
			if labels, value, _ := strings.Cut(line, "} "); strings.HasPrefix(labels, metric+"{") && containsAll(labels, labelParts) {
				number, failure := strconv.ParseFloat(strings.TrimSpace(value), 64)
				values, err = append(values, int64(number)), errors.Join(err, failure)
			}
		}
	}
	return values, err
}

// Leader waits for a running pod that holds the Lease.
func (o *OwnOperator) Leader() (leader core.Pod) {
	o.e.Helper()
	o.e.Eventually("a pod holds the Lease", func() error {
		leases, err := Kube.CoordinationV1().Leases(o.Release).List(ctx, meta.ListOptions{})
		if err != nil || len(leases.Items) != 1 || leases.Items[0].Spec.HolderIdentity == nil {
			return errors.Join(err, errors.New("want one Lease with a holder"))
		}
		holder := *leases.Items[0].Spec.HolderIdentity
		pods, err := o.Pods()
		for _, leader = range pods {
			if leader.Name == holder && leader.DeletionTimestamp == nil && leader.Status.Phase == core.PodRunning {
				return nil
			}
		}
		return errors.Join(err, fmt.Errorf("the holder %q is not running", holder))
	})
	return leader
}

// Kill ends a pod of the operator, such as its Leader, with no chance to tidy up. A new pod replaces it.
func (o *OwnOperator) Kill(pod core.Pod) {
	o.e.Helper()
	if Lab != "" {
		o.e.Must(KillContainer(pod, pod.Spec.Containers[0].Name))
	}
	o.Log()
	// Left to itself, a container that is killed again and again comes back ever later.
	o.e.Must(Kube.CoreV1().Pods(o.Release).Delete(ctx, pod.Name, *meta.NewDeleteOptions(0)))
}

// Stop scales the operator to nothing, and waits until it has gone.
func (o *OwnOperator) Stop() {
	o.e.Helper()
	o.Log()
	o.replicas = o.scale(0)
	o.awaitNoPod()
}

// Start undoes Stop.
func (o *OwnOperator) Start() {
	o.e.Helper()
	o.scale(o.replicas)
	o.e.Must(o.awaitRollout())
}

// Uninstall runs `helm uninstall`, and waits until the operator has gone.
func (o *OwnOperator) Uninstall() {
	o.e.Helper()
	o.Log()
	o.e.Must(o.uninstall())
	o.awaitNoPod()
}

// Install runs `helm upgrade --install` with the first values, and these on top.
func (o *OwnOperator) Install(values ...string) {
	o.e.Helper()
	o.Log()
	o.e.Must(o.install(values))
}

// Rollback runs `helm rollback`, which undoes the last Install.
func (o *OwnOperator) Rollback() {
	o.e.Helper()
	o.Log()
	_, err := Helm("rollback", o.Release, "--namespace", o.Release)
	o.e.Must(err)
	o.e.Must(o.awaitRollout())
}

func (o *OwnOperator) scale(replicas int32) (before int32) {
	o.e.Helper()
	deployments := Kube.AppsV1().Deployments(o.Release)
	list, err := deployments.List(ctx, meta.ListOptions{})
	o.e.Must(err)
	for _, d := range list.Items {
		patch := fmt.Appendf(nil, `{"spec": {"replicas": %d}}`, replicas)
		// Under helm's own name, so that a later upgrade finds no conflict.
		_, err = deployments.Patch(ctx, d.Name, types.MergePatchType, patch, meta.PatchOptions{FieldManager: "helm"})
		o.e.Must(err)
		before = *d.Spec.Replicas
	}
	return before
}

func (o *OwnOperator) awaitNoPod() {
	o.e.Helper()
	o.e.Eventually("the operator has gone", func() error {
		pods, err := o.Pods()
		return errors.Join(err, Same("the number of its pods", len(pods), 0))
	})
}
