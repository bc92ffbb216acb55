package volumeplan

import (
	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/rule"
)

// Planner plans volumes for one profile.
type Planner struct {
	curve *rule.Curve
	exact bool
}

// NewPlanner returns a planner that scores nodes by curve, unless that is nil. An exact planner makes
// VolumeSafety's checks too: it heeds matchFields, and adds up the sizes of PVCs.
func NewPlanner(curve *rule.Curve, exact bool) *Planner { return &Planner{curve, exact} }

// Plan says what to do about the cycle's unbound PVCs on a feasible node.
func (p *Planner) Plan(c *rule.Cycle, node *cluster.Node) []cluster.ClaimPlan {
	if len(c.Pod.PVCs) == 0 {
		return nil
	}
	pvcs := Of(c).Unbound
	if len(pvcs) == 0 {
		return nil
	}
	s := newSolver(c.Context, pvcs, p.exact)
	if !s.solve(node).bindable() {
		return nil
	}
	var plans []cluster.ClaimPlan
	for i, pvc := range pvcs {
		if pvc.repeat {
			continue
		}
		plan := cluster.ClaimPlan{Claim: pvc.Object.Name, ClaimUID: pvc.Object.UID, ClaimVersion: pvc.Object.ResourceVersion}
		if volume := s.choices[i].volume; volume != nil {
			plan.Volume = volume.Name
			plan.VolumeVersion = volume.ResourceVersion
		}
		plans = append(plans, plan)
	}
	return plans
}
