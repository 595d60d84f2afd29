package kit

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// diagnose prints what is needed to understand a failure once the namespace is gone.
func (e *Case) diagnose() {
	for _, c := range e.clusters {
		var lines []string
		last := ""
		for _, status := range c.History() {
			if brief := status.Brief(); brief != last {
				lines, last = append(lines, clock(status.Seen)+" "+brief), brief
			}
		}
		e.section("statuses of "+c.Name, lines, 30)
		e.Logf("status of %s: %s\n  nodes: %+v\n  tls: %+v\n  users: %+v\n  injections: %+v",
			c.Name, c.Status(), c.Status().Nodes, c.Status().TLS, c.Status().Users, c.Status().Injections)
		if !c.isCluster() {
			e.section("routing of "+c.Name, c.Routing(), 40)
		}
	}
	if backups, err := Resource(ValkeyBackup, e.Namespace).List(ctx, meta.ListOptions{}); err == nil {
		for _, backup := range backups.Items {
			e.Logf("backup %s: %v", backup.GetName(), backup.Object["status"])
		}
	}
	e.section("events", e.eventLines(), 40)
	pods, _ := Kube.CoreV1().Pods(e.Namespace).List(ctx, meta.ListOptions{})
	for _, pod := range pods.Items {
		title := fmt.Sprintf("pod %s (%s, %s, ready %t, %d restarts)", pod.Name, pod.Status.Phase, pod.Status.PodIP, IsReady(pod), containerRestarts(pod))
		e.section(title, strings.Split(podLog(pod, core.PodLogOptions{TailLines: new(int64(12))}), "\n"), 24)
	}
	if e.operator == nil {
		return
	}
	lines := strings.Split(e.operator.Log(), "\n")
	// Keep the lines about this namespace, and those about none.
	lines = slices.DeleteFunc(lines, func(line string) bool {
		return strings.Contains(line, "e2e-"+runID) && !mentions(line, e.Namespace) && !mentions(line, e.operator.Release)
	})
	e.section("log of operator "+e.operator.Release, lines, 50)
}

// mentions does not take e2e-x-12 for e2e-x-1.
func mentions(line, name string) bool {
	_, rest, found := strings.Cut(line, name)
	return found && (rest == "" || rest[0] < '0' || rest[0] > '9')
}

// Routing shows whom the operator has appointed, where each Service leads, and what each node believes.
func (c *Cluster) Routing() (lines []string) {
	for shard := range c.currentSpec().Shards {
		appointment, _ := c.Appointment(shard)
		routed, _ := c.Routed(shard)
		lines = append(lines, fmt.Sprintf("shard %d: Service to %q, appointment %s", shard, routed, appointment.Text))
	}
	pods, _ := c.Pods()
	for _, pod := range pods {
		info, err := Node{Pod: pod, c: c}.Fields("INFO")
		line := fmt.Sprintf("%s: label %q, error %v", pod.Name, pod.Labels[roleLabel], err)
		for _, field := range []string{"role", "master_host", "master_link_status", "master_replid", "master_repl_offset", pauseField, "db0"} {
			line += fmt.Sprintf(" %s=%s", field, info[field])
		}
		lines = append(lines, line)
	}
	return append(lines, c.sentinelViews()...)
}

func (e *Case) eventLines() (lines []string) {
	events, _ := Kube.CoreV1().Events(e.Namespace).List(ctx, meta.ListOptions{})
	for _, event := range events.Items {
		if about := event.InvolvedObject; runsValkey(about.Kind) || event.Type == core.EventTypeWarning {
			at := cmp.Or(event.LastTimestamp.Time, event.EventTime.Time)
			lines = append(lines, fmt.Sprintf("%s %s/%s %s/%s: %s", clock(at), about.Kind, about.Name, event.Type, event.Reason, event.Message))
		}
	}
	slices.Sort(lines)
	return lines
}

func (e *Case) section(title string, lines []string, most int) {
	e.Logf("%s:\n%s", title, strings.TrimSpace(strings.Join(lines[max(0, len(lines)-most):], "\n")))
}

// podLog is that of the first container, with its previous run if it has had one.
func podLog(pod core.Pod, options core.PodLogOptions) (log string) {
	options.Container = pod.Spec.Containers[0].Name
	for _, options.Previous = range []bool{true, false} {
		if options.Previous && containerRestarts(pod) == 0 {
			continue
		}
		if text, err := Kube.CoreV1().Pods(pod.Namespace).GetLogs(pod.Name, &options).DoRaw(ctx); err == nil {
			log += string(text)
		}
	}
	return log
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }
