package simulation

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sort"

	"github.com/berth-sched/berth/engine"
	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/internal/kinds"
)

// podGroup is a PodGroup during one run. As in kube-scheduler, it has one place in the queue for all its members.
type podGroup struct {
	key cluster.Key
	// members has all the pending ones, and perhaps others.
	members schedulingQueue
	queued  bool
	// followed says that the cluster's pending members have joined.
	followed bool
	// result is that of the last cycle. hopeless says that no preemption could improve on it.
	result   engine.GroupResult
	hopeless bool
	// explained is the member whose refusal has a headline.
	explained *pod
}

var errGroupPreempts = fmt.Errorf("its PodGroup fits only by preempting, and the victims of a group are %w",
	engine.ErrNotModelled)

var errMemberVictims = fmt.Errorf("it may preempt members of a pod group, which is %w", engine.ErrNotModelled)

// joinGroup notes a pod that enters the queue, and reports whether its group is there already.
func (r *run) joinGroup(entry queuedPod) bool {
	p := entry.pod
	if p.podGroup == nil {
		name := p.groupName()
		if name == "" {
			return false
		}
		p.podGroup = r.podGroupNamed(cluster.Key{Namespace: p.group.Namespace, Name: name})
		p.podGroup.members = append(p.podGroup.members, entry)
	}
	queued := p.podGroup.queued
	p.podGroup.queued = true
	return queued
}

func (p *pod) groupName() string {
	if p.stored {
		return p.parsed.Group
	}
	return object.GroupOf(p.admitted)
}

func (r *run) podGroupNamed(key cluster.Key) *podGroup {
	if r.podGroups == nil {
		r.podGroups = map[cluster.Key]*podGroup{}
	}
	if r.podGroups[key] == nil {
		r.podGroups[key] = &podGroup{key: key}
	}
	return r.podGroups[key]
}

// pending returns the members that wait for a node, in the scheduler's order.
func (g *podGroup) pending() []*pod {
	g.members = slices.DeleteFunc(g.members, func(entry queuedPod) bool { return entry.phase != pending })
	sort.Sort(g.members)
	pods := make([]*pod, len(g.members))
	for i, entry := range g.members {
		pods[i] = entry.pod
	}
	return pods
}

// scheduleGroup is one cycle of a pod group. Either enough members get a node, or none does.
func (r *run) scheduleGroup(ctx context.Context, g *podGroup) error {
	r.followMembers(g)
	g.queued = false
	members := g.pending()
	if len(members) == 0 {
		return nil
	}
	err := r.placeGroup(ctx, g, members)
	if err != nil && ctx.Err() == nil {
		g.hopeless = true
		return r.passOverAll(g.pending(), err)
	}
	return err
}

// followMembers brings in the cluster's pending members, whichever workload they belong to.
func (r *run) followMembers(g *podGroup) {
	if g.followed {
		return
	}
	g.followed = true
	for _, parsed := range r.pods.pending {
		if parsed.GroupKey() != g.key {
			continue
		}
		if p := r.follow(parsed); p != nil && p.phase == pending {
			r.enqueue(p)
		}
	}
}

func (r *run) passOverAll(members []*pod, cause error) error {
	for _, p := range members {
		if err := r.passOver(p, cause); err != nil {
			return err
		}
	}
	return nil
}

func (r *run) groupQueryFor(members []*pod) (engine.GroupQuery, error) {
	group := engine.GroupQuery{Nodes: r.remainingNodes()}
	for _, p := range members {
		if p.pendingPod == nil {
			r.parse(p)
		}
		r.generateClaims(p)
		group.Members = append(group.Members, p.pendingPod)
	}
	for _, p := range members {
		query, err := r.queryFor(p)
		if err != nil {
			return group, err
		}
		group.Profile = cmp.Or(group.Profile, query.Profile)
	}
	return group, nil
}

func (r *run) placeGroup(ctx context.Context, g *podGroup, members []*pod) error {
	query, err := r.groupQueryFor(members)
	if err != nil {
		return err
	}
	if len(r.drained) > 0 && len(query.Nodes) == 0 {
		g.hopeless = true
		r.parkAll(members, allDrained)
		return nil
	}
	if !r.order.isUsual() {
		query.BreakTie = r.order.pick
	}
	g.result, err = r.engine.PlaceGroup(ctx, query)
	if err != nil {
		return err
	}
	g.hopeless = false
	for _, trial := range g.result.Trials {
		r.work += len(trial.Results) * (cmp.Or(len(trial.Nodes), r.nodeCount) + cycleCost)
	}

	admitted := g.result.Admitted()
	switch {
	case g.result.Hold.Reason == engine.WaitPodGroupUnknown:
		return r.passOverUnknownGroup(g, members)
	case len(admitted) == 0:
		r.parkAll(members, g.result.Summary())
		return nil
	}
	if len(admitted) > 1 {
		r.fewestFeasible = 0 // the choice moves all members at once
	}
	// kube-scheduler scores the placements that work. The verdict must hold for any.
	return r.bindMembers(ctx, query, members, admitted[r.order.pick(len(admitted))])
}

func (r *run) parkAll(members []*pod, summary string) {
	for _, p := range members {
		r.park(p, summary)
	}
}

// passOverUnknownGroup judges the rest as if the members ran, and took no room.
func (r *run) passOverUnknownGroup(g *podGroup, members []*pod) error {
	for _, p := range members {
		if !p.stored || p.group.excused == 0 {
			r.cannotJudge(missingKind(kinds.PodGroup, "%s names the PodGroup %q, which is not among the objects that were read",
				p.group.Ref, g.key.Name))
			r.start(p)
		}
	}
	return nil
}

func (r *run) bindMembers(ctx context.Context, group engine.GroupQuery, members []*pod, trial engine.Trial) error {
	for i, result := range trial.Results {
		if result.Node == "" {
			r.park(members[i], result.Summary)
		}
	}
	for i, result := range trial.Results {
		if result.Node == "" {
			continue
		}
		query := engine.Query{Pod: group.Members[i], Profile: group.Profile, Nodes: []string{result.Node}}
		// An earlier member may have bound a claim that they share.
		if len(result.Volumes) > 0 {
			if again, err := r.engine.Place(ctx, query); err == nil && again.Node != "" {
				result = again
			}
		}
		if err := r.assign(ctx, members[i], query, result); err != nil {
			return err
		}
	}
	return nil
}

// passOverPreemptors gives up on the groups that would now preempt, and reports whether there were any.
// Finding that out is slow, so it waits until nothing else can happen.
func (r *run) passOverPreemptors(ctx context.Context) (found bool, err error) {
	for _, key := range slices.SortedFunc(maps.Keys(r.podGroups), compareKeys) {
		g := r.podGroups[key]
		members := g.pending()
		if g.hopeless || len(members) == 0 {
			continue
		}
		g.hopeless = true
		query, err := r.groupQueryFor(members)
		if err != nil {
			return false, err
		}
		g.result, err = r.engine.PlaceGroup(ctx, query)
		if err != nil {
			return false, err
		}
		preempts, err := r.engine.Simulator().GroupCouldPreempt(ctx, query, g.result)
		r.work += len(g.result.Trials) * r.nodeCount * loadCost
		if err == nil && preempts {
			found = true
			err = r.passOverAll(members, errGroupPreempts)
		}
		if err != nil {
			return false, err
		}
	}
	return found, nil
}

// groupIsExplained reports whether another member has stood for p's group. Each explanation tries all members.
func (p *pod) groupIsExplained() bool {
	return p.podGroup != nil && cmp.Or(p.podGroup.explained, p) != p
}

// explainPending is Engine.Explain. For a member it adds the run's pending ones, which the engine does not have.
func (r *run) explainPending(ctx context.Context, p *pod, query engine.Query, advise bool) (engine.Explanation, error) {
	if p.podGroup == nil {
		if !advise {
			return r.engine.Describe(ctx, query, explainedNodes)
		}
		return r.engine.Explain(ctx, query, explainedNodes)
	}
	p.podGroup.explained = p
	members := p.podGroup.pending()
	group, err := r.groupQueryFor(members)
	if err != nil {
		return engine.Explanation{}, err
	}
	return r.engine.Simulator().ExplainGroup(ctx, group, slices.Index(members, p), explainedNodes)
}
