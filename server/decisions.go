package server

import (
	"context"
	"time"

	"github.com/berth-sched/berth/engine"
	berthv1 "github.com/berth-sched/berth/proto/berth/v1"
	"github.com/berth-sched/berth/server/internal/rpc"
)

// Filter implements berthv1.DecisionServiceServer.
func (s *Service) Filter(ctx context.Context, req *berthv1.FilterRequest) (*berthv1.FilterResponse, error) {
	query, err := s.query(req.GetPod(), req.GetProfile(), req.GetNodes())
	if err != nil {
		return nil, err
	}
	start := time.Now()
	filtered, err := s.engine.Filter(ctx, query)
	if err != nil {
		return nil, rpc.StatusOf(err)
	}
	s.metrics.observeDecision("Filter", time.Since(start), filtered.Rejections)
	return &berthv1.FilterResponse{
		Feasible:   filtered.Feasible,
		Rejections: rpc.Rejections(filtered.Rejections),
		Summary:    filtered.Summary,
	}, nil
}

// Score implements berthv1.DecisionServiceServer.
func (s *Service) Score(ctx context.Context, req *berthv1.ScoreRequest) (*berthv1.ScoreResponse, error) {
	query, err := s.query(req.GetPod(), req.GetProfile(), req.GetNodes())
	if err != nil {
		return nil, err
	}
	start := time.Now()
	ranking, err := s.engine.Score(ctx, query, int(req.GetLimit()), req.GetBreakdown())
	if err != nil {
		return nil, rpc.StatusOf(err)
	}
	s.metrics.observeDecision("Score", time.Since(start), nil)
	scores := make([]*berthv1.NodeScore, len(ranking.Scores))
	for i, score := range ranking.Scores {
		scores[i] = &berthv1.NodeScore{Node: score.Node, Total: score.Total, Rules: score.Rules}
	}
	return &berthv1.ScoreResponse{Scores: scores, Summary: ranking.Summary}, nil
}

func (s *Service) query(pod *berthv1.Pod, profileName string, nodes []string) (engine.Query, error) {
	profile, err := modelledProfile(s.profiles, profileName)
	if err != nil {
		return engine.Query{}, err
	}
	candidate, err := rpc.PendingPod(s.engine, pod, "pod")
	if err != nil {
		return engine.Query{}, err
	}
	return engine.Query{Pod: candidate, Profile: profile, Nodes: nodes}, nil
}
