package watch

import (
	"context"
	"log/slog"
	"math"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apimachinery/pkg/util/wait"
	apiwatch "k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/clock"
	"k8s.io/utils/ptr"
)

// complaintInterval spaces out the log lines about one lasting fault.
const complaintInterval = time.Minute

// backoff is shorter than client-go's, which reaches a minute: a replica is out
// of service for as long as it waits.
func backoff(limit time.Duration) *wait.Backoff {
	return &wait.Backoff{Duration: 100 * time.Millisecond, Factor: 2, Jitter: 1, Cap: limit, Steps: math.MaxInt32}
}

// follower keeps one kind up to date in the engine.
type follower struct {
	source source
	store  store
	log    *slog.Logger

	lastReason   metav1.StatusReason
	complainedAt time.Time
}

// run lists from scratch, then watches and relists until ctx ends.
func (f *follower) run(ctx context.Context) {
	api := &cache.ListWatch{ListWithContextFunc: f.source.list, WatchFuncWithContext: f.watch}
	reflector := cache.NewReflectorWithOptions(api, f.source.New(), f.store, cache.ReflectorOptions{
		Name: f.source.resource(),
		// Between attempts to connect, which cost the API server next to nothing.
		Backoff: backoff(time.Second),
	})
	// Between lists. The loop is here because the reflector's own hides its errors.
	delay := backoff(8*time.Second).DelayWithReset(clock.RealClock{}, time.Minute)
	_ = delay.Until(ctx, true, true, func(ctx context.Context) (bool, error) {
		f.ended(ctx, reflector.ListAndWatchWithContext(ctx))
		return false, nil
	})
}

// ended deals with the outcome of one list and its watches.
func (f *follower) ended(ctx context.Context, err error) {
	switch {
	case err == nil, ctx.Err() != nil:
	case f.source.notServed(err):
		f.store.engine.Replace(f.source.Kind, nil, "")
		f.store.pulse.missing()
	default:
		f.complain(err)
	}
}

// watch opens a watch whose beginning and end show in the pulse.
func (f *follower) watch(ctx context.Context, options metav1.ListOptions) (apiwatch.Interface, error) {
	stream, err := f.source.api.WatchWithContext(ctx, options)
	if err != nil {
		// The reflector retries these two without returning.
		if utilnet.IsConnectionRefused(err) || apierrors.IsTooManyRequests(err) {
			f.complain(err)
		}
		return nil, err
	}
	f.store.pulse.opened(ptr.Deref(options.SendInitialEvents, false))
	return trackedWatch{stream, sync.OnceFunc(f.store.pulse.closed)}, nil
}

func (f *follower) complain(err error) {
	reason := apierrors.ReasonForError(err)
	if reason == f.lastReason && time.Since(f.complainedAt) < complaintInterval {
		return
	}
	f.lastReason, f.complainedAt = reason, time.Now()
	if apierrors.IsForbidden(err) {
		f.log.Error("forbidden: Berth needs list and watch on this resource in all namespaces", "resource", f.source.resource(), "error", err)
		return
	}
	f.log.Warn("cannot list or watch; retrying", "resource", f.source.resource(), "error", err)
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
