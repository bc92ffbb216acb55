package engine

import (
	"github.com/berth-sched/berth/engine/cluster"
	"github.com/berth-sched/berth/engine/rule"
)

// Refused is a pod that fitted nowhere when it was last tried.
type Refused struct {
	Pod *cluster.Candidate
	// RejectedBy names the rules that refused it. Empty means any of them.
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
	event := rule.Event{Old: cluster.NewRecord(was), New: cluster.NewRecord(now)}
	wakes := make([]Wake, len(pods))
	everyRule := profile.wakers()

	e.mu.RLock()
	defer e.mu.RUnlock()
	hints := hints{cluster: e.cluster, profile: profile, event: event, byRule: map[string]rule.Hint{}}
	for i, refused := range pods {
		rules := refused.RejectedBy
		if len(rules) == 0 {
			rules = everyRule
		}
		for _, name := range rules {
			if reason := hints.ask(name, refused.Pod); reason != "" {
				wakes[i] = Wake{true, name, reason}
				break
			}
		}
	}
	return wakes
}

func (p *Profile) wakers() []string { return append(p.Filters(), p.PreFilters()...) }

// hints prepares each rule's hint for one event when it is first needed.
type hints struct {
	cluster *cluster.Cluster
	profile *Profile
	event   rule.Event
	byRule  map[string]rule.Hint
}

func (h *hints) ask(name string, pod *cluster.Candidate) string {
	hint, ready := h.byRule[name]
	if !ready {
		if waker, ok := h.profile.rules[name].(rule.Waker); ok {
			hint = waker.Hint(h.cluster, h.event)
		} else {
			hint = rule.Always("the profile has no hint for this rule")
		}
		h.byRule[name] = hint
	}
	if h.updates(pod) && h.profile.rules[name] != nil {
		return h.askAboutItself(name)
	}
	if hint == nil {
		return ""
	}
	return hint(pod)
}

// updates reports whether the event is an update of pod itself.
func (h *hints) updates(pod *cluster.Candidate) bool {
	now := h.event.New.Pod()
	return now != nil && now.Key == pod.Key && h.event.Old.Pod() != nil
}

func (h *hints) askAboutItself(name string) string {
	waker, ok := h.profile.rules[name].(rule.SelfWaker)
	if !ok {
		return ""
	}
	was, errWas := h.event.Old.Pod().Candidate()
	now, errNow := h.event.New.Pod().Candidate()
	if errWas != nil || errNow != nil {
		return "the pod changed"
	}
	return waker.SelfHint(h.cluster, was, now)
}
