package clientshim

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
)

// stockHint is one of the standby's queueing hints.
type stockHint struct {
	plugin string
	judge  fwk.QueueingHintFn // nil means always
}

// EventsToRegister implements fwk.EnqueueExtensions. Hints run under the queue's
// lock, so they never ask the service; the waker does. They serve the pods that
// the standby refused, which must wake with no service at all.
func (p *plugin) EventsToRegister(ctx context.Context) ([]fwk.ClusterEventWithHint, error) {
	p.survey() // the framework is whole now, and warnings belong at start-up
	podDeleted := fwk.ClusterEvent{Resource: fwk.AssignedPod, ActionType: fwk.Delete}
	hints := map[fwk.ClusterEvent][]stockHint{podDeleted: nil}
	for _, extension := range p.standby.EnqueueExtensions() {
		events, err := extension.EventsToRegister(ctx)
		if err != nil {
			return nil, err
		}
		for _, e := range events {
			hints[e.Event] = append(hints[e.Event], stockHint{extension.Name(), e.QueueingHintFn})
		}
	}

	var events []fwk.ClusterEventWithHint
	for event, stock := range hints {
		events = append(events, fwk.ClusterEventWithHint{Event: event, QueueingHintFn: p.hint(stock)})
	}
	return events, nil
}

func (p *plugin) hint(stock []stockHint) fwk.QueueingHintFn {
	waker := p.shim.waker
	return func(logger klog.Logger, pod *corev1.Pod, was, now any) (fwk.QueueingHint, error) {
		activated, refusers := waker.Standing(pod.UID)
		// Activating a pod does nothing while its evictions keep it gated.
		if activated {
			return fwk.Queue, nil
		}
		for _, hint := range stock {
			if !slices.Contains(refusers, hint.plugin) {
				continue
			}
			if hint.judge == nil {
				return fwk.Queue, nil
			}
			if verdict, err := hint.judge(logger, pod, was, now); verdict == fwk.Queue || err != nil {
				return fwk.Queue, err
			}
		}
		return fwk.QueueSkip, nil
	}
}
