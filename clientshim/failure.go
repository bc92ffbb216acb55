package clientshim

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"
)

// handleFailure wraps kube-scheduler's FailureHandler, which ends scheduling and binding cycles alike.
func (s *Shim) handleFailure(
	ctx context.Context, fw framework.Framework, podInfo *framework.QueuedPodInfo,
	status *fwk.Status, nominatingInfo *fwk.NominatingInfo, start time.Time,
) {
	err := status.AsError()
	r := s.lastRejection.Load()
	byService := r != nil && errors.Is(err, r.fitError)
	if byService && r.skipsPostFilter {
		r.fitError.Diagnosis.PostFilterMsg = r.postFilterMsg
		nominatingInfo = r.nominatingInfo
	}
	if nominatingInfo.Mode() == fwk.ModeOverride && nominatingInfo.NominatedNodeName != "" {
		s.cycles.preemption(byService)
	}
	if errors.Is(err, errWaiting) {
		// After an error kube-scheduler clears the nomination, and any pod could take the room that the victims left.
		nominatingInfo = nil
	}

	pod := podInfo.Pod
	if status.IsRejected() {
		s.waker.park(pod.UID)
	}
	if nominatingInfo.Mode() == fwk.ModeOverride && isPending(fw, pod) {
		// The next cycle must leave that room alone, and runs before any watch shows the pod's status.
		s.service.Nominate(pod, nominatingInfo.NominatedNodeName)
	}
	// The pod may have been bound or deleted during its cycle. The handler of that event
	// may have run already, and then nothing else would remove what the cycle left.
	if !isPending(fw, pod) {
		s.service.Deleted(pod)
		s.waker.forget(pod.UID)
	}
	s.stockFailureHandler(ctx, fw, podInfo, status, nominatingInfo, start)
}

func isPending(fw framework.Framework, pod *corev1.Pod) bool {
	latest := latestVersion(fw, pod)
	return latest != nil && latest.UID == pod.UID && latest.Spec.NodeName == ""
}

// latestVersion returns the informer's pod of the same name, or nil.
func latestVersion(fw framework.Framework, pod *corev1.Pod) *corev1.Pod {
	latest, _ := fw.SharedInformerFactory().Core().V1().Pods().Lister().Pods(pod.Namespace).Get(pod.Name)
	return latest
}
