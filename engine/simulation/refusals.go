package simulation

import (
	"context"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/engine/internal/selector"
	"github.com/berth-sched/berth/internal/kinds"
	"github.com/berth-sched/berth/internal/prose"
)

// Explaining costs many cycles, so only so many refusals get more than a summary.
const (
	maxHeadlines    = 2000
	maxExplanations = 20
	explainedNodes  = 3
)

// refusals says what stops each workload. Each one's first refusal has its turn before any second one.
func (r *run) refusals(ctx context.Context, groups []*group) (map[*group][]Refusal, error) {
	stuck := slices.DeleteFunc(slices.Clone(groups), func(g *group) bool { return g.unplaced() == 0 })
	spare := maxHeadlines - len(stuck)
	refusals := map[*group][]Refusal{}
	for at, g := range stuck {
		for i, p := range g.refusedPods() {
			if i > 0 {
				spare--
			}
			headline := i == 0 && at < maxHeadlines || spare >= 0
			refusal, err := r.refusalOf(ctx, p, headline, i == 0 && at < maxExplanations)
			if err != nil {
				return nil, err
			}
			refusals[g] = append(refusals[g], refusal)
		}
		if g.denial != nil {
			refusals[g] = append(refusals[g], *g.denial)
		}
	}
	return refusals, ctx.Err()
}

// refusalOf gives the scheduler's summary as the reason, unless headline is set.
func (r *run) refusalOf(ctx context.Context, p *pod, headline, inFull bool) (refusal Refusal, err error) {
	refusal = Refusal{Pod: p.name, From: p.from, Reason: p.summary}
	switch {
	case p.neverStarts != "":
		refusal.Reason = p.neverStarts
	case p.lacksClaim != "":
		refusal.Reason = p.lacksClaim
	case len(r.drained) > 0 && len(r.remainingNodes()) == 0:
		refusal.Reason = allDrained
	case headline && (inFull || !p.groupIsExplained()):
		err = r.explain(ctx, p, &refusal, inFull)
	}
	return refusal, err
}

// refusedPods has those of the manifest's template first, and then those that the run created.
func (g *group) refusedPods() []*pod {
	var first, second, rest, unready []*pod
	for _, p := range g.pods {
		refused := p.phase == pending && p.summary != "" || p.phase == starting && p.neverStarts != ""
		switch {
		case !refused:
		case p.stored && p.phase == starting && !p.placed:
			unready = append(unready, p)
		case p.revision == g.target:
			first = append(first, p)
		case !p.stored:
			second = append(second, p)
		default:
			rest = append(rest, p)
		}
	}
	all := slices.Concat(first, second, rest, unready)
	return all[:min(len(all), g.unplaced())]
}

func (r *run) explain(ctx context.Context, p *pod, refusal *Refusal, inFull bool) error {
	query, err := r.queryFor(p)
	if err != nil {
		return err
	}
	if !p.isDaemon() {
		query.Nodes = r.remainingNodes()
	}
	x, err := r.explainPending(ctx, p, query, inFull)
	if err != nil {
		return ctx.Err() // any other error is the one that the summary has
	}
	if x.Pin != nil && r.drained.HasAll(x.Pin.Nodes...) && !p.isDaemon() {
		refusal.Pinned = x.Pin.Storage
		x.Headline = x.Pin.String() + ", which the drain takes away"
	} else if pin := r.pinToRemovedNodes(p.parsed); pin != "" {
		refusal.Pinned = true
		x.Headline = pin
	}
	refusal.Reason = x.Headline
	if inFull {
		refusal.Explained = &Explained{x, p.key(), query.Profile.Name}
	}
	return nil
}

// pinToRemovedNodes describes a volume of the pod that only removed nodes reach, if there is one.
func (w *world) pinToRemovedNodes(pod *object.Pod) string {
	if len(w.removed) == 0 {
		return ""
	}
	for _, ref := range pod.PVCs {
		claim := lookup[*corev1.PersistentVolumeClaim](w, kinds.PersistentVolumeClaim, ref.Namespace, ref.Name)
		if claim == nil {
			continue
		}
		volume := lookup[*corev1.PersistentVolume](w, kinds.PersistentVolume, "", claim.Spec.VolumeName)
		if volume == nil || volume.Spec.NodeAffinity == nil {
			continue
		}
		// A term that cannot be parsed matches no node.
		affinity, _ := selector.ParseNode(volume.Spec.NodeAffinity.Required)
		if len(sortedWhere(w, kinds.Node, affinity.Matches)) > 0 {
			continue
		}
		names := slices.Sorted(maps.Keys(w.removed))
		names = slices.DeleteFunc(names, func(name string) bool { return !affinity.Matches(w.removed[name]) })
		if len(names) > 0 {
			return fmt.Sprintf("claim %s pins the pod to %s, which is removed", ref.Name, prose.List(names))
		}
	}
	return ""
}
