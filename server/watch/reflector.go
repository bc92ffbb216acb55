package watch

import (
	"context"
	"math"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apimachinery/pkg/util/wait"
	apiwatch "k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/clock"
	"k8s.io/utils/ptr"
)

// logInterval spaces out the log lines about one lasting fault.
const logInterval = time.Minute

// backoff is shorter than client-go's, which reaches a minute: a replica is out
// of service for as long as it waits.
func backoff(limit time.Duration) *wait.Backoff {
	return &wait.Backoff{Duration: 100 * time.Millisecond, Factor: 2, Jitter: 1, Cap: limit, Steps: math.MaxInt32}
}

// kindReflector keeps one kind up to date in the engine.
type kindReflector struct {
	watcher *Watcher
	client  kindClient
	status  syncStatus

	// listed is whether this run has applied a list. Until then the engine's
	// version of the kind may be from before a restore that is already known.
	listed bool
	// interrupted is set from an outage until the next list begins to arrive.
	interrupted atomic.Bool

	loggedReason metav1.StatusReason
	loggedAt     time.Time
}

// run lists from scratch, then watches and relists until ctx ends.
func (r *kindReflector) run(ctx context.Context) {
	r.listed = false
	ctx = onOutage(ctx, r.interrupt)
	// The loop is here because client-go's own hides its errors.
	delay := backoff(8*time.Second).DelayWithReset(clock.RealClock{}, time.Minute)
	_ = delay.Until(ctx, true, true, func(ctx context.Context) (bool, error) {
		r.listAndWatch(ctx)
		return false, nil
	})
}

// listAndWatch lists once, and watches for as long as the watch can be resumed.
func (r *kindReflector) listAndWatch(ctx context.Context) {
	api := &cache.ListWatch{ListWithContextFunc: r.list, WatchFuncWithContext: r.watch}
	// A reflector that had listed before would ask for its last version or a later
	// one, which a restored cluster may not have.
	reflector := cache.NewReflectorWithOptions(api, r.client.New(), store{r}, cache.ReflectorOptions{
		Name: r.client.resource(),
		// Between attempts to connect, which cost the API server next to nothing.
		Backoff: backoff(time.Second),
	})
	err := reflector.ListAndWatchWithContext(ctx)
	switch {
	case err == nil, ctx.Err() != nil:
	case r.client.notServed(err):
		r.watcher.engine.Store().Replace(r.client.Kind, nil, "")
		r.status.foundNotServed()
	case r.client.refused(err):
		r.watcher.engine.Store().Replace(r.client.Kind, nil, "")
		isNews := r.status.foundRefused()
		if isNews {
			r.watcher.options.Logger.Warn("answers leave this resource out until Berth can list and watch it",
				"resource", r.client.resource(), "error", err)
		}
	default:
		r.logFailure(err)
	}
}

func (r *kindReflector) list(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
	page, err := r.client.list(ctx, options)
	if err == nil && options.Continue == "" {
		r.interrupted.Store(false)
	}
	return page, err
}

// watch opens a watch whose beginning and end show in the status.
func (r *kindReflector) watch(ctx context.Context, options metav1.ListOptions) (apiwatch.Interface, error) {
	listing := ptr.Deref(options.SendInitialEvents, false)
	open := r.resumeWatch
	if listing {
		open = r.streamList
	}
	stream, err := open(ctx, options)
	if err != nil {
		// client-go retries these two without returning.
		if utilnet.IsConnectionRefused(err) || apierrors.IsTooManyRequests(err) {
			r.logFailure(err)
		}
		return nil, err
	}
	r.status.watchOpened(listing)
	return trackedWatch{stream, sync.OnceFunc(r.status.watchClosed)}, nil
}

func (r *kindReflector) streamList(ctx context.Context, options metav1.ListOptions) (apiwatch.Interface, error) {
	stream, err := r.client.watch(ctx, options)
	if err == nil {
		r.interrupted.Store(false)
	}
	return stream, err
}

// resumeWatch continues from the engine's version, unless etcd may have been restored since.
func (r *kindReflector) resumeWatch(ctx context.Context, options metav1.ListOptions) (apiwatch.Interface, error) {
	if r.interrupted.Load() {
		return nil, errOutage
	}
	ctx = onNewConnection(ctx, func() {
		if r.watcher.silent() {
			r.interrupt(errOutage)
		}
	})
	if err := r.verify(ctx); err != nil {
		return nil, err
	}
	stream, err := r.client.watch(ctx, options)
	if err == nil && r.interrupted.Load() {
		stream.Stop()
		return nil, errOutage
	}
	return stream, err
}

// verify has everything listed again if the cluster's version is below the engine's.
func (r *kindReflector) verify(ctx context.Context) error {
	applied := r.appliedVersion()
	current, err := r.client.currentVersion(ctx)
	if err != nil {
		return err
	}
	err = checkVersion(current, applied)
	if err != nil {
		r.watcher.restart(err)
	}
	return err
}

func (r *kindReflector) appliedVersion() string {
	return r.watcher.engine.Store().Stats().Versions[r.client.Kind]
}

// interrupt keeps this kind from resuming its watch. If the Watcher has been
// ready, the other kinds are listed again too.
func (r *kindReflector) interrupt(cause error) {
	r.interrupted.Store(true)
	r.status.reset()
	r.watcher.restartIfSynced(cause)
}

func (r *kindReflector) logFailure(err error) {
	reason := apierrors.ReasonForError(err)
	if reason == r.loggedReason && time.Since(r.loggedAt) < logInterval {
		return
	}
	r.loggedReason = reason
	r.loggedAt = time.Now()
	log := r.watcher.options.Logger.With("resource", r.client.resource(), "error", err)
	if apierrors.IsForbidden(err) {
		log.Error("forbidden: Berth needs list and watch on this resource in all namespaces")
		return
	}
	log.Warn("cannot list or watch; retrying")
}

// trackedWatch learns of its end from Stop, which a reflector calls however a
// watch ends. Relaying the events would cost each of them a goroutine switch.
type trackedWatch struct {
	apiwatch.Interface
	closed func()
}

func (w trackedWatch) Stop() {
	w.closed()
	w.Interface.Stop()
}
