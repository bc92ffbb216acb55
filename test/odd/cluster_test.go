package odd

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-sched/berth/engine"
	"github.com/berth-sched/berth/internal/kinds"
)

// The ordinary cluster has enough nodes to show a cost for each of them.
const (
	nodeCount = 2000
	podCount  = 2000

	namespace  = "team"
	className  = "fast"
	driverName = "disk.example.com"
	// The odd object takes this name, which ordinary pods refer to where they can.
	oddName = "odd"
)

var appLabels = map[string]string{"app": "web"}

func meta(namespace, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: namespace, Name: name, UID: types.UID(name), ResourceVersion: "1"}
}

func nodeName(i int) string { return fmt.Sprint("node-", i) }

func ordinaryNode(name string, zone int) *corev1.Node {
	node := &corev1.Node{ObjectMeta: meta("", name)}
	node.Labels = map[string]string{corev1.LabelHostname: name, corev1.LabelTopologyZone: fmt.Sprint("zone-", zone)}
	node.Status.Allocatable = corev1.ResourceList{
		corev1.ResourceCPU:    resource.MustParse("8"),
		corev1.ResourceMemory: resource.MustParse("32Gi"),
		corev1.ResourcePods:   resource.MustParse("110"),
	}
	return node
}

func ordinaryPod(name string) *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: meta(namespace, name)}
	pod.Labels = map[string]string{"app": "web"}
	pod.Spec.Containers = []corev1.Container{{Name: "main", Image: "web"}}
	pod.Spec.Containers[0].Resources.Requests = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("100m")}
	return pod
}

func ordinaryClass() *storagev1.StorageClass {
	return &storagev1.StorageClass{
		ObjectMeta:        meta("", className),
		Provisioner:       driverName,
		VolumeBindingMode: new(storagev1.VolumeBindingWaitForFirstConsumer),
	}
}

func ordinaryPVC(name string) *corev1.PersistentVolumeClaim {
	pvc := &corev1.PersistentVolumeClaim{ObjectMeta: meta(namespace, name)}
	pvc.Spec.StorageClassName = new(className)
	pvc.Spec.AccessModes = []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}
	pvc.Spec.Resources.Requests = corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}
	return pvc
}

func mount(pod *corev1.Pod, pvc string) {
	volume := corev1.Volume{Name: "pvc-" + pvc}
	volume.PersistentVolumeClaim = &corev1.PersistentVolumeClaimVolumeSource{ClaimName: pvc}
	pod.Spec.Volumes = append(pod.Spec.Volumes, volume)
}

func ordinaryCluster() *engine.Engine {
	objects := []kinds.Object{&corev1.Namespace{ObjectMeta: meta("", namespace)}, ordinaryClass(), ordinaryPVC("data")}
	for i := range nodeCount {
		objects = append(objects, ordinaryNode(nodeName(i), i%3))
	}
	for i := range podCount {
		pod := ordinaryPod(fmt.Sprint("web-", i))
		pod.Spec.NodeName = nodeName(i % nodeCount)
		objects = append(objects, pod)
	}
	e := engine.New()
	for _, object := range objects {
		e.Put(engine.NewRecord(object))
	}
	return e
}

// bystanders are ordinary pods that fit whatever odd object is in the cluster,
// but for the last, which mounts the odd claim.
func bystanders() []*corev1.Pod {
	pods := []*corev1.Pod{ordinaryPod("plain")}
	for _, owner := range []kinds.Kind{kinds.ReplicationController, kinds.ReplicaSet, kinds.StatefulSet} {
		pod := ordinaryPod("of-" + string(owner))
		pod.OwnerReferences = []metav1.OwnerReference{
			*metav1.NewControllerRef(&metav1.ObjectMeta{Name: oddName}, owner.GroupVersionKind()),
		}
		pods = append(pods, pod)
	}
	for _, pvc := range []string{"data", oddName} {
		pod := ordinaryPod("mounts-" + pvc)
		mount(pod, pvc)
		pods = append(pods, pod)
	}
	return pods
}
