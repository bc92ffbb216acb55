package engine

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/internal/kinds"
)

// WakeUp names rejected pods that are worth another try.
type WakeUp struct {
	Pods  []types.UID
	Cause WakeCause
	// Kind and Version are those of the event behind the wake-up, if it has a version.
	Kind    Kind
	Version string

	// Outdated names pods that still fit nowhere, but whose message would now differ. They stay parked.
	Outdated []types.UID
	// Checks counts the decisions that it took, so that the caller can pace them.
	Checks int
}

// WakeCause says why pods were woken.
type WakeCause string

// The causes.
const (
	// WakeByEvent means that a watch showed the change.
	WakeByEvent WakeCause = "event"
	// WakeByRelease means that a scheduler gave up room or volumes, which no watch shows.
	WakeByRelease WakeCause = "released"
	// WakeUnanswered means that some changes were not judged.
	WakeUnanswered WakeCause = "unanswered"
)

// WakeUps yields the scheduler's rejected pods as changes make them worth another
// try, until ctx ends. It runs the hints of ShouldRequeue, checks the pods that they pick,
// and names a pod once for each rejection. A WakeUp may name none.
func (s *Scheduler) WakeUps(ctx context.Context) iter.Seq[WakeUp] {
	return func(yield func(WakeUp) bool) {
		for ctx.Err() == nil {
			wakeUp, ok := s.nextWakeUp(ctx)
			if (len(wakeUp.Pods) > 0 || wakeUp.Checks > 0) && !yield(wakeUp) {
				return
			}
			if ok {
				continue
			}
			select {
			case <-s.parked.signal:
			case <-ctx.Done():
			}
		}
	}
}

// nextWakeUp judges the oldest change, if there is one.
func (s *Scheduler) nextWakeUp(ctx context.Context) (WakeUp, bool) {
	if pods := s.parked.missedChanges(); len(pods) > 0 {
		return WakeUp{Pods: s.parked.take(pods), Cause: WakeUnanswered}, true
	}
	change, ok := s.parked.nextChange()
	if !ok || isIdle(change.Change) {
		return WakeUp{}, ok
	}
	wakeUp := WakeUp{Cause: WakeByEvent, Kind: cmp.Or(change.New.Kind(), change.Old.Kind()), Version: change.Version}
	if change.Released {
		wakeUp.Cause = WakeByRelease
	}
	var helped []*parkedPod
	for _, group := range s.parked.groups() {
		helped = append(helped, s.helpedBy(ctx, change, group)...)
	}
	if len(helped) == 0 {
		return WakeUp{}, true
	}
	checks := recheck{s, map[recheckKey]recheckResult{}}
	wake, outdated := checks.sort(ctx, helped)
	wakeUp.Pods = s.parked.take(wake)
	for _, parked := range outdated {
		wakeUp.Outdated = append(wakeUp.Outdated, parked.pod.UID)
	}
	wakeUp.Checks = len(checks.results)
	return wakeUp, true
}

// isIdle reports whether an update left the trimmed object as it was, as a node's
// heartbeat does. The cluster itself passes over such updates of pods.
func isIdle(change cluster.Change) bool {
	return change.Old.Exists() && change.New.Exists() && change.New.Kind() != kinds.Pod &&
		!kinds.Changed(change.Old.Object(), change.New.Object())
}

// helpedBy lists the pods of a group that may fit after a change.
func (s *Scheduler) helpedBy(ctx context.Context, change numberedChange, group rejectors) (helped []*parkedPod) {
	if change.Released && !change.Old.Exists() {
		pods := s.parked.members(group, change.number)
		return slices.DeleteFunc(pods, func(p *parkedPod) bool {
			if change.Devices {
				return !p.pod.MayUseDevices()
			}
			return len(p.pod.PVCs) == 0
		})
	}
	rules := strings.Fields(group.rules)
	h := newHints(group.profile, change.Old, change.New)
	var nobody bool
	// Steps fail only when ctx ends, and the wake-ups with it.
	_ = s.engine.inSteps(ctx, h, 1, func(int) { _, nobody = h.wakesAllOrNone(rules) })

	var pods []*parkedPod
	if !nobody {
		pods = s.parked.members(group, change.number)
	} else if updated := change.New.Pod(); updated != nil {
		if itself := s.parked.find(updated.UID, change.number); itself != nil && itself.rejectors == group {
			pods = append(pods, itself)
		}
	}
	_ = s.engine.inSteps(ctx, h, len(pods), func(i int) {
		if h.judge(latestVersion(h.cluster, pods[i].pod), rules).Requeue {
			helped = append(helped, pods[i])
		}
	})
	return helped
}

// latestVersion returns pod as the watch has it, which may have changed in a way that did not wake it.
func latestVersion(c *cluster.Cluster, pod *PendingPod) *PendingPod {
	stored := c.Lookup(kinds.Pod, pod.Key)
	if !stored.Exists() || stored.Pod().UID != pod.UID || !kinds.Newer(stored.Version(), pod.Version) {
		return pod
	}
	return cmp.Or(stored.Pod().Pending(), pod)
}
