// Package observe follows a cluster's own scheduler with read access alone, and
// reviews each of its bindings and refusals.
//
// It cannot ask that scheduler what it saw. So it replays the cluster's events a few
// seconds late, and reports an objection only if no order of the events around it explains it.
package observe

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"

	"github.com/berth-sched/berth/engine"
	"github.com/berth-sched/berth/internal/kinds"
	"github.com/berth-sched/berth/server/watch"
)

// The defaults of Options.
const (
	DefaultDelay = 5 * time.Second
	// DefaultParkedAfter is three times kube-scheduler's longest backoff.
	DefaultParkedAfter = 30 * time.Second
)

const tick = 100 * time.Millisecond

// Options configure an Observer.
type Options struct {
	// Profiles are the scheduler's, by name. Other schedulers' pods are not reviewed.
	Profiles map[string]*engine.Profile
	// Delay is how long a review waits for later events, and how far apart two watches may be.
	Delay time.Duration
	// ParkedAfter is how long a refused pod must fit before it is reported.
	ParkedAfter time.Duration
	// Log hears of each finding. It defaults to slog.Default().
	Log *slog.Logger
}

// Observer reviews a scheduler. It is a Prometheus collector, and safe for concurrent use.
type Observer struct {
	*results
	options Options
	live    *engine.Engine
	watcher *watch.Watcher

	mu sync.Mutex
	// arrived holds the events that Run has yet to take. gap says that some are missing.
	arrived []event
	gap     bool
}

// New prepares an Observer. It makes no request before Run.
func New(cluster *rest.Config, options Options) (*Observer, error) {
	options.Delay = cmp.Or(options.Delay, DefaultDelay)
	options.ParkedAfter = cmp.Or(options.ParkedAfter, DefaultParkedAfter)
	options.Log = cmp.Or(options.Log, slog.Default())
	o := &Observer{results: newResults(options.Log), options: options, live: engine.New()}
	for _, profile := range options.Profiles {
		o.summary.KubernetesVersion = profile.Features().Version // the same for all
	}
	var err error
	o.watcher, err = watch.New(cluster, o.live, watch.Options{Logger: options.Log, OnEvent: o.onEvent, OnList: o.onList})
	return o, err
}

// Run observes until ctx ends. Call it once.
func (o *Observer) Run(ctx context.Context) {
	var watching sync.WaitGroup
	defer watching.Wait()
	watching.Go(func() { o.watcher.Run(ctx) })

	// Reviews are short, and the last ones are made after ctx has ended.
	reviewCtx := context.WithoutCancel(ctx)
	var r *replay
	step := func(last bool) {
		ready := !last && o.watcher.Ready()
		events, gap := o.take()
		switch {
		case r != nil && ready && !gap:
			r.add(events)
			r.advance(reviewCtx, time.Now())
		case r != nil:
			if !gap {
				r.add(events)
			}
			r.finish(reviewCtx)
			r = nil
		case ready:
			r = newReplay(o.live.Fork(), time.Now(), o.options, o.results)
			o.options.Log.Info("Observing the scheduler")
		}
		o.setObserving(r != nil, time.Now())
	}
	wait.Until(func() { step(false) }, tick, ctx.Done())
	step(true)
}

func (o *Observer) onEvent(record engine.Record, deleted bool) {
	if !decides(record.Kind()) {
		return
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.arrived = append(o.arrived, newEvent(record, deleted, time.Now()))
}

func (o *Observer) onList(kind kinds.Kind) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.gap = o.gap || decides(kind)
}

// decides reports whether objects of kind have a say in where a pod fits.
func decides(kind kinds.Kind) bool {
	info, _ := kinds.Lookup(kind)
	return !info.Is(kinds.Advisory)
}

func (o *Observer) take() (events []event, gap bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	events = o.arrived
	gap = o.gap
	o.arrived = nil
	o.gap = false
	return events, gap
}
