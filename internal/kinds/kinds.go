// Package kinds is the one table of the kinds of object that Berth reads. The
// service's watch, the shim's barrier and the test of the chart's role all follow it.
package kinds

import (
	"reflect"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	policyv1 "k8s.io/api/policy/v1"
	resourcev1 "k8s.io/api/resource/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	schedulingv1beta1 "k8s.io/api/scheduling/v1beta1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
)

// Object is a Kubernetes API object.
type Object interface {
	metav1.Object
	runtime.Object
}

// Key names an object within its kind.
type Key = types.NamespacedName

// KeyOf names object.
func KeyOf(object Object) Key {
	return Key{Namespace: object.GetNamespace(), Name: object.GetName()}
}

// Kind names a type of object, as the API does.
type Kind string

// The kinds that Berth reads.
const (
	Node                  Kind = "Node"
	Pod                   Kind = "Pod"
	Namespace             Kind = "Namespace"
	Service               Kind = "Service"
	ReplicationController Kind = "ReplicationController"
	ReplicaSet            Kind = "ReplicaSet"
	StatefulSet           Kind = "StatefulSet"
	PersistentVolume      Kind = "PersistentVolume"
	PersistentVolumeClaim Kind = "PersistentVolumeClaim"
	StorageClass          Kind = "StorageClass"
	CSINode               Kind = "CSINode"
	CSIDriver             Kind = "CSIDriver"
	CSIStorageCapacity    Kind = "CSIStorageCapacity"
	VolumeAttachment      Kind = "VolumeAttachment"
	DeviceClass           Kind = "DeviceClass"
	DeviceTaintRule       Kind = "DeviceTaintRule"
	ResourceClaim         Kind = "ResourceClaim"
	ResourceSlice         Kind = "ResourceSlice"
	PodDisruptionBudget   Kind = "PodDisruptionBudget"
)

// The kinds that only simulations read.
const (
	Deployment              Kind = "Deployment"
	DaemonSet               Kind = "DaemonSet"
	Job                     Kind = "Job"
	HorizontalPodAutoscaler Kind = "HorizontalPodAutoscaler"
	LimitRange              Kind = "LimitRange"
	ResourceQuota           Kind = "ResourceQuota"
	RuntimeClass            Kind = "RuntimeClass"
	PriorityClass           Kind = "PriorityClass"
	ResourceClaimTemplate   Kind = "ResourceClaimTemplate"
	PodGroup                Kind = "PodGroup"
)

// Traits are what sets a kind apart, as a set of flags.
type Traits uint8

// The traits.
const (
	// Namespaced objects live in a namespace.
	Namespaced Traits = 1 << iota
	// Storage kinds are read only for pods that have volumes.
	Storage
	// EveryVersion marks kinds whose resourceVersion a volume plan quotes, so that any update matters.
	EveryVersion
	// Optional kinds are those that a cluster need not serve.
	Optional
	// Advisory kinds have no say in where a pod fits. A change to one raises no barrier
	// and wakes no pod, and a reader that may not list them does without.
	Advisory
	// Simulation kinds are Advisory ones that only simulations read, so readiness does not wait for them.
	Simulation
	// Devices kinds are read only for pods with ResourceClaims or extended resources. A reader
	// that may not list them loses the answers about those pods.
	Devices
)

var (
	autoscaling = autoscalingv2.SchemeGroupVersion
	batch       = batchv1.SchemeGroupVersion
	nodeAPI     = nodev1.SchemeGroupVersion
	scheduling  = schedulingv1.SchemeGroupVersion
	core        = corev1.SchemeGroupVersion
	apps        = appsv1.SchemeGroupVersion
	storage     = storagev1.SchemeGroupVersion
	resource    = resourcev1.SchemeGroupVersion
	policy      = policyv1.SchemeGroupVersion
)

// All is the table.
var All = []Info{
	describe(core, "nodes", trimNode, 0),
	describe(core, "pods", trimPod, Namespaced),
	describe(core, "namespaces", trimNamespace, 0),
	describe(core, "services", trimService, Namespaced),
	describe(core, "replicationcontrollers", trimReplicationController, Namespaced),
	describe(apps, "replicasets", trimReplicaSet, Namespaced),
	describe(apps, "statefulsets", trimStatefulSet, Namespaced),
	describe(core, "persistentvolumes", trimVolume, Storage|EveryVersion),
	describe(core, "persistentvolumeclaims", trimPVC, Namespaced|Storage|EveryVersion),
	describe(storage, "storageclasses", trimStorageClass, Storage),
	describe(storage, "csinodes", trimCSINode, Storage),
	describe(storage, "csidrivers", trimCSIDriver, Storage),
	describe(storage, "csistoragecapacities", trimStorageCapacity, Namespaced|Storage),
	describe(storage, "volumeattachments", trimAttachment, Storage),
	describe(resource, "deviceclasses", trimDeviceClass, Optional|Devices),
	describe(resource, "devicetaintrules", trimDeviceTaintRule, Optional|Devices),
	describe(resource, "resourceclaims", trimResourceClaim, Namespaced|Optional|Devices),
	describe(resource, "resourceslices", trimResourceSlice, Optional|Devices),
	describe(policy, "poddisruptionbudgets", trimBudget, Namespaced|Advisory),

	describe(apps, "deployments", trimDeployment, Namespaced|Advisory|Simulation),
	describe(apps, "daemonsets", trimDaemonSet, Namespaced|Advisory|Simulation),
	describe(batch, "jobs", trimJob, Namespaced|Advisory|Simulation),
	describe(autoscaling, "horizontalpodautoscalers", trimAutoscaler, Namespaced|Advisory|Simulation),
	describe(core, "limitranges", trimLimitRange, Namespaced|Advisory|Simulation),
	describe(core, "resourcequotas", trimQuota, Namespaced|Advisory|Simulation),
	describe(nodeAPI, "runtimeclasses", trimRuntimeClass, Advisory|Simulation),
	describe(scheduling, "priorityclasses", trimPriorityClass, Advisory|Simulation),
	describe(resource, "resourceclaimtemplates", trimResourceClaimTemplate, Namespaced|Optional|Advisory|Simulation),
	describe(schedulingv1beta1.SchemeGroupVersion, "podgroups", trimPodGroup, Namespaced|Optional|Advisory|Simulation),
}

// Info is one row of the table.
type Info struct {
	Kind     Kind
	Resource schema.GroupVersionResource
	Traits   Traits
	// New returns an empty object of the kind.
	New func() Object

	trim func(Object) Object
}

// Is reports whether the kind has trait.
func (i Info) Is(trait Traits) bool { return i.Traits&trait != 0 }

func describe[T any, P interface {
	*T
	Object
}](group schema.GroupVersion, resource string, trim func(P) P, traits Traits) Info {
	return Info{
		Kind:     Kind(reflect.TypeFor[T]().Name()),
		Resource: group.WithResource(resource),
		Traits:   traits,
		New:      func() Object { return P(new(T)) },
		trim:     func(object Object) Object { return trim(object.(P)) },
	}
}

var byType = func() map[reflect.Type]Info {
	infos := map[reflect.Type]Info{}
	for _, info := range All {
		infos[reflect.TypeOf(info.New())] = info
	}
	return infos
}()

// Of returns the kind of object, if it is in the table.
func Of(object Object) (Kind, bool) {
	info, ok := byType[reflect.TypeOf(object)]
	return info.Kind, ok
}

// Lookup returns kind's row, if it has one.
func Lookup(kind Kind) (Info, bool) {
	for _, info := range All {
		if info.Kind == kind {
			return info, true
		}
	}
	return Info{}, false
}

// GroupVersionKind is the kind as an object's TypeMeta has it.
func (k Kind) GroupVersionKind() schema.GroupVersionKind {
	info, _ := Lookup(k)
	return info.Resource.GroupVersion().WithKind(string(k))
}
