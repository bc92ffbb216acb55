package server

import (
	"context"
	"time"

	"github.com/berth-sched/berth/engine"
	berthv1 "github.com/berth-sched/berth/proto/berth/v1"
	"github.com/berth-sched/berth/server/internal/rpc"
)

// Preempt implements berthv1.DecisionServiceServer.
func (s *Service) Preempt(ctx context.Context, req *berthv1.PreemptRequest) (*berthv1.PreemptResponse, error) {
	c, err := s.admit(ctx, req, defaultUnaryTimeout)
	if err != nil {
		return nil, err
	}
	defer c.end()
	query := engine.Query{Nodes: req.GetNodes()}
	query.Profile, err = modelledProfile(s.profiles(), req.GetProfile())
	if err != nil {
		return nil, err
	}
	query.Pod, err = rpc.Preemptor(s.engine, req.GetPod(), "pod")
	if err != nil {
		return nil, err
	}
	start := time.Now()
	// The first search at a priority reads the pods of all nodes, however few are asked about.
	isLong := func() bool { return s.isLongQuery(engine.Query{Pod: query.Pod}, 0) || len(query.Nodes) > maxBriefItems }
	preemption, err := read(s, c, isLong, func(ctx context.Context, e *engine.Engine) (engine.Preemption, error) {
		return e.Preempt(ctx, query)
	})
	if err != nil {
		return nil, rpc.StatusOf(err)
	}
	s.metrics.observeDecision("Preempt", time.Since(start), nil)
	resp := &berthv1.PreemptResponse{
		Node:              preemption.Node,
		BudgetViolations:  int32(preemption.BudgetViolations),
		Summary:           rpc.Text(preemption.Summary),
		KubernetesVersion: query.Profile.Features().Version,
	}
	for _, victim := range preemption.Victims {
		key := victim.Key
		resp.Victims = append(resp.Victims, &berthv1.PreemptVictim{Namespace: key.Namespace, Name: key.Name})
	}
	return resp, nil
}
