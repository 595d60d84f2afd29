package kit

import (
	"cmp"
	"slices"
	"sync"

	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Turns is when each resource of a namespace restarted, going by its pods and not by what the operator says.
type Turns struct {
	mu sync.Mutex
	// awaited are by resource and pod name. Each holds the UID that a Ready pod of that name has yet to replace.
	awaited    map[string]map[string]types.UID
	order      []string
	mostAtOnce int
}

// RecordTurns takes a resource to be restarting from when its first pod is deleted until its last is Ready again.
func (e *Case) RecordTurns(resources ...*Cluster) *Turns {
	e.Helper()
	turns := &Turns{awaited: map[string]map[string]types.UID{}}
	for _, c := range resources {
		turns.awaited[c.Name] = map[string]types.UID{}
		for _, pod := range c.MustPods() {
			turns.awaited[c.Name][pod.Name] = pod.UID
		}
	}
	// One watch, so that the pods of different resources are seen in order.
	e.Watch("Pod", e.Namespace, meta.ListOptions{}, func(object Object, deleted bool) {
		var pod core.Pod
		if err := object.Into(&pod); err != nil {
			e.Error(err)
		}
		turns.note(pod, deleted || pod.DeletionTimestamp != nil)
	})
	return turns
}

func (t *Turns) note(pod core.Pod, isGoing bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	resource := cmp.Or(pod.Labels["valkey.io/cluster"], pod.Labels["valkey.io/instance"])
	first, isAwaited := t.awaited[resource][pod.Name]
	if isAwaited && isGoing && !slices.Contains(t.order, resource) {
		t.order = append(t.order, resource)
	}
	if isAwaited && pod.UID != first && IsReady(pod) {
		delete(t.awaited[resource], pod.Name)
	}
	restarting := 0
	for _, begun := range t.order {
		if len(t.awaited[begun]) > 0 {
			restarting++
		}
	}
	t.mostAtOnce = max(t.mostAtOnce, restarting)
}

// Order has the names of the resources that have begun to restart.
func (t *Turns) Order() []string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.order)
}

// MostAtOnce is how many were restarting at one time.
func (t *Turns) MostAtOnce() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.mostAtOnce
}

// AwaitTurn waits for status.fleet.turn, with a position of 0 for none.
func (c *Cluster) AwaitTurn(turn string, position int) Status {
	c.e.Helper()
	return c.Await("its turn is "+turn, func(s Status) bool { return s.Fleet.Turn == turn && s.Fleet.Position == position })
}
