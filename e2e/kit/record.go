package kit

import (
	"bufio"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"sync"
	"time"

	core "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Valkey marks each line of its log with its role: M for a primary, S for a replica.
var shutdownLine = regexp.MustCompile(`^\d+:([MS]) .*(User requested shutdown|ready to exit)`)

// Restart is the end of one pod.
type Restart struct {
	Pod   string
	Shard int
	At    time.Time
	// RoleBefore is the role under that pod name when the record began.
	RoleBefore string
	// Down are the pods that had been stopped earlier, and were not Ready again.
	Down []core.Pod

	uid types.UID
}

func (r Restart) String() string {
	return fmt.Sprintf("%s %s (%s)", clock(r.At), r.Pod, r.RoleBefore)
}

// Record is what has happened to a cluster since Cluster.Record.
type Record struct {
	c           *Cluster
	firstStatus int
	before      map[string]Node

	mu            sync.Mutex
	restarts      []Restart
	down          map[string]core.Pod
	crashed       map[string]bool
	roleAtSigterm map[types.UID]string
}

// Record begins to note restarts and statuses. All nodes must answer.
func (c *Cluster) Record() *Record {
	c.e.Helper()
	r := &Record{
		c: c, firstStatus: len(c.History()) - 1, before: map[string]Node{},
		down: map[string]core.Pod{}, crashed: map[string]bool{}, roleAtSigterm: map[types.UID]string{},
	}
	for _, node := range c.MustNodes() {
		r.before[node.Name] = node
		if node.Role == "primary" {
			r.followLog(node.Pod)
		}
	}
	c.e.Watch("Pod", c.e.Namespace, c.podSelector(), r.notePod)
	return r
}

// followLog learns the role that a server had when it was told to stop. Asking it would race with its own handover.
func (r *Record) followLog(pod core.Pod) {
	e := r.c.e
	e.Helper()
	options := &core.PodLogOptions{Container: "server", Follow: true, TailLines: new(int64(1))}
	log, err := Kube.CoreV1().Pods(pod.Namespace).GetLogs(pod.Name, options).Stream(e.Context())
	e.Must(err)
	go func() {
		defer log.Close()
		for lines := bufio.NewScanner(log); lines.Scan(); {
			if match := shutdownLine.FindStringSubmatch(lines.Text()); match != nil {
				r.mu.Lock()
				defer r.mu.Unlock()
				r.roleAtSigterm[pod.UID] = map[string]string{"M": "primary", "S": "replica"}[match[1]]
				return
			}
		}
	}()
}

func (r *Record) notePod(object Object, deleted bool) {
	var pod core.Pod
	if err := object.Into(&pod); err != nil {
		r.c.e.Error(err)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	before := r.before[pod.Name]
	if count := containerRestarts(pod); count > 0 && (pod.UID != before.UID || count > containerRestarts(before.Pod)) {
		r.crashed[pod.Name] = true
	}
	if !deleted && pod.DeletionTimestamp == nil {
		if IsReady(pod) {
			delete(r.down, pod.Name)
		}
	} else if !slices.ContainsFunc(r.restarts, func(old Restart) bool { return old.uid == pod.UID }) {
		restart := Restart{Pod: pod.Name, Shard: shardOf(pod), At: time.Now(), RoleBefore: before.Role, uid: pod.UID}
		for _, name := range sortedKeys(r.down) {
			restart.Down = append(restart.Down, r.down[name])
		}
		r.restarts, r.down[pod.Name] = append(r.restarts, restart), pod
	}
}

func containerRestarts(pod core.Pod) (count int32) {
	for _, status := range pod.Status.ContainerStatuses {
		count += status.RestartCount
	}
	return count
}

// Restarts are the pods deleted or evicted so far, in order.
func (r *Record) Restarts() []Restart {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clip(r.restarts)
}

// Statuses are those seen so far, from the one that held at the start.
func (r *Record) Statuses() []Status { return r.c.History()[r.firstStatus:] }

// Phases are the values of status.tls.phase so far, without repeats.
func (r *Record) Phases() (phases []string) {
	for _, status := range r.Statuses() {
		phases = append(phases, status.TLS.Phase)
	}
	return slices.Compact(phases)
}

// NoRestart checks that no pod was replaced, and that no container ended.
func (r *Record) NoRestart() error {
	return errors.Join(Same("the list of restarts", r.Restarts(), []Restart(nil)), r.noCrash())
}

// AtMostOneRestartEach checks that no pod was replaced twice, and that no container ended by itself.
func (r *Record) AtMostOneRestartEach() error {
	seen := map[string]bool{}
	for _, restart := range r.Restarts() {
		if seen[restart.Pod] {
			return fmt.Errorf("%s restarted twice: %v", restart.Pod, r.Restarts())
		}
		seen[restart.Pod] = true
	}
	return r.noCrash()
}

// OrderedRoll checks a finished roll: each pod once, every replica back before any primary went, each primary
// only after it had handed over, and never two pods of one shard.
func (r *Record) OrderedRoll() error {
	restarts := r.Restarts()
	err := errors.Join(r.AtMostOneRestartEach(), Same("the number of restarts", len(restarts), len(r.before)))
	r.mu.Lock()
	defer r.mu.Unlock()
	for i, restart := range restarts {
		primary := restart.RoleBefore == "primary"
		if !primary && i > 0 && restarts[i-1].RoleBefore == "primary" {
			err = errors.Join(err, fmt.Errorf("replica %s went after a primary", restart.Pod))
		}
		if primary {
			err = errors.Join(err, Same("the role of "+restart.Pod+" when it was stopped", r.roleAtSigterm[restart.uid], "replica"))
		}
		for _, other := range restart.Down {
			if shardOf(other) == restart.Shard || primary && r.before[other.Name].Role == "replica" {
				err = errors.Join(err, fmt.Errorf("%s went before %s was back", restart.Pod, other.Name))
			}
		}
	}
	if err != nil {
		return fmt.Errorf("%w\nrestarts: %v", err, restarts)
	}
	return nil
}

// AlwaysReady checks that the Ready condition never left True, but for the reasons given.
func (r *Record) AlwaysReady(butFor ...string) error {
	for _, status := range r.Statuses() {
		if !status.Has("Ready=True") && !slices.Contains(butFor, status.Condition("Ready").Reason) {
			return fmt.Errorf("%s was not Ready at %s: %s", r.c.Name, clock(status.Seen), status)
		}
	}
	return nil
}

func (r *Record) noCrash() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return Same("the list of pods whose container restarted", sortedKeys(r.crashed), []string(nil))
}
