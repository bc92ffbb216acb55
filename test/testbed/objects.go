package testbed

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/component-helpers/storage/volume"
)

// Zone and Region are where a Node is, unless its test relabels it.
const (
	Zone   = "zone-a"
	Region = "region-1"
)

// Node returns a ready, untainted node with 4 CPUs, 16Gi of memory, room for 110
// pods, and labels for its hostname, Zone and Region.
func Node(name string) *corev1.Node {
	resources := corev1.ResourceList{
		corev1.ResourceCPU:    resource.MustParse("4"),
		corev1.ResourceMemory: resource.MustParse("16Gi"),
		corev1.ResourcePods:   resource.MustParse("110"),
	}
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{
			corev1.LabelHostname:       name,
			corev1.LabelTopologyZone:   Zone,
			corev1.LabelTopologyRegion: Region,
		}},
		Status: corev1.NodeStatus{
			Capacity:    resources.DeepCopy(),
			Allocatable: resources,
			Conditions:  []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
		},
	}
}

// Pod returns a pod in the default namespace that requests nothing and mounts claims.
// Its controller is a ReplicaSet of the same name. That need not exist, since no
// garbage collector runs.
func Pod(name string, claims ...string) *corev1.Pod {
	owner := &metav1.ObjectMeta{Name: name, UID: uuid.NewUUID()}
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Name:      name,
			Namespace: metav1.NamespaceDefault,
			OwnerReferences: []metav1.OwnerReference{
				*metav1.NewControllerRef(owner, appsv1.SchemeGroupVersion.WithKind("ReplicaSet")),
			},
		},
		Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "app", Image: "example.com/app:1.0"}}},
	}
	for _, claim := range claims {
		Mount(pod, claim, corev1.VolumeSource{
			PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim},
		})
	}
	return pod
}

// Mount adds a volume to the pod and mounts it in the first container.
func Mount(pod *corev1.Pod, name string, source corev1.VolumeSource) {
	pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: name, VolumeSource: source})
	container := &pod.Spec.Containers[0]
	container.VolumeMounts = append(container.VolumeMounts, corev1.VolumeMount{Name: name, MountPath: "/mnt/" + name})
}

// StaticClass returns a class whose volumes must be made by hand.
func StaticClass(name string, mode storagev1.VolumeBindingMode) *storagev1.StorageClass {
	return &storagev1.StorageClass{
		ObjectMeta:        metav1.ObjectMeta{Name: name},
		Provisioner:       volume.NotSupportedProvisioner,
		VolumeBindingMode: &mode,
	}
}

// ProvisionedClass returns a class whose volumes the cluster's Provisioner makes.
func ProvisionedClass(name string, mode storagev1.VolumeBindingMode) *storagev1.StorageClass {
	class := StaticClass(name, mode)
	class.Provisioner = Provisioner
	return class
}

// Claim returns a ReadWriteOnce claim for 10Gi in the default namespace.
func Claim(name, class string) *corev1.PersistentVolumeClaim {
	return &corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: metav1.NamespaceDefault},
		Spec: corev1.PersistentVolumeClaimSpec{
			StorageClassName: &class,
			AccessModes:      []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
			Resources:        corev1.VolumeResourceRequirements{Requests: diskSize()},
		},
	}
}

// LocalVolume returns a volume on node that suits a Claim of its class.
func LocalVolume(name, class, node string) *corev1.PersistentVolume {
	return &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: corev1.PersistentVolumeSpec{
			StorageClassName:       class,
			AccessModes:            []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
			Capacity:               diskSize(),
			NodeAffinity:           onHost(node),
			PersistentVolumeSource: corev1.PersistentVolumeSource{Local: &corev1.LocalVolumeSource{Path: "/mnt/" + name}},
		},
	}
}

func diskSize() corev1.ResourceList {
	return corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("10Gi")}
}

// HostTopology returns the allowed topologies of a class that serves only these hosts.
func HostTopology(hostnames ...string) []corev1.TopologySelectorTerm {
	return []corev1.TopologySelectorTerm{{
		MatchLabelExpressions: []corev1.TopologySelectorLabelRequirement{{Key: corev1.LabelHostname, Values: hostnames}},
	}}
}

func onHost(hostname string) *corev1.VolumeNodeAffinity {
	return withinTopologies(HostTopology(hostname))
}
