package cluster

import (
	"reflect"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Object is a Kubernetes API object.
type Object interface {
	metav1.Object
	runtime.Object
}

// Kind names a type of object that decisions read.
type Kind string

// The kinds that decisions read.
const (
	KindNode                  Kind = "Node"
	KindPod                   Kind = "Pod"
	KindNamespace             Kind = "Namespace"
	KindService               Kind = "Service"
	KindReplicationController Kind = "ReplicationController"
	KindReplicaSet            Kind = "ReplicaSet"
	KindStatefulSet           Kind = "StatefulSet"
	KindPersistentVolume      Kind = "PersistentVolume"
	KindPersistentVolumeClaim Kind = "PersistentVolumeClaim"
	KindStorageClass          Kind = "StorageClass"
	KindCSINode               Kind = "CSINode"
	KindCSIDriver             Kind = "CSIDriver"
	KindCSIStorageCapacity    Kind = "CSIStorageCapacity"
	KindVolumeAttachment      Kind = "VolumeAttachment"
	KindDeviceClass           Kind = "DeviceClass"
)

// KindInfo says how the API server serves a kind.
type KindInfo struct {
	Kind       Kind
	Resource   schema.GroupVersionResource
	Namespaced bool
	New        func() Object
}

const namespaced, clusterWide = true, false

// Kinds lists every kind that decisions read.
var Kinds = []KindInfo{
	describe[corev1.Node](corev1.SchemeGroupVersion, "nodes", clusterWide),
	describe[corev1.Pod](corev1.SchemeGroupVersion, "pods", namespaced),
	describe[corev1.Namespace](corev1.SchemeGroupVersion, "namespaces", clusterWide),
	describe[corev1.Service](corev1.SchemeGroupVersion, "services", namespaced),
	describe[corev1.ReplicationController](corev1.SchemeGroupVersion, "replicationcontrollers", namespaced),
	describe[appsv1.ReplicaSet](appsv1.SchemeGroupVersion, "replicasets", namespaced),
	describe[appsv1.StatefulSet](appsv1.SchemeGroupVersion, "statefulsets", namespaced),
	describe[corev1.PersistentVolume](corev1.SchemeGroupVersion, "persistentvolumes", clusterWide),
	describe[corev1.PersistentVolumeClaim](corev1.SchemeGroupVersion, "persistentvolumeclaims", namespaced),
	describe[storagev1.StorageClass](storagev1.SchemeGroupVersion, "storageclasses", clusterWide),
	describe[storagev1.CSINode](storagev1.SchemeGroupVersion, "csinodes", clusterWide),
	describe[storagev1.CSIDriver](storagev1.SchemeGroupVersion, "csidrivers", clusterWide),
	describe[storagev1.CSIStorageCapacity](storagev1.SchemeGroupVersion, "csistoragecapacities", namespaced),
	describe[storagev1.VolumeAttachment](storagev1.SchemeGroupVersion, "volumeattachments", clusterWide),
	describe[resourcev1.DeviceClass](resourcev1.SchemeGroupVersion, "deviceclasses", clusterWide),
}

func describe[T any, P interface {
	*T
	Object
}](group schema.GroupVersion, resource string, namespaced bool) KindInfo {
	return KindInfo{
		Kind:       Kind(reflect.TypeFor[T]().Name()),
		Resource:   group.WithResource(resource),
		Namespaced: namespaced,
		New:        func() Object { return P(new(T)) },
	}
}

var kindsByType = func() map[reflect.Type]Kind {
	kinds := map[reflect.Type]Kind{}
	for _, info := range Kinds {
		kinds[reflect.TypeOf(info.New())] = info.Kind
	}
	return kinds
}()

// KindOf returns the kind of object, if decisions read it.
func KindOf(object Object) (Kind, bool) {
	kind, ok := kindsByType[reflect.TypeOf(object)]
	return kind, ok
}

// Info describes kind, if decisions read it.
func Info(kind Kind) (KindInfo, bool) {
	for _, info := range Kinds {
		if info.Kind == kind {
			return info, true
		}
	}
	return KindInfo{}, false
}

func (k Kind) groupVersionKind() schema.GroupVersionKind {
	info, _ := Info(k)
	return info.Resource.GroupVersion().WithKind(string(k))
}
