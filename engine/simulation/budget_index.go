package simulation

import (
	"cmp"
	"maps"
	"slices"

	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/engine/internal/selector"
	"github.com/berth-sched/berth/internal/kinds"
)

// namespaceBudgets indexes one namespace's PodDisruptionBudgets as they are before any run.
type namespaceBudgets struct {
	namespace string
	index     selector.PodIndex[*storedBudget]
	// covered says that each budget has its pods.
	covered bool
}

// storedBudget is what all runs share of a budget.
type storedBudget struct {
	*policyv1.PodDisruptionBudget
	selector labels.Selector

	// readCoverage sets the rest. pods and workloads are in order of name, and ready counts the pods that are.
	pods      []*object.Pod
	workloads []coveredWorkload
	ready     int
}

// coveredWorkload counts a workload's pods under one budget.
type coveredWorkload struct {
	Ref
	pods int
}

func (w *world) budgetsIn(namespace string) *namespaceBudgets {
	if budgets := w.pods.budgets[namespace]; budgets != nil {
		return budgets
	}
	budgets := &namespaceBudgets{namespace: namespace, index: selector.NewPodIndex[*storedBudget]()}
	inNamespace := func(b *policyv1.PodDisruptionBudget) bool { return b.Namespace == namespace }
	for _, stored := range sortedWhere(w, kinds.PodDisruptionBudget, inNamespace) {
		// A selector that cannot be parsed covers no pod.
		if parsed, err := metav1.LabelSelectorAsSelector(stored.Spec.Selector); err == nil {
			b := &storedBudget{PodDisruptionBudget: stored, selector: parsed}
			budgets.index.Add(b, selector.InNamespace(namespace, parsed))
		}
	}
	w.pods.budgets[namespace] = budgets
	return budgets
}

// covering returns the budgets of a pod with these labels, in order of name.
func (n *namespaceBudgets) covering(set labels.Set) (budgets []*storedBudget) {
	for b := range n.index.Candidates(n.namespace, set) {
		if b.selector.Matches(set) {
			budgets = append(budgets, b)
		}
	}
	slices.SortFunc(budgets, func(a, b *storedBudget) int { return cmp.Compare(a.Name, b.Name) })
	return budgets
}

// readCoverage finds the pods under b. One pass over the namespace serves all its budgets.
func (w *world) readCoverage(b *storedBudget) {
	if b.workloads != nil {
		return
	}
	if budgets := w.budgetsIn(b.Namespace); !budgets.covered {
		budgets.covered = true
		for _, pod := range w.pods.byNamespace[b.Namespace] {
			for _, each := range budgets.covering(pod.Labels) {
				each.pods = append(each.pods, pod)
			}
		}
	}
	slices.SortFunc(b.pods, comparePods)
	for _, pod := range b.pods {
		if pod.NodeName != "" && !w.pods.unready.Has(pod) {
			b.ready++
		}
	}
	workloads := w.byWorkload(b.pods)
	for _, ref := range slices.SortedFunc(maps.Keys(workloads), compareRefs) {
		b.workloads = append(b.workloads, coveredWorkload{ref, len(workloads[ref])})
	}
}
