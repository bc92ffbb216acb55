package observe

import (
	"context"
	"errors"
	"time"

	"github.com/berth-sched/berth/engine"
	"github.com/berth-sched/berth/internal/kinds"
)

const (
	// maxHistory bounds the past events that are kept, and with them the cost of an objection.
	maxHistory = 20_000
	// minHistory is how far back they must reach to judge a pod that has waited for longer.
	minHistory = time.Minute
	// maxBacklog is how late a replay may run before it stops looking into objections.
	maxBacklog = 30 * time.Second
)

// replay applies an unbroken run of events to an engine of its own, late, and reviews the decisions among them.
type replay struct {
	options Options
	results *results
	engine  *engine.Engine
	finder  *decisionFinder
	parked  parkedPods
	// forkedAt has the versions of the events that the engine began with.
	forkedAt map[kinds.Kind]string

	// past holds every event since knownSince that changed something.
	past, future []event
	knownSince   time.Time
}

func newReplay(state *engine.Engine, now time.Time, options Options, results *results) *replay {
	return &replay{
		options:    options,
		results:    results,
		engine:     state,
		finder:     newDecisionFinder(state, options.Profiles),
		forkedAt:   state.Store().Stats().Versions,
		knownSince: now,
	}
}

func (r *replay) add(events []event) {
	for _, e := range events {
		if kinds.Newer(e.version, r.forkedAt[e.kind]) {
			r.future = append(r.future, r.finder.follow(e)...)
		}
	}
}

// advance applies the events that are old enough.
func (r *replay) advance(ctx context.Context, now time.Time) {
	due := now.Add(-r.options.Delay)
	for len(r.future) > 0 && !r.future[0].at.After(due) {
		r.applyNext(ctx, due.Sub(r.future[0].at) < maxBacklog && time.Since(now) < maxBacklog)
	}
	r.findParked(ctx, due)
}

// finish applies the rest. What came after them is not known, so objections to them prove nothing.
func (r *replay) finish(ctx context.Context) {
	for len(r.future) > 0 {
		r.applyNext(ctx, false)
	}
}

func (r *replay) applyNext(ctx context.Context, lookIntoObjections bool) {
	e := r.future[0]
	r.future = r.future[1:]
	if e.decision != nil {
		r.review(ctx, e, lookIntoObjections)
	}
	e.was = r.swap(e, e.now)
	if e.kind == kinds.Pod && e.was.Pod() == r.engine.Store().Lookup(e.kind, e.key).Pod() {
		return // only its status changed
	}
	r.past = append(r.past, e)
	if len(r.past) > maxHistory {
		r.knownSince = r.past[0].at
		r.past = r.past[1:]
	}
}

// swap makes record the state of e's object, and returns what it replaced.
func (r *replay) swap(e event, record engine.Record) engine.Record {
	was := r.engine.Store().Lookup(e.kind, e.key)
	if record.Exists() {
		r.engine.Put(record)
	} else if was.Exists() {
		r.engine.Delete(was)
	}
	return was
}

func (r *replay) review(ctx context.Context, e event, lookIntoObjections bool) {
	d := e.decision
	if d.query.Profile == nil {
		r.results.passOver(d)
		return
	}
	review, err := r.opinionOf(ctx, d)
	var outcome Outcome
	switch {
	case errors.Is(err, engine.ErrNotModelled), d.node == "" && !refusalsAreModelled(d.query):
		outcome = NotModelled
	case err != nil:
		outcome = Unanswered
	case review.Objection == "":
		outcome = Agreed
	case !lookIntoObjections:
		outcome = Unanswered
	case r.raced(ctx, e, review):
		outcome = Raced
	case r.knownSince.After(d.notBefore) && e.at.Sub(r.knownSince) < minHistory:
		outcome = Unanswered
	case review.Barred:
		outcome = Barred
	default:
		outcome = Disagreed
	}
	r.results.reviewed(d, outcome, review.Objection, e.at)
}

// opinionOf reviews d in the engine's present state.
func (r *replay) opinionOf(ctx context.Context, d *decision) (engine.Review, error) {
	review, err := r.engine.Inspector().Review(ctx, d.query, d.node)
	if errors.Is(err, engine.ErrNotFound) {
		return engine.Review{Objection: err.Error()}, nil
	}
	return review, err
}

// refusalsAreModelled is false if a scheduler may rightly refuse q's pod although it fits.
func refusalsAreModelled(q engine.Query) bool {
	return len(q.Profile.Foreign()) == 0 && q.Pod.Object.Spec.SchedulingGroup == nil
}
