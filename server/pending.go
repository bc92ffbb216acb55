package server

import (
	"cmp"
	"context"
	"errors"
	"math"
	"strings"
	"time"

	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-sched/berth/engine"
	"github.com/berth-sched/berth/engine/triage"
	"github.com/berth-sched/berth/internal/kinds"
	berthv1 "github.com/berth-sched/berth/proto/berth/v1"
	"github.com/berth-sched/berth/server/internal/rpc"
)

// These bound the causes in an answer, and the workloads of each.
const (
	defaultCauses = 20
	maxCauses     = 1000
)

// ListPending implements berthv1.DecisionServiceServer.
func (s *Service) ListPending(ctx context.Context, req *berthv1.ListPendingRequest) (*berthv1.ListPendingResponse, error) {
	request, err := s.triageRequest(req)
	if err != nil {
		return nil, err
	}
	c, err := s.admit(ctx, req, defaultUnaryTimeout)
	if err != nil {
		return nil, err
	}
	defer c.end()

	if err := s.settle(c); err != nil {
		return nil, err
	}
	result, err := s.triage(c, request)
	if err != nil {
		return nil, rpc.StatusOf(err)
	}
	resp, err := triageToProto(result, cmp.Or(int(req.GetLimit()), defaultCauses))
	if err != nil {
		return nil, rpc.StatusOf(err)
	}
	resp.KubernetesVersion = s.kubernetesVersion()
	resp.Warnings = append(s.warnings(c), s.unjudgedWarnings(result.Unjudged)...)
	resp.Warnings = append(resp.Warnings, s.uncreatedWarnings()...)
	return resp, nil
}

func (s *Service) triageRequest(req *berthv1.ListPendingRequest) (request triage.Request, err error) {
	if req.GetLimit() < 0 || req.GetLimit() > maxCauses {
		return request, rpc.Invalid("limit", "must be from 0 to %d", maxCauses)
	}
	if req.GetProfile() != "" {
		if _, err := modelledProfile(s.profiles(), req.GetProfile()); err != nil {
			return request, err
		}
	}
	request = triage.Request{Namespace: req.GetNamespace(), Profiles: s.triageProfiles(req.GetProfile())}
	if req.GetWorkload() != "" {
		spelt, name, _ := strings.Cut(req.GetWorkload(), "/")
		kind, known := kinds.ParseWorkloadKind(spelt)
		if !known || name == "" {
			return request, rpc.Invalid("workload", "must be KIND/NAME, such as deploy/web")
		}
		namespace := cmp.Or(req.GetNamespace(), metav1.NamespaceDefault)
		request.Workload = engine.Ref{Kind: kind, Key: kinds.Key{Namespace: namespace, Name: name}}
	}
	request.Selector, err = parseSelector("label_selector", req.GetLabelSelector())
	return request, err
}

// triageProfiles is profileFor with plain errors, which become the text of a cause.
func (s *Service) triageProfiles(name string) func(string) (*engine.Profile, error) {
	return func(schedulerName string) (*engine.Profile, error) {
		profile, err := s.profileFor(name)(schedulerName)
		if err != nil {
			return nil, errors.New(status.Convert(err).Message())
		}
		return profile, nil
	}
}

func (s *Service) triage(c *call, request triage.Request) (*triage.Result, error) {
	request.Pause = func() { _ = c.share() } // Run looks at the context itself
	isLong := func() bool { return true }
	return read(s, c, isLong, func(ctx context.Context, e *engine.Engine) (*triage.Result, error) {
		return triage.Run(ctx, e, request)
	})
}

func triageToProto(result *triage.Result, limit int) (*berthv1.ListPendingResponse, error) {
	resp := &berthv1.ListPendingResponse{TotalCauses: int32(len(result.Causes))}
	total := 0
	for i, cause := range result.Causes {
		total += cause.Pods
		if i >= limit {
			continue
		}
		message, err := causeToProto(cause, limit)
		if err != nil {
			return nil, err
		}
		resp.Causes = append(resp.Causes, message)
	}
	resp.TotalPods = saturated(total)
	return resp, nil
}

func causeToProto(cause triage.Cause, limit int) (*berthv1.Cause, error) {
	out := &berthv1.Cause{
		Rule: cause.Rule, Cause: string(cause.Reason), Subject: rpc.Text(cause.Subject), Text: rpc.Text(cause.Text),
		Pods: saturated(cause.Pods), Uncreated: saturated(cause.Uncreated), Since: timeToProto(cause.Since),
		TotalWorkloads: int32(len(cause.Workloads)),
	}
	for _, w := range cause.Workloads[:min(len(cause.Workloads), limit)] {
		out.Workloads = append(out.Workloads, &berthv1.PendingWorkload{
			Workload: refToProto(w.Ref), Pod: w.Pod,
			Pods: saturated(w.Pods), Uncreated: saturated(w.Uncreated), Since: timeToProto(w.Since),
		})
	}
	fixes, err := changesToProto([]engine.Change{cause.Fix})
	if err != nil {
		return nil, err
	}
	out.Fix = fixes[0]
	if cause.Example != nil {
		out.Example, err = explanationToProto(cause.Example)
	}
	return out, err
}

// saturated is for counts of uncreated pods, which each workload's replicas alone can take to the limit.
func saturated(count int) int32 { return int32(min(count, math.MaxInt32)) }

func timeToProto(t time.Time) *timestamppb.Timestamp {
	if t.IsZero() {
		return nil
	}
	return timestamppb.New(t)
}
