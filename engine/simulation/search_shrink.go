package simulation

import (
	"cmp"
	"context"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/internal/kinds"
)

// Shrink is the answer to Request.Shrink. The result's placements are the moves.
type Shrink struct {
	// Nodes can all be drained together. Both lists are in order of name.
	Nodes []string
	Kept  []KeptNode
}

// KeptNode is a node that must stay.
type KeptNode struct{ Node, Reason string }

const (
	// shrinkBudget is where the search stops trying more nodes, in pods placed.
	shrinkBudget = 500_000
	// reconsiderBudget is how much may go on trying many kept nodes again without a gain. Each such trial moves
	// the pods of all that are gone, so trying every node would grow with the square of the cluster.
	reconsiderBudget = 50_000

	controlPlaneLabel = "node-role.kubernetes.io/control-plane"

	reasonControlPlane = "it belongs to the control plane"
	reasonUntried      = "its pods fit in the room that is left, but the search reached its limit before trying it with the rest"
)

// shrinker drains the emptiest nodes first, as many at a time as it can.
type shrinker struct {
	*search
	// gone can all be drained together, as confirmed says.
	gone      []string
	confirmed trial
	// kept says why each node that was tried must stay.
	kept map[string]keptBecause
}

type keptBecause struct {
	reason string
	// with is how many of gone were drained with the node when it failed, if all at once.
	with int
}

// screened is for keptBecause.with, if the node was drained only after the others.
const screened = -1

func shrink(ctx context.Context, shared *search) (*Result, error) {
	s := &shrinker{search: shared, kept: map[string]keptBecause{}}
	var err error
	s.confirmed, err = s.measure(ctx, &s.request)
	if err != nil {
		return nil, err
	}
	candidates, controlPlane, err := s.candidates(ctx)
	if err != nil {
		return nil, err
	}
	if s.confirmed.lack > 0 {
		s.keepAll(candidates, "even with every node, "+s.confirmed.reason)
	} else if err := s.drainAll(ctx, candidates); err != nil {
		return nil, err
	}
	s.keepAll(controlPlane, reasonControlPlane)

	result, err := s.report(ctx, s.request.taking(s.gone, false), s.confirmed.result)
	if err != nil {
		return nil, err
	}
	result.Shrink = &Shrink{Nodes: slices.Sorted(slices.Values(s.gone))}
	for _, node := range slices.Sorted(maps.Keys(s.kept)) {
		result.Shrink.Kept = append(result.Shrink.Kept, KeptNode{node, s.kept[node].reason})
	}
	if len(s.gone) == 0 && result.Verdict == Fits {
		result.Verdict = DoesNotFit
	}
	return result, nil
}

func (s *shrinker) keepAll(nodes []string, reason string) {
	for _, node := range nodes {
		s.kept[node] = keptBecause{reason, len(s.gone)}
	}
}

// candidates lists the nodes that the request neither adds nor takes, those with least to move first.
func (s *shrinker) candidates(ctx context.Context) (workers, controlPlane []string, err error) {
	w := s.base.branch()
	if err := w.chooseNodes(ctx, &s.request); err != nil {
		return nil, nil, err
	}
	loads := map[string]int64{}
	for _, node := range sorted[*corev1.Node](w, kinds.Node) {
		switch {
		case w.isTaken(node.Name) || slices.ContainsFunc(w.added, func(n addedNode) bool { return n.Name == node.Name }):
		case metav1.HasLabel(node.ObjectMeta, controlPlaneLabel):
			controlPlane = append(controlPlane, node.Name)
		default:
			workers = append(workers, node.Name)
		}
		for _, pod := range w.pods.byNode[node.Name] {
			if pod.Owner().Kind != kindDaemonSet {
				loads[node.Name] += weigh(pod.NonZeroUsage.Of(corev1.ResourceCPU), pod.NonZeroUsage.Of(corev1.ResourceMemory))
			}
		}
	}
	slices.SortStableFunc(workers, func(a, b string) int { return cmp.Compare(loads[a], loads[b]) })
	return workers, controlPlane, nil
}

// drainAll leaves each candidate gone or kept.
func (s *shrinker) drainAll(ctx context.Context, all []string) error {
	candidates, err := s.screen(ctx, all)
	guess := len(candidates)
	for err == nil && len(candidates) > 0 && (s.spent < shrinkBudget || len(s.gone) == 0) {
		before := len(s.gone)
		candidates, err = s.extend(ctx, candidates, guess)
		if err == nil && len(s.gone) > before {
			candidates, err = s.screen(ctx, candidates)
		}
		guess = 1
	}
	if err != nil {
		return err
	}
	s.keepAll(candidates, reasonUntried)
	return s.reconsider(ctx, all)
}

// extend adds the longest start of candidates that it can to gone, and keeps the next. It returns the rest.
func (s *shrinker) extend(ctx context.Context, candidates []string, guess int) ([]string, error) {
	trials := map[int]trial{0: s.confirmed}
	count, err := narrow(len(candidates)+1, 0, guess, func(count int) (int, error) {
		t, err := s.measure(ctx, s.request.taking(slices.Concat(s.gone, candidates[:count]), false))
		if err == nil && t.lack == 0 {
			t.reason = newGap(t.result.Unjudged, s.confirmed.result.Unjudged)
		}
		if t.reason != "" {
			t.lack = max(t.lack, 1)
			t.result = nil
		}
		trials[count] = t
		return t.lack, err
	})
	if err != nil {
		return nil, err
	}
	for _, node := range candidates[:count] {
		delete(s.kept, node)
	}
	s.gone = append(s.gone, candidates[:count]...)
	s.confirmed = trials[count]
	if count == len(candidates) {
		return nil, nil
	}
	s.keepAll(candidates[count:count+1], trials[count+1].reason)
	return candidates[count+1:], nil
}

// newGap describes a pod that gaps leave unplaced and known does not, if there is one. Its node had better stay.
func newGap(gaps, known []Unjudged) string {
	for _, gap := range gaps {
		same := func(other Unjudged) bool { return other.Cause == gap.Cause && other.Object == gap.Object }
		if gap.Cause == NotModelled && !slices.ContainsFunc(known, same) {
			return gap.Reason
		}
	}
	return ""
}

// reconsider tries each kept node together with all that are gone, since an earlier reason may no longer hold.
func (s *shrinker) reconsider(ctx context.Context, candidates []string) error {
	spentAtLastGain := s.spent
	for before := -1; before != len(s.gone); {
		before = len(s.gone)
		for _, node := range candidates {
			if s.spent > shrinkBudget || len(s.kept) > maxFullTrials && s.spent-spentAtLastGain > reconsiderBudget {
				return nil
			}
			if kept, isKept := s.kept[node]; !isKept || kept.with == len(s.gone) {
				continue
			}
			if _, err := s.extend(ctx, []string{node}, 1); err != nil {
				return err
			}
			if _, isKept := s.kept[node]; !isKept {
				spentAtLastGain = s.spent
			}
		}
	}
	return nil
}

// screen returns the candidates that could be drained next, if the moves so far had been made, and keeps the others.
// Each trial then moves one node's pods, and not those of all that are gone.
func (s *shrinker) screen(ctx context.Context, candidates []string) (passed []string, err error) {
	if len(candidates) == 0 {
		return nil, nil
	}
	err = s.try(ctx, s.request.taking(s.gone, false), func(usual *run) error {
		usual.makeMoves()
		next := &search{request: Request{Shrink: true, Profiles: s.request.Profiles}, trials: s.trials}
		next.request.Features = s.request.Features
		next.request.SearchProgress = s.request.SearchProgress
		next.base, err = newBase(ctx, usual.engine, &next.request)
		if err != nil {
			return err
		}
		next.base.uids = usual.uids
		if err := next.expectTrials(ctx, len(candidates)); err != nil {
			return err
		}
		for _, node := range candidates {
			reason, err := next.whyNotDrain(ctx, node)
			if err != nil {
				return err
			}
			if reason == "" {
				passed = append(passed, node)
			} else {
				s.kept[node] = keptBecause{reason, screened}
			}
		}
		next.base.discard()
		s.trials = next.trials
		s.spent += next.spent
		return nil
	})
	return passed, err
}

// whyNotDrain goes by the usual order alone. It is empty if the node can be drained.
func (s *search) whyNotDrain(ctx context.Context, node string) (reason string, err error) {
	err = s.tryOneOfMany(ctx, s.request.taking([]string{node}, false), func(usual *run) error {
		reason = newGap(usual.unjudged, nil)
		if usual.failure() != nil {
			reason, err = usual.blocker(ctx)
		}
		return err
	})
	return reason, err
}

// makeMoves turns the pods that the run has placed into the cluster's own, and deletes the drained nodes.
func (r *run) makeMoves() {
	for _, g := range r.groups {
		if g.update != nil && g.update.hook() != notAHook {
			continue // its pods have ended
		}
		for _, p := range g.pods {
			if p.placed && p.active() {
				moved := decode(p.parsed)
				moved.Spec.NodeName = p.node
				r.put(moved)
			}
		}
	}
	for name := range r.drained {
		r.delete(kinds.Node, cluster.Key{Name: name})
	}
}
