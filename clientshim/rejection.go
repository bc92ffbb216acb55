package clientshim

import (
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"

	berthv1 "github.com/berth-sched/berth/proto/berth/v1"
)

// rejection is the outcome of a cycle in which the service found no node.
type rejection struct {
	fitError *framework.FitError
	// If PostFilter is skipped, the other fields hold what it would have returned.
	skipsPostFilter bool
	postFilterMsg   string
	nominatingInfo  *fwk.NominatingInfo
}

var clearNomination = &fwk.NominatingInfo{NominatingMode: fwk.ModeOverride}

// reject ends the cycle of a pod that the service says fits nowhere.
func (c *cycle) reject(ctx context.Context, answer *berthv1.PlaceResponse) (scheduler.ScheduleResult, error) {
	s := c.shim
	plan := answer.GetPreemption()
	evicts := plan.GetNode() != ""
	hasSay := func(e fwk.Extender) bool { return e.SupportsPreemption() && e.IsInterested(c.pod) }
	switch {
	case s.devices.MayDeallocate(c.pod):
		return c.fallBack(ctx, deallocation)
	case c.profile.thirdPartyPostFilters && !c.inTrial():
		return c.fallBack(ctx, thirdPartyPlugins)
	case evicts && slices.ContainsFunc(c.profile.framework.Extenders(), hasSay):
		return c.fallBack(ctx, extender)
	}

	// The standby checks a sample, since a wrong rejection would otherwise go unnoticed.
	switch s.auditor.audit(ctx, c, evicts) {
	case confirmed:
		return c.fallBack(ctx, wrongRejection)
	case suspected:
		if evicts { // and an eviction cannot be taken back
			return c.overrule(ctx, plan.GetNode(), names.DefaultPreemption)
		}
		s.waker.retryLater(c.pod.UID)
	case upheld:
	}
	if evicts {
		return c.preempt(ctx, answer)
	}
	if len(answer.GetRejections()) == 0 {
		s.cycles.service()
		return scheduler.ScheduleResult{}, scheduler.ErrNoNodesAvailable
	}
	if c.inTrial() { // no PostFilter follows, and the group decides the nomination
		s.cycles.service()
		return scheduler.ScheduleResult{}, fitErrorOf(c.pod, answer)
	}

	// The service has found that no eviction helps, so PostFilter would search in vain.
	r := &rejection{fitError: fitErrorOf(c.pod, answer), skipsPostFilter: true, postFilterMsg: plan.GetSummary()}
	if !plan.GetIneligible() {
		r.nominatingInfo = clearNomination
	}
	c.state.(*framework.CycleState).SetSkipAllPostFilterPlugins(true)
	return c.endWith(r)
}

// endWith returns the FitError of r, and leaves the pod for the service to wake.
func (c *cycle) endWith(r *rejection) (scheduler.ScheduleResult, error) {
	c.shim.cycles.service()
	c.shim.waker.useHints(c.pod.UID, serviceHints)
	c.shim.lastRejection.Store(r)
	return scheduler.ScheduleResult{}, r.fitError
}

// fitErrorOf spares a pass over every node by giving the summary as if a PreFilter had said it.
func fitErrorOf(pod *corev1.Pod, answer *berthv1.PlaceResponse) *framework.FitError {
	// A FitError puts its own "0/N nodes are available:" in front, and a stop behind.
	_, reasons, _ := strings.Cut(strings.TrimSuffix(answer.GetSummary(), "."), ": ")
	fitError := &framework.FitError{Pod: pod, Diagnosis: framework.Diagnosis{
		NodeToStatus:         framework.NewDefaultNodeToStatus(),
		UnschedulablePlugins: sets.New[string](),
		PreFilterMsg:         reasons,
	}}
	for _, rejection := range answer.GetRejections() {
		fitError.NumAllNodes += int(rejection.GetCount())
		fitError.Diagnosis.UnschedulablePlugins.Insert(rejection.GetRule())
	}
	return fitError
}

func statusOf(rejection *berthv1.Rejection) *fwk.Status {
	code := fwk.UnschedulableAndUnresolvable
	if rejection.GetCode() == berthv1.Code_CODE_UNSCHEDULABLE {
		code = fwk.Unschedulable
	}
	return fwk.NewStatus(code, rejection.GetReasons()...).WithPlugin(rejection.GetRule())
}
