// Package triage groups a cluster's pending pods by cause. The engine explains one pod of
// each set of alike ones, and causes are compared as data, never by their text.
package triage

import (
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth-sched/berth/engine"
	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/engine/internal/rule"
	"github.com/berth-sched/berth/engine/simulation"
)

// MaxExplained is the most sets of alike pods that one call explains. The largest come first.
const MaxExplained = 5000

// The reasons that no Explanation gives.
const (
	// Schedulable pods fit, and Binding ones have been given a node.
	Schedulable engine.Reason = "Schedulable"
	Binding     engine.Reason = "Binding"
	// FailedCreate is for pods that the API server refuses, and NotCreated for other pods that do not exist.
	FailedCreate engine.Reason = "FailedCreate"
	NotCreated   engine.Reason = "NotCreated"
	// NotModelled pods cannot be judged, and NotExplained ones are past MaxExplained.
	NotModelled  engine.Reason = "NotModelled"
	NotExplained engine.Reason = "NotExplained"
)

// Request chooses the pods. The zero value stands for all.
type Request struct {
	// Namespace may be empty, for all.
	Namespace string
	// Selector may be nil, for all.
	Selector labels.Selector
	// Workload, if set, must exist or have a pod. Its uncreated pods then count even if nothing refuses them.
	Workload engine.Ref
	// OnlyCreated leaves out the pods that do not exist.
	OnlyCreated bool

	// Profiles may be nil, to give every pod kube-scheduler's default profile.
	Profiles simulation.Profiles
	// Pause, if set, is called between explanations, when no lock is held.
	Pause func()
}

// Run says why the chosen pods are pending. Those that have a node count if something is
// seen to keep them from starting. On an engine that changes, each pod is judged in its turn.
func Run(ctx context.Context, e *engine.Engine, req Request) (*Result, error) {
	if req.Profiles == nil {
		req.Profiles = func(string) (*engine.Profile, error) { return engine.DefaultProfile(), nil }
	}
	t := &triage{
		Request:   req,
		engine:    e,
		workloads: map[ownerKey]engine.Ref{},
		groups:    map[engine.Cause]map[engine.Ref]*group{},
		unjudged:  sets.New[engine.Unjudged](),
	}
	if err := t.checkWorkload(); err != nil {
		return nil, err
	}
	bound, unbound := t.pendingPods()
	if err := t.addUnbound(ctx, unbound); err != nil {
		return nil, err
	}
	if err := t.addBound(ctx, bound); err != nil {
		return nil, err
	}
	if err := t.addUncreated(ctx); err != nil {
		return nil, err
	}
	return t.result(), nil
}

// triage is one Run.
type triage struct {
	Request
	engine    *engine.Engine
	workloads map[ownerKey]engine.Ref

	groups   map[engine.Cause]map[engine.Ref]*group
	unjudged sets.Set[engine.Unjudged]
}

// pendingPods returns the chosen pods, the oldest first.
func (t *triage) pendingPods() (bound []engine.Record, unbound []*engine.PendingPod) {
	records := slices.DeleteFunc(t.engine.Store().Pending(), func(r engine.Record) bool { return !t.chooses(r.Pod()) })
	slices.SortFunc(records, func(a, b engine.Record) int {
		return cmp.Or(cmp.Compare(a.Pod().Created, b.Pod().Created), compareKeys(a.Key(), b.Key()))
	})
	for _, record := range slices.CompactFunc(records, func(a, b engine.Record) bool { return a.Key() == b.Key() }) {
		if record.Pod().NodeName == "" {
			unbound = append(unbound, record.Pod().PendingPod())
		} else {
			bound = append(bound, record)
		}
	}
	return bound, unbound
}

func (t *triage) addUnbound(ctx context.Context, pods []*engine.PendingPod) error {
	alike, err := t.engine.Inspector().GroupAlike(ctx, pods)
	if err != nil {
		return err
	}
	slices.SortStableFunc(alike, func(a, b []*engine.PendingPod) int { return len(b) - len(a) })
	for i, pods := range alike {
		var d diagnosis
		switch gates := pods[0].Object.Spec.SchedulingGates; {
		case len(gates) > 0:
			d = gated(gates)
		case i >= MaxExplained:
			d = diagnose(NotExplained, "", "too many different pods are pending to explain them all",
				"ask about one namespace, label or workload")
		default:
			d = t.explain(ctx, pods[0])
		}
		if t.Pause != nil {
			t.Pause()
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		for _, pod := range pods {
			t.add(t.shareOf(pod.Pod), d)
		}
	}
	return nil
}

// gated comes before any rule, since whoever set the gates may yet make room or change the pod.
func gated(gates []corev1.PodSchedulingGate) diagnosis {
	name := gates[0].Name
	return diagnose(engine.Reason(engine.WaitGated), name, "the pod has the scheduling gate "+name,
		"see why the controller that set the gate has not removed it")
}

// explain makes a cause of an error too, so that one pod hides no other.
func (t *triage) explain(ctx context.Context, pod *engine.PendingPod) diagnosis {
	query := engine.Query{Pod: pod}
	var x engine.Explanation
	var err error
	query.Profile, err = t.Profiles(pod.SchedulerName)
	if err == nil {
		x, err = t.engine.Explain(ctx, t.engine.Inspector().WithoutUnjudged(query), 1)
	}
	if err != nil {
		return diagnose(NotModelled, "", "Berth cannot judge the pod: "+err.Error(),
			"read the scheduler's message, with kubectl describe pod")
	}
	t.unjudged.Insert(t.engine.Inspector().Unjudged(query)...)
	return fromExplanation(&simulation.Explained{Explanation: x, Pod: pod.Key, Profile: query.Profile.Name}, pod.Pod)
}

func fromExplanation(x *simulation.Explained, pod *object.Pod) diagnosis {
	d := diagnosis{Cause: x.Diagnosis.Cause, text: x.Headline}
	switch {
	case x.Diagnosis.Reason != "":
		if len(x.Diagnosis.Fixes) > 0 {
			d.fix = x.Diagnosis.Fixes[0]
		}
	case x.Node != "":
		d = diagnose(Binding, "", x.Headline, "wait for the binding")
	default:
		d = diagnose(Schedulable, pod.SchedulerName, "the pod fits, and "+x.Headline,
			"wait; if this lasts, check that the scheduler "+pod.SchedulerName+" runs")
	}
	d.example = x
	return d
}

func (t *triage) addBound(ctx context.Context, records []engine.Record) error {
	for _, record := range records {
		pod := record.Pod()
		profile, _ := t.Profiles(pod.SchedulerName) // no filter runs, so the default one will do
		x, err := t.engine.Inspector().ExplainBound(ctx, record, profile)
		if err != nil {
			return err
		}
		switch x.Diagnosis.Reason {
		case "":
		case rule.OldRevision: // Explain adds the patch
			t.add(t.shareOf(pod), t.explain(ctx, pod.PendingPod()))
		default:
			name := cmp.Or(profile, engine.DefaultProfile()).Name
			t.add(t.shareOf(pod), fromExplanation(&simulation.Explained{Explanation: x, Pod: pod.Key, Profile: name}, pod))
		}
	}
	return nil
}
