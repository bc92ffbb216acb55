package simulation

import (
	"context"
	"fmt"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/internal/kinds"
	"github.com/berth-sched/berth/internal/prose"
)

// result describes a run that has ended, but for its verdict.
func (r *run) result(ctx context.Context) (*Result, error) {
	result := &Result{
		Profiles:         sets.List(r.profiles),
		DrainedNodes:     sets.List(r.drained),
		RemovedNodes:     slices.Sorted(maps.Keys(r.removed)),
		BlockedEvictions: r.blockedEvictions(),
		Victims:          r.victims,
	}
	for _, node := range r.added {
		result.AddedNodes = append(result.AddedNodes, node.Name)
	}
	groups := slices.DeleteFunc(slices.Clone(r.groups), func(g *group) bool { return !r.concerns(g) })
	refusals, err := r.refusals(ctx, groups)
	if err != nil {
		return nil, err
	}
	for _, g := range groups {
		outcome := r.outcome(g, refusals[g])
		result.Placed += len(outcome.Placements)
		result.Unplaced += outcome.Unplaced
		result.Workloads = append(result.Workloads, outcome)
	}
	r.warnOfOtherPods()
	result.Warnings = slices.Clone(r.warnings)
	return result, nil
}

// concerns reports whether the request has to do with a workload.
func (r *run) concerns(g *group) bool {
	involved := func(p *pod) bool {
		_, evicted := r.drain.covering[p]
		return evicted || r.request.Pending && p.placed
	}
	// A node's own pods go with it.
	wentWithNodes := g.controller.desired() < g.before && g.unplaced() == 0 &&
		!slices.ContainsFunc(g.pods, func(p *pod) bool { return p.placed || !p.active() && !r.isTaken(p.node) })
	return g.update != nil || g.unplaced() > 0 || g.changed && !wentWithNodes || slices.ContainsFunc(g.pods, involved)
}

func (r *run) outcome(g *group, refusals []Refusal) Outcome {
	outcome := Outcome{
		Ref:        g.Ref,
		Action:     g.action,
		Before:     g.before,
		After:      g.ready,
		Desired:    g.controller.desired(),
		Survivors:  g.resting,
		Unplaced:   g.unplaced(),
		Refusals:   refusals,
		Placements: g.placements(),
	}
	for _, p := range g.pods {
		if p.stored && p.parsed.NodeName != "" && p.readiness == kinds.Ready && !r.isTaken(p.node) {
			outcome.Survivors++
		}
	}
	if g.action == Updated {
		outcome.Rollout = r.rollout(g, refusals)
	}
	return outcome
}

func (g *group) placements() (placements []Placement) {
	for _, p := range g.pods {
		if p.placed && p.isReady() {
			placements = append(placements, Placement{Pod: p.name, Node: p.node, From: p.from})
		}
	}
	return placements
}

func (r *run) rollout(g *group, refusals []Refusal) *Rollout {
	rollout := &Rollout{Complete: g.unplaced() == 0, Updated: g.target.ready, LowestAvailable: g.lowest}
	switch o := g.update.object.(type) {
	case *appsv1.Deployment:
		rollout.Strategy = string(o.Spec.Strategy.Type)
		if o.Spec.Paused {
			r.warn("%s is paused, so its new template is not rolled out, and was not tried", g.Ref)
		}
	case *appsv1.StatefulSet:
		rollout.Strategy = string(o.Spec.UpdateStrategy.Type)
	case *appsv1.DaemonSet:
		rollout.Strategy = string(o.Spec.UpdateStrategy.Type)
	}
	if rollout.Strategy == string(appsv1.OnDeleteDaemonSetStrategyType) {
		r.warn("%s has the strategy OnDelete, so its running pods keep their template", g.Ref)
	}
	if rollout.Complete {
		return rollout
	}
	rollout.Stuck = fmt.Sprintf("it stops with %d of %d pods updated and %d available",
		g.target.ready, g.controller.desired(), g.ready)
	if len(refusals) > 0 {
		rollout.Stuck += fmt.Sprintf(", at %s: %s", refusals[0].Pod, refusals[0].Reason)
	}
	return rollout
}

func (r *run) warnOfOtherPods() {
	others := 0
	for _, pod := range r.pods.pending {
		if r.storedPods[pod.Key] == nil {
			others++
		}
	}
	if others > 0 {
		r.warn("pending pods (%d) may take some of the room; --pending places them too", others)
	}
	if len(r.gated) > 0 {
		r.warn("pending pods that are gated are left out: %s", prose.List(r.gated))
	}
	r.warnOfBarePods(r.pods.displaced)
}

func (w *world) warnOfBarePods(displaced []*object.Pod) {
	var bare []string
	for _, pod := range displaced {
		if pod.Owner().Kind == "" && !pod.BelongsToNode() {
			bare = append(bare, pod.String())
		}
	}
	if len(bare) > 0 {
		slices.Sort(bare)
		w.warn("in a real cluster, nothing would recreate pods without a controller: %s", prose.List(bare))
	}
}
