// Package wake sends refused pods back to the scheduling queue when the service
// says that an event may let them fit. It works off the queue's lock.
package wake

import (
	"context"
	"maps"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/berth-sched/berth/clientshim/internal/link"
	"github.com/berth-sched/berth/clientshim/internal/shimmetrics"
)

// Cause says why a pod was woken.
type Cause string

// The causes.
const (
	// Event means that the service said so.
	Event Cause = "event"
	// Unanswered means that the service could not be asked about an event.
	Unanswered Cause = "unanswered"
	// Released means that the scheduler gave up a placement, which no watch shows.
	Released Cause = "released"
	// Doubt means that the refusal may have come from stale state.
	Doubt Cause = "doubt"
)

const (
	tick = 10 * time.Millisecond
	// With no cycle for this long the queue is empty. kube-scheduler then ignores
	// backoff; here it shrinks to a tenth, which still keeps a pod from spinning.
	idleAfter   = 50 * time.Millisecond
	idleSpeedUp = 10
)

// Options configures a Waker.
type Options struct {
	Link                       *link.Link
	Pods                       corelisters.PodLister
	Activator                  fwk.PodActivator
	InitialBackoff, MaxBackoff time.Duration
}

// Refusal is how a pod's last cycle ended.
type Refusal struct {
	Profile string
	Rules   []string
	// ByStandby says that the standby decided. StockHints adds that kube-scheduler's
	// own hints stand behind all of Rules, so that the pod need not wake just
	// because the service is away.
	ByStandby, StockHints bool
	// Retry wakes the pod after its backoff, event or not.
	Retry bool
}

// Waker is safe for concurrent use.
type Waker struct {
	Options
	signal chan struct{}

	mu sync.RWMutex
	// started is the time of the first cycle, which a follower may await for days.
	started time.Time
	pods    map[types.UID]*parked
	asleep  cohorts
	due     map[types.UID]*parked // woken, and waiting out their backoff
	events  eventLog
	// cycle is the cycle in progress. Events from its start on concern its pod.
	cycle struct {
		open     bool
		began    time.Time
		first    int
		refusals int
		released bool
	}
}

type parked struct {
	Refusal
	pod      *corev1.Pod
	name     string  // with its namespace
	cohort   *cohort // nil once the pod is woken
	at       time.Time
	refusals int
	// since is the first event that the refusal may not reflect.
	since   int
	active  bool // handed to the queue
	recheck time.Time
}

// New returns a Waker that does nothing until Run.
func New(options Options) *Waker {
	return &Waker{Options: options, signal: make(chan struct{}, 1), pods: map[types.UID]*parked{}, asleep: cohorts{}, due: map[types.UID]*parked{}}
}

// Run wakes pods until ctx ends.
func (w *Waker) Run(ctx context.Context) {
	go w.ask(ctx)
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			if pods := w.ripe(); len(pods) > 0 {
				w.Activator.Activate(klog.FromContext(ctx), pods)
			}
		case <-ctx.Done():
			return
		}
	}
}

// Begin notes that pod's cycle starts.
func (w *Waker) Begin(pod *corev1.Pod) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.cycle.open, w.cycle.began, w.cycle.first, w.cycle.refusals, w.cycle.released = true, time.Now(), w.events.end(), 0, false
	if w.started.IsZero() {
		w.started = w.cycle.began
	}
	if p := w.pods[pod.UID]; p != nil {
		w.cycle.refusals = p.refusals
		w.remove(p)
	}
	w.nudge()
}

// End notes that the cycle found a node.
func (w *Waker) End() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.cycle.open = false
	w.nudge()
}

// Park notes that the cycle refused pod.
func (w *Waker) Park(pod *corev1.Pod, refusal Refusal) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.cycle.open = false
	defer w.nudge()
	// The store runs ahead of the handler that calls Drop, so this misses nothing.
	latest, err := w.Pods.Pods(pod.Namespace).Get(pod.Name)
	if err != nil || latest.UID != pod.UID || latest.Spec.NodeName != "" {
		return
	}
	p := &parked{
		Refusal: refusal, pod: pod, name: cache.MetaObjectToName(pod).String(),
		at: time.Now(), refusals: w.cycle.refusals + 1, since: w.cycle.first,
	}
	w.pods[pod.UID] = p
	w.asleep.add(p)
	w.doubtEarlyRefusal(p)
	shimmetrics.Parked.Set(float64(len(w.pods)))
	switch {
	case w.cycle.released && !p.onlyBy(blindToPods):
		w.wake(p, Released)
	case refusal.Retry, Edited(pod, latest):
		w.wake(p, Doubt)
	case p.since < w.events.first:
		w.unanswered(p)
	}
}

// Edited reports whether a pod's spec or labels differ between two versions.
func Edited(was, now *corev1.Pod) bool {
	return was.Generation != now.Generation || !maps.Equal(was.Labels, now.Labels)
}

// Drop forgets a pod that is bound or gone.
func (w *Waker) Drop(uid types.UID) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if p := w.pods[uid]; p != nil {
		w.remove(p)
	}
}

func (w *Waker) remove(p *parked) {
	w.asleep.remove(p)
	delete(w.pods, p.pod.UID)
	delete(w.due, p.pod.UID)
	shimmetrics.Parked.Set(float64(len(w.pods)))
}

// Release wakes the pods that could use room which was freed unseen by any watch.
func (w *Waker) Release() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.cycle.released = true
	for _, c := range w.asleep {
		if !c.onlyBy(blindToPods) {
			for p := range c.pods {
				w.wake(p, Released)
			}
		}
	}
}

// Standing is for queueing hints. activated says that the pod has been handed to
// the queue and has not been tried since, as happens while its evictions keep it
// gated. byStandby names the standby's plugins that refused it.
func (w *Waker) Standing(uid types.UID) (activated bool, byStandby []string) {
	w.mu.RLock()
	defer w.mu.RUnlock()
	p := w.pods[uid]
	if p != nil && p.ByStandby {
		byStandby = p.Rules
	}
	return p != nil && p.active, byStandby
}

func (w *Waker) wake(p *parked, cause Cause) {
	if p.cohort != nil {
		w.asleep.remove(p)
		w.due[p.pod.UID] = p
		shimmetrics.WakeUps.WithLabelValues(string(cause)).Inc()
	}
}

// ripe takes the woken pods whose backoff has passed.
func (w *Waker) ripe() (pods map[string]*corev1.Pod) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.nudge() // a hold may have run out
	now := time.Now()
	idle := !w.cycle.open && now.Sub(w.cycle.began) > idleAfter
	for uid, p := range w.due {
		backoff := min(w.InitialBackoff<<min(p.refusals-1, 16), w.MaxBackoff)
		if idle {
			backoff /= idleSpeedUp
		}
		if now.Sub(p.at) >= backoff {
			if pods == nil {
				pods = map[string]*corev1.Pod{}
			}
			pods[string(uid)], p.active = p.pod, true
			delete(w.due, uid)
		}
	}
	return pods
}
