package server

import (
	"context"
	"encoding/json"

	berthv1 "github.com/berth-sched/berth/proto/berth/v1"
	"github.com/berth-sched/berth/server/internal/rpc"
)

// review judges a decision that kube-scheduler made in shadow mode.
func (s *session) review(ctx context.Context, req *berthv1.ReviewRequest) (*berthv1.ReviewResponse, error) {
	query, err := s.query(req.GetPod(), req.GetProfile())
	if err != nil {
		return nil, err
	}
	if err := rpc.AtMost("scored", len(req.GetScored()), rpc.MaxNodeNames); err != nil {
		return nil, err
	}
	query.Nodes = req.GetScored()
	review, err := s.engine.Review(ctx, query, req.GetNode())
	switch {
	case err != nil:
		return nil, err
	case review.Objection == "":
		return &berthv1.ReviewResponse{Opinion: berthv1.Opinion_OPINION_AGREE}, nil
	case review.AlreadyBound:
		return &berthv1.ReviewResponse{Opinion: berthv1.Opinion_OPINION_TOO_LATE}, nil
	}
	pod, err := json.Marshal(query.Pod.Object)
	resp := &berthv1.ReviewResponse{Opinion: berthv1.Opinion_OPINION_DISAGREE, Detail: review.Objection, Pod: string(pod)}
	if review.Barred {
		resp.Opinion = berthv1.Opinion_OPINION_BARRED
	}
	return resp, err
}
