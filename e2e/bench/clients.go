package bench

import (
	"errors"
	"fmt"
	"strings"
	"time"

	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"valkey-tls-operator/e2e/bench/report"
	"valkey-tls-operator/e2e/kit"
)

func pauses(rotations []rotation) report.Samples {
	return samples(rotations, func(r rotation) float64 { return float64(r.client.LongestPauseMs) })
}

// disturb does something else than a rotation to the shared cluster, under the same load.
func (b *bench) disturb(disturbance func(*subject)) (runs []rotation) {
	c := b.shared("RollingRestart")
	for range b.runs {
		client := c.LoadWith(c.Target(), writes)
		start := time.Now()
		disturbance(c)
		took := time.Since(start)
		c.AwaitSettled()
		client.AwaitWrites()
		runs = append(runs, rotation{seconds: took.Seconds(), client: b.finish(client)})
	}
	return runs
}

func writePause(b *bench) {
	ours := pauses(b.ourRestarts())
	// A rotation has one failover in each shard, so the baseline too is the longest of three.
	baseline := b.disturb(func(c *subject) {
		for _, node := range c.MustNodes() {
			if node.Role != "replica" {
				continue
			}
			client := node.Client()
			b.Must(client.Do(b.Context(), "CLUSTER", "FAILOVER").Err())
			b.Must(until(func() error {
				info, err := client.Info(b.Context(), "replication").Result()
				return errors.Join(err, kit.Same(node.Name+" leads", strings.Contains(info, "role:master\r\nconnected_slaves:1"), true))
			}))
			client.Close()
		}
	})
	b.report(report.Line{
		Work: "Longest write pause in a RollingRestart", Unit: "ms", Ours: ours,
		BaselineName: "A bare CLUSTER FAILOVER in each shard", Baseline: pauses(baseline), Target: report.Target{Ratio: 2},
	}, report.Line{
		Work: "Longest write pause in a RollingRestart", Unit: "ms", Ours: ours,
		BaselineName: "No failover, while an unrelated pod restarts six times", Baseline: pauses(b.bareRestarts()),
	})
}

// Reloader starts every workload's own rollout at once. Here that is a StatefulSet for each shard, which goes down
// from its last pod, whatever the roles. The pods keep their stop hook, and the operator goes on repairing.
func clientErrors(b *bench) {
	ours := b.ourRestarts()
	baseline := b.disturb(func(c *subject) {
		b.Must(each(3, func(shard int) error {
			return errors.Join(b.replacePod(c.Object(fmt.Sprint(shard, "-1"))), b.replacePod(c.Object(fmt.Sprint(shard, "-0"))))
		}))
	})
	b.report(harm("", ours, "All workloads restarted at once, one for each shard", baseline)...)
}

// The same where each node is a workload of its own.
func clientErrorsOfAllAtOnce(b *bench) {
	ours := b.ourRestarts()
	baseline := b.disturb(func(c *subject) {
		nodes := c.MustNodes()
		b.Must(each(len(nodes), func(i int) error { return b.replacePod(nodes[i].Name) }))
	})
	b.report(harm("", ours, "All workloads restarted at once, one for each node", baseline)...)
}

func harm(where string, ours []rotation, baselineName string, baseline []rotation) []report.Line {
	line := func(what string, count func(rotation) float64) report.Line {
		return report.Line{
			Work: what + " in a RollingRestart" + where, Ours: samples(ours, count),
			BaselineName: baselineName, Baseline: samples(baseline, count), Target: report.Target{Limit: new(0.0)},
		}
	}
	return []report.Line{
		line("Client errors", func(r rotation) float64 { return float64(r.client.Errors + r.client.Rejected) }),
		line("Lost writes", func(r rotation) float64 { return float64(r.client.Lost) }),
	}
}

// replacePod is the kit's ReplacePod for use beside others, where it may not end the case.
func (b *bench) replacePod(name string) error {
	pods := kit.Kube.CoreV1().Pods(b.Namespace)
	old, err := pods.Get(b.Context(), name, meta.GetOptions{})
	if err := errors.Join(err, pods.Delete(b.Context(), name, meta.DeleteOptions{})); err != nil {
		return err
	}
	return until(func() error {
		time.Sleep(100 * time.Millisecond)
		pod, err := pods.Get(b.Context(), name, meta.GetOptions{})
		return errors.Join(err, kit.Same("a new "+name+" is Ready", pod.UID != old.UID && kit.IsReady(*pod), true))
	})
}
