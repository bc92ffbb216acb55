package simulation

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth-sched/berth/engine"
	"github.com/berth-sched/berth/internal/kinds"
	"github.com/berth-sched/berth/internal/prose"
)

// EachValue is the answer to DrainEach or RemoveEach.
type EachValue struct {
	Key     string
	Removed bool
	// Values are in order.
	Values []ValueOutcome
}

// ValueOutcome sums up the simulation for the nodes with one value of a label.
type ValueOutcome struct {
	Value                              string
	Nodes                              []string
	Verdict                            Verdict
	Placed, Unplaced, BlockedEvictions int
	// Reason is the first thing that blocks it, or that could not be judged.
	Reason string
}

func tryEachValue(ctx context.Context, s *search) (*Result, error) {
	each := &EachValue{Key: cmp.Or(s.request.DrainEach, s.request.RemoveEach), Removed: s.request.RemoveEach != ""}
	nodes, err := s.base.nodesByValue(each.Key)
	if err != nil {
		return nil, err
	}
	s.total = len(nodes)
	if err := s.expectTrials(ctx, s.total); err != nil {
		return nil, err
	}

	result := &Result{Verdict: Fits, EachValue: each}
	// gathered has the warnings and gaps of all trials.
	gathered := &world{warnings: slices.Clone(s.base.warnings)}
	gathered.warnOfBarePods(s.base.podsOn(slices.Concat(slices.Collect(maps.Values(nodes))...)))
	profiles := sets.New[string]()
	for _, value := range slices.Sorted(maps.Keys(nodes)) {
		outcome := ValueOutcome{Value: value, Nodes: nodes[value]}
		err := s.tryOneOfMany(ctx, s.request.taking(outcome.Nodes, each.Removed), func(usual *run) error {
			if err := usual.sumUp(ctx, &outcome); err != nil {
				return err
			}
			gathered.gather(usual.world)
			maps.Copy(profiles, usual.profiles)
			return nil
		})
		if err != nil {
			return nil, err
		}
		each.Values = append(each.Values, outcome)
		if result.Verdict == Fits || outcome.Verdict == DoesNotFit {
			result.Verdict = outcome.Verdict
		}
	}
	result.Profiles = sets.List(profiles)
	result.Unjudged = gathered.unjudged
	result.Warnings = gathered.warnings
	return result, nil
}

// nodesByValue groups the nodes' names by their value of a label.
func (w *world) nodesByValue(key string) (map[string][]string, error) {
	all := sorted[*corev1.Node](w, kinds.Node)
	has := func(key string) bool {
		return slices.ContainsFunc(all, func(node *corev1.Node) bool { return metav1.HasLabel(node.ObjectMeta, key) })
	}
	byName := key == "node" && !has(key)
	if key == "zone" && !has(key) {
		key = corev1.LabelTopologyZone
	}
	nodes := map[string][]string{}
	var unlabelled []string
	for _, node := range all {
		switch value, labelled := node.Labels[key]; {
		case byName:
			nodes[node.Name] = []string{node.Name}
		case labelled:
			nodes[value] = append(nodes[value], node.Name)
		default:
			unlabelled = append(unlabelled, node.Name)
		}
	}
	if len(nodes) == 0 {
		return nil, fmt.Errorf("nodes with the label %q: %w", key, engine.ErrNotFound)
	}
	if len(unlabelled) > 0 {
		w.warn("nodes without the label %s were not tried: %s", key, prose.List(unlabelled))
	}
	return nodes, nil
}

// sumUp judges the usual run.
func (r *run) sumUp(ctx context.Context, outcome *ValueOutcome) (err error) {
	for _, g := range r.groups {
		if r.concerns(g) {
			outcome.Placed += len(g.placements())
			outcome.Unplaced += g.unplaced()
		}
	}
	outcome.BlockedEvictions = r.lack() - outcome.Unplaced
	if r.failure() != nil {
		outcome.Reason, err = r.blocker(ctx)
		if err != nil {
			return err
		}
	}
	var judged Result
	if err := r.judge(ctx, &judged); err != nil {
		return err
	}
	outcome.Verdict = judged.Verdict
	if judged.Verdict == NotJudged {
		outcome.Reason, err = r.doubt(ctx, judged.Unjudged)
	}
	return err
}

// gather takes in the warnings and gaps of a trial, as many as can be read.
func (w *world) gather(trial *world) {
	for _, warning := range trial.warnings {
		w.warn("%s", warning)
	}
	for _, gap := range trial.unjudged {
		if len(w.unjudged) < maxWarnings {
			w.cannotJudge(gap)
		}
	}
}
