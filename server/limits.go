package server

import (
	"time"

	berthv1 "github.com/berth-sched/berth/proto/berth/v1"
	"github.com/berth-sched/berth/server/internal/rpc"
)

// docs/api.md states these limits. Package transport limits a message's size,
// and package manifest the shape of each object in it.
const (
	maxRefusedPods  = 100_000
	maxRejectedBy   = 64
	maxExplained    = 100
	maxManifests    = 10_000
	maxModels       = 100
	maxSimulations  = 2
	maxSnapshots    = 2
	maxWaitingCalls = 1024
	maxWaitingBytes = 64 << 20
	maxHeaderBytes  = 64 << 10

	// A client waits silently for a free stream, so there are enough of them
	// for it to reach maxWaitingCalls, and be told.
	maxStreamsPerConnection = 2 * maxWaitingCalls

	// These apply to a call whose client set no deadline.
	defaultUnaryTimeout  = 30 * time.Second
	defaultStreamTimeout = 10 * time.Minute
	// sendTimeout is how long a client may leave a stream's message unread.
	sendTimeout = 30 * time.Second
)

// request gives a message the method that the validator middleware calls. It
// checks what needs no decoding, so that such calls are refused before they queue.
type request struct{ message any }

func (r request) Validate() error {
	switch req := r.message.(type) {
	case *berthv1.FilterRequest:
		return rpc.AtMost("nodes", len(req.GetNodes()), rpc.MaxNodeNames)
	case *berthv1.PreemptRequest:
		return rpc.AtMost("nodes", len(req.GetNodes()), rpc.MaxNodeNames)
	case *berthv1.ScoreRequest:
		if req.GetLimit() < 0 {
			return rpc.Invalid("limit", "must not be negative")
		}
		return rpc.AtMost("nodes", len(req.GetNodes()), rpc.MaxNodeNames)
	case *berthv1.ExplainRequest:
		if req.GetLimit() < 0 || req.GetLimit() > maxExplained {
			return rpc.Invalid("limit", "must be from 0 to %d", maxExplained)
		}
		if req.GetPod() != nil && req.GetManifests() != nil {
			return rpc.Invalid("pod", "cannot be given with manifests")
		}
		return rpc.AtMost("nodes", len(req.GetNodes()), rpc.MaxNodeNames)
	case *berthv1.ShouldRequeueRequest:
		return rpc.AtMost("pods", countRefusedPods(req), maxRefusedPods)
	}
	return nil
}
