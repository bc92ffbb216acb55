package server

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/berth-sched/berth/engine"
	berthv1 "github.com/berth-sched/berth/proto/berth/v1"
)

// ShouldRequeue implements berthv1.DecisionServiceServer.
func (s *Service) ShouldRequeue(_ context.Context, req *berthv1.ShouldRequeueRequest) (*berthv1.ShouldRequeueResponse, error) {
	profile, err := modelledProfile(s.profiles, req.GetProfile())
	if err != nil {
		return nil, err
	}
	return s.shouldRequeue(profile, req, false)
}

// shouldRequeue answers for a unary call or a stream. A scheduler may know of a
// pod before the service does, so with wakeUnknown a ref that is not in the
// cache wakes that pod instead of failing the call.
func (s *Service) shouldRequeue(profile *engine.Profile, req *berthv1.ShouldRequeueRequest, wakeUnknown bool) (*berthv1.ShouldRequeueResponse, error) {
	// Messages on a stream pass no interceptor.
	if err := (request{req}).Validate(); err != nil {
		return nil, err
	}
	before, after, err := decodeEvent(req.GetEvent())
	if err != nil {
		return nil, statusOf(within("event", err))
	}

	start := time.Now()
	pods := req.GetPods()
	backing := make([]berthv1.RequeueDecision, len(pods)) // one allocation for the whole batch
	decisions := make([]*berthv1.RequeueDecision, len(pods))
	asked := make([]engine.Refused, 0, len(pods))
	answers := make([]*berthv1.RequeueDecision, 0, len(pods)) // answers[i] is for asked[i]
	for i, pod := range pods {
		decisions[i] = &backing[i]
		refused, err := s.refused(pod)
		switch {
		case err == nil:
			asked, answers = append(asked, refused), append(answers, decisions[i])
		case wakeUnknown && errors.Is(err, engine.ErrNotFound):
			decisions[i].Requeue, decisions[i].Reason = true, "the service has not seen this pod"
		default:
			return nil, statusOf(within(fmt.Sprintf("pods[%d]", i), err))
		}
	}
	for i, wake := range s.engine.ShouldRequeue(profile, before, after, asked) {
		answers[i].Requeue, answers[i].Rule, answers[i].Reason = wake.Requeue, wake.Rule, wake.Reason
	}
	s.metrics.observeDecision("ShouldRequeue", time.Since(start), nil)
	return &berthv1.ShouldRequeueResponse{Decisions: decisions}, nil
}

func (s *Service) refused(pod *berthv1.RefusedPod) (engine.Refused, error) {
	if err := atMost("rejected_by", len(pod.GetRejectedBy()), maxRejectedBy); err != nil {
		return engine.Refused{}, err
	}
	candidate, err := s.resolvePod(pod.GetPod())
	if err != nil {
		return engine.Refused{}, within("pod", err)
	}
	return engine.Refused{Pod: candidate, RejectedBy: pod.GetRejectedBy()}, nil
}
