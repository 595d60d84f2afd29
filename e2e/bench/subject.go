package bench

import (
	"fmt"
	"slices"
	"time"

	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"valkey-tls-operator/e2e/bench/report"
	"valkey-tls-operator/e2e/kit"
	"valkey-tls-operator/e2e/kit/load"
)

// At this rate a pause is known to within 10 ms.
var writes = load.Options{Rate: 100, Reconnect: time.Second}

// subject is a cluster or a Valkey that takes its certificate from a Secret of its own name, so that no issuer's time is counted.
type subject struct {
	*kit.Cluster
	b               *bench
	nodes, replicas int
	leaf            *kit.Cert
	// applied is when its manifest was sent.
	applied time.Time
}

// rotation is one change of the Secret, under load.
type rotation struct {
	seconds float64
	client  load.Report
}

// apply does not wait. More is further fields of the spec.
func (b *bench) apply(name string, shards, replicas int, more string) *subject {
	s := &subject{b: b, nodes: shards * (1 + replicas), replicas: replicas, leaf: b.ca.Leaf(b.names(name))}
	if b.kind != kit.Valkey {
		more = fmt.Sprintf("shards: %d, %s", shards, more)
	}
	b.Secret(name, s.leaf.Data())
	s.applied = time.Now()
	s.Cluster = b.Make(b.kind, name, fmt.Sprintf(`{replicas: %d,
		tls: {enabled: true, existingSecret: %s, rotation: {clientTrustDelay: 0s}}, %s}`, replicas, name, more))
	return s
}

func (b *bench) names(name string) []string {
	if b.kind == kit.Valkey {
		return append(b.ValkeyNames(name), fmt.Sprintf("valkey-%s-sentinel.%s.svc.%s", name, b.Namespace, kit.ClusterDomain))
	}
	return b.Names(name)
}

// applyUsual makes three shards or one Valkey, with one replica for each primary.
func (b *bench) applyUsual(name string) *subject {
	if b.kind == kit.Valkey {
		return b.apply(name, 1, 1, "")
	}
	return b.apply(name, 3, 1, "")
}

// shared is the subject that the rows of a group share.
func (b *bench) shared(strategy string) *subject {
	if b.cluster == nil {
		b.cluster = b.applyUsual("c")
	}
	b.cluster.use(strategy)
	return b.cluster
}

func (s *subject) use(strategy string) {
	s.Patch(fmt.Sprintf(`{tls: {rotation: {strategy: %s}}}`, strategy))
	s.AwaitServing(s.leaf)
}

func (s *subject) remove() {
	s.b.Delete(s.Kind, s.Name)
	s.b.Must(awaitNoPods(s.b.Namespace))
}

func (b *bench) replaceSecret(name string, leaf *kit.Cert) error {
	secret := &core.Secret{ObjectMeta: meta.ObjectMeta{Name: name}, Data: leaf.Data()}
	_, err := kit.Kube.CoreV1().Secrets(b.Namespace).Update(b.Context(), secret, meta.UpdateOptions{})
	return err
}

// awaitRotated gives the time at which status said that every node had shown the leaf, and trusted only its root.
func (s *subject) awaitRotated(since time.Time) time.Time {
	done := func(status kit.Status) bool {
		tls := status.TLS
		return status.Seen.After(since) && status.Settled() && tls.Phase == "Current" &&
			tls.Fingerprint == s.leaf.Fingerprint() && tls.UpdatedNodes == s.nodes
	}
	s.Await("has rotated", done)
	return s.firstSeen(done)
}

func (s *subject) firstSeen(matches func(kit.Status) bool) time.Time {
	history := s.History()
	return history[slices.IndexFunc(history, matches)].Seen
}

// rotate times a new leaf under ca. Once the clock has stopped, it checks the nodes by its own handshakes.
func (s *subject) rotate(ca *kit.Cert) rotation {
	client := s.LoadWith(s.Target(), writes)
	s.leaf = ca.Leaf(s.b.names(s.Name))
	// kubelet syncs a pod at most once a second, and may still be at work on the run before.
	time.Sleep(2 * time.Second)
	start := time.Now()
	s.b.Must(s.b.replaceSecret(s.Name, s.leaf))
	took := s.awaitRotated(start).Sub(start)
	s.b.Step("%s rotated in %.2f s", s.Name, took.Seconds())
	s.AwaitServing(s.leaf)
	client.AwaitWrites()
	return rotation{seconds: took.Seconds(), client: s.b.finish(client)}
}

// finish refuses a report whose count of lost writes means nothing.
func (b *bench) finish(client *kit.Load) load.Report {
	seen := client.Finish()
	b.Must(kit.Same("the error in reading back", seen.ReadBackError, ""))
	return seen
}

func (s *subject) rotateRepeatedly() (rotations []rotation) {
	for range s.b.runs {
		rotations = append(rotations, s.rotate(s.b.ca))
	}
	return rotations
}

func samples[T any](runs []T, value func(T) float64) (all report.Samples) {
	for _, run := range runs {
		all = append(all, value(run))
	}
	return all
}

func seconds(rotations []rotation) report.Samples {
	return samples(rotations, func(r rotation) float64 { return r.seconds })
}
