package kinds

import (
	"bytes"
	"reflect"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"
)

// Trim returns a copy of object with only the fields that Berth reads, and without
// a resourceVersion. The copy shares memory with object, which must be of a kind in the table.
func Trim[T Object](object T) T {
	return byType[reflect.TypeOf(object)].trim(object).(T)
}

// Changed reports whether an update could change where a pod fits or scores best. That leaves out
// Advisory kinds and a pod's startTime, which only rank the victims of preemption.
func Changed(was, now Object) bool {
	switch info := byType[reflect.TypeOf(now)]; {
	case info.Is(Advisory):
		return false
	case info.Is(EveryVersion):
		return was.GetResourceVersion() != now.GetResourceVersion()
	}
	return !bytes.Equal(fingerprint(was), fingerprint(now))
}

func fingerprint(object Object) []byte {
	trimmed := Trim(object)
	if pod, ok := trimmed.(*corev1.Pod); ok {
		pod.Status.StartTime = nil
	}
	return Marshal(trimmed)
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
