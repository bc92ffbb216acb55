package server

import (
	"github.com/berth-sched/berth/engine/simulation"
	"github.com/berth-sched/berth/internal/kinds"
	berthv1 "github.com/berth-sched/berth/proto/berth/v1"
)

var (
	verdicts = map[simulation.Verdict]berthv1.Simulation_Verdict{
		simulation.Fits:       berthv1.Simulation_VERDICT_FITS,
		simulation.DoesNotFit: berthv1.Simulation_VERDICT_DOES_NOT_FIT,
		simulation.NotJudged:  berthv1.Simulation_VERDICT_NOT_JUDGED,
	}
	actions = map[simulation.Action]berthv1.Workload_Action{
		simulation.Created:   berthv1.Workload_ACTION_CREATED,
		simulation.Unchanged: berthv1.Workload_ACTION_UNCHANGED,
		simulation.Scaled:    berthv1.Workload_ACTION_SCALED,
		simulation.Updated:   berthv1.Workload_ACTION_UPDATED,
	}
	unjudgedCauses = map[simulation.Cause]berthv1.Unjudged_Cause{
		simulation.UnknownKind:    berthv1.Unjudged_CAUSE_UNKNOWN_KIND,
		simulation.NotModelled:    berthv1.Unjudged_CAUSE_NOT_MODELLED,
		simulation.MissingKind:    berthv1.Unjudged_CAUSE_MISSING_KIND,
		simulation.DependsOnOrder: berthv1.Unjudged_CAUSE_DEPENDS_ON_ORDER,
	}
)

func simulationToProto(result *simulation.Result) (*berthv1.Simulation, error) {
	out := &berthv1.Simulation{
		Verdict:      verdicts[result.Verdict],
		Placed:       int32(result.Placed),
		Unplaced:     int32(result.Unplaced),
		Profiles:     result.Profiles,
		DrainedNodes: result.DrainedNodes,
		RemovedNodes: result.RemovedNodes,
		AddedNodes:   result.AddedNodes,
		FewestNodes:  fewestNodesToProto(result.FewestNodes),
		Shrink:       shrinkToProto(result.Shrink),
		MaxReplicas:  maxReplicasToProto(result.MaxReplicas),
		EachValue:    eachValueToProto(result.EachValue),
	}
	for _, outcome := range result.Workloads {
		workload, err := outcomeToProto(outcome)
		if err != nil {
			return nil, err
		}
		out.Workloads = append(out.Workloads, workload)
	}
	for _, blocked := range result.BlockedEvictions {
		out.BlockedEvictions = append(out.BlockedEvictions, &berthv1.BlockedEviction{
			Pod: podKeyToProto(blocked.Pod), Node: blocked.Node, Budgets: blocked.Budgets, Reason: blocked.Reason,
		})
	}
	for _, victim := range result.Victims {
		out.Victims = append(out.Victims, &berthv1.PreemptedPod{
			Pod:       podKeyToProto(victim.Pod),
			Node:      victim.Node,
			Workload:  workloadRefToProto(victim.Workload),
			Preemptor: podKeyToProto(victim.Preemptor),
		})
	}
	for _, unjudged := range result.Unjudged {
		out.Unjudged = append(out.Unjudged, &berthv1.Unjudged{
			Cause: unjudgedCauses[unjudged.Cause], Object: workloadRefToProto(unjudged.Object), Reason: unjudged.Reason,
		})
	}
	return out, nil
}

func outcomeToProto(outcome simulation.Outcome) (_ *berthv1.Workload, err error) {
	workload := &berthv1.Workload{
		Object:    workloadRefToProto(outcome.Ref),
		Action:    actions[outcome.Action],
		Placed:    int32(len(outcome.Placements)),
		Unplaced:  int32(outcome.Unplaced),
		Before:    int32(outcome.Before),
		After:     int32(outcome.After),
		Desired:   int32(outcome.Desired),
		Survivors: int32(outcome.Survivors),
	}
	if rollout := outcome.Rollout; rollout != nil {
		workload.Rollout = &berthv1.Rollout{
			Strategy:        rollout.Strategy,
			Complete:        rollout.Complete,
			Updated:         int32(rollout.Updated),
			LowestAvailable: int32(rollout.LowestAvailable),
			Stuck:           rollout.Stuck,
		}
	}
	for _, p := range outcome.Placements {
		workload.Placements = append(workload.Placements, &berthv1.PlacedPod{Pod: p.Pod, Node: p.Node, From: p.From})
	}
	for _, r := range outcome.Refusals {
		refusal := &berthv1.UnplacedPod{Pod: r.Pod, From: r.From, Reason: r.Reason, Pinned: r.Pinned}
		if r.Explained != nil {
			refusal.Explanation, err = explanationToProto(r.Explained)
			if err != nil {
				return nil, err
			}
		}
		workload.Refusals = append(workload.Refusals, refusal)
	}
	return workload, nil
}

func workloadRefToProto(ref simulation.Ref) *berthv1.ObjectRef {
	return &berthv1.ObjectRef{Kind: ref.Kind, Namespace: ref.Namespace, Name: ref.Name}
}

func podKeyToProto(key kinds.Key) *berthv1.ObjectRef {
	return &berthv1.ObjectRef{Kind: string(kinds.Pod), Namespace: key.Namespace, Name: key.Name}
}
