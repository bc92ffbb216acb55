package server

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-sched/berth/engine"
	"github.com/berth-sched/berth/engine/manifest"
	berthv1 "github.com/berth-sched/berth/proto/berth/v1"
	"github.com/berth-sched/berth/server/internal/rpc"
)

// answer fills in resp for the call in req, once its barrier is met.
func (s *session) answer(ctx context.Context, req *berthv1.ScheduleRequest, resp *berthv1.ScheduleResponse) (err error) {
	defer s.survive(&err)
	waited, err := s.await(ctx, req.GetBarrier())
	if resp.BarrierWaitMicros = waited.Microseconds(); err != nil {
		return err
	}
	switch call := req.GetCall().(type) {
	case *berthv1.ScheduleRequest_Hello:
		resp.Answer = &berthv1.ScheduleResponse_Welcome{Welcome: &berthv1.Welcome{KubernetesVersion: engine.KubernetesVersion}}
	case *berthv1.ScheduleRequest_Place:
		answer := &berthv1.ScheduleResponse_Place{}
		answer.Place, err = s.place(ctx, call.Place)
		resp.Answer = answer
	case *berthv1.ScheduleRequest_Barred:
		answer := &berthv1.ScheduleResponse_Barred{}
		answer.Barred, err = s.barred(ctx, call.Barred)
		resp.Answer = answer
	case *berthv1.ScheduleRequest_Review:
		answer := &berthv1.ScheduleResponse_Review{}
		answer.Review, err = s.review(ctx, call.Review)
		resp.Answer = answer
	case *berthv1.ScheduleRequest_Score:
		answer := &berthv1.ScheduleResponse_Score{}
		answer.Score, err = s.rank(ctx, call.Score)
		resp.Answer = answer
	case *berthv1.ScheduleRequest_ShouldRequeue:
		answer := &berthv1.ScheduleResponse_ShouldRequeue{}
		answer.ShouldRequeue, err = s.wake(call.ShouldRequeue)
		resp.Answer = answer
	}
	return err
}

// query is Service.query over the stream's own profiles. The scheduler knows
// what its third-party plugins do, and does not ask if they filter or score.
func (s *session) query(pod *berthv1.Pod, profile string) (engine.Query, error) {
	found, err := rpc.FindProfile(s.profiles, profile)
	if err != nil {
		return engine.Query{}, err
	}
	candidate, err := rpc.PendingPod(s.engine, pod, "pod")
	return engine.Query{Pod: candidate, Profile: found}, err
}

const (
	maxPodsAhead = 256
	// aheadBudget bounds how long answering ahead keeps events and other calls waiting.
	aheadBudget = 5 * time.Millisecond
)

func (s *session) place(ctx context.Context, req *berthv1.PlaceRequest) (*berthv1.PlaceResponse, error) {
	if !req.GetContinues() {
		s.answered = nil
	}
	// No assumption will ever take these off the list.
	s.answered = slices.DeleteFunc(s.answered, engine.Answer.ChangesNothing)
	if err := rpc.AtMost("continues", len(s.answered), 2*maxPodsAhead); err != nil {
		return nil, err
	}
	query, err := s.query(req.GetPod(), req.GetProfile())
	if err != nil {
		return nil, err
	}
	if err := rpc.AtMost("next", len(req.GetNext()), maxPodsAhead); err != nil {
		return nil, err
	}
	pods := []*engine.PendingPod{query.Pod}
	for _, next := range req.GetNext() {
		pod, err := rpc.ResolvePod(s.engine, next)
		if err != nil || len(manifest.Validate(pod.Object)) > 0 {
			break // its own call will say why
		}
		pods = append(pods, pod)
	}

	start := time.Now()
	placements, err := s.engine.PlaceInTurn(ctx, s.answered, func(yield func(engine.Query) bool) {
		for _, query.Pod = range pods {
			if !yield(query) || time.Since(start) > aheadBudget {
				return
			}
		}
	})
	if err != nil {
		return nil, err
	}
	s.answered = append(s.answered, placements...)
	each, answers := time.Since(start)/time.Duration(len(placements)), make([]*berthv1.PlaceResponse, len(placements))
	for i, placement := range placements {
		s.metrics.observeDecision("Place", each, placement.Rejections)
		answers[i] = &berthv1.PlaceResponse{
			Node:       placement.Node,
			Volumes:    planToProto(placement.Volumes),
			Rejections: rpc.Rejections(placement.Rejections),
			Summary:    placement.Summary,
			Evictable:  placement.Evictable,
			Barred:     rpc.Rejections(placement.Barred),
		}
	}
	answers[0].Ahead = answers[1:]
	return answers[0], nil
}

func (s *session) barred(ctx context.Context, req *berthv1.PlaceRequest) (*berthv1.BarredResponse, error) {
	query, err := s.query(req.GetPod(), req.GetProfile())
	if err != nil {
		return nil, err
	}
	return &berthv1.BarredResponse{Rejections: rpc.Rejections(s.engine.Barred(ctx, query))}, nil
}

func (s *session) rank(ctx context.Context, req *berthv1.ScoreRequest) (*berthv1.ScoreResponse, error) {
	if err := (request{req}).Validate(); err != nil {
		return nil, err
	}
	query, err := s.query(req.GetPod(), req.GetProfile())
	if err != nil {
		return nil, err
	}
	query.Nodes = req.GetNodes()
	return s.score(ctx, query, req)
}

func (s *session) wake(req *berthv1.ShouldRequeueRequest) (*berthv1.ShouldRequeueResponse, error) {
	if err := (request{req}).Validate(); err != nil {
		return nil, err
	}
	profile, err := rpc.FindProfile(s.profiles, req.GetProfile())
	if err != nil {
		return nil, err
	}
	return s.shouldRequeue(profile, req)
}

func planToProto(plans []engine.ClaimPlan) *berthv1.VolumePlan {
	if len(plans) == 0 {
		return nil
	}
	out := &berthv1.VolumePlan{}
	for _, p := range plans {
		out.Claims = append(out.Claims, &berthv1.ClaimPlan{
			Claim: p.Claim, ClaimUid: string(p.ClaimUID), ClaimVersion: p.ClaimVersion, Volume: p.Volume, VolumeVersion: p.VolumeVersion,
		})
	}
	return out
}

func planFromProto(plan *berthv1.VolumePlan) []engine.ClaimPlan {
	var out []engine.ClaimPlan
	for _, p := range plan.GetClaims() {
		out = append(out, engine.ClaimPlan{
			Claim: p.GetClaim(), ClaimUID: types.UID(p.GetClaimUid()), ClaimVersion: p.GetClaimVersion(),
			Volume: p.GetVolume(), VolumeVersion: p.GetVolumeVersion(),
		})
	}
	return out
}

// minRepairInterval keeps a scheduler that is itself wrong from making a
// replica list the cluster over and over.
const minRepairInterval = time.Minute

// repair rebuilds the service's state after a scheduler has proved an answer wrong.
func (s *Service) repair() {
	now, last := time.Now().UnixNano(), s.lastRepair.Load()
	if now-last < int64(minRepairInterval) || !s.lastRepair.CompareAndSwap(last, now) {
		return
	}
	s.log.Warn("A scheduler proved an answer wrong; rebuilding the state")
	s.metrics.rebuilds.Inc()
	s.rebuild()
	s.engine.Reindex()
}
