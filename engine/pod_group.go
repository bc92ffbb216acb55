package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	schedulingv1beta1 "k8s.io/api/scheduling/v1beta1"
	"k8s.io/utils/ptr"

	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/internal/kinds"
)

// GroupQuery is a question about a pod group.
type GroupQuery struct {
	// Members are the pods of one group that wait for a node, in the scheduler's order. There is at least one.
	Members []*PendingPod
	// Profile and Nodes are as in a Query.
	Profile *Profile
	Nodes   []string
	// BreakTie, if set, picks one of so many nodes with the best score.
	BreakTie func(nodes int) int
}

// GroupResult is the outcome of a pod group's scheduling cycle.
type GroupResult struct {
	Group Key
	// MinCount is how many members must have a node for any to get one. It is 1 unless the group is a gang.
	MinCount int
	// Scheduled counts the members that have a node already.
	Scheduled int
	// TopologyKey is the label whose value all members' nodes must share, if there is one.
	TopologyKey string
	// Hold says why the scheduler tries no member. Otherwise there is at least one trial.
	Hold Hold
	// Trials has one for each value of TopologyKey, first those in which most members fit.
	// Only that first one need have gone on once MinCount was out of reach.
	Trials []Trial
}

// Trial is an attempt to place a group's members one after another. Like kube-scheduler, it never moves an earlier one.
type Trial struct {
	// Domain is the value of the group's TopologyKey, and Nodes are those that were offered. Empty means all.
	Domain string
	Nodes  []string
	// Results follow the query's Members, and Fit counts those with a node.
	Results []ScheduleResult
	Fit     int
}

// Admitted returns the trials whose members the scheduler could go on to bind.
func (g GroupResult) Admitted() []Trial {
	fails := slices.IndexFunc(g.Trials, func(t Trial) bool { return t.Fit == 0 || g.Scheduled+t.Fit < g.MinCount })
	if fails < 0 {
		return g.Trials
	}
	return g.Trials[:fails]
}

// PlaceGroup tries to place a pod group without preemption. It leaves the engine as it was, but
// holds the write lock throughout, so on a busy engine use a fork.
func (e *Engine) PlaceGroup(ctx context.Context, q GroupQuery) (result GroupResult, err error) {
	e.prepareDevices(ctx, q)
	e.writeAndUndo(func() { result, err = e.placeGroup(ctx, q) })
	return result, err
}

// GroupCouldPreempt reports whether more members would get a node without the pods of lower priority.
// kube-scheduler then evicts some of those. It locks as PlaceGroup does, and its cost follows their number.
func (s Simulator) GroupCouldPreempt(ctx context.Context, q GroupQuery, now GroupResult) (could bool, err error) {
	s.engine.writeAndUndo(func() { could, err = s.engine.groupCouldPreempt(ctx, q, now) })
	return could, err
}

// writeAndUndo is for work that takes back its own changes, of which no scheduler need hear.
func (e *Engine) writeAndUndo(work func()) {
	e.write(func(c *cluster.Cluster) { c.Try(func(*cluster.Trial) { work() }) })
}

func (e *Engine) groupCouldPreempt(ctx context.Context, q GroupQuery, now GroupResult) (could bool, err error) {
	first := q.Members[0]
	never := ptr.Deref(first.Object.Spec.PreemptionPolicy, "") == corev1.PreemptNever
	if never || len(now.Trials) == 0 || !q.Profile.orDefault().Preempts {
		return false, nil
	}
	e.cluster.WithoutPodsBelow(ctx, first.Priority, func() {
		var then GroupResult
		then, err = e.placeGroup(ctx, q)
		could = len(then.Admitted()) > 0 && then.Trials[0].Fit > now.Trials[0].Fit
	})
	return could, cmp.Or(ctx.Err(), err)
}

func (e *Engine) placeGroup(ctx context.Context, q GroupQuery) (GroupResult, error) {
	if len(q.Members) == 0 || q.Members[0].Group == "" {
		return GroupResult{}, errors.New("the query has no member of a pod group")
	}
	c := e.cluster
	result := GroupResult{Group: q.Members[0].GroupKey(), MinCount: 1}
	group := c.PodGroup(result.Group)
	if group == nil {
		result.Hold = missingGroup(c, result.Group)
		return result, nil
	}
	if group.Spec.ParentCompositePodGroupName != nil {
		return result, fmt.Errorf("PodGroup %s is part of a CompositePodGroup, which is %w", group.Name, ErrNotModelled)
	}
	if claim := sharedClaim(c, q.Members); claim != "" {
		return result, fmt.Errorf("members share the unallocated ResourceClaim %s, which is %w", claim, ErrNotModelled)
	}
	result.describe(c, group)
	result.Hold = holdOf(c, group, result, q.Members)
	if result.Hold.Text != "" {
		return result, nil
	}
	trials := []Trial{{Nodes: q.Nodes}}
	if result.TopologyKey != "" {
		trials, result.Hold = domainsOf(c, result, q.Nodes)
	}
	if len(trials) == 0 {
		return result, nil
	}

	needed := result.MinCount - result.Scheduled
	for i := range trials {
		if err := e.runTrial(ctx, q, &trials[i], needed); err != nil {
			return result, err
		}
	}
	slices.SortStableFunc(trials, func(a, b Trial) int { return b.Fit - a.Fit })
	result.Trials = trials
	if len(trials[0].Results) == len(q.Members) {
		return result, nil
	}
	return result, e.runTrial(ctx, q, &trials[0], 0)
}

// sharedClaim names a claim that kube-scheduler would allocate for one member, and let the others use at once.
func sharedClaim(c *cluster.Cluster, members []*PendingPod) string {
	users := map[string]*PendingPod{}
	for _, member := range members {
		for _, use := range member.Object.Spec.ResourceClaims {
			name := ptr.Deref(use.ResourceClaimName, "")
			claim := c.ResourceClaim(kinds.Key{Namespace: member.Namespace, Name: name})
			if claim != nil && claim.Status.Allocation == nil && cmp.Or(users[name], member) != member {
				return name
			}
			users[name] = member
		}
	}
	return ""
}

func (g *GroupResult) describe(c *cluster.Cluster, group *schedulingv1beta1.PodGroup) {
	if gang := group.Spec.SchedulingPolicy.Gang; gang != nil {
		g.MinCount = int(gang.MinCount)
	}
	if constraints := group.Spec.SchedulingConstraints; constraints != nil && len(constraints.Topology) > 0 {
		g.TopologyKey = constraints.Topology[0].Key
	}
	for range c.PlacedMembers(g.Group) {
		g.Scheduled++
	}
}

// domainsOf returns a trial to run for each value of the topology key, or only for that of the members with a node.
func domainsOf(c *cluster.Cluster, g GroupResult, within []string) ([]Trial, Hold) {
	if len(within) == 0 {
		within = c.Names(c.Nodes())
	}
	domainOf := func(name string) (domain string, labelled bool) {
		if node := c.NodeNamed(name); node != nil {
			domain, labelled = node.Labels[g.TopologyKey]
		}
		return domain, labelled
	}
	nodes := map[string][]string{}
	for _, name := range within {
		if domain, labelled := domainOf(name); labelled {
			nodes[domain] = append(nodes[domain], name)
		}
	}
	for member := range c.PlacedMembers(g.Group) {
		its, labelled := domainOf(member.NodeName)
		maps.DeleteFunc(nodes, func(domain string, _ []string) bool { return !labelled || domain != its })
	}
	if len(nodes) == 0 {
		return nil, noDomain(g)
	}
	var trials []Trial
	for _, domain := range slices.Sorted(maps.Keys(nodes)) {
		trials = append(trials, Trial{Domain: domain, Nodes: nodes[domain]})
	}
	return trials, Hold{}
}

// runTrial fills in trial, and stops once fewer than needed members can fit.
func (e *Engine) runTrial(ctx context.Context, q GroupQuery, trial *Trial, needed int) error {
	trial.Results = nil
	trial.Fit = 0
	defer func() { rollBackAll(e.cluster, q.Members, trial.Results) }()
	for i, member := range q.Members {
		if trial.Fit+len(q.Members)-i < needed {
			break
		}
		var failure error
		query := Query{Pod: member, Profile: q.Profile, Nodes: trial.Nodes}
		result, err := decideLocked(ctx, e, query, func(c *cycle) ScheduleResult {
			failure = c.Failure
			return q.placeMember(c)
		})
		if err := cmp.Or(err, failedCycle(failure)); err != nil {
			return err
		}
		trial.Results = append(trial.Results, result)
		if result.Node != "" {
			trial.Fit++
			e.cluster.AssumeMember(noOwner, member, result.Node, result.Volumes, result.Devices...)
		}
	}
	return nil
}

// maxTies is how many nodes BreakTie chooses among.
const maxTies = 16

func (q GroupQuery) placeMember(c *cycle) ScheduleResult {
	if q.BreakTie != nil && c.Feasible.Len() > 1 && c.Pod.NominatedNode == "" {
		best := c.score().best(c.Feasible, maxTies)
		top := best[0].total
		best = slices.DeleteFunc(best, func(node ranked) bool { return node.total < top })
		c.Feasible = c.Set()
		c.Feasible.Add(best[q.BreakTie(len(best))].id)
	}
	return c.placeMember()
}

// noOwner has the assumptions that are no scheduler's: those of a trial or a Simulator. Schedulers count from one.
const noOwner cluster.Owner = 0

func rollBackAll(c *cluster.Cluster, members []*PendingPod, results []ScheduleResult) {
	for i, result := range slices.Backward(results) {
		if result.Node != "" {
			c.RollBack(members[i].Pod)
		}
	}
}
