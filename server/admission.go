package server

import (
	"context"
	"runtime"
	"sync/atomic"

	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/berth-sched/berth/server/internal/rpc"
)

// admission bounds the unary calls that work at once. Schedulers' streams and
// cluster events bypass it, so a flood of reads delays only other reads.
type admission struct {
	running               chan struct{}
	waiting, waitingBytes atomic.Int64
}

// newAdmission leaves one processor to what bypasses it.
func newAdmission() *admission {
	return &admission{running: make(chan struct{}, max(1, runtime.GOMAXPROCS(0)-1))}
}

// enter waits its turn. Unless it fails, the caller must leave.
func (a *admission) enter(ctx context.Context, req proto.Message) error {
	select {
	case a.running <- struct{}{}:
		return nil
	default:
	}
	size := int64(proto.Size(req))
	calls, bytes := a.waiting.Add(1), a.waitingBytes.Add(size)
	defer a.waiting.Add(-1)
	defer a.waitingBytes.Add(-size)
	if calls > maxWaitingCalls || bytes > maxWaitingBytes {
		return rpc.Overloaded.Errorf("the queue of %d calls or %d MiB is full; retry with backoff", maxWaitingCalls, maxWaitingBytes>>20)
	}
	select {
	case a.running <- struct{}{}:
		return nil
	case <-ctx.Done():
		return status.FromContextError(ctx.Err()).Err()
	}
}

func (a *admission) leave() { <-a.running }
