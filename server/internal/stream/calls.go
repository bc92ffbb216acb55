package stream

import (
	"context"
	"encoding/json"
	"iter"
	"time"

	"go.opentelemetry.io/otel/trace"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/berth-sched/berth/engine"
	"github.com/berth-sched/berth/engine/manifest"
	"github.com/berth-sched/berth/internal/deviceproto"
	"github.com/berth-sched/berth/internal/kinds"
	"github.com/berth-sched/berth/internal/tracing"
	berthv1 "github.com/berth-sched/berth/proto/berth/v1"
	"github.com/berth-sched/berth/server/internal/rpc"
)

const (
	// batchBudget bounds how long a cycle waits for the answers to the pods behind it.
	batchBudget  = 5 * time.Millisecond
	maxBatchSize = 256
	// minDecisionTimeout is for a scheduler that allows its barrier next to no time.
	minDecisionTimeout = 100 * time.Millisecond
	// maxAnswerBytes is well within what a scheduler accepts. A larger message would end its stream.
	maxAnswerBytes = 32 << 20
)

// respond answers one call. Its failure, even by a panic, fails that call alone.
func (s *session) respond(ctx context.Context, req *berthv1.ScheduleRequest) *berthv1.ScheduleResponse {
	if provider := s.server.tracerProvider; provider != nil && req.GetTraceparent() != "" {
		var span trace.Span
		ctx, span = provider.Tracer("berth").Start(tracing.WithParent(ctx, req.GetTraceparent()),
			"berth.v1.DecisionService/Schedule", trace.WithSpanKind(trace.SpanKindServer))
		defer span.End()
	}
	resp := &berthv1.ScheduleResponse{Id: req.GetId()}
	if err := s.recovering(func() error { return s.answer(ctx, req, resp) }); err != nil {
		failure := status.Convert(rpc.StatusOf(err))
		resp.Answer = &berthv1.ScheduleResponse_Failure{
			Failure: &berthv1.Failure{Code: int32(failure.Code()), Message: rpc.Clip(failure.Message())},
		}
	}
	return resp
}

// answer fills in resp for the call in req, once its barrier is met.
func (s *session) answer(ctx context.Context, req *berthv1.ScheduleRequest, resp *berthv1.ScheduleResponse) error {
	start := time.Now()
	err := s.await(ctx, req.GetBarrier())
	resp.BarrierWaitMicros = time.Since(start).Microseconds()
	if err != nil {
		return err
	}

	// A scheduler allows twice its barrier's timeout in all, and then ends the stream.
	// A pod that is too costly must fail before that, and alone.
	ctx, cancel := context.WithTimeout(ctx, max(s.barrierTimeout*3/4, minDecisionTimeout))
	defer cancel()
	switch call := req.GetCall().(type) {
	case *berthv1.ScheduleRequest_Hello:
		welcome := &berthv1.Welcome{KubernetesVersion: berthv1.ScheduleVersion(engine.KubernetesVersion)}
		resp.Answer = &berthv1.ScheduleResponse_Welcome{Welcome: welcome}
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
	}
	if err == nil && proto.Size(resp) > maxAnswerBytes {
		return rpc.Overloaded.Errorf("the answer is larger than %d MiB", maxAnswerBytes>>20)
	}
	return err
}

// await waits until the engine reflects the barrier.
func (s *session) await(ctx context.Context, versions map[string]string) error {
	if len(versions) == 0 {
		return nil
	}
	barrier := make(map[kinds.Kind]string, len(versions))
	for kind, version := range versions {
		barrier[kinds.Kind(kind)] = version
	}
	ctx, cancel := context.WithTimeout(ctx, s.barrierTimeout)
	defer cancel()
	if err := s.server.engine.Store().Await(ctx, barrier); err != nil {
		return rpc.Behind.Errorf("%v", err)
	}
	return nil
}

// query reads a question over the stream's own profiles. The scheduler itself runs its third-party plugins.
func (s *session) query(pod *berthv1.Pod, profile string) (q engine.Query, err error) {
	q.Profile, err = rpc.FindProfile(s.profiles, profile)
	if err != nil {
		return q, err
	}
	q.Pod, err = s.podToDecide(pod)
	return q, err
}

func (s *session) podToDecide(pod *berthv1.Pod) (*engine.PendingPod, error) {
	pending, err := s.reportedPod(pod)
	if err != nil {
		return nil, err
	}
	if err := manifest.CheckLimits(pending.Object); err != nil {
		return nil, rpc.Within("pod", rpc.ViolationsOf(err))
	}
	return pending, nil
}

// place decides a cycle, and as many of the cycles that the scheduler expects next as there is time for.
func (s *session) place(ctx context.Context, req *berthv1.PlaceRequest) (*berthv1.PlaceResponse, error) {
	q, err := s.query(req.GetPod(), req.GetProfile())
	if err != nil {
		return nil, err
	}
	if trial := req.GetTrial(); trial != nil {
		return s.placeMember(ctx, q, trial)
	}
	if err := rpc.AtMost("next", len(req.GetNext()), maxBatchSize); err != nil {
		return nil, err
	}
	start := time.Now()
	results, err := s.scheduler.PlaceBatch(ctx, req.GetContinues(), s.batchQueries(q, req.GetNext()))
	if err != nil {
		return nil, err
	}
	each := time.Since(start) / time.Duration(len(results))
	answers := make([]*berthv1.PlaceResponse, len(results))
	for i, result := range results {
		s.server.host.Placed(each, result.Rejections)
		answers[i] = resultToProto(result)
	}
	answers[0].Ahead = answers[1:]
	return answers[0], nil
}

// batchQueries yields first, and then the same question about each of next until batchBudget is spent.
func (s *session) batchQueries(first engine.Query, next []*berthv1.Pod) iter.Seq[engine.Query] {
	return func(yield func(engine.Query) bool) {
		start := time.Now()
		if !yield(first) {
			return
		}
		for _, pod := range next {
			if time.Since(start) >= batchBudget {
				return
			}
			pending, err := s.podToDecide(pod)
			if err != nil {
				return // its own call will say why
			}
			if !yield(engine.Query{Pod: pending, Profile: first.Profile}) {
				return
			}
		}
	}
}

func resultToProto(result engine.ScheduleResult) *berthv1.PlaceResponse {
	return &berthv1.PlaceResponse{
		Node:       result.Node,
		Volumes:    planToProto(result.Volumes),
		Devices:    deviceproto.Encode(result.Devices),
		Rejections: rpc.Rejections(result.Rejections),
		Summary:    rpc.Text(result.Summary),
		Preemption: preemptionToProto(result.Preemption),
	}
}

func preemptionToProto(preemption engine.Preemption) *berthv1.PreemptionPlan {
	if preemption.Outcome == engine.PreemptionNotTried {
		return nil
	}
	plan := &berthv1.PreemptionPlan{
		Node:             preemption.Node,
		BudgetViolations: int32(preemption.BudgetViolations),
		Ineligible:       preemption.Outcome == engine.PreemptionNotEligible,
		Summary:          rpc.Text(preemption.Summary),
	}
	for _, victim := range preemption.Victims {
		plan.VictimUids = append(plan.VictimUids, string(victim.UID))
	}
	return plan
}

func (s *session) barred(ctx context.Context, req *berthv1.PlaceRequest) (*berthv1.BarredResponse, error) {
	q, err := s.query(req.GetPod(), req.GetProfile())
	if err != nil {
		return nil, err
	}
	rejections, err := s.scheduler.Barred(ctx, q)
	return &berthv1.BarredResponse{Rejections: rpc.Rejections(rejections)}, err
}

// review judges a decision that kube-scheduler made in shadow mode.
func (s *session) review(ctx context.Context, req *berthv1.ReviewRequest) (*berthv1.ReviewResponse, error) {
	q, err := s.query(req.GetPod(), req.GetProfile())
	if err != nil {
		return nil, err
	}
	if err := rpc.AtMost("scored", len(req.GetScored()), rpc.MaxNodeNames); err != nil {
		return nil, err
	}
	q.Nodes = req.GetScored()
	review, err := s.server.engine.Inspector().Review(ctx, q, req.GetNode())
	if err != nil {
		return nil, err
	}
	resp := &berthv1.ReviewResponse{Opinion: opinionOf(review), Node: review.Node}
	if review.Objection == "" {
		return resp, nil
	}
	pod, err := json.Marshal(q.Pod.Object)
	resp.Detail = rpc.Text(review.Objection)
	resp.Pod = string(pod)
	return resp, err
}

func opinionOf(review engine.Review) berthv1.Opinion {
	switch {
	case review.Objection == "":
		return berthv1.Opinion_OPINION_AGREE
	case review.AlreadyBound:
		return berthv1.Opinion_OPINION_TOO_LATE
	case review.Barred:
		return berthv1.Opinion_OPINION_BARRED
	}
	return berthv1.Opinion_OPINION_DISAGREE
}
