package clientshim

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/berth-sched/berth/clientshim/internal/binder"
)

// Reserve implements fwk.ReservePlugin. The service hears of the placement
// whoever decided it.
func (p *plugin) Reserve(ctx context.Context, state fwk.CycleState, pod *corev1.Pod, node string) *fwk.Status {
	d := decisionOf(state)
	p.shim.waker.End()
	p.shim.link.Assume(pod, node, d.volumes)
	if !d.byStandby {
		d.endTurn = p.shim.turns.Take(binder.Service, d.classes)
		return nil
	}
	d.endTurn = p.shim.turns.Take(binder.Standby, d.classes)
	return p.standby.RunReservePluginsReserve(ctx, d.standbyState(state), pod, node)
}

// Unreserve implements fwk.ReservePlugin.
func (p *plugin) Unreserve(ctx context.Context, state fwk.CycleState, pod *corev1.Pod, node string) {
	d := decisionOf(state)
	if d.byStandby {
		p.standby.RunReservePluginsUnreserve(ctx, d.standbyState(state), pod, node)
	}
	if d.endTurn != nil {
		d.endTurn()
	}
	p.shim.link.Forget(pod)
	p.shim.waker.Release()
}

// PreBindPreFlight implements fwk.PreBindPlugin. Anything but Skip costs a write
// to the pod's status.
func (p *plugin) PreBindPreFlight(ctx context.Context, state fwk.CycleState, pod *corev1.Pod, node string) (*fwk.PreBindPreFlightResult, *fwk.Status) {
	d, result := decisionOf(state), &fwk.PreBindPreFlightResult{AllowParallel: true}
	switch {
	case d.byStandby:
		status := p.standby.RunPreBindPreFlights(ctx, d.standbyState(state), pod, node)
		if status.IsSkip() {
			d.endTurn()
		}
		return result, status
	case d.volumes == nil:
		return result, fwk.NewStatus(fwk.Skip)
	}
	return result, nil
}

// PreBind implements fwk.PreBindPlugin.
func (p *plugin) PreBind(ctx context.Context, state fwk.CycleState, pod *corev1.Pod, node string) *fwk.Status {
	d := decisionOf(state)
	defer d.endTurn()
	switch {
	case d.byStandby:
		return p.standby.RunPreBindPlugins(ctx, d.standbyState(state), pod, node)
	case d.volumes == nil:
		return nil
	}
	return fwk.AsStatus(p.binder.Bind(ctx, pod, node, d.volumes, d.endTurn))
}
