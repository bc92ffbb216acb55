package kinds

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestReadinessIsKeptButIsNoChange(t *testing.T) {
	bound := &corev1.Pod{Spec: corev1.PodSpec{NodeName: "n"}}
	for phase, want := range map[corev1.PodPhase]Readiness{corev1.PodRunning: NotReady, corev1.PodPending: NotStarted} {
		pod := bound.DeepCopy()
		pod.Status.Phase = phase
		pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionFalse}}
		if Changed(bound, pod) {
			t.Errorf("%s: losing readiness counts as a change", phase)
		}
		if got := ReadinessOf(Trim(Trim(pod))); got != want {
			t.Errorf("%s: the trimmed pod has readiness %d, want %d", phase, got, want)
		}
	}
}
