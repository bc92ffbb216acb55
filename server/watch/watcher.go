// Package watch fills an engine from a live cluster: once with Load, or
// continuously with a Watcher.
package watch

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"k8s.io/client-go/rest"

	"github.com/berth-sched/berth/engine"
	"github.com/berth-sched/berth/internal/kinds"
)

// DefaultGrace covers the routine renewal of a watch and a move to another API server.
const DefaultGrace = 5 * time.Second

// Options tune a Watcher. The zero value is ready to use.
type Options struct {
	// Logger defaults to slog.Default().
	Logger *slog.Logger
	// Grace is how long a kind may be without a watch before the Watcher stops
	// being ready. It defaults to DefaultGrace.
	Grace time.Duration
	// OnChange hears of each change of readiness, in order, on Run's goroutine.
	OnChange func(ready bool)
}

// Watcher keeps an engine up to date with a cluster. It is safe for concurrent use.
type Watcher struct {
	options   Options
	followers []*follower
	// announced is the readiness that OnChange last heard. Only Run touches it.
	announced bool

	mu    sync.Mutex
	ready bool
	// restart ends the present watches. It is nil until they have once been ready.
	restart context.CancelFunc
}

// New prepares a Watcher. It makes no request before Run.
func New(config *rest.Config, e *engine.Engine, options Options) (*Watcher, error) {
	options.Logger = cmp.Or(options.Logger, slog.Default())
	options.Grace = cmp.Or(options.Grace, DefaultGrace)
	config = rest.CopyConfig(config)
	config.Timeout = 0 // It would cut every watch short.
	sources, err := sourcesFor(config)
	if err != nil {
		return nil, err
	}
	w := &Watcher{options: options}
	for _, source := range sources {
		w.followers = append(w.followers, &follower{source: source, store: store{source.Kind, e, &pulse{}}, log: options.Logger})
	}
	return w, nil
}

// Run watches until ctx ends, logging and retrying every failure. Once it has
// returned, nothing more is written to the engine. Call it once.
func (w *Watcher) Run(ctx context.Context) {
	for ctx.Err() == nil {
		w.follow(ctx)
	}
}

// Ready reports whether the engine holds the whole cluster and is keeping up:
// every kind has been listed, and none has been without a watch for the grace.
func (w *Watcher) Ready() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.ready
}

// Verify returns an error unless the engine's resource versions can be compared
// with those of a client that has just listed the cluster.
func (w *Watcher) Verify(context.Context) error {
	if !w.Ready() {
		return errors.New("the cache is not in sync with the cluster")
	}
	return nil
}

// Rebuild drops the watches and lists everything afresh, for when the engine's
// state has proved wrong. Ready is false from its return until that is done.
// Calls until then join the rebuild, so that a run of them cannot starve it.
func (w *Watcher) Rebuild() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.restart != nil {
		w.options.Logger.Warn("rebuilding the cache")
		w.restart()
		w.ready, w.restart = false, nil
	}
}

// LastHeard returns when each kind's latest list, event or bookmark was applied,
// leaving out kinds not yet listed. An API server sends a bookmark about once a
// minute, so a quiet kind's time is that old at most.
func (w *Watcher) LastHeard() map[kinds.Kind]time.Time {
	times := make(map[kinds.Kind]time.Time, len(w.followers))
	for _, f := range w.followers {
		if at := f.store.pulse.lastHeard(); !at.IsZero() {
			times[f.source.Kind] = at
		}
	}
	return times
}

// follow runs one generation of watches, until ctx ends or Rebuild is called.
func (w *Watcher) follow(ctx context.Context) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var running sync.WaitGroup
	for _, f := range w.followers {
		f.store.pulse.reset()
		running.Go(func() { f.run(ctx) })
	}
	ticker := time.NewTicker(settle)
	defer ticker.Stop()
	for done := false; !done; {
		select {
		case <-ctx.Done():
			done = true
		case <-ticker.C:
		}
		w.assess(ctx, cancel)
	}
	running.Wait()
}

// assess brings readiness up to date and announces a change.
func (w *Watcher) assess(ctx context.Context, restart context.CancelFunc) {
	var behind []string
	now := time.Now()
	for _, f := range w.followers {
		if !f.store.pulse.sample(now, w.options.Grace) {
			behind = append(behind, f.source.resource())
		}
	}
	// Rebuild cancels under the lock, so its verdict is never overwritten.
	w.mu.Lock()
	ready := len(behind) == 0 && ctx.Err() == nil
	w.ready = ready
	if ready {
		w.restart = restart
	}
	w.mu.Unlock()

	if ready == w.announced {
		return
	}
	w.announced = ready
	if ready {
		w.options.Logger.Info("the cache is in sync with the cluster")
	} else if ctx.Err() == nil {
		w.options.Logger.Warn("not ready: lost the watch", "resources", behind)
	}
	if w.options.OnChange != nil {
		w.options.OnChange(ready)
	}
}
