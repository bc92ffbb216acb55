package cluster

import (
	"maps"
	"slices"
	"strings"

	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/engine/internal/selector"
	"github.com/berth-sched/berth/internal/kinds"
)

// Budget is a PodDisruptionBudget as preemption reads it. It is immutable.
type Budget struct {
	Key
	Pods *selector.Pod
	// Allowed is status.disruptionsAllowed.
	Allowed int32
	// disrupted names the pods whose eviction Allowed already reflects.
	disrupted sets.Set[string]
}

type budgetIndex struct {
	budgets        map[Key]*Budget
	budgetsByPod   selector.PodIndex[*Budget]
	budgetRevision Revision
}

func newBudgetIndex() budgetIndex {
	return budgetIndex{budgets: map[Key]*Budget{}, budgetsByPod: selector.NewPodIndex[*Budget]()}
}

// Budgets returns the budgets that can cover a pod. The caller must not change the map.
func (c *Cluster) Budgets() map[Key]*Budget { return c.budgets }

// BudgetRevision rises with every change to Budgets.
func (c *Cluster) BudgetRevision() Revision { return c.budgetRevision }

// AppendBudgetsOf appends, by name, the budgets that preempting pod would draw on.
func (c *Cluster) AppendBudgetsOf(budgets []*Budget, pod *object.Pod) []*Budget {
	if len(pod.Labels) == 0 || len(c.budgets) == 0 {
		return budgets
	}
	start := len(budgets)
	for budget := range c.budgetsByPod.Candidates(pod.Namespace, pod.Labels) {
		if c.Matches(budget.Pods, pod) && !budget.disrupted.Has(pod.Name) {
			budgets = append(budgets, budget)
		}
	}
	slices.SortFunc(budgets[start:], func(a, b *Budget) int { return strings.Compare(a.Name, b.Name) })
	return budgets
}

func (c *Cluster) setBudget(key Key, stored *policyv1.PodDisruptionBudget) {
	was, now := c.budgets[key], parseBudget(stored)
	if sameBudget(was, now) {
		return
	}
	c.budgetRevision++
	c.budgetsByPod.Remove(was)
	put(c.budgets, key, now, now != nil)
	if now != nil {
		c.budgetsByPod.Add(now, now.Pods)
	}
}

// parseBudget returns nil for a budget that preemption ignores. Unlike the Eviction
// API, kube-scheduler takes an empty selector to match no pod.
func parseBudget(stored *policyv1.PodDisruptionBudget) *Budget {
	if stored == nil || stored.Spec.Selector == nil {
		return nil
	}
	podLabels, err := metav1.LabelSelectorAsSelector(stored.Spec.Selector)
	if err != nil || podLabels.Empty() {
		return nil
	}
	return &Budget{
		Key:       kinds.KeyOf(stored),
		Pods:      selector.InNamespace(stored.Namespace, podLabels),
		Allowed:   stored.Status.DisruptionsAllowed,
		disrupted: sets.KeySet(stored.Status.DisruptedPods),
	}
}

func sameBudget(a, b *Budget) bool {
	if a == nil || b == nil {
		return a == b
	}
	return a.Allowed == b.Allowed && a.Pods.Equal(b.Pods) && maps.Equal(a.disrupted, b.disrupted)
}
