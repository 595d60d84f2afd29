package bench

import (
	"errors"
	"fmt"
	"slices"
	"time"

	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"valkey-tls-operator/e2e/bench/report"
	"valkey-tls-operator/e2e/kit"
)

// kubelet syncs each pod every 60 to 90 s.
const kubeletPeriod = 75 * time.Second

func (b *bench) ourReloads() report.Samples {
	if b.reloads == nil {
		b.reloads = b.shared("Reload").rotateRepeatedly()
	}
	return seconds(b.reloads)
}

func reload(b *bench) {
	ours := b.ourReloads()
	baseline, err := b.leftToKubelet()
	b.Must(err)
	b.report(report.Line{
		Work: "Reload: Secret changed to all nodes verified", Unit: "s", Ours: ours,
		BaselineName: "Six pods left to kubelet and auto-reload", Baseline: baseline, Target: report.Target{Speedup: 25},
	})
}

func caChange(b *bench) {
	baseline, c := b.ourReloads(), b.shared("Reload")
	var changes []rotation
	for run := range b.runs {
		b.ca = kit.NewCA(fmt.Sprint("root ", run))
		changes = append(changes, c.rotate(b.ca))
	}
	b.report(report.Line{
		Work: "CA change by reload", Unit: "s", Ours: seconds(changes),
		BaselineName: "Our own reload", Baseline: baseline, Target: report.Target{Ratio: 3.5},
	})
}

// startLeavingToKubelet changes the Secret of bare pods at moments spread over kubelet's period, as chance would.
// kubelet delivers only the newest content, so the runs may overlap: each ends when all pods show its leaf or a later one.
func (b *bench) startLeavingToKubelet(pods int) (wait func() (report.Samples, error)) {
	set := b.startBare("kubelet", pods)
	var leaves []*kit.Cert
	for range b.runs {
		leaves = append(leaves, b.ca.Leaf(nil))
	}
	awaitShown := func(pod int, accepted []*kit.Cert) error {
		for deadline := time.Now().Add(kit.Patience); time.Now().Before(deadline) && b.Context().Err() == nil; {
			shown, _ := ping(set.pod(pod))
			if slices.ContainsFunc(accepted, func(leaf *kit.Cert) bool { return leaf.Fingerprint() == shown }) {
				return nil
			}
			time.Sleep(500 * time.Millisecond)
		}
		return fmt.Errorf("%s never showed its new certificate", set.pod(pod).Name)
	}
	took, done := make(report.Samples, b.runs), make(chan error, 1)
	go func() {
		done <- each(b.runs, func(run int) error {
			time.Sleep(kubeletPeriod * time.Duration(2*run+1) / time.Duration(2*b.runs))
			start := time.Now()
			err := b.replaceSecret(set.name, leaves[run])
			// One pod at a time, so that the polling costs the other rows next to nothing.
			for pod := 0; err == nil && pod < set.size; pod++ {
				err = awaitShown(pod, leaves[run:])
			}
			took[run] = time.Since(start).Seconds()
			return err
		})
	}()
	return func() (report.Samples, error) {
		return took, errors.Join(<-done, kit.Resource("StatefulSet", b.Namespace).Delete(b.Context(), set.name, meta.DeleteOptions{}))
	}
}

func fleet(b *bench) {
	var clusters []*subject
	renewAll := func(count int) (took report.Samples) {
		for len(clusters) < count {
			clusters = append(clusters, b.apply(fmt.Sprint("c", len(clusters)), 1, 0, ""))
		}
		for _, c := range clusters {
			c.use("Reload")
		}
		for range b.runs {
			for _, c := range clusters {
				c.leaf = b.ca.Leaf(b.Names(c.Name))
			}
			start, longest := time.Now(), time.Duration(0)
			b.Must(each(count, func(i int) error { return b.replaceSecret(clusters[i].Name, clusters[i].leaf) }))
			for _, c := range clusters {
				longest = max(longest, c.awaitRotated(start).Sub(start))
			}
			for _, c := range clusters {
				b.Must(c.Serves(c.leaf))
			}
			b.Step("%d clusters rotated in %.2f s", count, longest.Seconds())
			took = append(took, longest.Seconds())
		}
		return took
	}
	few, many := sized(3, 1), sized(30, 2)
	baseline := renewAll(few)
	b.report(report.Line{
		Work: fmt.Sprintf("%d idle one-node clusters renewed at once, by reload", many), Unit: "s", Ours: renewAll(many),
		BaselineName: fmt.Sprintf("%d such clusters", few), Baseline: baseline, Target: report.Target{Ratio: 4},
	})
}
