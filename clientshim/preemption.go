package clientshim

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	extenderv1 "k8s.io/kube-scheduler/extender/v1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"
	"k8s.io/kubernetes/pkg/scheduler/framework/preemption"

	berthv1 "github.com/berth-sched/berth/proto/berth/v1"
)

// preempt ends the cycle of a pod for which the service has found victims. The shim evicts
// nothing: DefaultPreemption runs next as it always does, and finds one node to try.
func (c *cycle) preempt(ctx context.Context, answer *berthv1.PlaceResponse) (scheduler.ScheduleResult, error) {
	plan := answer.GetPreemption()
	if err := c.askForBarredNodes(); err != nil {
		return c.wait(serviceFailed, err)
	}
	c.plan = plan
	accepts := func() bool {
		c.victims = c.verify(ctx)
		return c.victims != nil
	}
	if !accepts() && !c.acceptsAfterLag(ctx, accepts) {
		c.plan = nil
		// A third-party filter may want other victims, through no fault of the service.
		if thirdParty := c.profile.check.thirdParty; len(thirdParty) > 0 {
			return c.overrule(ctx, plan.GetNode(), thirdParty[0])
		}
		return c.overrule(ctx, plan.GetNode(), names.DefaultPreemption)
	}
	fitError := fitErrorOf(c.pod, answer)
	fitError.Diagnosis.NodeToStatus.Set(plan.GetNode(), fwk.NewStatus(fwk.Unschedulable))
	return c.endWith(&rejection{fitError: fitError})
}

// verify makes kube-scheduler's dry run of the plan's node, on the scheduler's
// own snapshot. It returns the victims if they are the plan's, and else nil.
// It leaves the cycle's state ready for PostFilter.
func (c *cycle) verify(ctx context.Context) *extenderv1.Victims {
	plan := c.plan
	state := c.state
	fw := c.profile.framework
	dryRun := c.profile.dryRun
	node, err := snapshotOf(fw).Get(plan.GetNode())
	if err != nil || dryRun == nil {
		return nil
	}
	tried := []*corev1.Node{node.Node()}
	// Whether a pod may preempt again depends on how its nominated node fares.
	if nominated := nominatedNode(fw, latestVersion(fw, c.pod)); nominated != nil {
		tried = append(tried, nominated.Node())
	}
	c.shim.devices.Focus(c.pod, tried...)
	defer c.shim.devices.Unfocus()
	if !dryRun.preFilter(ctx, state, c.pod, plan.GetNode()) || !dryRun.eligible(ctx, state, c.pod) {
		return nil
	}
	if fw.RunFilterPluginsWithNominatedPods(ctx, state, c.pod, node).Code() != fwk.Unschedulable {
		return nil
	}

	victims := dryRun.selectVictims(ctx, state, c.pod, node, dryRun.budgetsOn(node))
	unplanned := func(pod *corev1.Pod) bool { return !isVictim(plan, pod) }
	switch {
	case len(victims.Pods) == 0, len(victims.Pods) != len(plan.GetVictimUids()):
		return nil
	case slices.ContainsFunc(victims.Pods, unplanned), victims.NumPDBViolations > int64(plan.GetBudgetViolations()):
		return nil
	}
	return victims
}

func isVictim(plan *berthv1.PreemptionPlan, pod *corev1.Pod) bool {
	return slices.Contains(plan.GetVictimUids(), string(pod.UID))
}

// isClearedBy reports whether node is the plan's, and all of its victims are off it. The plan may be nil.
func isClearedBy(plan *berthv1.PreemptionPlan, node fwk.NodeInfo) bool {
	remains := func(info fwk.PodInfo) bool { return isVictim(plan, info.GetPod()) }
	return plan.GetNode() == node.Node().Name && !slices.ContainsFunc(node.GetPods(), remains)
}

// verifiedVictims spares DefaultPreemption the dry run that verify has made. In the standby's cycles it changes nothing.
type verifiedVictims struct{ preemption.Interface }

// SelectVictimsOnNode implements preemption.Interface.
func (v verifiedVictims) SelectVictimsOnNode(
	ctx context.Context, state fwk.CycleState, pod *corev1.Pod, node fwk.NodeInfo,
	possible []*preemption.DomainVictim, budgets []*policyv1.PodDisruptionBudget,
) ([]*corev1.Pod, int, *fwk.Status) {
	if victims := cycleOf(state).victims; victims != nil {
		return victims.Pods, int(victims.NumPDBViolations), nil
	}
	return v.Interface.SelectVictimsOnNode(ctx, state, pod, node, possible, budgets)
}
