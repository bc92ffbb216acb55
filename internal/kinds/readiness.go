package kinds

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// Readiness is what a bound pod's status says of its containers. No decision reads it.
type Readiness uint8

const (
	// Ready is also for a pod without a node or without the condition Ready.
	Ready Readiness = iota
	// NotReady is for a pod that has started.
	NotReady
	// NotStarted is for a pod that is not ready and still in the phase Pending. No budget protects it.
	NotStarted
	// Unreported is for a pod in the phase Pending on which no kubelet has reported. Simulations take it for Ready.
	Unreported
)

// InPhasePending reports whether the pod has a node and has yet to start.
func (r Readiness) InPhasePending() bool { return r == NotStarted || r == Unreported }

// ReadinessOf reads a pod, which may be trimmed.
func ReadinessOf(pod *corev1.Pod) Readiness {
	at := slices.IndexFunc(pod.Status.Conditions, isReadyCondition)
	switch {
	case pod.Spec.NodeName != "" && at < 0 && pod.Status.Phase == corev1.PodPending:
		return Unreported
	case pod.Spec.NodeName == "" || at < 0 || pod.Status.Conditions[at].Status == corev1.ConditionTrue:
		return Ready
	case pod.Status.Phase == corev1.PodPending:
		return NotStarted
	}
	return NotReady
}

func isReadyCondition(condition corev1.PodCondition) bool { return condition.Type == corev1.PodReady }

// AddTo adds r to a trimmed status that does not have it.
func (r Readiness) AddTo(status *corev1.PodStatus) {
	if r == NotReady || r == NotStarted {
		condition := corev1.PodCondition{Type: corev1.PodReady, Status: corev1.ConditionFalse}
		status.Conditions = append(status.Conditions, condition)
	}
	if r.InPhasePending() {
		status.Phase = corev1.PodPending
	}
}

// DropProgress removes a trimmed pod's startTime and readiness, which do not change where any pod fits.
func DropProgress(trimmed *corev1.Pod) {
	status := &trimmed.Status
	status.StartTime = nil
	status.Phase = ""
	status.Conditions = slices.DeleteFunc(status.Conditions, isReadyCondition)
}
