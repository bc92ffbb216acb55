package clientshim

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"

	berthv1 "github.com/berth-sched/berth/proto/berth/v1"
)

// plugin does what cannot be done from schedulePod: it applies Berth's own rules in
// kube-scheduler's filters, reports assumptions, and binds the service's volumes.
type plugin struct{ shim *Shim }

var (
	_ fwk.PreFilterPlugin   = plugin{}
	_ fwk.FilterPlugin      = plugin{}
	_ fwk.ReservePlugin     = plugin{}
	_ fwk.PreBindPlugin     = plugin{}
	_ fwk.SignPlugin        = plugin{}
	_ fwk.EnqueueExtensions = plugin{}
)

// cycleOf returns an empty cycle for a state that schedulePod did not see, such as an audit's.
func cycleOf(state fwk.CycleState) *cycle {
	data, _ := state.Read(Name)
	if c, ok := data.(*cycle); ok {
		return c
	}
	return &cycle{}
}

// Name implements fwk.Plugin.
func (plugin) Name() string { return Name }

// EventsToRegister implements fwk.EnqueueExtensions. The service wakes the pods that its rules reject.
func (plugin) EventsToRegister(context.Context) ([]fwk.ClusterEventWithHint, error) { return nil, nil }

// SignPod implements fwk.SignPlugin, so that the standby batches. A hinted node is filtered like any other.
func (plugin) SignPod(context.Context, *corev1.Pod) ([]fwk.SignFragment, *fwk.Status) {
	return nil, nil
}

// PreFilter implements fwk.PreFilterPlugin.
func (p plugin) PreFilter(
	_ context.Context, state fwk.CycleState, _ *corev1.Pod, _ []fwk.NodeInfo,
) (*fwk.PreFilterResult, *fwk.Status) {
	switch {
	case p.shim.profiles == nil:
		return nil, fwk.AsStatus(errors.New("the program must call Attach on its Berth shim before it runs the scheduler"))
	case len(cycleOf(state).barred) == 0:
		return nil, fwk.NewStatus(fwk.Skip)
	}
	return nil, nil
}

// PreFilterExtensions implements fwk.PreFilterPlugin.
func (plugin) PreFilterExtensions() fwk.PreFilterExtensions { return nil }

// Filter implements fwk.FilterPlugin.
func (plugin) Filter(_ context.Context, state fwk.CycleState, _ *corev1.Pod, node fwk.NodeInfo) *fwk.Status {
	c := cycleOf(state)
	rejection := c.barred[node.Node().Name]
	if rejection == nil {
		return nil
	}
	// Only the service knows which evictions satisfy its rules.
	if rejection.GetCode() == berthv1.Code_CODE_UNSCHEDULABLE && isClearedBy(c.plan, node) {
		return nil
	}
	return statusOf(rejection)
}

// Reserve implements fwk.ReservePlugin. The service hears of the placement whoever decided it.
func (p plugin) Reserve(_ context.Context, state fwk.CycleState, pod *corev1.Pod, node string) *fwk.Status {
	c := cycleOf(state)
	devices := p.shim.devices.Pending(pod)
	if state.IsPodGroupSchedulingCycle() {
		p.shim.service.Try(pod, node, c.volumes, devices...)
	} else {
		p.shim.service.Assume(pod, node, c.volumes, devices...)
	}
	p.shim.classLock.Lock(c.side, pod.UID, c.claims)
	p.shim.waker.forget(pod.UID)
	return nil
}

// Unreserve implements fwk.ReservePlugin.
func (p plugin) Unreserve(_ context.Context, state fwk.CycleState, pod *corev1.Pod, _ string) {
	p.shim.classLock.Unlock(pod.UID)
	if state.IsPodGroupSchedulingCycle() {
		p.shim.service.RollBack(pod)
	} else {
		p.shim.service.Forget(pod)
	}
}

// PreBindPreFlight implements fwk.PreBindPlugin. Anything but Skip costs a write to the pod's status.
func (plugin) PreBindPreFlight(
	_ context.Context, state fwk.CycleState, _ *corev1.Pod, _ string,
) (*fwk.PreBindPreFlightResult, *fwk.Status) {
	result := &fwk.PreBindPreFlightResult{AllowParallel: true}
	if cycleOf(state).volumes == nil {
		return result, fwk.NewStatus(fwk.Skip)
	}
	return result, nil
}

// PreBind implements fwk.PreBindPlugin.
func (plugin) PreBind(ctx context.Context, state fwk.CycleState, pod *corev1.Pod, node string) *fwk.Status {
	c := cycleOf(state)
	if c.volumes == nil {
		return nil
	}
	if err := c.profile.binder.Bind(ctx, pod, node, c.volumes); err != nil {
		return fwk.AsStatus(fmt.Errorf("binding volumes: %w", err))
	}
	return nil
}
