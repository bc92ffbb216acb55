package simulation

import (
	"cmp"
	"slices"
)

// replicaSet keeps a number of pods, and replaces none for a new template. It stands for
// a ReplicaSet, a ReplicationController, a Job, or copies of a pod.
type replicaSet struct{ *group }

func (s replicaSet) observe(*pod, phase) {}

func (s replicaSet) sync(r *run) { r.syncReplicas(s.group, s.target) }

func (s replicaSet) desired() int { return s.target.replicas }

func (s replicaSet) missing() int { return max(s.target.replicas-s.target.ready, 0) }

// syncReplicas creates or deletes pods until a revision has as many as it should.
func (r *run) syncReplicas(g *group, rev *revision) {
	if surplus := rev.active - rev.replicas; surplus > 0 {
		for _, p := range g.firstToDelete(rev, surplus) {
			r.terminate(p)
		}
	}
	for rev.active < rev.replicas {
		t := r.templateOf(g, rev)
		p := &pod{group: g, revision: rev, alike: true}
		if g.update.isOnePod(r.request.Replicas) {
			p.name = g.Name
		}
		if g.update.isIndexed() {
			p.alike = !t.selectsByIdentity()
			t = t.withCompletionIndex(rev.active)
		}
		if !r.create(p, t) {
			return
		}
	}
}

// firstToDelete ranks pods as the ReplicaSet controller does: those that have come least far,
// then those that share a node with most others of the workload, then the youngest.
func (g *group) firstToDelete(rev *revision, count int) []*pod {
	if g.activeOn == nil {
		g.activeOn = map[string]*int{}
		for _, p := range g.pods {
			if p.active() && p.phase != pending {
				*g.activeOnNode(p.node)++
			}
		}
	}
	rev.pods = slices.DeleteFunc(rev.pods, func(p *pod) bool { return !p.active() })
	for _, p := range rev.pods {
		if p.neighbours == nil && p.phase != pending {
			p.neighbours = g.activeOnNode(p.node)
		}
	}
	if count == 1 {
		return []*pod{slices.MinFunc(rev.pods, deletedSooner)}
	}
	slices.SortFunc(rev.pods, deletedSooner)
	return slices.Clone(rev.pods[:count])
}

func deletedSooner(a, b *pod) int {
	switch {
	case a.phase != b.phase:
		return cmp.Compare(a.phase, b.phase)
	case a.phase == pending:
		return cmp.Compare(a.lot, b.lot)
	case *a.neighbours != *b.neighbours:
		return cmp.Compare(*b.neighbours, *a.neighbours)
	case a.lot != b.lot:
		// The controller compares ages only roughly, and goes by when pods became ready.
		return cmp.Compare(a.lot, b.lot)
	}
	return cmp.Compare(b.parsed.Created, a.parsed.Created)
}
