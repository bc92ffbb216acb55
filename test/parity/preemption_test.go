package parity

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"
	"k8s.io/kubernetes/pkg/scheduler/framework/preemption"
	schedulerutil "k8s.io/kubernetes/pkg/scheduler/util"

	"github.com/berth-sched/berth/engine"
	"github.com/berth-sched/berth/internal/kinds"
)

const (
	preemptorsCompared = "preemptors compared with stock"
	candidatesCompared = "nodes whose victims were compared"
	budgetBroken       = "winners that violate a budget"
	manyCandidates     = "winners with several victims among many candidates"
	besideNominee      = "candidates with a nominee"
	assumedVictim      = "victims that are only assumed"
	noCandidate        = "pods that no eviction helps"
	policyNever        = "pods whose policy is Never"
	awaitsVictim       = "pods that wait for a victim"
	preemptedInPlace   = "preemptions compared with Place's"

	evictedFor = "evicted for "
	wonBy      = "won by "
	nodeName   = "name"
)

func TestVictimsEqualStocks(t *testing.T) {
	required := slices.Concat(
		[]string{
			budgetBroken, manyCandidates, besideNominee, assumedVictim, noCandidate, policyNever, awaitsVictim,
			preemptedInPlace, podsRebuilt,
		},
		each(wonBy, keyNames[:]...), each(wonBy, nodeName),
		each(evictedFor, names.NodeResourcesFit, names.NodePorts, names.InterPodAffinity, names.PodTopologySpread,
			names.VolumeRestrictions, names.NodeVolumeLimits),
	)
	total := runTrials(t, preemptorsCompared, *podsFlag/4, required, playPreemptions)
	if skipped := total[stockErrors]; skipped*20 > total[preemptorsCompared] {
		t.Errorf("stock failed on %d pods, more than 5%% of all", skipped)
	}
}

// playPreemptions asks about the same pods round after round, so that the engine's views have to catch up.
func playPreemptions(t *trial, g *generator) error {
	families := g.crowdedFamilies()
	if err := g.population(families, t.do); err != nil {
		return err
	}
	for range 8 {
		for _, pod := range t.unassumed() {
			question := step{verb: askVictims, object: pod, profile: pick(g.dice, stockProfiles...), byName: g.chance(0.5)}
			if err := t.do(question); err != nil {
				return err
			}
			if err := t.do(step{verb: askRebuilt, object: pod, profile: ownProfile, forked: g.chance(0.25)}); err != nil {
				return err
			}
		}
		if err := playEvents(t, g, families, g.between(1, g.nodes+4)); err != nil {
			return err
		}
	}
	return nil
}

// comparePreemption asks about the nodes that reject the pod, as if the cluster had no others.
func (t *trial) comparePreemption(s step, pod *corev1.Pod) error {
	q, err := t.query(s, pod)
	if err != nil {
		return err
	}
	search := t.stock().filter(s.profile, pod).search(100)
	for _, node := range slices.Sorted(maps.Keys(search.statuses)) {
		if search.statuses[node].Code() == fwk.Error {
			t.tally.add(stockErrors)
			return nil
		}
		if len(schedulerutil.GetHostPorts(pod)) > 0 && sharesHostPort(must(search.snapshot.Get(node))) {
			search.statuses[node] = nil
		}
		if search.statuses[node] != nil {
			q.Nodes = append(q.Nodes, node)
		}
	}
	if len(q.Nodes) == 0 {
		return nil
	}
	got := must(t.engine.Preempt(context.Background(), q))
	if placed := must(t.engine.Place(context.Background(), q)); !reflect.DeepEqual(placed.Preemption, got) {
		return fmt.Errorf("Place gives %+v, and Preempt %+v", placed.Preemption, got)
	}
	t.tally.add(preemptedInPlace)
	if !search.eligible() {
		t.tally.add(preemptorsCompared)
		if strings.Contains(got.Summary, "Never") {
			t.tally.add(policyNever)
		} else {
			t.tally.add(awaitsVictim)
		}
		return expect(got, engine.Preemption{Outcome: engine.PreemptionNotEligible, Summary: search.failure()})
	}
	candidates, err := search.candidates()
	if err != nil {
		t.tally.add(stockErrors)
		return nil //nolint:nilerr // Stock has no answer to compare with.
	}
	t.tally.add(preemptorsCompared)
	for rule := range search.trials.evictedFor {
		t.tally.add(evictedFor + rule)
	}
	if err := t.compareEachNode(search, q, candidates); err != nil {
		return err
	}
	if len(candidates) > 0 {
		return t.compareWinner(search, got, candidates)
	}
	want := engine.Preemption{Outcome: engine.PreemptionNoCandidate, Summary: got.Summary}
	// Of several missing drivers, stock names any.
	if len(q.Nodes) == len(search.statuses) && !strings.Contains(got.Summary, driverMissing) {
		t.tally.add(noCandidate)
		want.Summary = search.failure()
	}
	return expect(got, want)
}

func expect(got, want engine.Preemption) error {
	if !reflect.DeepEqual(got, want) {
		return fmt.Errorf("the preemption differs\nstock: %+v\nBerth: %+v", want, got)
	}
	return nil
}

func (t *trial) compareEachNode(search stockSearch, q engine.Query, candidates []preemption.Candidate) error {
	for _, node := range slices.Clone(q.Nodes) {
		q.Nodes = []string{node}
		got := must(t.engine.Preempt(context.Background(), q))
		at := slices.IndexFunc(candidates, func(c preemption.Candidate) bool { return c.Name() == node })
		if at < 0 {
			if got.Outcome != engine.PreemptionNoCandidate {
				return fmt.Errorf("stock finds no victims on node %s, and Berth %+v", node, got)
			}
			continue
		}
		if err := compareCandidate(got, candidates[at]); err != nil {
			return err
		}
		t.tally.add(candidatesCompared)
		if len(search.nominator.byNode[node]) > 0 {
			t.tally.add(besideNominee)
		}
		if slices.ContainsFunc(candidates[at].Victims().Pods, t.unconfirmed.isAssumed) {
			t.tally.add(assumedVictim)
		}
	}
	return nil
}

// compareCandidate leaves out what stock does not tell: which victims violate which budgets.
func compareCandidate(got engine.Preemption, candidate preemption.Candidate) error {
	want := engine.Preemption{
		Outcome:          engine.PreemptionFound,
		Node:             candidate.Name(),
		BudgetViolations: int(candidate.Victims().NumPDBViolations),
		Budgets:          got.Budgets,
		Summary:          got.Summary,
	}
	for i, pod := range candidate.Victims().Pods {
		want.Victims = append(want.Victims, engine.Victim{
			Key:            kinds.KeyOf(pod),
			UID:            pod.UID,
			Priority:       corev1helpers.PodPriority(pod),
			ViolatesBudget: i < len(got.Victims) && got.Victims[i].ViolatesBudget,
		})
	}
	return expect(got, want)
}

// compareWinner wants the first by name of the nodes that stock ranks like its own choice.
func (t *trial) compareWinner(search stockSearch, got engine.Preemption, candidates []preemption.Candidate) error {
	stocks := candidateKeys(search.plugin.Evaluator.SelectCandidate(search.ctx, candidates))
	slices.SortFunc(candidates, func(a, b preemption.Candidate) int { return strings.Compare(a.Name(), b.Name()) })
	slices.SortStableFunc(candidates, func(a, b preemption.Candidate) int {
		return candidateKeys(a).compare(candidateKeys(b))
	})
	best := candidateKeys(candidates[0])
	if best != stocks {
		return fmt.Errorf("stock chooses a node with the keys %v, where this test expects %v", stocks, best)
	}
	if len(candidates) > 1 {
		t.tally.add(wonBy + cmp.Or(best.firstDifference(candidateKeys(candidates[1])), nodeName))
	}
	if got.BudgetViolations > 0 {
		t.tally.add(budgetBroken)
	}
	if len(got.Victims) > 1 && len(candidates) > 12 {
		t.tally.add(manyCandidates)
	}
	return compareCandidate(got, candidates[0])
}
