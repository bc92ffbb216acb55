package clientshim

import (
	"context"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/backend/queue"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/berth-sched/berth/clientshim/internal/shimmetrics"
)

// The causes of wake-ups that start in the shim. The service names its own.
const (
	// wakeUnanswered is for pods that no service has been watching over.
	wakeUnanswered = "unanswered"
	// wakeInDoubt is for a rejection that may have come from stale state.
	wakeInDoubt = "doubt"
)

// While its active queue is empty kube-scheduler ignores backoff, so a storm of events would retry
// a pod without pause. A wake-up therefore waits at least the pod's backoff divided by idleSpeedUp.
const idleSpeedUp = 10

// wakeEvent makes the queue move pods whatever rejected them, after their backoff.
var wakeEvent = fwk.ClusterEvent{Resource: fwk.WildCard, ActionType: fwk.All, CustomLabel: "BerthWakeUp"}

// hintSource says whose queueing hints wake a rejected pod.
type hintSource uint8

const (
	// stockHints are for the standby's rejections.
	stockHints hintSource = iota
	// bothHints are for those in which Berth's own rules had a part.
	bothHints
	// serviceHints are for the service's. They miss no event, and wake fewer pods in vain.
	serviceHints
)

// waker is the scheduling queue, with the service waking the pods that it rejected.
type waker struct {
	queue.SchedulingQueue
	// ctx ends when the scheduler stops. Timers that are still set then wake nothing.
	ctx                        context.Context
	initialBackoff, maxBackoff time.Duration

	// mu is taken after the queue's lock.
	mu sync.Mutex
	// attempts holds the latest cycle of each pod that is in one, or was rejected and has not been woken.
	attempts map[types.UID]*attempt
}

// attempt is one scheduling cycle of a pod.
type attempt struct {
	uid       types.UID
	hints     hintSource
	notBefore time.Time
	// parked is set once the cycle has ended in a rejection.
	parked bool
}

// MoveAllToActiveOrBackoffQueue keeps kube-scheduler's hints off the pods that the service wakes.
func (w *waker) MoveAllToActiveOrBackoffQueue(
	logger klog.Logger, event fwk.ClusterEvent, was, now any, preCheck queue.PreEnqueueCheck,
) {
	w.SchedulingQueue.MoveAllToActiveOrBackoffQueue(logger, event, was, now, func(pod *corev1.Pod) bool {
		w.mu.Lock()
		a := w.attempts[pod.UID]
		byService := a != nil && a.hints == serviceHints
		w.mu.Unlock()
		return !byService && (preCheck == nil || preCheck(pod))
	})
}

// begin notes that a pod's cycle starts. Its answer will reflect every wake-up so far.
func (w *waker) begin(pod *framework.QueuedPodInfo) {
	const maxDoublings = 16
	backoff := min(w.initialBackoff<<min(pod.UnschedulableCount, maxDoublings), w.maxBackoff)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.remove(pod.Pod.UID)
	w.attempts[pod.Pod.UID] = &attempt{uid: pod.Pod.UID, notBefore: time.Now().Add(backoff / idleSpeedUp)}
}

func (w *waker) useHints(uid types.UID, hints hintSource) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if a := w.attempts[uid]; a != nil {
		a.hints = hints
	}
}

func (w *waker) park(uid types.UID) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if a := w.attempts[uid]; a != nil && !a.parked {
		a.parked = true
		shimmetrics.Parked.Inc()
	}
}

// forget is for a pod that has a node or is gone.
func (w *waker) forget(uid types.UID) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.remove(uid)
}

func (w *waker) remove(uid types.UID) {
	if a := w.attempts[uid]; a != nil && a.parked {
		shimmetrics.Parked.Dec()
	}
	delete(w.attempts, uid)
}

// find returns the latest attempts of pods.
func (w *waker) find(uids ...string) (found []*attempt) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, uid := range uids {
		if a := w.attempts[types.UID(uid)]; a != nil {
			found = append(found, a)
		}
	}
	return found
}

// retryLater wakes a pod, event or not, if its present cycle rejects it.
func (w *waker) retryLater(uid types.UID) {
	attempts := w.find(string(uid))
	time.AfterFunc(confirmAfter, func() { w.wake(attempts, wakeInDoubt) })
}

// streamChanged wakes the pods that no service would. When a stream ends, those are the pods that counted on
// its wake-ups, and any that is in its cycle. When one opens, they are the standby's rejections, since
// kube-scheduler's hints may have missed an event.
func (w *waker) streamChanged(connected bool) {
	var attempts []*attempt
	w.mu.Lock()
	for _, a := range w.attempts {
		lost := !connected && (a.hints != stockHints || !a.parked)
		unwatched := connected && a.hints != serviceHints && a.parked
		if lost || unwatched {
			attempts = append(attempts, a)
		}
	}
	w.mu.Unlock()
	w.wake(attempts, wakeUnanswered)
}

// wake moves pods out of the unschedulable pool, unless they have had a later attempt.
// For one that is still in its cycle, the queue keeps the event.
func (w *waker) wake(attempts []*attempt, cause string) {
	if w.ctx.Err() != nil {
		return
	}
	var later []*attempt
	due := sets.New[types.UID]()
	now := time.Now()
	w.mu.Lock()
	for _, a := range attempts {
		switch {
		case w.attempts[a.uid] != a: // superseded
		case a.notBefore.After(now):
			later = append(later, a)
		default:
			due.Insert(a.uid)
			w.remove(a.uid)
		}
	}
	w.mu.Unlock()

	if len(later) > 0 {
		// Each move passes over all parked pods, so moves are spaced out.
		const minDelay = 10 * time.Millisecond
		first := slices.MinFunc(later, func(a, b *attempt) int { return a.notBefore.Compare(b.notBefore) })
		time.AfterFunc(max(first.notBefore.Sub(now), minDelay), func() { w.wake(later, cause) })
	}
	if due.Len() > 0 {
		shimmetrics.WakeUps.WithLabelValues(cause).Add(float64(due.Len()))
		isDue := func(pod *corev1.Pod) bool { return due.Has(pod.UID) }
		w.SchedulingQueue.MoveAllToActiveOrBackoffQueue(klog.FromContext(w.ctx), wakeEvent, nil, nil, isDue)
	}
}
