package wake

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-sched/berth/clientshim/internal/link"
)

const (
	// Beyond either bound, trying the pods again is cheaper than asking about them.
	maxEvents  = 10_000
	maxBacklog = 10_000_000 // events times pods
	// maxHold bounds how long events wait for a cycle to end, since one that fails never says so.
	maxHold = time.Second
)

// Change is one event. Old is nil for an add, New for a delete.
type Change struct {
	Kind     link.Kind
	Old, New link.Object
	// Only names the one pod that the event can concern, if there is just one.
	Only types.UID
	// Arrival says that a pod took room on a node, and that none was freed.
	Arrival bool
}

// eventLog numbers events, and holds those that the service has yet to be asked about.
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
	w.events.changes = append(w.events.changes, change)
	switch {
	case len(w.events.changes) > maxEvents:
		w.skipTo(w.events.end())
	case len(w.asleep) == 0:
		w.skipTo(w.askable())
	}
	w.nudge()
}

// askable is where the events that can be asked about end. Later ones wait for
// the open cycle, which may yet park its pod.
func (w *Waker) askable() int {
	if w.cycle.open && time.Since(w.cycle.began) < maxHold {
		return w.cycle.first
	}
	return w.events.end()
}

// nudge tells ask if it has work.
func (w *Waker) nudge() {
	if len(w.events.changes) > 0 && w.events.first < w.askable() {
		select {
		case w.signal <- struct{}{}:
		default:
		}
	}
}

// skipTo gives up asking about the events before end.
func (w *Waker) skipTo(end int) {
	for _, c := range w.asleep {
		for p := range c.pods {
			if p.since < end {
				w.unanswered(p)
			}
		}
	}
	w.events.dropBefore(end)
}

// nextEvent takes the oldest event, with the questions that it raises.
func (w *Waker) nextEvent() (change Change, questions []*question) {
	w.mu.Lock()
	defer w.mu.Unlock()
	defer w.nudge()
	number, end := w.events.first, w.askable()
	if number >= end {
		return Change{}, nil
	}
	change = w.events.changes[0]
	var concerned []*parked
	if change.Only == "" {
		concerned = w.asleep.concerned(change)
	} else if p := w.pods[change.Only]; p != nil && p.cohort != nil {
		concerned = []*parked{p}
	}
	concerned = slices.DeleteFunc(concerned, func(p *parked) bool { return p.since > number })
	if (end-number)*len(concerned) > maxBacklog {
		w.skipTo(end)
		return Change{}, nil
	}
	w.events.dropBefore(number + 1)
	return change, questionsAbout(concerned)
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
