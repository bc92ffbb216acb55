package clientshim

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/backend/queue"

	"github.com/berth-sched/berth/clientshim/internal/shimmetrics"
	"github.com/berth-sched/berth/internal/kinds"
	berthv1 "github.com/berth-sched/berth/proto/berth/v1"
)

// The causes of wake-ups that start in the shim. The service names its own.
const (
	// wakeUnanswered is for pods that no service has been watching over.
	wakeUnanswered = "unanswered"
	// wakeInDoubt is for a rejection that may have come from stale state.
	wakeInDoubt = "doubt"
)

// wakeEvent makes the queue move pods whatever rejected them, after their backoff.
var wakeEvent = fwk.ClusterEvent{Resource: fwk.WildCard, ActionType: fwk.All, CustomLabel: "BerthWakeUp"}

// waker sends rejected pods back to the queue. kube-scheduler's queueing hints do too,
// for its own plugins; the service adds the events that those miss, and Berth's own rules.
type waker struct {
	logger klog.Logger
	queue  queue.SchedulingQueue

	mu sync.Mutex
	// attempts holds the latest cycle of each pod that is in one or was rejected.
	attempts map[types.UID]*attempt
}

type attempt struct {
	uid types.UID
	// parked is set once the cycle has ended in a rejection, and byService if that needs the service's wake-ups.
	parked, byService bool
}

func newWaker(ctx context.Context, queue queue.SchedulingQueue) *waker {
	return &waker{logger: klog.FromContext(ctx), queue: queue, attempts: map[types.UID]*attempt{}}
}

// begin notes that a pod's cycle starts. Its answer will reflect every wake-up so far.
func (w *waker) begin(uid types.UID) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.remove(uid)
	w.attempts[uid] = &attempt{uid: uid}
}

func (w *waker) dependsOnService(uid types.UID) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if a := w.attempts[uid]; a != nil {
		a.byService = true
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

// wakeAll wakes the pods for which test holds.
func (w *waker) wakeAll(test func(*attempt) bool) {
	w.mu.Lock()
	attempts := slices.DeleteFunc(slices.Collect(maps.Values(w.attempts)), func(a *attempt) bool { return !test(a) })
	w.mu.Unlock()
	w.wake(attempts, wakeUnanswered)
}

// wake passes over pods that have been tried again since. For one that is still in its cycle, the queue keeps the event.
func (w *waker) wake(attempts []*attempt, cause string) {
	uids := sets.New[types.UID]()
	w.mu.Lock()
	for _, a := range attempts {
		if w.attempts[a.uid] == a {
			uids.Insert(a.uid)
			w.remove(a.uid)
		}
	}
	w.mu.Unlock()
	if uids.Len() == 0 {
		return
	}
	shimmetrics.WakeUps.WithLabelValues(cause).Add(float64(uids.Len()))
	w.queue.MoveAllToActiveOrBackoffQueue(w.logger, wakeEvent, nil, nil, func(pod *corev1.Pod) bool { return uids.Has(pod.UID) })
}

// listener is the shim as its stream sees it.
type listener struct {
	ctx context.Context
	*Shim
}

func (l listener) Synced(kind kinds.Kind) string { return l.events.synced(kind) }

// Connected has the pods that a lost stream watched over tried again. A new stream
// gets to see all rejected pods, since kube-scheduler's hints may have missed an event.
func (l listener) Connected(connected bool) {
	if l.ctx.Err() == nil {
		l.waker.wakeAll(func(a *attempt) bool { return a.byService || connected && a.parked })
	}
}

// WakeUp waits for the scheduler to see the event too, or its check of the node would overrule the retry.
func (l listener) WakeUp(wakeUp *berthv1.WakeUp) {
	attempts := l.waker.find(wakeUp.GetUids()...)
	go func() {
		_ = wait.PollUntilContextTimeout(l.ctx, time.Millisecond, l.service.WatchTimeout(), true, func(context.Context) (bool, error) {
			return l.events.hasHandled(kinds.Kind(wakeUp.GetKind()), wakeUp.GetResourceVersion()), nil
		})
		l.waker.wake(attempts, wakeUp.GetCause())
	}()
}
