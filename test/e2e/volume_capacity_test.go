package e2e

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/berth-sched/berth/test/testbed"
)

const (
	noStorage      = "node(s) did not have enough free storage"
	strictCapacity = "profiles: [{pluginConfig: [{name: VolumeSafety, args: {strictCapacity: true}}]}]"
)

// newPoolScene has one node per size, with a pool of that size for diskLate. The
// driver and its pools exist before the scheduler starts: a driver that is not
// known yet would pass for one that reports no capacity.
func newPoolScene(t *testing.T, config string, sizes ...string) scene {
	t.Helper()
	must(t, cluster.Create(t.Context(), &storagev1.CSIDriver{
		ObjectMeta: metav1.ObjectMeta{Name: testbed.Provisioner},
		Spec:       storagev1.CSIDriverSpec{StorageCapacity: ptr.To(true)},
	}))
	for i, size := range sizes {
		must(t, cluster.Create(t.Context(), &storagev1.CSIStorageCapacity{
			ObjectMeta:       metav1.ObjectMeta{Name: nodeName(i)},
			StorageClassName: diskLate,
			NodeTopology:     metav1.SetAsLabelSelector(map[string]string{corev1.LabelHostname: nodeName(i)}),
			Capacity:         ptr.To(resource.MustParse(size)),
		}))
	}
	return newScene(t, startBerth(t, testbed.SchedulerOptions{Config: config}), len(sizes))
}

func (s scene) resizePool(node, size string) {
	s.t.Helper()
	_, err := cluster.Client.StorageV1().CSIStorageCapacities(metav1.NamespaceDefault).
		Patch(s.t.Context(), node, types.MergePatchType, fmt.Appendf(nil, `{"capacity":%q}`, size), metav1.PatchOptions{})
	must(s.t, err)
}

func TestVolumeWaitsForAPoolWithRoom(t *testing.T) {
	s := newPoolScene(t, "", "5Gi", "5Gi")
	s.create(testbed.Claim("data", diskLate), testbed.Pod("app", "data"))
	s.awaitRefused("app", "2 "+noStorage)
	s.wantSelectedNode("data", "")

	s.resizePool("n2", "10Gi")
	s.awaitBoundTo("app", "n2")
}

// The pool still reports 15Gi while the first volume is being made, so stock's
// rules alone would order the second from it too.
func TestVolumeBeingMadeCountsAgainstItsPool(t *testing.T) {
	s := newPoolScene(t, strictCapacity, "15Gi", "5Gi")
	provisioning := holdProvisioning()
	s.create(testbed.Claim("first", diskLate), testbed.Pod("first", "first"))
	provisioning.await(t, 1)
	s.create(testbed.Claim("second", diskLate), testbed.Pod("second", "second"))
	s.awaitRefused("second", "1 "+noStorage)
	s.wantSelectedNode("second", "")

	s.resizePool("n2", "15Gi")
	provisioning.await(t, 2)
	provisioning.open()
	s.awaitBoundTo("first", "n1")
	s.awaitBoundTo("second", "n2")
}

// By default that is only a hint: with no other node to go to, the pod is placed as kube-scheduler would.
func TestVolumeBeingMadeLeavesNoPodPending(t *testing.T) {
	s := newPoolScene(t, "", "1Ti", "5Gi")
	provisioning := holdProvisioning()
	large := testbed.Claim("large", diskLate)
	large.Spec.Resources.Requests[corev1.ResourceStorage] = resource.MustParse("1Ti")
	s.create(large, testbed.Pod("large", "large"))
	provisioning.await(t, 1)
	s.create(testbed.Claim("second", diskLate), testbed.Pod("second", "second"))
	provisioning.await(t, 2)
	s.wantSelectedNode("second", "n1")

	provisioning.open()
	s.awaitBoundTo("large", "n1")
	s.awaitBoundTo("second", "n1")
}
