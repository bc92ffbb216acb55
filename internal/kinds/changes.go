package kinds

import (
	"bytes"
	"reflect"

	"k8s.io/apimachinery/pkg/util/resourceversion"
)

// Trim returns a copy of object with only the fields that Berth reads, and without
// a resourceVersion. The copy shares memory with object, which must be of a kind in the table.
func Trim[T Object](object T) T {
	return byType[reflect.TypeOf(object)].trim(object).(T)
}

// Changed reports whether a decision could notice an update.
func Changed(was, now Object) bool {
	if byType[reflect.TypeOf(now)].Is(EveryVersion) {
		return was.GetResourceVersion() != now.GetResourceVersion()
	}
	return !bytes.Equal(Marshal(Trim(was)), Marshal(Trim(now)))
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
