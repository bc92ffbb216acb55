package chaos

import (
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
)

// completedEvictions leaves out those that only took back an assumption.
func (h history) completedEvictions() []eviction {
	return slices.DeleteFunc(slices.Clone(h.evictions), func(e eviction) bool {
		victim := h.pods[e.victim]
		return victim.object == nil || victim.left == never ||
			h.pods[e.preemptor].object == nil || h.nodes[e.node].object == nil
	})
}

// wrongEvictions finds the pods that were evicted for one that is no more important, or that
// could not then fit. It judges the preemptor as if it had been bound as its victim left.
func (h history) wrongEvictions() (found []violation) {
	for _, e := range h.completedEvictions() {
		victim := h.pods[e.victim]
		p := h.pods[e.preemptor]
		if !outranks(p.object, victim.object) {
			found = append(found, broke(priorities, "%s was evicted for %s", e.victim, e.preemptor))
		}
		p.object = p.object.DeepCopy()
		p.object.Spec.NodeName = e.node
		p.bound = victim.left
		p.boundAt = victim.leftAt

		// Pods that were bound after the preemptor's creation may have come after the decision too.
		staying := slices.DeleteFunc(h.surelyKnown(p), func(other *corev1.Pod) bool {
			return h.pods[other.Name].bound > p.created || h.mayBeVictim(h.pods[other.Name], e)
		})
		obstacles := h.clashes(p.object, e.node, staying)
		if !h.peerMayBeTerminating(p, e) {
			obstacles = append(obstacles, h.skews(p, staying)...)
		}
		for _, obstacle := range obstacles {
			found = append(found, broke(vainEviction, "%s was evicted at version %v, yet %s", e.victim, p.bound, obstacle.detail))
		}
	}
	return found
}

func outranks(pod, other *corev1.Pod) bool {
	return corev1helpers.PodPriority(pod) > corev1helpers.PodPriority(other)
}

func near(a, b time.Time) bool { return a.Sub(b).Abs() < requestSlack }

// mayBeVictim reports whether the decision behind e may have evicted other too. A victim has no
// event if someone else deleted it first, and may even stay if its scheduler stopped halfway.
func (h history) mayBeVictim(other podLife, e eviction) bool {
	if other.object.Spec.NodeName != e.node || !outranks(h.pods[e.preemptor].object, other.object) {
		return false
	}
	at := h.pods[e.victim].leftAt
	_, deposed := h.deposed[e.scheduler]
	return near(other.leftAt, at) || deposed || h.leaderDiedNear(at)
}

// peerMayBeTerminating allows for a fault of kube-scheduler's: its dry run
// subtracts a terminating pod from a spread count that never included it.
func (h history) peerMayBeTerminating(p podLife, e eviction) bool {
	for _, other := range h.pods {
		isPeer := other.object.Spec.NodeName == e.node && other.object.Labels[appLabel] == p.object.Labels[appLabel]
		if isPeer && other.left < p.bound && near(other.leftAt, p.boundAt) {
			return true
		}
	}
	return false
}

func (s *script) createUrgent(a app) *corev1.Pod {
	pod := s.create(a)
	pod.Spec.Priority = &urgent.Value
	return pod
}

func (s *script) evict(preemptor *corev1.Pod, victims ...*corev1.Pod) {
	for _, victim := range victims {
		s.delete(victim)
		s.evictions = append(s.evictions, eviction{victim: victim.Name, preemptor: preemptor.Name, node: victim.Spec.NodeName})
	}
}

func TestCheckerJudgesEvictions(t *testing.T) {
	for name, c := range map[string]struct {
		play func(*script)
		want []rule
	}{
		"enough room": {func(s *script) {
			victim := s.place(heavy, "a", "a")
			s.evict(s.createUrgent(heavy), victim)
		}, nil},
		"too little room": {func(s *script) {
			s.place(heavy, "a", "a")
			victim := s.place(batch, "a")
			s.evict(s.createUrgent(heavy), victim)
		}, []rule{vainEviction}},
		"room from two victims": {func(s *script) {
			second := s.place(heavy, "a", "a")
			first := s.place(batch, "a")
			s.evict(s.createUrgent(heavy), first, second)
		}, nil},
		"a port still taken": {func(s *script) {
			s.place(ingress, "a")
			victim := s.place(batch, "a")
			s.evict(s.createUrgent(ingress), victim)
		}, []rule{vainEviction}},
		"a rival elsewhere in the zone": {func(s *script) {
			s.nodes.see(stamped(s, zonedNode("d", 0)), false)
			s.place(quorum, "d")
			victim := s.place(batch, "a")
			s.evict(s.createUrgent(quorum), victim)
		}, []rule{vainEviction}},
		"a rival that came later": {func(s *script) {
			victim := s.place(batch, "a")
			preemptor := s.createUrgent(quorum)
			s.intrude(quorum, "a")
			s.evict(preemptor, victim)
		}, nil},
		"a skew that remains": {func(s *script) {
			s.place(web, "a")
			victim := s.place(batch, "a")
			s.evict(s.createUrgent(web), victim)
		}, []rule{vainEviction}},
		"an equal": {func(s *script) {
			victim := s.place(heavy, "a", "a")
			s.evict(s.create(heavy), victim)
		}, []rule{priorities}},
	} {
		t.Run(name, func(t *testing.T) { requireVerdict(t, c.play, c.want) })
	}
}
