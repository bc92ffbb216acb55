package engine

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/internal/kinds"
)

// advisor works out what to do for one pod, by trying things. It holds the engine's lock for
// one trial at a time, so it knows objects by name. A trial that fails counts as a change that does.
type advisor struct {
	ctx    context.Context
	engine *Engine
	query  Query
}

// look hands use a cycle for the pod that has run no filter.
func (a *advisor) look(use func(*cycle)) {
	a.engine.read(func(state *cluster.Cluster) {
		c, _ := a.engine.cycles.Get().(*cycle)
		if c == nil {
			c = &cycle{}
		}
		defer a.engine.cycles.Put(c)
		if c.begin(a.ctx, state, a.query) == nil {
			use(c)
		}
	})
}

// trial is the cluster and the pod as some edits would leave them.
type trial struct {
	*advisor
	// changes is nil if only the pod is edited.
	changes *cluster.Trial
	pod     *PendingPod
	// added names the node that the edits create, if any.
	added string
}

// try makes change, runs use, and undoes the change.
func (a *advisor) try(change Change, use func(*trial)) {
	t := &trial{advisor: a, pod: a.query.Pod}
	var others []Edit
	for _, edit := range slices.Concat(change.Edits, change.Effects) {
		if a.editsPod(edit) {
			t.pod = object.NewPendingPod(edit.New.(*corev1.Pod))
		} else {
			others = append(others, edit)
		}
	}
	if a.ctx.Err() != nil {
		return
	}
	if len(others) == 0 {
		a.engine.read(func(*cluster.Cluster) { use(t) })
		return
	}
	a.engine.mu.Lock()
	defer a.engine.mu.Unlock()
	a.engine.cluster.Try(func(changes *cluster.Trial) {
		t.changes = changes
		for _, edit := range others {
			t.apply(edit)
		}
		use(t)
	})
}

func (a *advisor) editsPod(edit Edit) bool {
	return edit.Old != nil && edit.New != nil && edit.Ref() == Ref{Kind: kinds.Pod, Key: a.query.Pod.Key}
}

func (t *trial) apply(edit Edit) {
	ref := edit.Ref()
	if edit.New == nil {
		t.changes.Delete(ref.Kind, ref.Key)
		return
	}
	if edit.Old == nil && ref.Kind == kinds.Node {
		t.added = ref.Name
	}
	t.changes.Put(object.NewRecord(edit.New))
}

// nodeFor returns the first by name of those of nodes that can take pod, or "". No nodes means all.
func (t *trial) nodeFor(pod *PendingPod, nodes ...string) string {
	name, err := decideLocked(t.ctx, t.engine, Query{Pod: pod, Profile: t.query.Profile, Nodes: nodes},
		func(c *cycle) (first string) {
			for id := range c.Feasible.All() {
				if name := c.Cluster.Node(id).Name; first == "" || name < first {
					first = name
				}
			}
			return first
		})
	if err != nil {
		return ""
	}
	return name
}

// findings returns all that keeps the pod off node. Its changes are not checked.
func (t *trial) findings(node string) (findings []Finding, ok bool) {
	q := Query{Pod: t.pod, Profile: t.query.Profile, Nodes: []string{node}}
	findings, err := decideLocked(t.ctx, t.engine, q, func(c *cycle) []Finding {
		if !c.Feasible.Empty() {
			return nil
		}
		return c.miss(c.Cluster.NodeNamed(node).ID, c.runEachRule(c.asked)).Findings
	})
	return findings, err == nil
}

// place puts each of pods on a node that can take it, and reports whether all found one.
func (t *trial) place(pods []*PendingPod) bool {
	for _, pod := range pods {
		node := t.nodeFor(pod)
		if node == "" {
			return false
		}
		t.changes.Place(pod.PlacedOn(node))
	}
	return true
}

// replacementsOf returns the pods that controllers would create for those that edits delete.
func (t *trial) replacementsOf(edits []Edit) []*PendingPod {
	var pods []*PendingPod
	for _, edit := range edits {
		ref := edit.Ref()
		record := t.engine.cluster.Lookup(ref.Kind, ref.Key)
		if edit.New == nil && record.Pod() != nil && !record.Pod().Terminating {
			pod := record.Object().(*corev1.Pod)
			pod.Spec.NodeName = ""
			pod.Status = corev1.PodStatus{}
			pods = append(pods, object.NewPendingPod(pod))
		}
	}
	return pods
}

// nodeAfter returns a node that can take the pod once effects have happened, or "".
func (a *advisor) nodeAfter(effects []Edit) (node string) {
	a.try(Change{Effects: effects}, func(t *trial) { node = t.nodeFor(t.pod, a.query.Nodes...) })
	return node
}

// missOn returns all that keeps the pod off node as things are. Its changes are not checked.
func (a *advisor) missOn(node string) Miss {
	miss := Miss{Node: node}
	a.try(Change{}, func(t *trial) { miss.Findings, _ = t.findings(node) })
	return miss
}
