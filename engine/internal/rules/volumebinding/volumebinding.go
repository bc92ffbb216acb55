// Package volumebinding finds the nodes where each of a pod's claims has a
// volume, or can get one.
package volumebinding

import (
	"errors"

	configv1 "k8s.io/kube-scheduler/config/v1"

	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/rule"
	"github.com/berth-sched/berth/engine/internal/volumeplan"
)

// kube-scheduler's messages.
const (
	affinityConflict = "node(s) didn't match PersistentVolume's node affinity"
	noVolume         = "node(s) didn't find available persistent volumes to bind"
	noSpace          = "node(s) did not have enough free storage"
	volumeMissing    = "node(s) unavailable due to one or more pvc(s) bound to non-existent pv(s)"
)

// Rule is VolumeBinding.
type Rule struct {
	planner *volumeplan.Planner
	// filters is off in a profile that disables only the filter. kube-scheduler
	// then chooses no volumes, and so has none to rate or bind.
	filters bool
}

// New configures the rule from VolumeBindingArgs.
func New(config rule.Config) (rule.Rule, error) {
	args, err := rule.DecodeArgs[configv1.VolumeBindingArgs](config)
	if err != nil {
		return nil, err
	}
	if len(args.Shape) > 0 && !config.Features.StorageCapacityScoring {
		return nil, errors.New("shape: needs the feature gate StorageCapacityScoring, which is off")
	}
	if len(args.Shape) == 0 {
		args.Shape = []configv1.UtilizationShapePoint{{Utilization: 0, Score: 10}, {Utilization: 100, Score: 0}}
	}
	curve, err := rule.NewCurve(args.Shape)
	if err != nil {
		return nil, err
	}
	// With VolumeSafety, volumes are chosen by the whole of their node affinity.
	planner := volumeplan.NewPlanner(curve, config.Filters("VolumeSafety"))
	return Rule{planner, config.Filters(Rule{}.Name())}, nil
}

// Name implements rule.Rule.
func (Rule) Name() string { return "VolumeBinding" }

// PreFilter implements rule.PreFilter.
func (Rule) PreFilter(c *rule.Cycle) ([]string, string) {
	if len(c.Pod.PVCs) == 0 {
		return nil, ""
	}
	return nil, volumeplan.Of(c).Rejection
}

// Filter implements rule.Filter.
func (r Rule) Filter(c *rule.Cycle, statuses *rule.NodeStatuses) {
	if len(c.Pod.PVCs) == 0 {
		return
	}
	pvcs := volumeplan.Of(c)
	if pvcs.Rejection != "" {
		statuses.Reject(statuses.Open, rule.Unresolvable, pvcs.Rejection)
		return
	}

	// A node hears of the first bound claim that fails it, and of no other.
	reached := c.All()
	dangling := c.Set()
	for _, volume := range pvcs.BoundVolumes(c) {
		if volume == nil {
			dangling = reached
			break
		}
		if volume.HasAffinity() {
			reached.Intersect(volumeplan.Reaching(c, volume, false))
		}
	}
	causes := []rule.Cause{{Reason: affinityConflict, Nodes: c.All().Subtract(reached)}}
	if outcomes := r.planner.Outcomes(c); outcomes != nil {
		causes = append(causes,
			rule.Cause{Reason: noVolume, Nodes: outcomes.Nodes[volumeplan.NoVolume]},
			rule.Cause{Reason: noSpace, Nodes: outcomes.Nodes[volumeplan.NoSpace]})
	}
	causes = append(causes, rule.Cause{Reason: volumeMissing, Nodes: dangling})
	statuses.RejectEach(causes, c.Cluster.Nodes())
}

// Score implements rule.Scorer.
func (r Rule) Score(c *rule.Cycle) rule.Scores {
	if !c.Features.StorageCapacityScoring {
		return rule.Scores{}
	}
	if outcomes := r.planner.Outcomes(c); outcomes != nil && r.filters {
		return rule.ByNode(outcomes.Scores)
	}
	return rule.Uniform(0)
}

// Plan says what to do about the pod's unbound claims on a node that they fit.
func (r Rule) Plan(c *rule.Cycle, node *cluster.Node) []cluster.ClaimPlan {
	if !r.filters {
		return nil
	}
	return r.planner.Plan(c, node)
}
