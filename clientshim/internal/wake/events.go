package wake

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-sched/berth/clientshim/internal/link"
	berthv1 "github.com/berth-sched/berth/proto/berth/v1"
)

const (
	// Beyond either bound, trying the pods again is cheaper than asking about them.
	maxEvents    = 10_000
	maxQuestions = 2_000_000 // events times pods
	batchSize    = 10_000
)

// Object is a Kubernetes object of a built-in kind.
type Object interface{ Marshal() ([]byte, error) }

// Change is one event. Old is nil for an add, New for a delete.
type Change struct {
	Kind     link.Kind
	Old, New Object
	// Only names the one pod that the event can concern, if there is just one.
	Only types.UID
	// Arrival says that a pod took room on a node, and that none was freed.
	Arrival bool
}

// eventLog numbers events, and holds those that some pod has yet to be asked about.
type eventLog struct {
	first   int
	changes []Change
}

func (l *eventLog) end() int { return l.first + len(l.changes) }

func (l *eventLog) dropBefore(number int) {
	if count := number - l.first; count > 0 {
		clear(l.changes[:count])
		l.first, l.changes = number, l.changes[count:]
	}
}

// Observe queues an event. The caller has raised the barrier for it.
func (w *Waker) Observe(change Change) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.pods) == 0 && !w.cycle.open {
		w.events.dropBefore(w.events.end())
		return
	}
	w.events.changes = append(w.events.changes, change)
	w.events.dropBefore(w.events.end() - maxEvents)
	if len(w.pods) > 0 {
		w.nudge()
	}
}

func (w *Waker) nudge() {
	select {
	case w.signal <- struct{}{}:
	default:
	}
}

// ask puts each event to the service, with all the pods that it may concern.
func (w *Waker) ask(ctx context.Context) {
	recheck := time.NewTicker(time.Second)
	defer recheck.Stop()
	for {
		select {
		case <-w.signal:
			if change, batches, found := w.nextEvent(); found {
				w.askAbout(change, batches)
				w.nudge()
			}
		case <-recheck.C:
			w.recheck()
		case <-ctx.Done():
			return
		}
	}
}

// nextEvent takes the oldest event that a sleeping pod has not been asked about,
// with those pods in batches of one profile.
func (w *Waker) nextEvent() (change Change, batches [][]*parked, found bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	oldest, sleeping := w.events.end(), len(w.pods)-len(w.due)
	for _, p := range w.pods {
		switch {
		case p.cause != "":
		case p.next < w.events.first, (w.events.end()-p.next)*sleeping > maxQuestions:
			w.unanswered(p)
			p.next = w.events.end()
		default:
			oldest = min(oldest, p.next)
		}
	}
	if w.cycle.open {
		w.events.dropBefore(min(oldest, w.cycle.first))
	} else {
		w.events.dropBefore(oldest)
	}
	if oldest == w.events.end() {
		return Change{}, nil, false
	}

	change = w.events.changes[oldest-w.events.first]
	open := map[string]int{} // each profile's unfilled batch, counting from one
	for _, p := range w.pods {
		if p.cause != "" || p.next != oldest {
			continue
		}
		if p.next++; !change.concerns(p) {
			continue
		}
		if at := open[p.Profile]; at == 0 || len(batches[at-1]) == batchSize {
			batches = append(batches, nil)
			open[p.Profile] = len(batches)
		}
		batches[open[p.Profile]-1] = append(batches[open[p.Profile]-1], p)
	}
	return change, batches, true
}

func (w *Waker) askAbout(change Change, batches [][]*parked) {
	for _, batch := range batches {
		req := &berthv1.ShouldRequeueRequest{
			Profile: batch[0].Profile,
			Event:   &berthv1.Event{Old: encode(change.Kind, change.Old), New: encode(change.Kind, change.New)},
			Pods:    make([]*berthv1.RefusedPod, len(batch)),
		}
		for i, p := range batch {
			req.Pods[i] = p.question
		}
		resp, _ := w.Link.Call(&berthv1.ScheduleRequest{Call: &berthv1.ScheduleRequest_ShouldRequeue{ShouldRequeue: req}}, link.AllKinds)
		decisions := resp.GetShouldRequeue().GetDecisions()

		w.mu.Lock()
		for i, p := range batch {
			if len(decisions) != len(batch) {
				w.unanswered(p)
			} else if decisions[i].GetRequeue() {
				w.wake(p, Event)
			}
		}
		w.mu.Unlock()
	}
}

// unanswered wakes a pod about which the service could not be asked. One that
// stock's hints look after only has its refusal checked again later, since those
// miss little and a cycle of the standby is slow.
func (w *Waker) unanswered(p *parked) {
	if p.StockHints {
		p.recheck = time.Now()
	} else {
		w.wake(p, Unanswered)
	}
}

func encode(kind link.Kind, object Object) *berthv1.Object {
	if object == nil {
		return nil
	}
	data, _ := object.Marshal() // generated code, which cannot fail
	return &berthv1.Object{Kind: string(kind), Source: &berthv1.Object_Encoded{Encoded: data}}
}
