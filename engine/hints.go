package engine

import (
	"sync"

	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/rule"
)

// hints asks a profile's rules about one event, each when it is first needed.
type hints struct {
	profile   *Profile
	everyRule []string
	event     rule.Event
	// updated is set if the event updates a pod. Most such events are bindings, whose
	// pod nobody asks about, so versions makes its candidates on demand; nil if broken.
	updated  *cluster.Pod
	versions func() (was, now *cluster.PendingPod)

	cluster   *cluster.Cluster
	forOthers map[string]rule.Hint
	forItself map[string]string
}

func newHints(profile *Profile, was, now cluster.Record) *hints {
	h := &hints{
		profile: profile, everyRule: append(profile.Filters(), profile.PreFilters()...),
		event:     rule.Event{Old: was, New: now},
		forOthers: map[string]rule.Hint{}, forItself: map[string]string{},
	}
	if before, after := h.event.Old.Pod(), h.event.New.Pod(); before != nil && after != nil {
		h.updated = after
		h.versions = sync.OnceValues(func() (was, now *cluster.PendingPod) {
			was, _ = before.PendingPod()
			now, _ = after.PendingPod()
			return was, now
		})
	}
	return h
}

// lookAt starts afresh on a cluster that may have changed.
func (h *hints) lookAt(c *cluster.Cluster) {
	h.cluster = c
	clear(h.forOthers)
	clear(h.forItself)
}

var noHint = rule.Always("the profile has no hint for this rule")

func (h *hints) of(name string) rule.Hint {
	hint, ready := h.forOthers[name]
	if !ready {
		hinter, ok := h.profile.rules[name].(rule.QueueingHinter)
		if !ok {
			return noHint
		}
		hint = hinter.Hint(h.cluster, h.event)
		h.forOthers[name] = hint
	}
	return hint
}

func (h *hints) suspects(rejectedBy []string) []string {
	if len(rejectedBy) == 0 {
		return h.everyRule
	}
	return rejectedBy
}

// reach says whether the event wakes all or none of the pods that these rules
// refused, leaving aside the pod that it updates.
func (h *hints) reach(rejectedBy []string) (everyone, nobody bool) {
	nobody = true
	for _, name := range h.suspects(rejectedBy) {
		hint := h.of(name)
		if hint.WakesAll() {
			return true, false
		}
		nobody = nobody && len(hint) == 0
	}
	return false, nobody
}

func (h *hints) judge(pod *cluster.PendingPod, rejectedBy []string) Wake {
	for _, name := range h.suspects(rejectedBy) {
		var reason string
		if h.updates(pod.Key) && h.profile.rules[name] != nil {
			reason = h.aboutItself(name)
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

func (h *hints) aboutItself(name string) string {
	reason, ready := h.forItself[name]
	if hinter, ok := h.profile.rules[name].(rule.SelfHinter); ok && !ready {
		reason = "the pod changed"
		if was, now := h.versions(); was != nil && now != nil {
			reason = hinter.SelfHint(h.cluster, was, now)
		}
		h.forItself[name] = reason
	}
	return reason
}
