package server

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/berth-sched/berth/engine"
	"github.com/berth-sched/berth/internal/kinds"
	berthv1 "github.com/berth-sched/berth/proto/berth/v1"
	"github.com/berth-sched/berth/server/internal/rpc"
)

// ShouldRequeue implements berthv1.DecisionServiceServer.
func (s *Service) ShouldRequeue(_ context.Context, req *berthv1.ShouldRequeueRequest) (*berthv1.ShouldRequeueResponse, error) {
	profile, err := modelledProfile(s.profiles, req.GetProfile())
	if err != nil {
		return nil, err
	}
	before, after, err := rpc.DecodeEvent(req.GetEvent())
	if err != nil {
		return nil, rpc.StatusOf(rpc.Within("event", err))
	}
	start := time.Now()
	pods, err := resolveEach("pods", req.GetPods(), s.refused)
	if err != nil {
		return nil, err
	}
	groups, err := resolveEach("groups", req.GetGroups(), refusedGroup)
	if err != nil {
		return nil, err
	}

	resp := &berthv1.ShouldRequeueResponse{}
	if len(pods) > 0 { // each call digests the event
		for _, wake := range s.engine.ShouldRequeue(profile, before, after, pods) {
			resp.Decisions = append(resp.Decisions, &berthv1.RequeueDecision{Requeue: wake.Requeue, Rule: wake.Rule, Reason: wake.Reason})
		}
	}
	if len(groups) > 0 {
		for _, wakes := range s.engine.ShouldRequeueGroups(profile, before, after, groups) {
			resp.Groups = append(resp.Groups, &berthv1.GroupDecision{Requeue: wakes})
		}
	}
	s.metrics.observeDecision("ShouldRequeue", time.Since(start), nil)
	return resp, nil
}

// resolveEach resolves the items of a request's field. The error has a gRPC status.
func resolveEach[Item, Resolved any](field string, items []Item, resolve func(Item) (Resolved, error)) (resolved []Resolved, err error) {
	resolved = make([]Resolved, len(items))
	for i, item := range items {
		if resolved[i], err = resolve(item); err != nil {
			return nil, rpc.StatusOf(rpc.Within(fmt.Sprintf("%s[%d]", field, i), err))
		}
	}
	return resolved, nil
}

func (s *Service) refused(pod *berthv1.RefusedPod) (engine.Refused, error) {
	if err := rpc.AtMost("rejected_by", len(pod.GetRejectedBy()), maxRejectedBy); err != nil {
		return engine.Refused{}, err
	}
	candidate, err := rpc.ResolvePod(s.engine, pod.GetPod())
	if err != nil {
		return engine.Refused{}, rpc.Within("pod", err)
	}
	return engine.Refused{Pod: candidate, RejectedBy: pod.GetRejectedBy()}, nil
}

func refusedGroup(group *berthv1.RefusedGroup) (engine.RefusedGroup, error) {
	if err := rpc.AtMost("rejected_by", len(group.GetRejectedBy()), maxRejectedBy); err != nil {
		return engine.RefusedGroup{}, err
	}
	size := sizeOfGroup(group)
	if strings.Count(group.GetPods(), "/") != size {
		return engine.RefusedGroup{}, rpc.Invalid("pods", `must be like "default/web-1 default/web-2", with one space between two pods`)
	}
	return engine.RefusedGroup{Size: size, RejectedBy: group.GetRejectedBy(), Pods: func(yield func(int, kinds.Key) bool) {
		for at, rest := 0, group.GetPods(); at < size; at++ {
			var key kinds.Key
			key.Namespace, rest, _ = strings.Cut(rest, "/")
			if key.Name, rest, _ = strings.Cut(rest, " "); !yield(at, key) {
				return
			}
		}
	}}, nil
}

func sizeOfGroup(group *berthv1.RefusedGroup) int { return strings.Count(group.GetPods(), " ") + 1 }
