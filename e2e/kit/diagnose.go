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
		e.Logf("status of %s: %s\n  nodes: %+v\n  tls: %+v", c.Name, c.Status(), c.Status().Nodes, c.Status().TLS)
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

func (e *Case) eventLines() (lines []string) {
	events, _ := Kube.CoreV1().Events(e.Namespace).List(ctx, meta.ListOptions{})
	for _, event := range events.Items {
		if about := event.InvolvedObject; about.Kind == "ValkeyCluster" || event.Type == core.EventTypeWarning {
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
