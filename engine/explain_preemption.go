package engine

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-sched/berth/internal/kinds"
	"github.com/berth-sched/berth/internal/prose"
)

// preemptIfRejected is what the scheduler does after the cycle's filters.
func (c *cycle) preemptIfRejected() Preemption {
	if !c.Feasible.Empty() {
		return Preemption{}
	}
	return c.preempt()
}

// leadWithPreemption changes the explanation of a pod that the scheduler will make room for, or is doing so.
func (x *Explanation) leadWithPreemption(p Preemption, namespace string) {
	evicting := slices.IndexFunc(x.Waits, func(w Wait) bool { return w.Reason == WaitPreemption })
	switch {
	case p.Outcome == PreemptionFound:
		x.Preemption = p
		x.Headline = p.sentence(namespace, slices.ContainsFunc(x.Waits, Wait.keepsFromQueue))
	case p.Outcome == PreemptionNotEligible && evicting >= 0:
		x.Preemption = p
		x.Headline = x.Waits[evicting].Text
	case p.InvolvesGroups:
		x.Waits = append(x.Waits, Wait{Reason: WaitMemberVictims, Text: "the scheduler may make room by preempting, " +
			"which Berth does not predict where members of a pod group could be victims"})
		return
	default:
		return
	}
	x.dropChanges(func(c Change) bool { return c.Moves || slices.ContainsFunc(c.Edits, removesPod) })
}

func removesPod(e Edit) bool { return e.New == nil && e.Ref().Kind == kinds.Pod }

// dropChanges removes the unwanted changes from every finding.
func (x *Explanation) dropChanges(unwanted func(Change) bool) {
	for finding := range x.findings() {
		finding.Changes = slices.DeleteFunc(slices.Clone(finding.Changes), unwanted)
	}
}

func (w Wait) keepsFromQueue() bool {
	return w.Reason == WaitTerminating || w.Reason == WaitGated || w.Reason == WaitOtherScheduler
}

func (p Preemption) sentence(namespace string, held bool) string {
	verb := "will"
	if held {
		verb = "would"
	}
	victims := make([]types.NamespacedName, len(p.Victims))
	for i, victim := range p.Victims {
		victims[i] = victim.Key
	}
	text := fmt.Sprintf("the scheduler %s make room on %s by preempting ", verb, p.Node)
	text += nameAll("pod", victims, namespace)
	if len(p.Budgets) > 0 {
		text += ", which breaks " + nameAll("PodDisruptionBudget", p.Budgets, namespace)
	}
	return text + prose.If(p.BudgetsUnknown, "; "+budgetsUnknown)
}

// nameAll writes "pod a" or "pods a and other/b", leaving out namespace.
func nameAll(noun string, keys []types.NamespacedName, namespace string) string {
	names := make([]string, len(keys))
	for i, key := range keys {
		names[i] = strings.TrimPrefix(key.String(), namespace+"/")
	}
	return noun + prose.If(len(names) > 1, "s") + " " + prose.List(names)
}
