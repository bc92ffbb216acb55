package chaos

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/test/testbed"
)

// anotherScheduler names the pods that the test binds itself. They are not judged.
const anotherScheduler = "another-scheduler"

// requestSlack bounds the time between a scheduler's assuming a pod and its
// request to bind it, and between that request's failure and its forgetting.
const requestSlack = 3 * time.Second

func foreign(pod *corev1.Pod) bool { return pod.Spec.SchedulerName == anotherScheduler }

// boundByOther reports whether p may have been bound by anyone but the leader.
// kube-scheduler goes on binding until it notices that its lease is lost, and its
// successor learns of those pods as of another scheduler's.
func (h history) boundByOther(p podLife) bool {
	return foreign(p.object) || slices.ContainsFunc(h.attempts, func(a attempt) bool {
		if a.pod != p.object.Name || a.node != p.object.Spec.NodeName {
			return false
		}
		since, deposed := h.deposed[a.scheduler]
		return deposed && a.end.After(since)
	})
}

func (h history) leaderDiedNear(at time.Time) bool {
	return slices.ContainsFunc(h.leaderDeaths, func(death time.Time) bool { return near(death, at) })
}

// violations judges every binding that the scheduler made, as of its version.
//
// kube-scheduler itself races with other writers, so a binding is at fault only
// if no view that the scheduler can have had allows it. Such a view holds its own
// placements, and every pod event up to the creation of the pod that it decides.
func (h history) violations() (found []violation) {
	for _, p := range h.pods {
		if p.bound == never || h.boundByOther(p) {
			continue
		}
		known := h.surelyKnown(p)
		clashes := h.clashes(p.object, p.object.Spec.NodeName, known)
		found = slices.Concat(found, clashes, h.skews(p, known), h.strayVolumes(p.object), h.strayDevices(p),
			h.splits(p.object, known))
	}
	return slices.Concat(found, h.reusedVolumes(), h.reusedDevices(), h.wrongEvictions(), h.partialGangs())
}

// surelyKnown lists the pods that were in place when p was bound and cannot have
// been overlooked. Bindings may land out of order, but of the scheduler's own
// pods, whichever it decided last was decided in view of all the rest, but for
// those whose node was gone by then.
func (h history) surelyKnown(p podLife) (known []*corev1.Pod) {
	nodeLeft := h.nodes[p.object.Spec.NodeName].left
	for _, other := range h.pods {
		inPlace := other.bound < p.bound && p.bound < other.left && p.bound < h.nodes[other.object.Spec.NodeName].left
		if inPlace && (other.bound < p.created || other.bound < nodeLeft && !h.boundByOther(other)) {
			known = append(known, other.object)
		}
	}
	return known
}

// skews compares the fewest peers that p's domain can have had with the most
// that each other domain can have had.
func (h history) skews(p podLife, known []*corev1.Pod) (found []violation) {
	// A dying leader may have counted a peer that it never asked to bind.
	if h.leaderDiedNear(p.boundAt) {
		return nil
	}
	for _, constraint := range p.object.Spec.TopologySpreadConstraints {
		domain := h.domain(p.object.Spec.NodeName, constraint.TopologyKey)
		here := h.census(constraint, known)[domain] + 1
		elsewhere := h.census(constraint, h.possiblyCounted(p))
		elsewhere[domain] = here
		if here-fewest(elsewhere) > constraint.MaxSkew {
			found = append(found, broke(spread, "%s at version %d leaves at best %v", p.object.Name, p.bound, elsewhere))
		}
	}
	return found
}

// possiblyCounted lists the pods that were placed, or assumed to be, at any
// time that p was pending.
func (h history) possiblyCounted(p podLife) (pods []*corev1.Pod) {
	for _, other := range h.pods {
		if other.bound < p.bound && p.created < other.left {
			pods = append(pods, other.object)
		}
	}
	for _, a := range h.attempts {
		other, recorded := h.pods[a.pod]
		if !recorded || a.pod == p.object.Name || other.created > p.bound || other.bound < p.created {
			continue
		}
		counted := other.bound < p.bound && other.object.Spec.NodeName == a.node
		if !counted && a.start.Before(p.boundAt.Add(requestSlack)) && a.end.After(p.createdAt.Add(-requestSlack)) {
			assumed := other.object.DeepCopy()
			assumed.Spec.NodeName = a.node
			pods = append(pods, assumed)
		}
	}
	return pods
}

// strayVolumes finds the claims that were not bound to a volume on pod's node.
func (h history) strayVolumes(pod *corev1.Pod) (found []violation) {
	for _, claim := range claimsOf(pod) {
		volume := h.volumes[h.claims[claim].object.Spec.VolumeName].object
		if volume == nil || hostOf(volume) != pod.Spec.NodeName {
			found = append(found, broke(volumeReach, "%s is on %s, where its claim %s has no volume",
				pod.Name, pod.Spec.NodeName, claim))
		}
	}
	return found
}

// reusedVolumes finds the volumes that went to two claims. None is ever recycled.
func (h history) reusedVolumes() (found []violation) {
	for volume, claims := range h.promised {
		if len(claims) > 1 {
			found = append(found, broke(volumeReuse, "%s was reserved for each of %v", volume, claims))
		}
	}
	users := map[string]string{}
	for claim, entry := range h.claims {
		volume := entry.object.Spec.VolumeName
		if volume != "" && users[volume] != "" {
			found = append(found, broke(volumeReuse, "%s is bound to both %s and %s", volume, users[volume], claim))
		}
		users[volume] = claim
	}
	return found
}

// stranded fails if a pod that fits is pending, or a gang.
func (h history) stranded() error {
	for _, pod := range h.pending() {
		room := h.roomFor
		if _, isMember := gangOf(pod); isMember {
			room = h.roomForGang
		}
		if nodes := room(pod); len(nodes) > 0 {
			condition := testbed.Scheduled(pod)
			return fmt.Errorf("%s fits %v, yet is pending: %s: %s", pod.Name, nodes, condition.Reason, condition.Message)
		}
	}
	return nil
}
