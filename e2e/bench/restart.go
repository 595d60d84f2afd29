package bench

import (
	"fmt"
	"time"

	"valkey-tls-operator/e2e/bench/report"
	"valkey-tls-operator/e2e/kit"
)

// A primary that has just started waits this long before it says that the cluster is ok.
const valkeysOwnWait = 2 * time.Second

func (b *bench) ourRestarts() []rotation {
	if b.restarts == nil {
		b.restarts = b.shared("RollingRestart").rotateRepeatedly()
	}
	return b.restarts
}

// bareRestarts has the same load on the shared cluster, and so also shows what starting pods alone costs its client.
func (b *bench) bareRestarts() []rotation {
	if b.floors != nil {
		return b.floors
	}
	set := b.startBare("floor", 1)
	b.floors = b.disturb(func(c *subject) {
		// By default the operator restarts one pod at a time.
		for range c.nodes {
			set.restart()
		}
	})
	set.remove()
	return b.floors
}

func rollingRestart(b *bench) {
	b.report(report.Line{
		Work: "RollingRestart", Unit: "s", Ours: seconds(b.ourRestarts()),
		BaselineName: "Six restarts of a bare pod", Baseline: seconds(b.bareRestarts()), Target: report.Target{Ratio: 1.25},
	})
}

func withDNSCache(b *bench) {
	const lifetime = 30.0
	setCache := func(seconds float64) { b.Must(kit.RunLab("dns-cache", fmt.Sprint(seconds))) }
	defer setCache(0)
	var cached []rotation
	for _, shards := range sized([]int{3, 6}, []int{1}) {
		setCache(0)
		c := b.apply(fmt.Sprint("c", shards), shards, 1, "")
		c.AwaitServing(c.leaf)
		without := seconds(c.rotateRepeatedly()).Median()
		setCache(lifetime)
		var rotations []rotation
		for run := range b.runs {
			// Otherwise it would also wait for the names that the run before has left in the cache.
			if run > 0 {
				time.Sleep(lifetime * time.Second)
			}
			rotations = append(rotations, c.rotate(b.ca))
		}
		cached = append(cached, rotations...)
		b.report(report.Line{
			Work: fmt.Sprintf("What a DNS cache of %.0f s adds to a RollingRestart of %d shards", lifetime, shards), Unit: "s",
			Ours:   samples(rotations, func(r rotation) float64 { return r.seconds - without }),
			Target: report.Target{Limit: new(lifetime)},
		})
		c.remove()
	}
	b.report(harm(" with that cache", cached, "", nil)...)
}

func manyShards(b *bench) {
	measure := func(shards int) report.Samples {
		c := b.apply(fmt.Sprint("c", shards), shards, 1, `rollout: {maxParallelShards: "100%"}`)
		c.AwaitServing(c.leaf)
		return seconds(c.rotateRepeatedly())
	}
	few, many := sized(3, 1), sized(12, 2)
	baseline := measure(few)
	b.Delete("ValkeyCluster", fmt.Sprint("c", few))
	b.Must(awaitNoPods(b.Namespace))
	b.report(report.Line{
		Work: fmt.Sprintf("RollingRestart, %d shards, all at once", many), Unit: "s", Ours: measure(many),
		BaselineName: fmt.Sprintf("The same with %d shards", few), Baseline: baseline, Target: report.Target{Ratio: 2.5},
	})
}

func applyToReady(b *bench) {
	ours, baseline := b.startups(valkeysOwnWait)
	b.report(report.Line{
		Work: "Apply to Ready", Unit: "s", Ours: ours,
		BaselineName: "Six bare pods answering, plus Valkey's 2 s", Baseline: baseline, Target: report.Target{Ratio: 1.5},
	})
}

// startups take turns with a subject and as many bare pods, whose time gets the allowance on top.
func (b *bench) startups(allowance time.Duration) (ours, baseline report.Samples) {
	for run := range b.runs {
		c := b.applyUsual(fmt.Sprint("c", run))
		c.AwaitCondition("Ready=True")
		ready := c.firstSeen(func(status kit.Status) bool { return status.Has("Ready=True") })
		ours = append(ours, ready.Sub(c.applied).Seconds())
		c.AwaitServing(c.leaf)
		c.remove()

		set := b.startBare(fmt.Sprint("floor", run), c.nodes)
		baseline = append(baseline, (set.startup + allowance).Seconds())
		b.Delete("StatefulSet", set.name)
		b.Must(awaitNoPods(b.Namespace))
	}
	return ours, baseline
}
