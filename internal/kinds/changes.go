package kinds

import (
	"bytes"
	"reflect"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"
)

// Trim returns a copy of object with only the fields that Berth reads, and without
// a resourceVersion. The copy shares memory with object, which must be of a kind in the table.
func Trim[T Object](object T) T {
	return byType[reflect.TypeOf(object)].trim(object).(T)
}

// Changed reports whether an update could change where a pod fits or scores best. That leaves out
// Advisory kinds, a pod's startTime, which only ranks the victims of preemption, its readiness,
// a node's capacity and conditions, and all of a controller but its selector.
func Changed(was, now Object) bool {
	switch info := byType[reflect.TypeOf(now)]; {
	case info.Is(Advisory):
		return false
	case info.Is(EveryVersion):
		return was.GetResourceVersion() != now.GetResourceVersion()
	}
	return !bytes.Equal(Marshal(readByDecisions(was)), Marshal(readByDecisions(now)))
}

func readByDecisions(object Object) Object {
	switch o := object.(type) {
	case *corev1.Pod:
		trimmed := trimPod(o)
		DropProgress(trimmed)
		return trimmed
	case *corev1.Node:
		trimmed := trimNode(o)
		trimmed.Status.Capacity = nil
		trimmed.Status.Conditions = nil
		return trimmed
	case *corev1.ReplicationController:
		return &corev1.ReplicationController{Spec: corev1.ReplicationControllerSpec{Selector: o.Spec.Selector}}
	case *appsv1.ReplicaSet:
		return &appsv1.ReplicaSet{Spec: appsv1.ReplicaSetSpec{Selector: o.Spec.Selector}}
	case *appsv1.StatefulSet:
		return &appsv1.StatefulSet{Spec: appsv1.StatefulSetSpec{Selector: o.Spec.Selector}}
	}
	return Trim(object)
}

// Marshal encodes an object of a kind in the table as protobuf. Equal objects give equal bytes.
func Marshal(object Object) []byte {
	data, _ := object.(interface{ Marshal() ([]byte, error) }).Marshal() // generated code, which cannot fail
	return data
}

// Newer reports whether one resourceVersion is later than another of the same
// kind. Any version is later than none.
func Newer(version, than string) bool {
	if than == "" {
		return version != ""
	}
	order, err := resourceversion.CompareResourceVersion(version, than)
	return err == nil && order > 0
}
