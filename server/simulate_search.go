package server

import (
	"fmt"

	"github.com/berth-sched/berth/engine/simulation"
	berthv1 "github.com/berth-sched/berth/proto/berth/v1"
	"github.com/berth-sched/berth/server/internal/rpc"
)

func decodeCopies(c *call, req *berthv1.SimulateRequest) (all []simulation.Copies, err error) {
	if req.GetAddNodes() > 0 {
		all = append(all, simulation.Copies{Like: req.GetLike(), Count: int(req.GetAddNodes())})
	}
	for i, message := range req.GetCopies() {
		path := fmt.Sprintf("copies[%d]", i)
		copies := simulation.Copies{Like: message.GetLike(), Count: int(message.GetCount()), Auto: message.GetAuto()}
		switch {
		case copies.Like == "" && message.GetObjects() == nil:
			return nil, rpc.Invalid(path+".like", "is required without objects")
		case copies.Count < 0:
			return nil, rpc.Invalid(path+".count", "must not be negative")
		case copies.Count > 0 && copies.Auto:
			return nil, rpc.Invalid(path+".count", "cannot be given with auto")
		}
		if message.GetObjects() != nil {
			objects, err := decodeManifestsAt(c, path+".objects", message.GetObjects())
			if err != nil {
				return nil, err
			}
			copies.From = &objects
		}
		all = append(all, copies)
	}
	return all, nil
}

func fewestNodesToProto(answer *simulation.FewestNodes) *berthv1.FewestNodes {
	if answer == nil {
		return nil
	}
	out := &berthv1.FewestNodes{Found: answer.Found, Exhaustive: answer.Exhaustive, Reason: answer.Reason}
	for _, m := range answer.Models {
		out.Models = append(out.Models, &berthv1.ModelCount{Like: m.Like, Count: int32(m.Count), Reason: m.Reason})
	}
	return out
}

func shrinkToProto(answer *simulation.Shrink) *berthv1.Shrink {
	if answer == nil {
		return nil
	}
	out := &berthv1.Shrink{Nodes: answer.Nodes}
	for _, kept := range answer.Kept {
		out.Kept = append(out.Kept, &berthv1.KeptNode{Node: kept.Node, Reason: kept.Reason})
	}
	return out
}

func maxReplicasToProto(answer *simulation.MaxReplicas) *berthv1.MaxReplicas {
	if answer == nil {
		return nil
	}
	return &berthv1.MaxReplicas{Replicas: int32(answer.Replicas), Reason: answer.Reason}
}

func eachValueToProto(answer *simulation.EachValue) *berthv1.EachValue {
	if answer == nil {
		return nil
	}
	out := &berthv1.EachValue{Key: answer.Key, Removed: answer.Removed}
	for _, outcome := range answer.Values {
		out.Values = append(out.Values, &berthv1.ValueOutcome{
			Value:            outcome.Value,
			Nodes:            outcome.Nodes,
			Verdict:          verdicts[outcome.Verdict],
			Placed:           int32(outcome.Placed),
			Unplaced:         int32(outcome.Unplaced),
			BlockedEvictions: int32(outcome.BlockedEvictions),
			Reason:           outcome.Reason,
		})
	}
	return out
}
