package server

import (
	"context"
	"runtime"
	"sync/atomic"

	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	berthv1 "github.com/berth-sched/berth/proto/berth/v1"
)

// docs/api.md states these limits. Package transport limits a message's size,
// and package manifest the shape of each object in it.
const (
	maxNodeNames    = 100_000
	maxRefusedPods  = 100_000
	maxRejectedBy   = 64
	maxObjectBytes  = 3 << 20 // an API server's own limit
	maxWaitingCalls = 1024
	maxWaitingBytes = 64 << 20
	maxHeaderBytes  = 64 << 10

	// A client waits silently for a free stream, so there are enough of them
	// for it to reach maxWaitingCalls, and be told.
	maxStreamsPerConnection = 2 * maxWaitingCalls
)

// request gives a message the method that the validator middleware calls. It
// checks what needs no decoding, so that such calls are refused before they queue.
type request struct{ message any }

func (r request) Validate() error {
	switch req := r.message.(type) {
	case *berthv1.FilterRequest:
		return atMost("nodes", len(req.GetNodes()), maxNodeNames)
	case *berthv1.ScoreRequest:
		if req.GetLimit() < 0 {
			return invalid("limit", "must not be negative")
		}
		return atMost("nodes", len(req.GetNodes()), maxNodeNames)
	case *berthv1.ShouldRequeueRequest:
		return atMost("pods", len(req.GetPods()), maxRefusedPods)
	}
	return nil
}

func atMost(field string, count, limit int) error {
	if count > limit {
		return invalid(field, "has %d items; the limit is %d", count, limit)
	}
	return nil
}

func checkObjectSize(field string, data []byte) error {
	if len(data) > maxObjectBytes {
		return invalid(field, "has %d bytes; the limit is %d", len(data), maxObjectBytes)
	}
	return nil
}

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
		return reasonOverloaded.errorf("the queue of %d calls or %d MiB is full; retry with backoff", maxWaitingCalls, maxWaitingBytes>>20)
	}
	select {
	case a.running <- struct{}{}:
		return nil
	case <-ctx.Done():
		return status.FromContextError(ctx.Err()).Err()
	}
}

func (a *admission) leave() { <-a.running }
