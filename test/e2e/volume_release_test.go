package e2e

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-sched/berth/test/testbed"
)

func TestVolumePlanIsReleasedWhenItsClaimIsDeleted(t *testing.T) {
	s := newScene(t, startBerth(t, testbed.SchedulerOptions{}), 1)
	provisioning := s.stallOnTheOnlyNode()
	s.awaitRefused("rival", "Insufficient cpu")

	must(t, cluster.Client.CoreV1().PersistentVolumeClaims(s.namespace).Delete(t.Context(), "data", metav1.DeleteOptions{}))
	s.awaitBound("rival")
	s.awaitRefused("app", `persistentvolumeclaim "data" not found`)

	provisioning.open()
	s.deletePod("rival")
	s.create(testbed.Claim("data", diskLate))
	s.awaitBound("app")
}

func TestVolumePlanIsReleasedWhenBindingTimesOut(t *testing.T) {
	s := newScene(t, startBerth(t, testbed.SchedulerOptions{Config: `
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
profiles:
- pluginConfig:
  - {name: VolumeBinding, args: {bindTimeoutSeconds: 2}}
`}), 1)
	provisioning := s.stallOnTheOnlyNode()

	// Nothing but the timeout frees the node.
	s.awaitBound("rival")
	s.awaitRefused("app", "Insufficient cpu")

	provisioning.open()
	s.deletePod("rival")
	s.awaitBound("app")
}

// stallOnTheOnlyNode leaves the pod "app" holding all of n1's CPU while it waits
// for a volume, and then adds the pod "rival", which needs that CPU.
func (s scene) stallOnTheOnlyNode() *gate {
	s.t.Helper()
	wholeNode := func(pod *corev1.Pod) *corev1.Pod {
		pod.Spec.Containers[0].Resources.Requests = corev1.ResourceList{corev1.ResourceCPU: *testbed.Node("n1").Status.Allocatable.Cpu()}
		return pod
	}
	provisioning := holdProvisioning()
	s.create(testbed.Claim("data", diskLate), wholeNode(testbed.Pod("app", "data")))
	provisioning.await(s.t, 1)
	s.create(wholeNode(testbed.Pod("rival")))
	return provisioning
}
