package server

import (
	"context"
	"time"

	"github.com/berth-sched/berth/engine"
	"github.com/berth-sched/berth/internal/kinds"
)

// A read runs on the live engine if it can do so without holding up a scheduler,
// and otherwise on a fork. Requests show some long reads in advance. Any other is
// stopped once it has kept a writer waiting.
const (
	// writerPatience is how long a read may keep a writer waiting while a scheduler
	// is connected, and eventPatience while none is.
	writerPatience = 100 * time.Microsecond
	eventPatience  = 100 * time.Millisecond
	// liveAttempts is above one because a short read may be stopped through no fault
	// of its own, as by the garbage collector, and a first fork is costly.
	liveAttempts = 2

	// A read is long if it names or returns more nodes or pods than maxBriefItems, or
	// if a trimmed pod or an event in it is larger than maxBriefBytes.
	maxBriefItems = 256
	maxBriefBytes = 8 << 10
	// It is also long if its views, when cold, would visit more pods and nodes than this.
	maxBriefViewWork = 2048
)

// read runs work, which must change nothing and may be run again. isLong is asked
// only while a scheduler is connected.
func read[T any](s *Service, c *call, isLong func() bool,
	work func(context.Context, *engine.Engine) (T, error),
) (result T, err error) {
	if s.scheduleStreams.Load() == 0 || !isLong() {
		for range liveAttempts {
			ctx := newYieldingContext(c.ctx, s)
			result, err = work(ctx, s.engine)
			ctx.cancel()
			if !ctx.yielded {
				return result, err
			}
		}
	}
	err = s.forks.use(c, func(ctx context.Context, fork *engine.Engine) error {
		result, err = work(ctx, fork)
		return err
	})
	return result, err
}

// isLongQuery reports whether deciding on q, and listing up to limit nodes, is
// known to take long. A limit of zero means all.
func (s *Service) isLongQuery(q engine.Query, limit int) bool {
	if len(q.Nodes) > maxBriefItems || isLarge(q.Pod) || s.engine.Store().ViewWork(q.Pod) > maxBriefViewWork {
		return true
	}
	fewListed := len(q.Nodes) > 0 || limit > 0 && limit <= maxBriefItems
	return !fewListed && s.engine.Store().Stats().Objects[kinds.Node] > maxBriefItems
}

func isLarge(pod *engine.PendingPod) bool { return pod.Object.Size() > maxBriefBytes }

// yieldingContext ends once its read has kept a writer waiting for too long. It looks
// whenever the engine checks for cancellation, since a timer is too coarse for this.
// Only the read's own goroutine may call Err.
type yieldingContext struct {
	context.Context
	cancel  context.CancelFunc
	service *Service

	writerSeen time.Time // zero while no writer waits
	yielded    bool
}

func newYieldingContext(parent context.Context, s *Service) *yieldingContext {
	ctx, cancel := context.WithCancel(parent)
	return &yieldingContext{Context: ctx, cancel: cancel, service: s}
}

func (c *yieldingContext) Err() error {
	if err := c.Context.Err(); err != nil {
		return err
	}
	switch {
	case !c.service.engine.Store().WriterWaiting():
		c.writerSeen = time.Time{}
	case c.writerSeen.IsZero():
		c.writerSeen = time.Now()
	case time.Since(c.writerSeen) > c.patience():
		c.yielded = true
		c.cancel()
	}
	return c.Context.Err()
}

func (c *yieldingContext) patience() time.Duration {
	if c.service.scheduleStreams.Load() > 0 {
		return writerPatience
	}
	return eventPatience
}
