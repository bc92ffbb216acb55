// Package watch fills an engine from a live cluster: once with Load, or
// continuously with a Watcher.
package watch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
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
	// OnEvent hears of each event once the engine has it, and OnList of each list,
	// which may hide events. They are called on each kind's goroutine.
	OnEvent func(record engine.Record, deleted bool)
	OnList  func(kinds.Kind)
}

var (
	errNotSynced = errors.New("the cache is not in sync with the cluster")
	errRebuild   = errors.New("a rebuild was requested")
)

// Watcher keeps an engine up to date with a cluster. It is safe for concurrent use.
//
// It works in generations. Each lists every kind from scratch, then watches until
// the engine's state can no longer be trusted.
type Watcher struct {
	options    Options
	engine     *engine.Engine
	reflectors map[kinds.Kind]*kindReflector
	maxSilence time.Duration
	// announced is the readiness that OnChange last heard. Only Run touches it.
	announced bool
	// unlisted is what the engine was last told. Only Run touches it.
	unlisted []kinds.Kind
	// settled says that each Advisory kind is in sync, or refused.
	settled atomic.Bool

	mu    sync.Mutex
	ready bool
	// synced is whether this generation has ever been ready.
	synced bool
	// endGeneration is nil once it has been called.
	endGeneration context.CancelFunc
	// runningAt is when this process was last seen to run.
	runningAt time.Time
}

// New prepares a Watcher. It makes no request before Run.
func New(config *rest.Config, e *engine.Engine, options Options) (*Watcher, error) {
	options.Logger = cmp.Or(options.Logger, slog.Default())
	options.Grace = cmp.Or(options.Grace, DefaultGrace)
	config = rest.CopyConfig(config)
	config.Timeout = 0 // It would cut every watch short.
	clients, err := newClients(config)
	if err != nil {
		return nil, err
	}
	w := &Watcher{
		options:    options,
		engine:     e,
		reflectors: map[kinds.Kind]*kindReflector{},
		maxSilence: defaultMaxSilence,
	}
	for _, client := range clients {
		w.reflectors[client.Kind] = &kindReflector{watcher: w, client: client}
	}
	return w, nil
}

// Run watches until ctx ends, logging and retrying every failure. Once it has
// returned, nothing more is written to the engine. Call it once.
func (w *Watcher) Run(ctx context.Context) {
	for ctx.Err() == nil {
		w.runGeneration(ctx)
	}
}

// Ready reports whether the engine holds the whole cluster and is keeping up:
// every kind that decisions read has been listed since the last outage of the API
// server, and none has been without a watch for the grace.
func (w *Watcher) Ready() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.ready
}

// Settle gives the kinds that only simulations read the grace to be listed, since Ready
// does not wait for them. The engine knows of those that are still missing.
func (w *Watcher) Settle(ctx context.Context) {
	settled := func(context.Context) (bool, error) { return w.settled.Load(), nil }
	_ = wait.PollUntilContextTimeout(ctx, minWatchAge, max(w.options.Grace, DefaultGrace), true, settled)
}

// Verify returns an error unless the engine's resource versions can be compared
// with those of a client that has just listed the cluster. It asks the API server,
// since a watch from before a restore of etcd may still look open.
func (w *Watcher) Verify(ctx context.Context) error {
	w.restartIfPaused()
	if !w.Ready() {
		return errNotSynced
	}
	// One kind is enough, since a restore takes them all back.
	if err := w.reflectors[kinds.Pod].verify(ctx); err != nil {
		return fmt.Errorf("checking the cache against the cluster: %w", err)
	}
	if !w.Ready() {
		return errNotSynced
	}
	return nil
}

// Rebuild drops the watches and lists everything afresh, for when the engine's
// state has proved wrong. Ready is false from its return until that is done.
// Calls until then join the rebuild, so that a run of them cannot starve it.
func (w *Watcher) Rebuild() { w.restartIfSynced(errRebuild) }

// LastHeard returns when each kind's latest list, event or bookmark was applied,
// leaving out kinds not yet listed. An API server sends a bookmark about once a
// minute, so a quiet kind's time is that old at most.
func (w *Watcher) LastHeard() map[kinds.Kind]time.Time {
	times := make(map[kinds.Kind]time.Time, len(w.reflectors))
	for kind, r := range w.reflectors {
		if at := r.status.lastHeard(); !at.IsZero() {
			times[kind] = at
		}
	}
	return times
}

// silent reports whether nothing has been heard of any kind for longer than a restore takes.
func (w *Watcher) silent() bool {
	for _, at := range w.LastHeard() {
		if time.Since(at) <= w.maxSilence {
			return false
		}
	}
	return true
}

// restart ends this generation. Ready is false from its return until the next has synced.
func (w *Watcher) restart(cause error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.restartLocked(cause)
}

// restartIfSynced spares a generation that is still listing, so that a lasting
// fault of one kind cannot have all the others listed over and over.
func (w *Watcher) restartIfSynced(cause error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.synced {
		w.restartLocked(cause)
	}
}

// restartIfPaused catches an outage that came and went while this process did not run.
func (w *Watcher) restartIfPaused() {
	w.mu.Lock()
	defer w.mu.Unlock()
	now := time.Now()
	if pause := now.Sub(w.runningAt); pause > w.maxSilence {
		w.restartLocked(fmt.Errorf("%w: this process was paused for %v", errOutage, pause.Round(time.Second)))
	}
	w.runningAt = now
}

func (w *Watcher) restartLocked(cause error) {
	if w.endGeneration == nil {
		return
	}
	w.options.Logger.Warn("rebuilding the cache", "cause", cause)
	w.endGeneration()
	w.endGeneration = nil
	w.ready = false
}

// runGeneration lists and watches every kind, until ctx ends or restart is called.
func (w *Watcher) runGeneration(ctx context.Context) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	w.mu.Lock()
	w.endGeneration = cancel
	w.synced = false
	w.runningAt = time.Now()
	w.mu.Unlock()

	var running sync.WaitGroup
	for _, r := range w.reflectors {
		r.status.reset()
		running.Go(func() { r.run(ctx) })
	}
	// On its own, since updateReadiness may wait for the engine to apply a long list, and that is no pause.
	running.Go(func() { wait.Until(w.restartIfPaused, minWatchAge, ctx.Done()) })
	wait.UntilWithContext(ctx, w.updateReadiness, minWatchAge)
	// The loss of readiness is announced before the next generation changes the engine.
	w.updateReadiness(ctx)
	running.Wait()
}

// updateReadiness brings Ready up to date and announces a change.
func (w *Watcher) updateReadiness(ctx context.Context) {
	w.updateUnlisted()
	// Under the lock, an outage comes either before the statuses are read, or after synced is set.
	w.mu.Lock()
	now := time.Now()
	var behind []string
	for _, r := range w.reflectors {
		needed := !r.client.Is(kinds.Simulation) && !r.status.isRefused()
		// A kind may have caught up since the engine was told that it is missing.
		if needed && (!r.status.inSync(now, w.options.Grace) || slices.Contains(w.unlisted, r.client.Kind)) {
			behind = append(behind, r.client.resource())
		}
	}
	ready := len(behind) == 0 && ctx.Err() == nil
	w.ready = ready
	w.synced = w.synced || ready
	w.mu.Unlock()

	if ready == w.announced {
		return
	}
	w.announced = ready
	if ready {
		w.options.Logger.Info("the cache is in sync with the cluster")
	} else if ctx.Err() == nil {
		slices.Sort(behind)
		w.options.Logger.Warn("not ready: lost the watch", "resources", behind)
	}
	if w.options.OnChange != nil {
		w.options.OnChange(ready)
	}
}

// updateUnlisted tells the engine which Advisory and Devices kinds are out of sync.
func (w *Watcher) updateUnlisted() {
	var unlisted []kinds.Kind
	settled := true
	for _, info := range kinds.All {
		status := &w.reflectors[info.Kind].status
		if info.Is(kinds.Advisory|kinds.Devices) && !status.inSync(time.Now(), w.options.Grace) {
			unlisted = append(unlisted, info.Kind)
			settled = settled && status.isRefused()
		}
	}
	if !slices.Equal(unlisted, w.unlisted) {
		w.unlisted = unlisted
		w.engine.Store().SetUnlisted(unlisted...)
	}
	w.settled.Store(settled)
}
