package odd

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	resourcev1 "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-sched/berth/internal/kinds"
)

// drawer makes the random choices for one object.
type drawer struct{ *rand.Rand }

func oneOf[T any](d drawer, choices ...T) T { return choices[d.IntN(len(choices))] }

// count is usually large, so that a product of two shows.
func (d drawer) count() int { return oneOf(d, 1, 30, 600, 600, 1000) }

func listOf[T any](count int, item func(i int) T) []T {
	list := make([]T, count)
	for i := range list {
		list[i] = item(i)
	}
	return list
}

func (d drawer) names(prefix string) []string {
	return listOf(d.count(), func(i int) string { return fmt.Sprint(prefix, i) })
}

// labels returns many labels, and those of ordinary pods.
func (d drawer) labels() map[string]string {
	set := maps.Clone(appLabels)
	value := oneOf(d, "", "1", strings.Repeat("v", 63))
	for _, key := range d.names("key-") {
		set[key] = value
	}
	return set
}

// quantity is positive and whole, and usually beyond an int64 alone or when summed.
func (d drawer) quantity() resource.Quantity {
	return resource.MustParse(oneOf(d, "1", "5E", "7Ei", "10E", "9223372036854775807", "1e19", "1e102", "1e99999"))
}

func (d drawer) extendedResources() corev1.ResourceList {
	list := corev1.ResourceList{}
	for _, name := range d.names("example.com/r") {
		list[corev1.ResourceName(name)] = resource.MustParse("1")
	}
	return list
}

func (d drawer) labelSelector() *metav1.LabelSelector {
	s := &metav1.LabelSelector{}
	switch d.IntN(4) {
	case 0:
		s.MatchLabels = d.labels()
	case 1:
		s.MatchExpressions = listOf(d.count(), func(i int) metav1.LabelSelectorRequirement {
			return metav1.LabelSelectorRequirement{Key: fmt.Sprint("key-", i), Operator: metav1.LabelSelectorOpDoesNotExist}
		})
	default:
		operator := oneOf(d, metav1.LabelSelectorOpIn, metav1.LabelSelectorOpIn, metav1.LabelSelectorOpNotIn)
		s.MatchExpressions = []metav1.LabelSelectorRequirement{{Key: "app", Operator: operator, Values: d.names("v")}}
	}
	return s
}

func nodeTerm(key string, operator corev1.NodeSelectorOperator, values ...string) corev1.NodeSelectorTerm {
	return corev1.NodeSelectorTerm{
		MatchExpressions: []corev1.NodeSelectorRequirement{{Key: key, Operator: operator, Values: values}},
	}
}

func (d drawer) nodeSelector() *corev1.NodeSelector {
	if d.IntN(3) == 0 {
		term := nodeTerm(corev1.LabelHostname, corev1.NodeSelectorOpIn, d.names("node-")...)
		return &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{term}}
	}
	operator := oneOf(d, corev1.NodeSelectorOpIn, corev1.NodeSelectorOpNotIn, corev1.NodeSelectorOpGt)
	return &corev1.NodeSelector{NodeSelectorTerms: listOf(d.count(), func(i int) corev1.NodeSelectorTerm {
		return nodeTerm(corev1.LabelHostname, operator, nodeName(i))
	})}
}

// drawers has an entry for every kind; a test checks that.
var drawers = map[kinds.Kind]func(drawer) kinds.Object{
	kinds.Pod:                     drawPod,
	kinds.Node:                    drawNode,
	kinds.Deployment:              drawDeployment,
	kinds.DaemonSet:               drawDaemonSet,
	kinds.Job:                     drawJob,
	kinds.HorizontalPodAutoscaler: drawAutoscaler,
	kinds.LimitRange:              drawLimitRange,
	kinds.ResourceQuota:           drawQuota,
	kinds.RuntimeClass:            drawRuntimeClass,
	kinds.PriorityClass:           drawPriorityClass,
	kinds.PodGroup:                drawPodGroup,
	kinds.Namespace:               drawNamespace,
	kinds.Service:                 drawService,
	kinds.ReplicationController:   drawReplicationController,
	kinds.ReplicaSet:              drawReplicaSet,
	kinds.StatefulSet:             drawStatefulSet,
	kinds.PersistentVolume:        drawPersistentVolume,
	kinds.PersistentVolumeClaim:   drawPVC,
	kinds.StorageClass:            drawStorageClass,
	kinds.CSINode:                 drawCSINode,
	kinds.CSIDriver:               drawCSIDriver,
	kinds.CSIStorageCapacity:      drawStorageCapacity,
	kinds.VolumeAttachment:        drawAttachment,
	kinds.DeviceClass:             drawDeviceClass,
	kinds.DeviceTaintRule:         drawDeviceTaintRule,
	kinds.ResourceClaim:           drawResourceClaim,
	kinds.ResourceClaimTemplate:   drawResourceClaimTemplate,
	kinds.ResourceSlice:           drawResourceSlice,
	kinds.PodDisruptionBudget:     drawBudget,
}

func drawNode(d drawer) kinds.Object {
	node := ordinaryNode(oddName, 0)
	maps.Copy(node.Labels, d.labels())
	maps.Copy(node.Status.Allocatable, d.extendedResources())
	node.Status.Allocatable[oneOf(d, corev1.ResourceCPU, corev1.ResourceMemory)] = d.quantity()
	for _, key := range d.names("taint-") {
		node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: key, Effect: corev1.TaintEffectPreferNoSchedule})
	}
	size := oneOf[int64](d, -1, 0, math.MaxInt64)
	node.Status.Images = []corev1.ContainerImage{{Names: append(d.names("image-"), "web:latest"), SizeBytes: size}}
	return node
}

func drawNamespace(d drawer) kinds.Object {
	object := &corev1.Namespace{ObjectMeta: meta("", oddName)}
	object.Labels = d.labels()
	return object
}

func drawService(d drawer) kinds.Object {
	service := &corev1.Service{ObjectMeta: meta(namespace, oddName)}
	service.Spec.Selector = oneOf(d, d.labels(), appLabels)
	service.Spec.Ports = []corev1.ServicePort{{Port: 80}}
	return service
}

func (d drawer) template() corev1.PodTemplateSpec {
	return corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: d.labels()}, Spec: ordinaryPod("").Spec}
}

// selectorOf returns a large selector that matches template.
func (d drawer) selectorOf(template corev1.PodTemplateSpec) *metav1.LabelSelector {
	notIn := metav1.LabelSelectorRequirement{Key: "app", Operator: metav1.LabelSelectorOpNotIn, Values: d.names("v")}
	return &metav1.LabelSelector{
		MatchLabels:      oneOf(d, template.Labels, nil),
		MatchExpressions: []metav1.LabelSelectorRequirement{notIn},
	}
}

func drawReplicationController(d drawer) kinds.Object {
	controller := &corev1.ReplicationController{ObjectMeta: meta(namespace, oddName)}
	controller.Spec.Template = new(d.template())
	return controller
}

func drawReplicaSet(d drawer) kinds.Object {
	set := &appsv1.ReplicaSet{ObjectMeta: meta(namespace, oddName)}
	set.Spec.Template = d.template()
	set.Spec.Selector = d.selectorOf(set.Spec.Template)
	return set
}

func drawStatefulSet(d drawer) kinds.Object {
	set := &appsv1.StatefulSet{ObjectMeta: meta(namespace, oddName)}
	set.Spec.Template = d.template()
	set.Spec.Selector = d.selectorOf(set.Spec.Template)
	return set
}

func drawPersistentVolume(d drawer) kinds.Object {
	volume := &corev1.PersistentVolume{ObjectMeta: meta("", oddName)}
	volume.Labels = d.labels()
	volume.Spec.StorageClassName = className
	volume.Spec.AccessModes = []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}
	volume.Spec.Capacity = corev1.ResourceList{corev1.ResourceStorage: d.quantity()}
	volume.Spec.CSI = &corev1.CSIPersistentVolumeSource{Driver: driverName, VolumeHandle: strings.Repeat("h", d.count())}
	volume.Spec.NodeAffinity = &corev1.VolumeNodeAffinity{Required: d.nodeSelector()}
	volume.Status.Phase = corev1.VolumeAvailable
	return volume
}

func drawPVC(d drawer) kinds.Object {
	pvc := ordinaryPVC(oddName)
	pvc.Spec.Resources.Requests[corev1.ResourceStorage] = d.quantity()
	pvc.Spec.Selector = oneOf(d, d.labelSelector(), nil)
	if d.IntN(2) == 0 {
		pvc.Annotations = map[string]string{"volume.kubernetes.io/selected-node": oneOf(d, nodeName(0), "", "no such node")}
	}
	return pvc
}

func drawStorageClass(d drawer) kinds.Object {
	class := ordinaryClass()
	class.AllowedTopologies = listOf(d.count(), func(i int) corev1.TopologySelectorTerm {
		host := corev1.TopologySelectorLabelRequirement{Key: corev1.LabelHostname, Values: []string{nodeName(i + 1)}}
		return corev1.TopologySelectorTerm{MatchLabelExpressions: []corev1.TopologySelectorLabelRequirement{host}}
	})
	return class
}

func drawCSINode(d drawer) kinds.Object {
	node := &storagev1.CSINode{ObjectMeta: meta("", nodeName(nodeCount-1))}
	limit := &storagev1.VolumeNodeResources{Count: new(oneOf[int32](d, 0, 1, math.MaxInt32))}
	for _, name := range append(d.names("driver-"), driverName) {
		node.Spec.Drivers = append(node.Spec.Drivers, storagev1.CSINodeDriver{Name: name, NodeID: "id", Allocatable: limit})
	}
	return node
}

func drawCSIDriver(d drawer) kinds.Object {
	driver := &storagev1.CSIDriver{ObjectMeta: meta("", driverName)}
	driver.Labels = d.labels()
	return driver
}

func drawStorageCapacity(d drawer) kinds.Object {
	return &storagev1.CSIStorageCapacity{
		ObjectMeta:        meta(namespace, oddName),
		StorageClassName:  className,
		NodeTopology:      oneOf(d, d.labelSelector(), &metav1.LabelSelector{}, nil),
		Capacity:          oneOf(d, new(d.quantity()), nil),
		MaximumVolumeSize: oneOf(d, new(d.quantity()), nil),
	}
}

func drawAttachment(d drawer) kinds.Object {
	attachment := &storagev1.VolumeAttachment{ObjectMeta: meta("", oddName)}
	attachment.Spec.Attacher = driverName
	attachment.Spec.NodeName = oneOf(d, nodeName(0), "gone")
	attachment.Spec.Source.PersistentVolumeName = new(oneOf(d, oddName, strings.Repeat("v", 253)))
	return attachment
}

func drawDeviceClass(d drawer) kinds.Object {
	class := &resourcev1.DeviceClass{ObjectMeta: meta("", oddName)}
	class.Labels = d.labels()
	class.Spec.ExtendedResourceName = oneOf(d, new("example.com/r0"), nil)
	return class
}

func drawBudget(d drawer) kinds.Object {
	budget := &policyv1.PodDisruptionBudget{ObjectMeta: meta(namespace, oddName)}
	budget.Spec.Selector = oneOf(d, d.labelSelector(), &metav1.LabelSelector{}, nil)
	budget.Status.DisruptionsAllowed = oneOf[int32](d, 0, 1, math.MaxInt32)
	return budget
}
