package cluster

import (
	"slices"

	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/internal/kinds"
)

// Trial makes changes that last only as long as one call of Try.
type Trial struct {
	cluster *Cluster
	undo    []func()
}

// Try is a write that leaves the cluster as it was, assumptions included. Neither
// the Observer nor a change log hears of it.
func (c *Cluster) Try(try func(*Trial)) {
	observer := c.Observer
	logs := c.changeLogs
	c.Observer = nil
	c.changeLogs = nil
	trial := &Trial{cluster: c}
	defer func() {
		for _, undo := range slices.Backward(trial.undo) {
			undo()
		}
		c.Observer = observer
		c.changeLogs = logs
	}()
	try(trial)
}

// Put adds or replaces an object. A pod must be a new one, with a node.
func (t *Trial) Put(r object.Record) {
	if r.Kind() == kinds.Pod {
		t.Place(r.Pod())
		return
	}
	t.set(r.Kind(), r.Key(), r)
}

// Delete removes an object. A pod only gives up its place on a node.
func (t *Trial) Delete(kind kinds.Kind, key Key) {
	if kind != kinds.Pod {
		t.set(kind, key, object.Record{})
		return
	}
	pod := t.cluster.PlacedPod(key)
	if pod != nil {
		t.cluster.unplace(pod)
		t.undo = append(t.undo, func() { t.cluster.place(pod) })
	}
}

// Place counts pod as running on its node.
func (t *Trial) Place(pod *object.Pod) {
	t.cluster.place(pod)
	t.undo = append(t.undo, func() { t.cluster.unplace(pod) })
}

func (t *Trial) set(kind kinds.Kind, key Key, now object.Record) {
	was := t.cluster.Lookup(kind, key)
	t.cluster.set(kind, key, now)
	t.undo = append(t.undo, func() { t.cluster.set(kind, key, was) })
}

// PlacedPod returns the named pod as it is bound to or assumed on a node that exists, or nil.
func (c *Cluster) PlacedPod(key Key) *object.Pod {
	pod := c.Lookup(kinds.Pod, key).Pod()
	if pod != nil && pod.NodeName == "" {
		pod = c.assumed[pod.UID].pod
	}
	if _, placed := c.podIDs[pod]; !placed {
		return nil
	}
	return pod
}

// TerminatingPods returns the placed pods that are being deleted, in no order.
func (c *Cluster) TerminatingPods() []*object.Pod {
	var pods []*object.Pod
	for id := range c.terminatingPods.All() {
		pods = append(pods, c.placed[id].pod)
	}
	return pods
}
