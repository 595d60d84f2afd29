package bench

import (
	"crypto/rand"
	"errors"
	"fmt"
	"regexp"

	core "k8s.io/api/core/v1"

	"valkey-tls-operator/e2e/bench/report"
	"valkey-tls-operator/e2e/kit"
)

const valueBytes, keysPerMegabyte = 10_000, 100

const withVolumes = "persistence: {size: 2Gi, reclaimPolicy: Delete}"

var syncLine = regexp.MustCompile(`Full resync from|Successful partial resynchronization`)

func withData(b *bench) {
	megabytes := sized(1000, 5)
	measure := func(name, spec string) (took, fullSyncs report.Samples) {
		c := b.apply(name, sized(3, 1), 1, spec)
		c.AwaitServing(c.leaf)
		c.fill(megabytes)
		for range b.runs {
			took, fullSyncs = append(took, c.rotate(b.ca).seconds), append(fullSyncs, c.fullSyncs())
		}
		c.remove()
		return took, fullSyncs
	}
	const without = "The same without volumes"
	baseline, baselineSyncs := measure("memory", "")
	ours, ourSyncs := measure("volumes", withVolumes)
	b.report(
		report.Line{
			Work: fmt.Sprintf("RollingRestart with %d MB on volumes", megabytes), Unit: "s", Ours: ours,
			BaselineName: without, Baseline: baseline, Target: report.Target{Ratio: 1},
		},
		report.Line{
			Work: "Nodes that then needed a full resync", Ours: ourSyncs,
			BaselineName: without, Baseline: baselineSyncs, Target: report.Target{Limit: new(0.0)},
		})
}

// fill writes values that do not compress, and waits until the replicas have them.
func (s *subject) fill(megabytes int) {
	b, client, value := s.b, s.Target().Client(), make([]byte, valueBytes)
	defer client.Close()
	rand.Read(value)
	for megabyte := range megabytes {
		b.Eventually("a megabyte is written", func() error {
			pipe := client.Pipeline()
			for key := range keysPerMegabyte {
				pipe.Set(b.Context(), fmt.Sprint("data:", megabyte, ":", key), value, 0)
			}
			_, err := pipe.Exec(b.Context())
			return err
		})
	}
	b.Eventually("every key has all its copies", func() error {
		nodes, err := s.Nodes()
		copies := 0
		for _, node := range nodes {
			keys, _ := node.Do("DBSIZE").Int()
			copies += keys
		}
		return errors.Join(err, kit.Same("the number of copies", copies, (1+s.replicas)*megabytes*keysPerMegabyte))
	})
	s.AwaitSettled()
}

// fullSyncs counts the nodes whose first sync since their restart copied everything.
func (s *subject) fullSyncs() (count float64) {
	for _, node := range s.MustNodes() {
		log, err := kit.Kube.CoreV1().Pods(node.Namespace).GetLogs(node.Name, &core.PodLogOptions{}).DoRaw(s.b.Context())
		s.b.Must(err)
		switch string(syncLine.Find(log)) {
		case "":
			s.b.Fatalf("the log of %s tells of no sync:\n%s", node.Name, log)
		case "Full resync from":
			count++
		}
	}
	return count
}
