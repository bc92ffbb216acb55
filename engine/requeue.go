package engine

import (
	"iter"
	"slices"
	"sync"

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
	// Pods yields Size names, each with its position.
	Pods       iter.Seq2[int, cluster.Key]
	Size       int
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
	h := e.openHints(profile, was, now)
	defer h.close()
	wakes := make([]Wake, len(pods))
	for i, refused := range pods {
		wakes[i] = h.judge(refused.Pod, refused.RejectedBy)
	}
	return wakes
}

// ShouldRequeueGroups is ShouldRequeue for pods by name. It looks a pod up only
// if the answer depends on it, and then wakes one that it cannot find.
func (e *Engine) ShouldRequeueGroups(profile *Profile, was, now cluster.Object, groups []RefusedGroup) [][]bool {
	h := e.openHints(profile, was, now)
	defer h.close()
	wakes := make([][]bool, len(groups))
	for i, group := range groups {
		everyone, nobody := h.reach(group.RejectedBy)
		settled := everyone || nobody
		if wakes[i] = slices.Repeat([]bool{everyone}, group.Size); settled && h.updated == nil {
			continue
		}
		for at, key := range group.Pods {
			if !settled || h.updates(key) {
				wakes[i][at] = h.judgeByName(key, group.RejectedBy)
			}
		}
	}
	return wakes
}

// hints prepares each rule's hint for one event when it is first needed.
type hints struct {
	engine    *Engine
	profile   *Profile
	everyRule []string
	event     rule.Event
	updated   *cluster.Pod // set if the event is an update of a pod

	// These hold while lock does.
	lock   sync.Locker
	byRule map[string]rule.Hint
	judged int
}

// podsPerLock keeps cycles and events from waiting behind thousands of pods. A
// hint is right on any state, so the pods need not all see the same one.
const podsPerLock = 256

func (e *Engine) openHints(profile *Profile, was, now cluster.Object) *hints {
	h := &hints{
		engine: e, profile: profile, everyRule: append(profile.Filters(), profile.PreFilters()...),
		event: rule.Event{Old: cluster.NewRecord(was), New: cluster.NewRecord(now)},
	}
	if h.event.Old.Pod() != nil {
		h.updated = h.event.New.Pod()
	}
	h.open()
	return h
}

func (h *hints) open() { h.lock, h.byRule, h.judged = h.engine.read(), map[string]rule.Hint{}, 0 }

func (h *hints) close() { h.lock.Unlock() }

func (h *hints) of(name string) rule.Hint {
	hint, ready := h.byRule[name]
	if !ready {
		if waker, ok := h.profile.rules[name].(rule.Waker); ok {
			hint = waker.Hint(h.engine.cluster, h.event)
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

func (h *hints) judgeByName(key cluster.Key, rejectedBy []string) bool {
	stored := h.engine.cluster.Lookup(cluster.KindPod, key).Pod()
	if stored == nil {
		return true
	}
	pod, err := stored.Candidate()
	return err != nil || h.judge(pod, rejectedBy).Requeue
}

func (h *hints) judge(pod *cluster.Candidate, rejectedBy []string) Wake {
	if h.judged++; h.judged > podsPerLock {
		h.close()
		h.open()
	}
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
	return waker.SelfHint(h.engine.cluster, was, now)
}
