package clientshim

import (
	"cmp"
	"context"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	extenderv1 "k8s.io/kube-scheduler/extender/v1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/defaultpreemption"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"
	"k8s.io/kubernetes/pkg/scheduler/framework/preemption"
)

// dryRun has a profile's own plugins find the victims on one node of the scheduler's
// snapshot. It evicts nothing. Only the scheduling goroutine may use it.
type dryRun struct {
	framework framework.Framework
	// plugin is a copy of the profile's, which breaks ties as the service does.
	plugin defaultpreemption.DefaultPreemption
	// preFilters is nil if some are third-party plugins, which only the framework can call.
	preFilters []fwk.PreFilterPlugin
	podLabels  podLabelIndex
}

// newDryRun returns nil if the profile lacks DefaultPreemption. Otherwise it also makes that plugin accept verified victims.
func newDryRun(fw framework.Framework, thirdParty thirdPartyFunc) *dryRun {
	enabled := fw.ListPlugins()
	found := instancesOf[*defaultpreemption.DefaultPreemption](fw, enabled.PostFilter, names.DefaultPreemption)
	if len(found) == 0 {
		return nil
	}
	plugin := found[0]
	plugin.Evaluator.Interface = verifiedVictims{plugin}

	d := &dryRun{framework: fw, plugin: *plugin}
	d.plugin.MoreImportantVictim = moreImportant
	if len(thirdParty(enabled.PreFilter)) == 0 {
		d.preFilters = instancesOf[fwk.PreFilterPlugin](fw, enabled.PreFilter, namesOf(enabled.PreFilter)...)
	}
	return d
}

// moreImportant is kube-scheduler's order, with names to settle what that leaves to chance.
func moreImportant(first, second preemption.Victim) bool {
	a := first.Pods()[0].GetPod()
	b := second.Pods()[0].GetPod()
	return cmp.Or(
		cmp.Compare(corev1helpers.PodPriority(b), corev1helpers.PodPriority(a)),
		cmp.Compare(startOf(a), startOf(b)),
		cmp.Compare(a.Namespace, b.Namespace),
		cmp.Compare(a.Name, b.Name),
	) < 0
}

func startOf(pod *corev1.Pod) int64 {
	if pod.Status.StartTime == nil {
		return math.MaxInt64
	}
	return pod.Status.StartTime.Unix()
}

// preFilter prepares state for the other methods, and reports whether the PreFilters leave node in.
// The state is what the framework would compute, at less cost.
func (d *dryRun) preFilter(ctx context.Context, state fwk.CycleState, pod *corev1.Pod, node string) bool {
	if d.preFilters == nil {
		result, status, _ := d.framework.RunPreFilterPlugins(ctx, state, pod)
		return status.IsSuccess() && leavesIn(result, node)
	}
	all, err := snapshotOf(d.framework).List()
	if err != nil {
		return false
	}
	selected := all
	if selectors := podSelectorsOf(pod); len(selectors) > 0 {
		selected = d.podLabels.hideUnselected(all, selectors)
	}

	skipped := sets.New[string]()
	for _, plugin := range d.preFilters {
		nodes := all
		// Default spread constraints have selectors that are not in the pod.
		spreads := plugin.Name() == names.PodTopologySpread && len(pod.Spec.TopologySpreadConstraints) > 0
		if spreads || plugin.Name() == names.InterPodAffinity {
			nodes = selected
		}
		result, status := plugin.PreFilter(ctx, state, pod, nodes)
		if status.IsSkip() {
			skipped.Insert(plugin.Name())
		} else if !status.IsSuccess() || !leavesIn(result, node) {
			return false
		}
	}
	state.SetSkipFilterPlugins(skipped)
	return true
}

// eligible reports whether the latest version of pod may preempt.
func (d *dryRun) eligible(ctx context.Context, state fwk.CycleState, pod *corev1.Pod) bool {
	latest := latestVersion(d.framework, pod)
	if latest == nil {
		return false
	}
	var nominatedStatus *fwk.Status
	if node := nominatedNode(d.framework, latest); node != nil {
		nominatedStatus = d.framework.RunFilterPluginsWithNominatedPods(ctx, state, pod, node)
	}
	eligible, _ := d.plugin.PodEligibleToPreemptOthers(ctx, latest, nominatedStatus)
	return eligible
}

// nominatedNode returns the snapshot's node that pod's status names, or nil. The pod may be nil.
func nominatedNode(fw framework.Framework, pod *corev1.Pod) fwk.NodeInfo {
	if pod == nil {
		return nil
	}
	node, err := snapshotOf(fw).Get(pod.Status.NominatedNodeName)
	if err != nil {
		return nil
	}
	return node
}

// budgetsOn returns, by name, the budgets that could select a pod on node.
// kube-scheduler parses the selector of each budget that it is given again for each pod.
func (d *dryRun) budgetsOn(node fwk.NodeInfo) []*policyv1.PodDisruptionBudget {
	budgets, _ := d.plugin.Evaluator.PdbLister.List(labels.Everything()) // listing a cache cannot fail
	bloom := labelBloomOf(node)
	budgets = slices.DeleteFunc(budgets, func(budget *policyv1.PodDisruptionBudget) bool {
		return !bloom.mayMatch(requiredLabelsOf(budget.Spec.Selector))
	})
	slices.SortFunc(budgets, func(a, b *policyv1.PodDisruptionBudget) int { return cmp.Compare(a.Name, b.Name) })
	return budgets
}

// selectVictims returns no pods if evictions from node do not help.
func (d *dryRun) selectVictims(
	ctx context.Context, state fwk.CycleState, pod *corev1.Pod, node fwk.NodeInfo, budgets []*policyv1.PodDisruptionBudget,
) *extenderv1.Victims {
	possible, err := d.plugin.Evaluator.GetVictimsOnNode(ctx, node)
	if err != nil {
		return &extenderv1.Victims{}
	}
	pods, violations, _ := d.plugin.SelectVictimsOnNode(ctx, state.Clone(), pod, node.Snapshot(), possible, budgets)
	return &extenderv1.Victims{Pods: pods, NumPDBViolations: int64(violations)}
}
