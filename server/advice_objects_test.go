package server_test

import (
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"sigs.k8s.io/yaml"

	"github.com/berth-sched/berth/engine/manifest"
	"github.com/berth-sched/berth/internal/kinds"
)

// The objects of the advice's tests. Each is a plain one with some YAML merged into it.

func merged[T kinds.Object](object T, parts ...string) T {
	for _, part := range parts {
		patch := must(yaml.YAMLToJSON([]byte(strings.ReplaceAll(part, "\t", " "))))
		data := must(strategicpatch.StrategicMergePatch(must(yaml.YAMLToJSON(must(yaml.Marshal(object)))), patch, object))
		if err := yaml.UnmarshalStrict(data, object); err != nil {
			panic(err)
		}
	}
	manifest.Default(object)
	return object
}

func named(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Name: name, Namespace: "default", UID: types.UID(name)}
}

// aNode has 4 CPUs.
func aNode(name string, parts ...string) *corev1.Node {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{corev1.LabelHostname: name}}}
	node.Status.Allocatable = corev1.ResourceList{"cpu": resource.MustParse("4"), "pods": resource.MustParse("20")}
	return merged(node, parts...)
}

// aPod is pending unless node is set.
func aPod(name, node string, parts ...string) *corev1.Pod {
	spec := corev1.PodSpec{NodeName: node, Containers: []corev1.Container{{Name: "main", Image: "image"}}}
	return merged(&corev1.Pod{ObjectMeta: named(name), Spec: spec}, parts...)
}

func spec(fields string) string { return "{spec: {" + fields + "}}" }

func labelled(pairs string) string { return "{metadata: {labels: {" + pairs + "}}}" }

func cpu(amount string) string {
	return spec("containers: [{name: main, resources: {requests: {cpu: " + amount + "}}}]")
}

func limited(amounts string) string {
	return spec("containers: [{name: main, resources: {limits: {" + amounts + "}}}]")
}

func offers(amounts string) string { return "{status: {allocatable: {" + amounts + "}}}" }

func tainted(fields string) string { return spec("taints: [{effect: NoSchedule, " + fields + "}]") }

func ownedBy(apiVersion, kind, name string) string {
	return "{metadata: {ownerReferences: [{apiVersion: " + apiVersion + ", kind: " + kind + ", name: " + name +
		", uid: u, controller: true}]}}"
}

func replicaOf(name string) string { return ownedBy("apps/v1", "ReplicaSet", name) }

// ofShop makes a pod one of Deployment shop's.
func ofShop(revision string) string {
	return "{metadata: {labels: {app: shop, pod-template-hash: " + revision + "}, ownerReferences: [" +
		"{apiVersion: apps/v1, kind: ReplicaSet, name: shop-" + revision + ", uid: u, controller: true}]}}"
}

// shopDeployment has pod's spec as its template.
func shopDeployment(replicas int32, maxUnavailable string, pod *corev1.Pod) *appsv1.Deployment {
	labels := map[string]string{"app": "shop"}
	return merged(&appsv1.Deployment{ObjectMeta: named("shop"), Spec: appsv1.DeploymentSpec{
		Replicas: &replicas,
		Selector: &metav1.LabelSelector{MatchLabels: labels},
		Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: pod.Spec},
		Strategy: appsv1.DeploymentStrategy{
			RollingUpdate: &appsv1.RollingUpdateDeployment{MaxUnavailable: new(intstr.Parse(maxUnavailable))},
		},
	}})
}

const (
	terminating = `{metadata: {deletionTimestamp: "2024-05-01T10:00:00Z"}}`
	hostPort    = "{spec: {containers: [{name: main, ports: [{containerPort: 443, hostPort: 443}]}]}}"
	hostname    = corev1.LabelHostname
	zone        = corev1.LabelTopologyZone
)

func podTerm(kind, key, fields string) string {
	return spec("affinity: {" + kind + ": {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: " + key +
		", " + fields + "}]}}")
}

func selects(pairs string) string { return "labelSelector: {matchLabels: {" + pairs + "}}" }

func spreads(key string) string {
	return spec("topologySpreadConstraints: [{maxSkew: 1, whenUnsatisfiable: DoNotSchedule, topologyKey: " + key + ", " +
		selects("app: shop") + "}]")
}

func mounts(claims ...string) string {
	var volumes, paths []string
	for i, claim := range claims {
		name := strings.Repeat("v", i+1)
		volumes = append(volumes, "{name: "+name+", persistentVolumeClaim: {claimName: "+claim+"}}")
		paths = append(paths, "{name: "+name+", mountPath: /"+name+"}")
	}
	return spec("volumes: [" + strings.Join(volumes, ", ") + "], containers: [{name: main, volumeMounts: [" +
		strings.Join(paths, ", ") + "]}]")
}

func staticClass(mode string) *storagev1.StorageClass {
	class := &storagev1.StorageClass{ObjectMeta: metav1.ObjectMeta{Name: "disks"}}
	return merged(class, "{provisioner: kubernetes.io/no-provisioner, volumeBindingMode: "+mode+"}")
}

func aClaim(name, size string, parts ...string) *corev1.PersistentVolumeClaim {
	plain := spec("storageClassName: disks, accessModes: [ReadWriteOnce], resources: {requests: {storage: " + size + "}}")
	return merged(merged(&corev1.PersistentVolumeClaim{ObjectMeta: named(name)}, plain), parts...)
}

func boundClaim(name string, parts ...string) *corev1.PersistentVolumeClaim {
	bound := "{metadata: {annotations: {pv.kubernetes.io/bind-completed: 'yes'}}, spec: {volumeName: " + name + "-disk}}"
	return merged(aClaim(name, "1Gi", bound), parts...)
}

func aVolume(name, size string, parts ...string) *corev1.PersistentVolume {
	plain := "{status: {phase: Available}, spec: {storageClassName: disks, accessModes: [ReadWriteOnce], " +
		"capacity: {storage: " + size + "}, csi: {driver: disks.example.org, volumeHandle: " + name + "}}}"
	return merged(merged(&corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: name}}, plain), parts...)
}

// diskOf is the volume of a boundClaim.
func diskOf(claim string, parts ...string) *corev1.PersistentVolume {
	bound := "{status: {phase: Bound}, spec: {claimRef: {namespace: default, name: " + claim + "}}}"
	return merged(aVolume(claim+"-disk", "1Gi", bound), parts...)
}

func releasedBy(claim string) string {
	return "{status: {phase: Released}, spec: {claimRef: {namespace: default, name: " + claim + ", uid: earlier}}}"
}

func within(key, value string) string {
	return spec("nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: " + key +
		", operator: In, values: [" + value + "]}]}]}}")
}

func slots(node, count string) *storagev1.CSINode {
	driver := "drivers: [{name: disks.example.org, nodeID: " + node + ", allocatable: {count: " + count + "}}]"
	return merged(&storagev1.CSINode{ObjectMeta: metav1.ObjectMeta{Name: node}}, spec(driver))
}

func attached(claim, node string) *storagev1.VolumeAttachment {
	fields := "attacher: disks.example.org, nodeName: " + node + ", source: {persistentVolumeName: " + claim + "-disk}"
	return merged(&storagev1.VolumeAttachment{ObjectMeta: metav1.ObjectMeta{Name: claim + "-on-" + node}}, spec(fields))
}
