package stream

import (
	"context"
	"time"

	"github.com/berth-sched/berth/engine"
	berthv1 "github.com/berth-sched/berth/proto/berth/v1"
	"github.com/berth-sched/berth/server/internal/rpc"
)

// placeMember answers for a member in a trial of its pod group.
func (s *session) placeMember(ctx context.Context, q engine.Query, trial *berthv1.Trial) (*berthv1.PlaceResponse, error) {
	if err := rpc.AtMost("trial.nodes", len(trial.GetNodes()), rpc.MaxNodeNames); err != nil {
		return nil, err
	}
	q.Nodes = trial.GetNodes()
	start := time.Now()
	result, err := s.scheduler.PlaceMember(ctx, q)
	if err != nil {
		return nil, err
	}
	s.server.host.Placed(time.Since(start), result.Rejections)
	result.Devices = nil // they serve only to confirm a batch's answer
	return resultToProto(result), nil
}
