package bench

import (
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"valkey-tls-operator/e2e/bench/report"
	"valkey-tls-operator/e2e/kit"
)

// The operator looks at a settled cluster, and kubelet sends a liveness probe, once in this time.
const round = 30 * time.Second

func (b *bench) usage(process kit.Process) kit.Usage {
	usage, err := process.Usage()
	b.Must(err)
	return usage
}

func mebibytes(usage kit.Usage) float64 { return float64(usage.ResidentBytes) / (1 << 20) }

func millicores(cpu, period time.Duration) float64 { return 1000 * cpu.Seconds() / period.Seconds() }

// operatorProcess waits until the operator has just one.
func (b *bench) operatorProcess() (process kit.Process) {
	b.Eventually("the operator has one process", func() error {
		pods, err := b.Operator().Pods()
		if err != nil || len(pods) != 1 || pods[0].DeletionTimestamp != nil {
			return errors.Join(err, fmt.Errorf("it has %d pods", len(pods)))
		}
		process, err = kit.MainProcess(pods[0])
		return err
	})
	return process
}

func (b *bench) restartOperator() kit.Process {
	b.Must(kit.Kube.CoreV1().Pods(b.Operator().Release).DeleteCollection(b.Context(), meta.DeleteOptions{}, kit.OperatorPods))
	return b.operatorProcess()
}

func memory(b *bench) {
	c, limit := b.shared("Reload"), report.Target{Limit: new(22.0)}
	if done := len(b.reloads) + len(b.restarts); done > 0 {
		used := report.Samples{mebibytes(b.usage(b.operatorProcess()))}
		b.report(report.Line{Work: "Resident memory after the rotations above", Unit: "MiB", Ours: used, Target: limit})
	}
	// Each run is a new process, which has listed all Secrets and then made a rotation.
	measure := func() (used report.Samples) {
		for range b.runs {
			process := b.restartOperator()
			c.rotate(b.ca)
			used = append(used, mebibytes(b.usage(process)))
		}
		return used
	}
	alone := measure()
	b.report(report.Line{Work: "Resident memory with one cluster", Unit: "MiB", Ours: alone, Target: limit})

	const writers = 10
	count, secrets, content := sized(5000, 50), kit.Kube.CoreV1().Secrets(b.Namespace), make([]byte, 10_000)
	rand.Read(content)
	b.Must(each(writers, func(int) (err error) {
		for i := 0; i < count/writers && err == nil; i++ {
			name := meta.ObjectMeta{Name: "unrelated-" + strings.ToLower(rand.Text()), Labels: map[string]string{"unrelated": ""}}
			_, err = secrets.Create(b.Context(), &core.Secret{ObjectMeta: name, Data: kit.Data{"blob": content}}, meta.CreateOptions{})
		}
		return err
	}))
	b.report(report.Line{
		Work: fmt.Sprintf("Resident memory with %d unrelated 10 kB Secrets", count), Unit: "MiB", Ours: measure(),
		BaselineName: "Without them", Baseline: alone, Target: report.Target{Ratio: 1.1},
	})
	// One request may run out of time before all are gone.
	b.Eventually("the Secrets are gone", func() error {
		return secrets.DeleteCollection(b.Context(), meta.DeleteOptions{}, meta.ListOptions{LabelSelector: "unrelated"})
	})
}

// probeMeter gives a call that tells what the probes of each of these pods have cost since, in millicores. Whatever
// starts a probe, and the probe itself, is the pod's containerd shim or a child of it.
func (b *bench) probeMeter(pods []core.Pod) func() report.Samples {
	spent := func(pod core.Pod) time.Duration {
		server, err := kit.MainProcess(pod)
		b.Must(err)
		shim := b.usage(b.usage(server).Parent)
		return shim.CPU + shim.ChildCPU
	}
	start, before := time.Now(), map[string]time.Duration{}
	for _, pod := range pods {
		before[pod.Name] = spent(pod)
	}
	return func() report.Samples {
		return samples(pods, func(pod core.Pod) float64 { return millicores(spent(pod)-before[pod.Name], time.Since(start)) })
	}
}

// startIdleProbes starts bare pods whose probes come as often as ours, and do nothing.
func (b *bench) startIdleProbes(like core.Container) (*bare, []core.Pod) {
	const probe = `%s: {exec: {command: [/bin/sh, -c, ""]}, periodSeconds: %d}`
	set := b.startBareWith("probed", 3, "[valkey-server]",
		fmt.Sprintf(probe, "readinessProbe", like.ReadinessProbe.PeriodSeconds),
		fmt.Sprintf(probe, "livenessProbe", like.LivenessProbe.PeriodSeconds))
	var pods []core.Pod
	for i := range set.size {
		pods = append(pods, set.pod(i))
	}
	return set, pods
}

func atRest(b *bench) {
	c := b.shared("Reload")
	operator := b.operatorProcess()
	var pods []core.Pod
	for _, node := range c.MustNodes() {
		pods = append(pods, node.Pod)
	}
	idle, idlePods := b.startIdleProbes(pods[0].Spec.Containers[0])
	defer idle.remove()
	// A pod's first liveness probe comes only after this long.
	time.Sleep(sized(round, 0))

	period := sized(2*round, round/3)
	audit, operatorBefore := b.Operator().Audit(), b.usage(operator)
	ourProbes, idleProbes := b.probeMeter(pods), b.probeMeter(idlePods)
	time.Sleep(period)
	operatorCPU := report.Samples{millicores(b.usage(operator).CPU-operatorBefore.CPU, period)}
	probes, floor := ourProbes(), idleProbes()
	requests, err := audit()
	b.Must(err)

	var lease, writes, lists, secretReads float64
	for _, request := range requests {
		switch resource := request.ObjectRef.Resource; {
		case resource == "leases":
			lease++
			continue
		case request.Verb == "watch":
			continue
		case request.Verb == "list":
			lists++
		case request.Verb != "get":
			writes++
		case resource == "secrets":
			secretReads++
		}
		b.Step("at rest: %s", request)
	}
	// The Lease is always renewed, so without it the zeros below would only show an empty audit log.
	b.Must(kit.Same("the audit log shows the Lease", lease > 0, true))
	during, none := fmt.Sprintf(" in %.0f s at rest", period.Seconds()), report.Target{Limit: new(0.0)}
	b.report(
		report.Line{Work: "API requests" + during, Ours: report.Samples{float64(len(requests))}},
		report.Line{Work: "Of those, for the Lease", Ours: report.Samples{lease}},
		report.Line{Work: "Other writes", Ours: report.Samples{writes}, Target: none},
		report.Line{Work: "LISTs", Ours: report.Samples{lists}, Target: none},
		report.Line{Work: "Reads of a Secret", Ours: report.Samples{secretReads}, Target: none},
		report.Line{
			Work: "Probes of each pod, with the runtime that starts them", Unit: "millicores", Ours: probes,
			BaselineName: "The operator's CPU at rest", Baseline: operatorCPU, Target: report.Target{Ratio: 3},
		},
		report.Line{
			Work: "Probes of each pod, with the runtime that starts them", Unit: "millicores", Ours: probes,
			BaselineName: "As many probes that do nothing", Baseline: floor,
		})
}
