package trial

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"
)

// churnWindow is how many later placements a pod outlives under churn.
const churnWindow = 20

var errWithdrawn = errors.New("the benchmark withdrew the placement")

// idleBinder takes the scheduler's bindings and status patches before any of
// them is computed or encoded, and drops them.
type idleBinder struct{}

var _ fwk.APICacher = idleBinder{}

func (idleBinder) PatchPodStatus(*corev1.Pod, []*corev1.PodCondition, *fwk.NominatingInfo) (<-chan error, error) {
	return nil, nil
}

func (idleBinder) BindPod(*corev1.Binding) (<-chan error, error) { return nil, nil }

func (idleBinder) WaitOnFinish(context.Context, <-chan error) error { return nil }

// churningBinder holds each binding open for churnWindow more, then fails it.
// That makes the scheduler forget the pod, and the shim tell the service so.
type churningBinder struct {
	idleBinder
	open chan chan error
}

func newChurningBinder() churningBinder {
	return churningBinder{open: make(chan chan error, churnWindow)}
}

func (b churningBinder) BindPod(*corev1.Binding) (<-chan error, error) {
	result := make(chan error, 1)
	for {
		select {
		case b.open <- result:
			return result, nil
		default:
			<-b.open <- errWithdrawn
		}
	}
}

func (churningBinder) WaitOnFinish(ctx context.Context, result <-chan error) error {
	select {
	case err := <-result:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}
