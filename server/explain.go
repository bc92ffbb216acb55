package server

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/engine"
	"github.com/berth-sched/berth/engine/simulation"
	berthv1 "github.com/berth-sched/berth/proto/berth/v1"
	"github.com/berth-sched/berth/server/internal/rpc"
)

const (
	defaultExplained = 3
	maxExplained     = 100
)

// Explain implements berthv1.DecisionServiceServer.
func (s *Service) Explain(ctx context.Context, req *berthv1.ExplainRequest) (*berthv1.ExplainResponse, error) {
	if limit := req.GetLimit(); limit < 0 || limit > maxExplained {
		return nil, rpc.Invalid("limit", "must be from 0 to %d", maxExplained)
	}
	if err := rpc.AtMost("nodes", len(req.GetNodes()), rpc.MaxNodeNames); err != nil {
		return nil, err
	}
	state, pod, warnings, err := s.subject(req)
	if err != nil {
		return nil, err
	}
	profile, err := s.profileFor(req.GetProfile())(pod.SchedulerName)
	if err != nil {
		return nil, err
	}
	start := time.Now()
	explanation, err := state.Explain(ctx, engine.Query{Pod: pod, Profile: profile, Nodes: req.GetNodes()}, cmp.Or(int(req.GetLimit()), defaultExplained))
	if err != nil {
		return nil, rpc.StatusOf(err)
	}
	s.metrics.observeDecision("Explain", time.Since(start), nil)
	message, err := explanationToProto(&simulation.Explained{Explanation: explanation, Pod: pod.Key, Profile: profile.Name})
	if err != nil {
		return nil, rpc.StatusOf(err)
	}
	return &berthv1.ExplainResponse{Explanation: message, Warnings: slices.Concat(s.origin.warnings(ctx), warnings)}, nil
}

// subject returns the pod to explain, and the state to explain it in.
func (s *Service) subject(req *berthv1.ExplainRequest) (state *engine.Engine, pod *engine.PendingPod, warnings []string, err error) {
	if req.GetManifests() == nil {
		pod, err = rpc.PendingPod(s.engine, req.GetPod(), "pod")
		return s.engine, pod, nil, err
	}
	if req.GetPod() != nil {
		return nil, nil, nil, rpc.Invalid("pod", "cannot be given with manifests")
	}
	leave, err := s.enterCopy()
	if err != nil {
		return nil, nil, nil, err
	}
	defer leave()
	manifests, err := decodeManifests(req.GetManifests())
	if err != nil {
		return nil, nil, nil, err
	}
	state = s.engine.Fork()
	pod, warnings, err = simulation.Prepare(state, manifests, req.GetWorkload())
	return state, pod, warnings, simulationStatus(err)
}

// profileFor picks the named profile or, without a name, the pod's own, the
// default one or the only one.
func (s *Service) profileFor(name string) simulation.Profiles {
	return func(schedulerName string) (*engine.Profile, error) {
		if name != "" || s.profiles[schedulerName] != nil {
			return modelledProfile(s.profiles, cmp.Or(name, schedulerName))
		}
		if len(s.profiles) == 1 {
			for only := range s.profiles {
				return modelledProfile(s.profiles, only)
			}
		}
		return modelledProfile(s.profiles, corev1.DefaultSchedulerName)
	}
}

func explanationToProto(x *simulation.Explained) (*berthv1.Explanation, error) {
	out := &berthv1.Explanation{
		Pod: x.Pod.String(), Profile: x.Profile, Headline: x.Headline, Node: x.Node,
		Nodes: int32(x.Nodes), Feasible: int32(x.Feasible), Summary: x.Summary,
	}
	for _, wait := range x.Waits {
		out.Waits = append(out.Waits, &berthv1.Wait{Reason: string(wait.Reason), Text: wait.Text})
	}
	for _, score := range x.Best {
		out.Best = append(out.Best, &berthv1.NodeScore{Node: score.Node, Total: score.Total, Rules: score.Rules})
	}
	var errs []error
	for _, miss := range x.Misses {
		message, err := missToProto(miss)
		out.Misses, errs = append(out.Misses, message), append(errs, err)
	}
	for _, o := range x.Obstacles {
		example, err := missToProto(o.Example)
		errs = append(errs, err)
		out.Obstacles = append(out.Obstacles, &berthv1.Obstacle{Rule: o.Rule, Count: int32(o.Count), Alone: int32(o.Alone), Reasons: o.Reasons, Example: example})
	}
	return out, errors.Join(errs...)
}

func missToProto(miss engine.Miss) (*berthv1.Miss, error) {
	out := &berthv1.Miss{Node: miss.Node}
	for _, f := range miss.Findings {
		finding := &berthv1.Finding{Rule: f.Rule, Text: f.Text, WholePod: f.WholePod, Detail: f.Detail}
		for _, ref := range f.Objects {
			finding.Objects = append(finding.Objects, refToProto(ref))
		}
		for _, change := range f.Changes {
			suggestion := &berthv1.Suggestion{Text: change.Text}
			for _, e := range change.Edits {
				edit, err := editToProto(e)
				if err != nil {
					return nil, err
				}
				suggestion.Edits = append(suggestion.Edits, edit)
			}
			finding.Changes = append(finding.Changes, suggestion)
		}
		out.Findings = append(out.Findings, finding)
	}
	return out, nil
}

func refToProto(ref engine.Ref) *berthv1.ObjectRef {
	return &berthv1.ObjectRef{Kind: string(ref.Kind), Namespace: ref.Namespace, Name: ref.Name}
}
