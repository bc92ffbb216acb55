package clientshim

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth-sched/berth/internal/kinds"
)

// podState is all that the table below needs to know of either side of an event.
type podState uint8

const (
	absent podState = iota
	pending
	bound
)

func stateOf(pod *corev1.Pod) podState {
	switch {
	case pod == nil:
		return absent
	case pod.Spec.NodeName == "":
		return pending
	}
	return bound
}

// podTransitions says what to do about each pod event. A handler reports whether the
// barrier must rise. Most events must stay out of it, or every cycle would wait.
var podTransitions = map[[2]podState]func(s *Shim, was, now *corev1.Pod) bool{
	{absent, pending}:  (*Shim).podCreated,
	{pending, pending}: (*Shim).pendingPodUpdated,
	{pending, bound}:   (*Shim).podBound,
	{absent, bound}:    (*Shim).podBound,
	{bound, bound}:     (*Shim).boundPodUpdated,
	{pending, absent}:  (*Shim).podDeleted,
	{bound, absent}:    (*Shim).podDeleted,
	{bound, pending}:   (*Shim).podUnbound,
}

func (s *Shim) onPodEvent(was, now *corev1.Pod) bool {
	return podTransitions[[2]podState{stateOf(was), stateOf(now)}](s, was, now)
}

// podCreated matters only for a nominee. Other pending pods take up no room.
func (s *Shim) podCreated(_, now *corev1.Pod) bool {
	s.expect(now, true)
	return now.Status.NominatedNodeName != ""
}

func (s *Shim) pendingPodUpdated(was, now *corev1.Pod) bool {
	s.expect(now, len(was.Spec.SchedulingGates) > 0)
	before, after := was.Status.NominatedNodeName, now.Status.NominatedNodeName
	switch {
	case before == after:
		return kinds.Changed(was, withClaimsOf(was, now))
	case s.service.Assumed(now.UID):
		// The scheduler announces the node that it is binding, which the assumption covers.
		return edited(was, now)
	}
	// This replaces what the scheduler reported ahead of the status.
	s.service.Nominate(now, after)
	return true
}

// podBound leaves out the scheduler's own bindings, which its assumptions cover.
func (s *Shim) podBound(was, now *corev1.Pod) bool {
	s.podLeftQueue(now)
	asAssumed := s.service.Bound(now)
	return !asAssumed || was == nil || edited(was, now)
}

func (s *Shim) boundPodUpdated(was, now *corev1.Pod) bool { return kinds.Changed(was, now) }

func (s *Shim) podDeleted(was, _ *corev1.Pod) bool {
	s.podLeftQueue(was)
	reported := s.service.Deleted(was)
	return reported || was.Spec.NodeName != "" || was.Status.NominatedNodeName != ""
}

// podUnbound happens only when etcd is restored.
func (s *Shim) podUnbound(_, _ *corev1.Pod) bool { return true }

// expect notes a pod that the service may be asked about ahead of its cycle. entered says that it has just
// joined the scheduling queue.
func (s *Shim) expect(pod *corev1.Pod, entered bool) {
	queuedAlone := len(pod.Spec.SchedulingGates) == 0 && pod.Spec.SchedulingGroup == nil
	if s.mode == Enforce && s.profiles[pod.Spec.SchedulerName] != nil && queuedAlone {
		s.service.Expect(pod, entered)
	}
}

func (s *Shim) podLeftQueue(pod *corev1.Pod) {
	s.waker.forget(pod.UID)
	s.classLock.Unlock(pod.UID)
}

// topologyLabels are those that admission copies from a node onto a pod as it is bound.
var topologyLabels = []string{corev1.LabelTopologyZone, corev1.LabelTopologyRegion}

// edited reports whether two versions of a pod differ by more than what scheduling and binding it do.
func edited(was, now *corev1.Pod) bool {
	if was.Generation != now.Generation || (was.DeletionTimestamp == nil) != (now.DeletionTimestamp == nil) {
		return true
	}
	for key, value := range was.Labels {
		if after, kept := now.Labels[key]; !kept || after != value {
			return true
		}
	}
	for key := range now.Labels {
		if _, had := was.Labels[key]; !had && !slices.Contains(topologyLabels, key) {
			return true
		}
	}
	return false
}

// selectsByTopologyLabels reports whether pod's decision could read other pods' topologyLabels, which an
// assumed pod does not have yet. Its Service or controller can select by them only if it has them itself.
func selectsByTopologyLabels(pod *corev1.Pod) bool {
	reads := func(selector *metav1.LabelSelector) bool {
		onTopology := func(r metav1.LabelSelectorRequirement) bool { return slices.Contains(topologyLabels, r.Key) }
		return selector != nil &&
			(hasTopologyLabel(selector.MatchLabels) || slices.ContainsFunc(selector.MatchExpressions, onTopology))
	}
	return hasTopologyLabel(pod.Labels) || slices.ContainsFunc(podSelectorsOf(pod), reads)
}

func hasTopologyLabel(set labels.Set) bool { return slices.ContainsFunc(topologyLabels, set.Has) }

// podSelectorsOf lists the selectors of pod's spread constraints and affinity terms.
func podSelectorsOf(pod *corev1.Pod) (selectors []*metav1.LabelSelector) {
	for _, constraint := range pod.Spec.TopologySpreadConstraints {
		selectors = append(selectors, constraint.LabelSelector)
	}
	add := func(required []corev1.PodAffinityTerm, preferred []corev1.WeightedPodAffinityTerm) {
		for _, term := range required {
			selectors = append(selectors, term.LabelSelector)
		}
		for _, term := range preferred {
			selectors = append(selectors, term.PodAffinityTerm.LabelSelector)
		}
	}
	if a := pod.Spec.Affinity; a != nil && a.PodAffinity != nil {
		add(a.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution,
			a.PodAffinity.PreferredDuringSchedulingIgnoredDuringExecution)
	}
	if a := pod.Spec.Affinity; a != nil && a.PodAntiAffinity != nil {
		add(a.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution,
			a.PodAntiAffinity.PreferredDuringSchedulingIgnoredDuringExecution)
	}
	return selectors
}
