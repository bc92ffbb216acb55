// Package volumebinding finds the nodes where each of a pod's claims has a
// volume, or can get one.
package volumebinding

import (
	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/rule"
	"github.com/berth-sched/berth/engine/internal/volumeplan"
)

// Rule is VolumeBinding.
type Rule struct {
	*volumeplan.Planner
	// filters is off in a profile that disables only the filter. kube-scheduler
	// then chooses no volumes, and so has none to rate or bind.
	filters bool
}

// New configures the rule from VolumeBindingArgs.
func New(config rule.Config) (rule.Rule, error) {
	planner, err := volumeplan.NewPlanner(config)
	return Rule{planner, config.Filters(Rule{}.Name())}, err
}

// Name implements rule.Rule.
func (Rule) Name() string { return "VolumeBinding" }

// PreFilter implements rule.PreFilter.
func (Rule) PreFilter(c *rule.Cycle) ([]string, string) {
	if len(c.Pod.PVCs) == 0 {
		return nil, ""
	}
	return nil, volumeplan.Of(c).Refusal
}

// Filter implements rule.Filter.
func (r Rule) Filter(c *rule.Cycle, v *rule.NodeStatuses) {
	if len(c.Pod.PVCs) == 0 {
		return
	}
	claims := volumeplan.Of(c)
	if claims.Refusal != "" {
		v.Refuse(v.Open, rule.Unresolvable, claims.Refusal)
		return
	}

	// A node hears of the first bound claim that fails it, and of no other.
	reached, dangling := c.All(), c.Set()
	for _, claim := range claims.Bound {
		volume := c.Cluster.Volume(claim.Spec.VolumeName)
		if volume == nil {
			dangling = reached
			break
		}
		reached.Intersect(volumeplan.Reaching(c, volume, false))
	}
	causes := []rule.Cause{{Reason: "node(s) didn't match PersistentVolume's node affinity", Nodes: c.All().Subtract(reached)}}
	if outcomes := r.Outcomes(c); outcomes != nil {
		causes = append(causes,
			rule.Cause{Reason: "node(s) didn't find available persistent volumes to bind", Nodes: outcomes.Nodes[volumeplan.NoVolume]},
			rule.Cause{Reason: "node(s) did not have enough free storage", Nodes: outcomes.Nodes[volumeplan.NoSpace]})
	}
	causes = append(causes, rule.Cause{Reason: "node(s) unavailable due to one or more pvc(s) bound to non-existent pv(s)", Nodes: dangling})
	v.RefuseEach(causes, c.Cluster.Nodes())
}

// Score implements rule.Scorer.
func (r Rule) Score(c *rule.Cycle) rule.Scores {
	if outcomes := r.Outcomes(c); outcomes != nil && r.filters {
		return rule.ByNode(outcomes.Scores)
	}
	return rule.Uniform(0)
}

// Plan says what to do about the pod's unbound claims on a node that they fit.
func (r Rule) Plan(c *rule.Cycle, node *cluster.Node) []cluster.ClaimPlan {
	if !r.filters {
		return nil
	}
	return r.Planner.Plan(c, node)
}
