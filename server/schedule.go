package server

import (
	"context"
	"time"

	"github.com/berth-sched/berth/engine"
	berthv1 "github.com/berth-sched/berth/proto/berth/v1"
	"github.com/berth-sched/berth/server/internal/rpc"
)

// minRebuildInterval keeps a scheduler that is itself wrong from making a
// replica list the cluster over and over.
const minRebuildInterval = time.Minute

// Schedule implements berthv1.DecisionServiceServer.
func (s *Service) Schedule(call berthv1.DecisionService_ScheduleServer) error {
	return s.streams.Serve(call)
}

// streamHost is the Service as its streams see it.
type streamHost struct{ *Service }

func (h streamHost) Ready() error { return h.ready() }

func (h streamHost) Verify(ctx context.Context) error {
	if err := h.feed.Verify(ctx); err != nil {
		return rpc.NotSynced.Errorf("the cache may not be in sync with the cluster: %v", err)
	}
	return nil
}

func (h streamHost) Rebuild() {
	now := time.Now().UnixNano()
	last := h.lastRepair.Load()
	if now-last < int64(minRebuildInterval) || !h.lastRepair.CompareAndSwap(last, now) {
		return
	}
	h.log.Warn("A scheduler proved an answer wrong; rebuilding the state")
	h.metrics.rebuilds.Inc()
	h.feed.Rebuild()
	h.engine.Store().Reindex()
}

func (h streamHost) Placed(took time.Duration, rejections []engine.Rejection) {
	h.metrics.observeDecision("Place", took, rejections)
}

func (h streamHost) Recovered(value any) error { return h.recovered(value) }
