package server

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/berth-sched/berth/engine"
	"github.com/berth-sched/berth/internal/kinds"
	berthv1 "github.com/berth-sched/berth/proto/berth/v1"
	"github.com/berth-sched/berth/server/internal/rpc"
)

// ShouldRequeue implements berthv1.DecisionServiceServer.
func (s *Service) ShouldRequeue(
	ctx context.Context, req *berthv1.ShouldRequeueRequest,
) (*berthv1.ShouldRequeueResponse, error) {
	c, err := s.admit(ctx, req, defaultUnaryTimeout)
	if err != nil {
		return nil, err
	}
	defer c.end()
	profile, err := modelledProfile(s.profiles(), req.GetProfile())
	if err != nil {
		return nil, err
	}
	before, after, err := rpc.DecodeEvent(req.GetEvent())
	if err != nil {
		return nil, rpc.StatusOf(rpc.Within("event", err))
	}
	start := time.Now()
	pods, err := resolveEach(c, "pods", req.GetPods(), s.refusedPod)
	if err != nil {
		return nil, err
	}
	groups, err := resolveEach(c, "groups", req.GetGroups(), refusedGroup)
	if err != nil {
		return nil, err
	}

	isLong := func() bool {
		return countRefusedPods(req) > maxBriefItems || proto.Size(req.GetEvent()) > maxBriefBytes ||
			slices.ContainsFunc(pods, func(refused engine.RejectedPod) bool { return isLarge(refused.Pod) })
	}
	resp, err := read(s, c, isLong, func(ctx context.Context, e *engine.Engine) (*berthv1.ShouldRequeueResponse, error) {
		resp := &berthv1.ShouldRequeueResponse{KubernetesVersion: profile.Features().Version}
		// Each of the two calls parses the event, so neither is made needlessly.
		if len(pods) > 0 {
			wakes, err := e.ShouldRequeue(ctx, profile, before, after, pods)
			if err != nil {
				return nil, err
			}
			resp.Decisions = requeueDecisions(wakes)
		}
		if len(groups) > 0 {
			byGroup, err := e.Inspector().ShouldRequeueGroups(ctx, profile, before, after, groups)
			if err != nil {
				return nil, err
			}
			for _, wakes := range byGroup {
				resp.Groups = append(resp.Groups, &berthv1.GroupDecision{Requeue: wakes})
			}
		}
		return resp, nil
	})
	if err != nil {
		return nil, rpc.StatusOf(err)
	}
	s.metrics.observeDecision("ShouldRequeue", time.Since(start), nil)
	return resp, nil
}

// requeueDecisions makes one message for each run of equal answers, which most of them are.
func requeueDecisions(wakes []engine.Wake) []*berthv1.RequeueDecision {
	decisions := make([]*berthv1.RequeueDecision, len(wakes))
	for i, wake := range wakes {
		if i > 0 && wake == wakes[i-1] {
			decisions[i] = decisions[i-1]
		} else {
			decisions[i] = &berthv1.RequeueDecision{Requeue: wake.Requeue, Rule: wake.Rule, Reason: wake.Reason}
		}
	}
	return decisions
}

// resolveEach resolves the items of a request's field. The error has a gRPC status.
func resolveEach[Item, Resolved any](
	c *call, field string, items []Item, resolve func(Item) (Resolved, error),
) (resolved []Resolved, err error) {
	resolved = make([]Resolved, len(items))
	for i, item := range items {
		if err := c.ctx.Err(); err != nil {
			return nil, rpc.StatusOf(err)
		}
		resolved[i], err = resolve(item)
		if err != nil {
			return nil, rpc.StatusOf(rpc.Within(fmt.Sprintf("%s[%d]", field, i), err))
		}
	}
	return resolved, nil
}

func (s *Service) refusedPod(refused *berthv1.RefusedPod) (engine.RejectedPod, error) {
	if err := rpc.AtMost("rejected_by", len(refused.GetRejectedBy()), maxRejectedBy); err != nil {
		return engine.RejectedPod{}, err
	}
	pod, err := rpc.ResolvePod(s.engine, refused.GetPod())
	if err != nil {
		return engine.RejectedPod{}, rpc.Within("pod", err)
	}
	return engine.RejectedPod{Pod: pod, RejectedBy: refused.GetRejectedBy()}, nil
}

func refusedGroup(group *berthv1.RefusedGroup) (engine.RejectedGroup, error) {
	if err := rpc.AtMost("rejected_by", len(group.GetRejectedBy()), maxRejectedBy); err != nil {
		return engine.RejectedGroup{}, err
	}
	size := sizeOfGroup(group)
	if strings.Count(group.GetPods(), "/") != size {
		return engine.RejectedGroup{}, rpc.Invalid("pods",
			`must be like "default/web-1 default/web-2", with one space between two pods`)
	}
	names := func(yield func(int, kinds.Key) bool) {
		rest := group.GetPods()
		for at := range size {
			var key kinds.Key
			key.Namespace, rest, _ = strings.Cut(rest, "/")
			key.Name, rest, _ = strings.Cut(rest, " ")
			if !yield(at, key) {
				return
			}
		}
	}
	return engine.RejectedGroup{Size: size, RejectedBy: group.GetRejectedBy(), Pods: names}, nil
}

func sizeOfGroup(group *berthv1.RefusedGroup) int { return strings.Count(group.GetPods(), " ") + 1 }

func countRefusedPods(req *berthv1.ShouldRequeueRequest) int {
	count := len(req.GetPods())
	for _, group := range req.GetGroups() {
		count += sizeOfGroup(group)
	}
	return count
}
