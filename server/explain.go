package server

import (
	"cmp"
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/engine"
	"github.com/berth-sched/berth/engine/simulation"
	"github.com/berth-sched/berth/internal/kinds"
	berthv1 "github.com/berth-sched/berth/proto/berth/v1"
	"github.com/berth-sched/berth/server/internal/rpc"
)

const defaultExplained = 3

// Explain implements berthv1.DecisionServiceServer.
func (s *Service) Explain(ctx context.Context, req *berthv1.ExplainRequest) (*berthv1.ExplainResponse, error) {
	c, err := s.admit(ctx, req, defaultUnaryTimeout)
	if err != nil {
		return nil, err
	}
	defer c.end()

	var explained *simulation.Explained
	var warnings []string
	if req.GetManifests() == nil {
		explained, warnings, err = s.explainPod(c, req)
	} else {
		explained, warnings, err = s.explainWorkload(c, req)
	}
	if err != nil {
		return nil, simulationStatus(err)
	}
	message, err := explanationToProto(explained)
	if err != nil {
		return nil, rpc.StatusOf(err)
	}
	message.KubernetesVersion = s.kubernetesVersion()
	return &berthv1.ExplainResponse{Explanation: message, Warnings: append(s.warnings(c), warnings...)}, nil
}

func (s *Service) explainPod(c *call, req *berthv1.ExplainRequest) (*simulation.Explained, []string, error) {
	pod, err := rpc.PendingPod(s.engine, req.GetPod(), "pod")
	if err != nil {
		return nil, nil, err
	}
	isLong := func() bool { return true } // it runs every rule on every node
	explained, err := read(s, c, isLong, func(ctx context.Context, e *engine.Engine) (*simulation.Explained, error) {
		return s.explain(ctx, e, pod, req)
	})
	return explained, s.podWarnings(s.engine, pod, req.GetProfile()), err
}

// explainWorkload explains the next pod of a workload, once its manifests are applied.
func (s *Service) explainWorkload(c *call, req *berthv1.ExplainRequest) (*simulation.Explained, []string, error) {
	manifests, err := decodeManifests(c, req.GetManifests())
	if err != nil {
		return nil, nil, err
	}
	if err := s.settle(c); err != nil {
		return nil, nil, err
	}
	var explained *simulation.Explained
	var warnings []string
	err = s.simulate(c, func(ctx context.Context, fork *engine.Engine) (err error) {
		var pod *engine.PendingPod
		pod, warnings, err = simulation.Prepare(fork, manifests, req.GetWorkload())
		if err != nil {
			return err
		}
		warnings = append(warnings, s.podWarnings(fork, pod, req.GetProfile())...)
		explained, err = s.explain(ctx, fork, pod, req)
		return err
	})
	return explained, warnings, err
}

func (s *Service) explain(
	ctx context.Context, e *engine.Engine, pod *engine.PendingPod, req *berthv1.ExplainRequest,
) (*simulation.Explained, error) {
	profile, err := s.profileFor(req.GetProfile())(pod.SchedulerName)
	if err != nil {
		return nil, err
	}
	start := time.Now()
	query := engine.Query{Pod: pod, Profile: profile, Nodes: req.GetNodes()}
	explanation, err := e.Explain(ctx, e.Inspector().WithoutUnjudged(query), cmp.Or(int(req.GetLimit()), defaultExplained))
	if err != nil {
		return nil, err
	}
	s.metrics.observeDecision("Explain", time.Since(start), nil)
	return &simulation.Explained{Explanation: explanation, Pod: pod.Key, Profile: profile.Name}, nil
}

// profileFor picks the named profile or, without a name, the pod's own, the
// default one or the only one.
func (s *Service) profileFor(name string) simulation.Profiles {
	return func(schedulerName string) (*engine.Profile, error) {
		if name != "" || s.profiles()[schedulerName] != nil {
			return modelledProfile(s.profiles(), cmp.Or(name, schedulerName))
		}
		if len(s.profiles()) == 1 {
			for only := range s.profiles() {
				return modelledProfile(s.profiles(), only)
			}
		}
		return modelledProfile(s.profiles(), corev1.DefaultSchedulerName)
	}
}

func explanationToProto(x *simulation.Explained) (*berthv1.Explanation, error) {
	out := &berthv1.Explanation{
		Pod: x.Pod.String(), Profile: x.Profile, Headline: x.Headline, Node: x.Node,
		Nodes: int32(x.Nodes), Feasible: int32(x.Feasible), Summary: x.Summary,
		Preemption: preemptionToProto(x.Preemption),
	}
	for _, wait := range x.Waits {
		out.Waits = append(out.Waits, &berthv1.Wait{Reason: string(wait.Reason), Text: wait.Text})
	}
	for _, score := range x.Best {
		out.Best = append(out.Best, &berthv1.NodeScore{Node: score.Node, Total: score.Total, Rules: score.Rules})
	}
	diagnosis, err := diagnosisToProto(x.Diagnosis)
	out.Diagnosis = diagnosis
	errs := []error{err}
	for _, miss := range x.Misses {
		message, err := missToProto(miss)
		errs = append(errs, err)
		out.Misses = append(out.Misses, message)
	}
	for _, o := range x.Obstacles {
		example, err := missToProto(o.Example)
		errs = append(errs, err)
		out.Obstacles = append(out.Obstacles, &berthv1.Obstacle{
			Rule: o.Rule, Count: int32(o.Count), Alone: int32(o.Alone), Reasons: o.Reasons, Example: example,
		})
	}
	return out, errors.Join(errs...)
}

func preemptionToProto(p engine.Preemption) *berthv1.ExpectedPreemption {
	if p.Outcome == engine.PreemptionNotTried {
		return nil
	}
	out := &berthv1.ExpectedPreemption{Node: p.Node}
	for _, v := range p.Victims {
		out.Victims = append(out.Victims, &berthv1.ExpectedVictim{
			Namespace: v.Key.Namespace, Name: v.Key.Name, Priority: v.Priority, ViolatesBudget: v.ViolatesBudget,
		})
	}
	for _, budget := range p.Budgets {
		out.Budgets = append(out.Budgets, refToProto(engine.Ref{Kind: kinds.PodDisruptionBudget, Key: budget}))
	}
	return out
}

// diagnosisToProto returns nil for the zero Diagnosis.
func diagnosisToProto(d engine.Diagnosis) (out *berthv1.Diagnosis, err error) {
	if d.Reason != "" {
		out = &berthv1.Diagnosis{Rule: d.Rule, Cause: string(d.Reason), Subject: d.Subject, Objects: refsToProto(d.Objects)}
		out.Fixes, err = changesToProto(d.Fixes)
	}
	return out, err
}

func missToProto(miss engine.Miss) (*berthv1.Miss, error) {
	out := &berthv1.Miss{Node: miss.Node}
	for _, f := range miss.Findings {
		changes, err := changesToProto(f.Changes)
		if err != nil {
			return nil, err
		}
		out.Findings = append(out.Findings, &berthv1.Finding{
			Rule: f.Rule, Cause: string(f.Reason), Subject: f.Subject,
			Text: f.Text, WholePod: f.WholePod, Detail: f.Detail, Objects: refsToProto(f.Objects), Changes: changes,
		})
	}
	return out, nil
}

func changesToProto(changes []engine.Change) ([]*berthv1.Suggestion, error) {
	var out []*berthv1.Suggestion
	for _, change := range changes {
		suggestion := &berthv1.Suggestion{Text: change.Text, Checked: change.Checked, Node: change.Node}
		for _, e := range change.Edits {
			edit, err := editToProto(e)
			if err != nil {
				return nil, err
			}
			suggestion.Edits = append(suggestion.Edits, edit)
		}
		out = append(out, suggestion)
	}
	return out, nil
}

func refsToProto(refs []engine.Ref) []*berthv1.ObjectRef {
	var out []*berthv1.ObjectRef
	for _, ref := range refs {
		out = append(out, refToProto(ref))
	}
	return out
}

func refToProto(ref engine.Ref) *berthv1.ObjectRef {
	return &berthv1.ObjectRef{Kind: string(ref.Kind), Namespace: ref.Namespace, Name: ref.Name}
}
