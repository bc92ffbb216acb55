package engine

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/types"
	configv1 "k8s.io/kube-scheduler/config/v1"

	"github.com/berth-sched/berth/engine/internal/preemption"
	"github.com/berth-sched/berth/internal/kinds"
)

// Preemption says whose eviction would make room for a pod.
type Preemption struct {
	Outcome PreemptionOutcome
	// Node is where the pod would go. It is set for PreemptionFound and PreemptionNotNeeded.
	Node string
	// Victims has the most important first.
	Victims []Victim
	// BudgetViolations counts the victims that violate a PodDisruptionBudget.
	BudgetViolations int
	// Budgets are those that the victims violate, by name.
	Budgets []types.NamespacedName
	// BudgetsUnknown says that PodDisruptionBudgets could not be listed, so the scheduler may choose other victims.
	BudgetsUnknown bool
	// InvolvesGroups says that no victims were sought, because the pod or a possible victim is in a pod group.
	InvolvesGroups bool
	// Summary is the "preemption: ..." part of kube-scheduler's message.
	Summary string
}

var errExtenderPreempts = fmt.Errorf("an extender has a say in the victims, and extenders are %w", ErrNotModelled)

var errGroupPreemption = fmt.Errorf("preemption by or of a pod group is %w", ErrNotModelled)

const budgetsUnknown = "PodDisruptionBudgets could not be listed, and may call for other victims"

// PreemptionOutcome says how a search for victims ended.
type PreemptionOutcome uint8

// The outcomes.
const (
	// PreemptionNotTried means that the profile lacks DefaultPreemption or, in a
	// ScheduleResult, that the pod fits or an extender or a pod group has a say in its preemption.
	PreemptionNotTried PreemptionOutcome = iota
	// PreemptionFound means that the pod fits on Node without Victims.
	PreemptionFound
	// PreemptionNoCandidate means that no eviction helps. kube-scheduler clears the pod's nomination.
	PreemptionNoCandidate
	// PreemptionNotEligible means that the pod's preemptionPolicy is Never, or that an earlier
	// victim is still terminating on its nominated node. kube-scheduler keeps the nomination.
	PreemptionNotEligible
	// PreemptionNotNeeded is Preempt's answer for a pod that fits on Node as it is.
	PreemptionNotNeeded
)

// Victim is a pod to evict. It may be only assumed on the node, or be terminating already.
type Victim struct {
	Key      types.NamespacedName
	UID      types.UID
	Priority int32
	// ViolatesBudget says that the eviction counts as breaking a PodDisruptionBudget.
	ViolatesBudget bool
}

// Preempt finds the cheapest victims on any of the query's nodes, and changes nothing. On each node the victims
// are kube-scheduler's, and so is the order of nodes. Of nodes that it ranks the same, the first by name wins.
func (e *Engine) Preempt(ctx context.Context, q Query) (Preemption, error) {
	var notModelled error
	result, err := decide(ctx, e, q, func(c *cycle) Preemption {
		if !c.Feasible.Empty() {
			node := c.bestNode().Name
			summary := "preemption: not needed, since the pod fits on node " + node
			return Preemption{Outcome: PreemptionNotNeeded, Node: node, Summary: summary}
		}
		if !c.profile.Preempts {
			return Preemption{Summary: "preemption: the profile has no DefaultPreemption plugin"}
		}
		if c.extenderPreempts() {
			notModelled = errExtenderPreempts
		}
		return c.preempt()
	})
	if result.InvolvesGroups {
		notModelled = errGroupPreemption
	}
	return result, cmp.Or(err, notModelled)
}

// preempt is for a cycle without a feasible node.
func (c *cycle) preempt() Preemption {
	if !c.profile.Preempts || c.extenderPreempts() {
		return Preemption{}
	}
	if preemption.InvolvesGroups(&c.Cycle, &c.statuses) {
		return Preemption{InvolvesGroups: true, Summary: "preemption: " + errGroupPreemption.Error()}
	}
	if reason := preemption.Ineligible(&c.Cycle, &c.statuses); reason != "" {
		return Preemption{Outcome: PreemptionNotEligible, Summary: "preemption: " + reason}
	}
	found := preemption.Search(&c.Cycle, c.profile.Filters, &c.statuses)
	if found.Node == nil {
		return Preemption{Outcome: PreemptionNoCandidate, Summary: "preemption: " + c.availability(found.Reasons)}
	}

	result := Preemption{Outcome: PreemptionFound, Node: found.Node.Name, Victims: make([]Victim, len(found.Victims))}
	for i, victim := range found.Victims {
		result.Victims[i] = Victim{victim.Key, victim.UID, victim.Priority, victim.Violates != nil}
		if victim.Violates != nil {
			result.BudgetViolations++
			result.Budgets = append(result.Budgets, victim.Violates.Key)
		}
	}
	slices.SortFunc(result.Budgets, func(a, b types.NamespacedName) int { return cmp.Compare(a.String(), b.String()) })
	result.Budgets = slices.Compact(result.Budgets)
	result.Summary = fmt.Sprintf("preemption: found a potential placement for pod on node %s, preempting %d victims",
		result.Node, len(result.Victims))
	result.BudgetsUnknown = slices.Contains(c.Cluster.Unlisted(), kinds.PodDisruptionBudget)
	if result.BudgetsUnknown {
		result.Summary += "; " + budgetsUnknown
	}
	return result
}

func (c *cycle) extenderPreempts() bool {
	return slices.ContainsFunc(c.profile.Extenders, func(extender configv1.Extender) bool {
		return extender.PreemptVerb != "" && isInterested(extender, c.Pod)
	})
}
