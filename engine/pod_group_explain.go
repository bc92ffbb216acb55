package engine

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/internal/kinds"
	"github.com/berth-sched/berth/internal/prose"
)

// ExplainGroup is Explain for the member at an index of the query. If it fits but its gang does not,
// the nodes and findings are those of the first member that stops the gang. It locks as PlaceGroup does.
func (s Simulator) ExplainGroup(ctx context.Context, q GroupQuery, member, limit int) (x Explanation, err error) {
	var crowded []string
	s.engine.prepareDevices(ctx, q)
	s.engine.writeAndUndo(func() { x, crowded, err = s.engine.describeGroup(ctx, q, member, limit) })
	if err != nil {
		return x, err
	}
	a := advisor{ctx: ctx, engine: s.engine, query: Query{Pod: q.Members[member], Profile: q.Profile, Nodes: q.Nodes}}
	a.advise(&x, crowded)
	return x, ctx.Err()
}

// describeMember is describe for a pod in a group, with the cluster's other pending members.
func (e *Engine) describeMember(ctx context.Context, q Query, limit int) (x Explanation, crowded []string, err error) {
	var members []*PendingPod
	e.prepareDevices(ctx, GroupQuery{Members: []*PendingPod{q.Pod}, Profile: q.Profile})
	e.writeAndUndo(func() {
		members = pendingMembers(e.cluster, q.Pod)
		group := GroupQuery{Members: members, Profile: q.Profile, Nodes: q.Nodes}
		x, crowded, err = e.describeGroup(ctx, group, slices.Index(members, q.Pod), limit)
	})
	isGated := func(member *PendingPod) bool { return len(member.Object.Spec.SchedulingGates) > 0 }
	if at := slices.IndexFunc(members, isGated); at >= 0 && err == nil && x.Node == "" {
		x.leadWith(newHold(WaitGated, waitAdvice[WaitGated],
			"no scheduler will try PodGroup %s until the scheduling gates of pod %s are removed",
			q.Pod.Group, members[at].Name), q.Pod.GroupKey())
	}
	return x, crowded, err
}

// pendingMembers returns pod and those of its group that the scheduler would try with it, the oldest first.
func pendingMembers(c *cluster.Cluster, pod *PendingPod) []*PendingPod {
	members := []*PendingPod{pod}
	for other := range c.Members(pod.GroupKey()) {
		pending := other.Pending()
		if pending != nil && other.Key != pod.Key && !other.Terminating && c.AssumedNode(other.UID) == "" {
			members = append(members, pending)
		}
	}
	// A pod that is not stored yet would come last.
	stored := members[1:]
	if c.Lookup(kinds.Pod, pod.Key).Exists() {
		stored = members
	}
	slices.SortFunc(stored, func(a, b *PendingPod) int {
		return cmp.Or(cmp.Compare(a.Created, b.Created), cmp.Compare(a.Name, b.Name))
	})
	return slices.Concat(stored, members[:len(members)-len(stored)])
}

// describeGroup gives a Diagnosis if the trouble is the group's. Otherwise the usual advice for one pod applies.
func (e *Engine) describeGroup(
	ctx context.Context, q GroupQuery, asked, limit int,
) (x Explanation, crowded []string, err error) {
	alone, crowded, err := e.describeInTrial(ctx, q, Trial{Nodes: q.Nodes}, asked, limit)
	if err != nil || alone.Node != "" {
		return alone, nil, err
	}
	g, err := e.placeGroup(ctx, q)
	if err != nil {
		return x, nil, err
	}
	if g.Hold.Text != "" {
		alone.leadWith(g.Hold, g.Group)
		return alone, nil, nil
	}

	trial := g.Trials[0]
	admitted := len(g.Admitted()) > 0
	shown := asked
	if !admitted && trial.Results[asked].Node != "" {
		shown = slices.IndexFunc(trial.Results, func(result ScheduleResult) bool { return result.Node == "" })
	}
	x, _, err = e.describeInTrial(ctx, q, trial, shown, limit)
	if err != nil {
		return x, nil, err
	}
	x.Headline = g.headline(q.Members, asked, shown, x.Headline)
	if x.Feasible > 0 {
		return x, nil, nil
	}

	preempts, err := e.groupCouldPreempt(ctx, q, g)
	if preempts || alone.Feasible > 0 {
		// A change is checked for the asked pod by itself, which says nothing here.
		x.dropChanges(func(Change) bool { return true })
		x.Diagnosis = g.diagnosis(x.Misses, q.Members[shown])
	}
	if preempts {
		x.leadWith(newHold(WaitPreemption, waitAdvice[WaitPreemption],
			"the scheduler can make room for PodGroup %s by preempting pods of lower priority; until then, %s",
			g.Group.Name, x.Headline), g.Group)
	}
	return x, crowded, err
}

// describeInTrial describes one member, with those before it where the trial has them.
func (e *Engine) describeInTrial(
	ctx context.Context, q GroupQuery, trial Trial, member, limit int,
) (x Explanation, crowded []string, err error) {
	earlier := trial.Results[:min(member, len(trial.Results))]
	defer rollBackAll(e.cluster, q.Members, earlier)
	for i, result := range earlier {
		if result.Node != "" {
			e.cluster.AssumeMember(noOwner, q.Members[i], result.Node, result.Volumes, result.Devices...)
		}
	}
	query := Query{Pod: q.Members[member], Profile: q.Profile, Nodes: trial.Nodes}
	x, err = decideLocked(ctx, e, query, func(c *cycle) (x Explanation) {
		x, crowded = c.explain(max(limit, 1))
		return x
	})
	return x, crowded, err
}

// diagnosis is for a group that a member stops, whose nearest misses these are.
func (g GroupResult) diagnosis(misses []Miss, member *PendingPod) Diagnosis {
	if len(misses) == 0 || len(misses[0].Findings) == 0 {
		return Diagnosis{}
	}
	main := misses[0].main()
	fit := g.Trials[0].Fit
	lacking := max(g.MinCount-g.Scheduled-fit, 1)
	fix := fmt.Sprintf("make room for %d more of PodGroup %s, starting with %s", lacking, g.Group.Name, member.Name)
	d := Diagnosis{Cause: main.Cause, Objects: []Ref{{Kind: kinds.PodGroup, Key: g.Group}}, Fixes: []Change{{Text: fix}}}
	if fit > 0 && len(g.Admitted()) == 0 {
		lower := fmt.Sprintf("lower minCount to %d, if the gang can work with so few", g.Scheduled+fit)
		d.Fixes = append(d.Fixes, Change{Text: lower})
	}
	return d
}

func (x *Explanation) leadWith(hold Hold, group kinds.Key) {
	x.Headline = hold.Text
	x.Waits = slices.Insert(x.Waits, 0, hold.Wait)
	x.Diagnosis = Diagnosis{
		Cause:   Cause{Reason: Reason(hold.Reason)},
		Objects: []Ref{{Kind: kinds.PodGroup, Key: group}},
		Fixes:   []Change{{Text: hold.Fix}},
	}
}

// headline puts the group's outcome before that of the member shown.
func (g GroupResult) headline(members []*PendingPod, asked, shown int, own string) string {
	if g.MinCount == 1 && g.TopologyKey == "" {
		return own
	}
	whose := "this pod"
	if shown != asked {
		whose = "the next, " + members[shown].Name
	}
	return fmt.Sprintf("%s; for %s, %s", g.howManyFit(len(members)), whose, own)
}

// Summary says in one sentence why members got no node.
func (g GroupResult) Summary() string {
	if g.Hold.Text != "" {
		return g.Hold.Text
	}
	return g.howManyFit(len(g.Trials[0].Results))
}

// howManyFit says how many members fit in the best trial.
func (g GroupResult) howManyFit(pending int) string {
	trial := g.Trials[0]
	text := fmt.Sprintf("%d of %d pending members of PodGroup %s %s", trial.Fit, pending, g.Group.Name,
		prose.If(trial.Fit == 1, "fits")+prose.If(trial.Fit != 1, "fit"))
	if g.TopologyKey != "" {
		text += fmt.Sprintf(" in %s=%s", g.TopologyKey, trial.Domain) + prose.If(len(g.Trials) > 1, ", the most in any")
	}
	if needed := g.MinCount - g.Scheduled; trial.Fit < needed && g.MinCount > 1 {
		text += fmt.Sprintf(", and the gang needs %d%s, so none is placed", needed, prose.If(g.Scheduled > 0, " more"))
	}
	return text
}
