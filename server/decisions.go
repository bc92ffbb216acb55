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
	c, err := s.admit(ctx, req, defaultUnaryTimeout)
	if err != nil {
		return nil, err
	}
	defer c.end()
	query, err := s.query(req.GetPod(), req.GetProfile(), req.GetNodes())
	if err != nil {
		return nil, err
	}
	start := time.Now()
	isLong := func() bool { return s.isLongQuery(query, 0) }
	filtered, err := read(s, c, isLong, func(ctx context.Context, e *engine.Engine) (engine.Filtered, error) {
		return e.Filter(ctx, query)
	})
	if err != nil {
		return nil, rpc.StatusOf(err)
	}
	s.metrics.observeDecision("Filter", time.Since(start), filtered.Rejections)
	return &berthv1.FilterResponse{
		Feasible:          filtered.Feasible,
		Rejections:        rpc.Rejections(filtered.Rejections),
		Summary:           filtered.Summary,
		KubernetesVersion: query.Profile.Features().Version,
	}, nil
}

// Score implements berthv1.DecisionServiceServer.
func (s *Service) Score(ctx context.Context, req *berthv1.ScoreRequest) (*berthv1.ScoreResponse, error) {
	c, err := s.admit(ctx, req, defaultUnaryTimeout)
	if err != nil {
		return nil, err
	}
	defer c.end()
	query, err := s.query(req.GetPod(), req.GetProfile(), req.GetNodes())
	if err != nil {
		return nil, err
	}
	start := time.Now()
	limit := int(req.GetLimit())
	isLong := func() bool { return s.isLongQuery(query, limit) }
	ranking, err := read(s, c, isLong, func(ctx context.Context, e *engine.Engine) (engine.Ranking, error) {
		return e.Score(ctx, query, limit, req.GetBreakdown())
	})
	if err != nil {
		return nil, rpc.StatusOf(err)
	}
	s.metrics.observeDecision("Score", time.Since(start), nil)
	scores := make([]*berthv1.NodeScore, len(ranking.Scores))
	for i, score := range ranking.Scores {
		scores[i] = &berthv1.NodeScore{Node: score.Node, Total: score.Total, Rules: score.Rules}
	}
	return &berthv1.ScoreResponse{
		Scores:            scores,
		Summary:           ranking.Summary,
		KubernetesVersion: query.Profile.Features().Version,
	}, nil
}

func (s *Service) query(pod *berthv1.Pod, profileName string, nodes []string) (engine.Query, error) {
	profile, err := modelledProfile(s.profiles(), profileName)
	if err != nil {
		return engine.Query{}, err
	}
	pending, err := rpc.PendingPod(s.engine, pod, "pod")
	if err != nil {
		return engine.Query{}, err
	}
	return engine.Query{Pod: pending, Profile: profile, Nodes: nodes}, nil
}
