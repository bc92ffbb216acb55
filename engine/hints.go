package engine

import (
	"sync"

	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/engine/internal/profile"
	"github.com/berth-sched/berth/engine/internal/rule"
)

// hints asks a profile's rules about one event, each when it is first needed.
type hints struct {
	profile   *profile.Profile
	rejecters []string
	event     rule.Event
	// updated is the new form of the pod, if the event updates one.
	updated *object.Pod
	// versions parses both forms of that pod. It runs on demand, since most
	// updates are bindings, whose pod nobody asks about.
	versions func() (was, now *object.PendingPod)

	cluster *cluster.Cluster
	// These hold each rule's answer on cluster: for other pods, and for the updated one.
	forOthers map[string]rule.Hint
	forItself map[string]string
}

func newHints(p *Profile, was, now object.Record) *hints {
	h := &hints{
		profile:   p.orDefault(),
		rejecters: p.orDefault().Rejecters(),
		event:     rule.Event{Old: was, New: now},
		forOthers: map[string]rule.Hint{},
		forItself: map[string]string{},
	}
	before, after := h.event.Old.Pod(), h.event.New.Pod()
	if before != nil && after != nil {
		h.updated = after
		h.versions = sync.OnceValues(func() (was, now *object.PendingPod) {
			was = before.PendingPod().Under(&h.profile.Features)
			now = after.PendingPod().Under(&h.profile.Features)
			return was, now
		})
	}
	return h
}

// reset starts afresh on a cluster that may have changed.
func (h *hints) reset(c *cluster.Cluster) {
	h.cluster = c
	clear(h.forOthers)
	clear(h.forItself)
}

var noHint = rule.Always("the profile has no hint for this rule")

// of returns the named rule's hint for pods other than the updated one.
func (h *hints) of(name string) rule.Hint {
	hint, ready := h.forOthers[name]
	if ready {
		return hint
	}
	hinter, ok := h.profile.Rule(name).(rule.QueueingHinter)
	if !ok {
		return noHint
	}
	hint = hinter.Hint(h.cluster, h.event)
	h.forOthers[name] = hint
	return hint
}

// orAll returns rejectedBy, or if that is empty all the rules that could be meant.
func (h *hints) orAll(rejectedBy []string) []string {
	if len(rejectedBy) == 0 {
		return h.rejecters
	}
	return rejectedBy
}

// wakesAllOrNone says whether the event wakes all or none of the pods that these rules
// rejected, leaving aside the pod that it updates.
func (h *hints) wakesAllOrNone(rejectedBy []string) (everyone, nobody bool) {
	nobody = true
	for _, name := range h.orAll(rejectedBy) {
		hint := h.of(name)
		if hint.WakesAll() {
			return true, false
		}
		nobody = nobody && len(hint) == 0
	}
	return false, nobody
}

// judge says whether the event wakes one pod that these rules rejected.
func (h *hints) judge(pod *object.PendingPod, rejectedBy []string) Wake {
	pod = pod.Under(&h.profile.Features)
	for _, name := range h.orAll(rejectedBy) {
		var reason string
		if h.updates(pod.Key) && h.profile.Rule(name) != nil {
			reason = h.aboutItself(name)
		} else {
			reason = h.of(name).Reason(pod)
		}
		if reason != "" {
			return Wake{Requeue: true, Rule: name, Reason: reason}
		}
	}
	return Wake{}
}

func (h *hints) updates(pod cluster.Key) bool { return h.updated != nil && h.updated.Key == pod }

// aboutItself returns the named rule's reason to wake the updated pod, or "".
func (h *hints) aboutItself(name string) string {
	reason, ready := h.forItself[name]
	hinter, ok := h.profile.Rule(name).(rule.SelfHinter)
	if ready || !ok {
		return reason
	}
	reason = "the pod changed"
	was, now := h.versions()
	if was != nil && now != nil {
		reason = hinter.SelfHint(h.cluster, was, now)
	}
	h.forItself[name] = reason
	return reason
}
