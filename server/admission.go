package server

import (
	"context"
	"runtime"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/berth-sched/berth/server/internal/rpc"
)

// A long call that finds others waiting keeps its processor for half as long as it
// last waited, within these bounds. It then delays cheap calls little, and still
// gets its share among other long ones.
const (
	minTimeSlice = time.Millisecond
	maxTimeSlice = 50 * time.Millisecond
)

// admission bounds the calls that work at once. Schedulers' streams, cluster events
// and health checks bypass it, so a flood of reads delays only other reads.
type admission struct {
	// processors has an element for each call that is working.
	processors            chan struct{}
	waiting, waitingBytes atomic.Int64

	// Simulations and snapshots hold much memory for long, so they are limited too.
	simulations, snapshots quota
}

// newAdmission leaves the garbage collector its quarter of the processors, and one to what bypasses
// admission. That one also polls the network, which Go does only every 10 ms once all are busy.
func newAdmission() *admission {
	return &admission{
		processors:  make(chan struct{}, max(1, runtime.GOMAXPROCS(0)*3/4-1)),
		simulations: quota{what: "simulations", limit: maxSimulations},
		snapshots:   quota{what: "snapshots", limit: maxSnapshots},
	}
}

// admit starts a call once a processor is free. If ctx has no deadline, the call
// gets timeout. Unless admit fails, the caller must end the call.
func (s *Service) admit(ctx context.Context, req proto.Message, timeout time.Duration) (*call, error) {
	if err := s.ready(); err != nil {
		return nil, err
	}
	c := &call{ctx: ctx, cancel: func() {}, admission: s.admission, request: req}
	if _, hasDeadline := ctx.Deadline(); !hasDeadline && !s.oneShot {
		c.ctx, c.cancel = context.WithTimeout(ctx, timeout)
	}
	if err := c.queue(s.admission.processors); err != nil {
		c.cancel()
		return nil, err
	}
	c.working = true
	return c, nil
}

// call is an admitted call. Only its handler's goroutine may use it.
type call struct {
	ctx       context.Context
	cancel    context.CancelFunc
	admission *admission
	request   proto.Message
	// requestBytes is measured when the call first waits.
	requestBytes int64

	// working says that the call holds a processor.
	working bool
	// sliceEnd is when it must let waiting calls go first.
	sliceEnd time.Time
}

// queue adds an element to semaphore. It waits for room unless too many calls do.
func (c *call) queue(semaphore chan<- struct{}) error {
	select {
	case semaphore <- struct{}{}:
		return nil
	default:
	}
	calls, bytes := c.countAsWaiting(1)
	defer c.countAsWaiting(-1)
	if calls > maxWaitingCalls || bytes > maxWaitingBytes {
		return rpc.Overloaded.Errorf("the queue of %d calls or %d MiB is full; retry with backoff",
			maxWaitingCalls, maxWaitingBytes>>20)
	}
	return c.acquire(semaphore)
}

// countAsWaiting adds the call to those that wait, or removes it, and returns the totals.
func (c *call) countAsWaiting(delta int64) (calls, bytes int64) {
	if c.requestBytes == 0 {
		c.requestBytes = int64(proto.Size(c.request))
	}
	return c.admission.waiting.Add(delta), c.admission.waitingBytes.Add(delta * c.requestBytes)
}

func (c *call) acquire(semaphore chan<- struct{}) error {
	select {
	case semaphore <- struct{}{}:
		return nil
	case <-c.ctx.Done():
		return rpc.StatusOf(c.ctx.Err())
	}
}

// pause gives up the processor, as a call must before it waits for anything else.
func (c *call) pause() {
	if c.working {
		c.working = false
		<-c.admission.processors
	}
}

// resume waits for a processor again. It fails only if the call's context ends.
func (c *call) resume() error {
	start := time.Now()
	c.countAsWaiting(1)
	defer c.countAsWaiting(-1)
	if err := c.acquire(c.admission.processors); err != nil {
		return err
	}
	c.working = true
	c.sliceEnd = time.Now().Add(min(max(time.Since(start)/2, minTimeSlice), maxTimeSlice))
	return nil
}

// share lets waiting calls go first if this one's time slice is over, and returns
// the context's error. The caller must hold no lock that they need.
func (c *call) share() error {
	if c.working && c.admission.waiting.Load() > 0 && time.Now().After(c.sliceEnd) {
		c.pause()
		_ = c.resume() // the context's error, returned below
	}
	return c.ctx.Err()
}

func (c *call) end() {
	c.pause()
	c.cancel()
}

// sharingContext shares the call's processor whenever the engine checks for cancellation.
type sharingContext struct {
	context.Context
	call *call
}

func (c sharingContext) Err() error { return c.call.share() }

// quota bounds the calls of one sort that run at once.
type quota struct {
	what    string
	limit   int32
	running atomic.Int32
}

// enter never waits. Unless it fails, the caller must leave.
func (q *quota) enter() error {
	if q.running.Add(1) > q.limit {
		q.leave()
		return rpc.Overloaded.Errorf("%d %s are running already; retry with backoff", q.limit, q.what)
	}
	return nil
}

func (q *quota) leave() { q.running.Add(-1) }
