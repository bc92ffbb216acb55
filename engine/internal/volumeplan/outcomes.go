package volumeplan

import (
	"fmt"
	"strings"

	configv1 "k8s.io/kube-scheduler/config/v1"

	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/nodeset"
	"github.com/berth-sched/berth/engine/internal/rule"
)

// Planner plans volumes as one profile wants it.
type Planner struct {
	curve   *rule.Curve
	careful bool
}

// NewPlanner reads VolumeBindingArgs.
func NewPlanner(config rule.Config) (*Planner, error) {
	args, err := rule.DecodeArgs[configv1.VolumeBindingArgs](config)
	if err != nil {
		return nil, err
	}
	if len(args.Shape) == 0 {
		args.Shape = []configv1.UtilizationShapePoint{{Utilization: 0, Score: 10}, {Utilization: 100, Score: 0}}
	}
	curve, err := rule.NewCurve(args.Shape)
	return &Planner{curve, config.Filters("VolumeSafety")}, err
}

// Outcomes holds every node's verdict and score for one list of wants.
type Outcomes struct {
	// Nodes holds the nodes with each verdict.
	Nodes  [statuses]nodeset.Set
	Scores []uint8

	cluster *cluster.Cluster
	planner *Planner
	wants   []Want
}

type outcomesKey struct {
	planner *Planner
	wants   string
}

// Outcomes returns how the cycle's unbound claims fare, or nil if it has none.
func (p *Planner) Outcomes(c *rule.Cycle) *Outcomes {
	if len(c.Pod.PVCs) == 0 {
		return nil
	}
	claims := Of(c)
	if claims.outcomes != nil || len(claims.Wants) == 0 {
		return claims.outcomes
	}
	create := func() *Outcomes {
		o := &Outcomes{cluster: c.Cluster, planner: p, wants: claims.Wants, Scores: make([]uint8, c.Cluster.Capacity())}
		for verdict := range o.Nodes {
			o.Nodes[verdict] = nodeset.New(c.Cluster.Capacity())
		}
		return o
	}
	if key, shared := shapeOf(claims.Wants); shared {
		claims.outcomes = cluster.Derive(c.Cluster, outcomesKey{p, key}, c.Cluster.SupplyChanges.Now(), create)
	} else {
		claims.outcomes = create()
		claims.outcomes.CatchUp(0)
	}
	return claims.outcomes
}

// shapeOf describes wants such that other pods' equal claims give the same
// text. It fails for claims that are already tied to a node or volume.
func shapeOf(wants []Want) (string, bool) {
	var text strings.Builder
	for _, w := range wants {
		if w.Selected || len(w.Reserved) > 0 {
			return "", false
		}
		fmt.Fprintln(&text, w.Class, w.scoredClass, w.Size, w.Metered, w.repeat, w.shape.Modes, w.shape.Block, w.shape.AttributesClass, cluster.SelectorKey(w.selector))
	}
	return text.String(), true
}

// Bytes implements cluster.View.
func (o *Outcomes) Bytes() int {
	bytes := len(o.Scores) + len(o.Nodes)*len(o.Scores)/8
	for i := range o.wants {
		// A claim may outlive its record, and takes several times its encoded size.
		bytes += 1024 + 8*o.wants[i].Claim.Size()
	}
	return bytes
}

// CatchUp implements cluster.View.
func (o *Outcomes) CatchUp(seen cluster.Revision) {
	s := newSolver(o.wants, o.planner.careful)
	for id := range o.cluster.SupplyChanges.Since(seen) {
		node := o.cluster.Node(id)
		if node == nil {
			continue
		}
		verdict := s.solve(node)
		for other, nodes := range o.Nodes {
			nodes.Put(id, Verdict(other) == verdict)
		}
		if verdict == Fits {
			o.Scores[id] = s.score(o.planner.curve)
		}
	}
}

// Plan says what to do about the cycle's unbound claims on a node that they fit.
func (p *Planner) Plan(c *rule.Cycle, node *cluster.Node) []cluster.ClaimPlan {
	if len(c.Pod.PVCs) == 0 {
		return nil
	}
	wants := Of(c).Wants
	s := newSolver(wants, p.careful)
	if s.solve(node) != Fits {
		return nil
	}
	var plans []cluster.ClaimPlan
	for i, want := range wants {
		if want.repeat {
			continue
		}
		plan := cluster.ClaimPlan{Claim: want.Claim.Name, ClaimUID: want.Claim.UID, ClaimVersion: want.Claim.ResourceVersion}
		if volume := s.choices[i].volume; volume != nil {
			plan.Volume, plan.VolumeVersion = volume.Name, volume.ResourceVersion
		}
		plans = append(plans, plan)
	}
	return plans
}

// Reaching lends the set of nodes that a bound volume's node affinity admits,
// read exactly or as kube-scheduler does.
func Reaching(c *rule.Cycle, volume *cluster.Volume, exact bool) nodeset.Set {
	selectBy := func(reach *cluster.Reach) nodeset.Set {
		if exact {
			return c.Select(reach.Exact)
		}
		return c.Select(reach.ByLabels)
	}
	nodes := selectBy(&volume.Reach)
	if volume.MigratedReach != nil {
		migrated := c.Expand(c.Cluster.WithTrait(cluster.HasMigrated(volume.Disk.InTree.Driver)))
		nodes.Subtract(migrated).Union(selectBy(volume.MigratedReach).Intersect(migrated))
	}
	return nodes
}
