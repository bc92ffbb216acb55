package engine

import (
	"iter"

	"github.com/berth-sched/berth/engine/cluster"
	"github.com/berth-sched/berth/engine/rule"
)

// Refused is a pod that fitted nowhere when it was last tried.
type Refused struct {
	Pod *cluster.Candidate
	// RejectedBy names the rules that refused it. Empty means any of them.
	RejectedBy []string
}

// RefusedGroup names pods of the cluster that the same rules refused.
type RefusedGroup struct {
	Pods       iter.Seq[cluster.Key]
	RejectedBy []string
}

// Wake says whether an event is worth another try for one pod, and why.
type Wake struct {
	Requeue      bool
	Rule, Reason string
}

// ShouldRequeue judges one event for each of pods. was is nil for an add, now
// for a delete. If a pod fits after the event, the answer is yes.
func (e *Engine) ShouldRequeue(profile *Profile, was, now cluster.Object, pods []Refused) []Wake {
	wakes := make([]Wake, len(pods))
	e.withHints(profile, was, now, func(h *hints) {
		for i, refused := range pods {
			wakes[i] = h.judge(refused.Pod, refused.RejectedBy)
		}
	})
	return wakes
}

// ShouldRequeueGroups is ShouldRequeue for pods by name. It looks a pod up only
// if the answer depends on it, and then wakes one that it cannot find.
func (e *Engine) ShouldRequeueGroups(profile *Profile, was, now cluster.Object, groups []RefusedGroup) [][]bool {
	wakes := make([][]bool, len(groups))
	e.withHints(profile, was, now, func(h *hints) {
		for i, group := range groups {
			everyone, nobody := h.reach(group.RejectedBy)
			for key := range group.Pods {
				wake := everyone
				if !everyone && !nobody || h.updates(key) {
					pod, err := candidateAt(h.cluster, key)
					wake = err != nil || h.judge(pod, group.RejectedBy).Requeue
				}
				wakes[i] = append(wakes[i], wake)
			}
		}
	})
	return wakes
}

func (e *Engine) withHints(profile *Profile, was, now cluster.Object, use func(*hints)) {
	h := &hints{
		profile: profile, everyRule: append(profile.Filters(), profile.PreFilters()...),
		event: rule.Event{Old: cluster.NewRecord(was), New: cluster.NewRecord(now)}, byRule: map[string]rule.Hint{},
	}
	if h.event.Old.Pod() != nil {
		h.updated = h.event.New.Pod()
	}
	e.mu.RLock()
	defer e.mu.RUnlock()
	h.cluster = e.cluster
	use(h)
}

// hints prepares each rule's hint for one event when it is first needed.
type hints struct {
	cluster   *cluster.Cluster
	profile   *Profile
	everyRule []string
	event     rule.Event
	updated   *cluster.Pod // set if the event is an update of a pod
	byRule    map[string]rule.Hint
}

func (h *hints) of(name string) rule.Hint {
	hint, ready := h.byRule[name]
	if !ready {
		if waker, ok := h.profile.rules[name].(rule.Waker); ok {
			hint = waker.Hint(h.cluster, h.event)
		} else {
			hint = rule.Always("the profile has no hint for this rule")
		}
		h.byRule[name] = hint
	}
	return hint
}

func (h *hints) suspects(rejectedBy []string) []string {
	if len(rejectedBy) == 0 {
		return h.everyRule
	}
	return rejectedBy
}

// reach says whether the event wakes all or none of the other pods that rules refused.
func (h *hints) reach(rejectedBy []string) (everyone, nobody bool) {
	var joined rule.Hint
	for _, name := range h.suspects(rejectedBy) {
		joined = append(joined, h.of(name)...)
	}
	return joined.WakesAll(), len(joined) == 0
}

func (h *hints) judge(pod *cluster.Candidate, rejectedBy []string) Wake {
	for _, name := range h.suspects(rejectedBy) {
		var reason string
		if h.updates(pod.Key) && h.profile.rules[name] != nil {
			reason = h.askAboutItself(name)
		} else {
			reason = h.of(name).Reason(pod)
		}
		if reason != "" {
			return Wake{true, name, reason}
		}
	}
	return Wake{}
}

func (h *hints) updates(pod cluster.Key) bool { return h.updated != nil && h.updated.Key == pod }

func (h *hints) askAboutItself(name string) string {
	waker, ok := h.profile.rules[name].(rule.SelfWaker)
	if !ok {
		return ""
	}
	was, errWas := h.event.Old.Pod().Candidate()
	now, errNow := h.updated.Candidate()
	if errWas != nil || errNow != nil {
		return "the pod changed"
	}
	return waker.SelfHint(h.cluster, was, now)
}
