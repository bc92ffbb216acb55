package manifest

import (
	"bytes"
	"reflect"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kjson "sigs.k8s.io/json"

	"github.com/berth-sched/berth/internal/kinds"
)

// DecodeDumped is DecodeAs for a manifest that may come from a cluster, through
// kubectl or a snapshot. If it has a resourceVersion, the limits on requests do
// not apply: it is refused only for what no API server would store.
func DecodeDumped(meta metav1.TypeMeta, data []byte) (obj kinds.Object, unknownFields []string, err error) {
	info, err := watchedKind(meta)
	if err != nil {
		return nil, nil, err
	}
	if obj := decodeFlawless(info, data); obj != nil {
		return obj, nil, nil
	}
	obj, unknownFields, err = DecodeAs(meta, data)
	if err == nil || !hasResourceVersion(data) {
		return obj, unknownFields, err
	}

	obj = info.New()
	data = bytes.Clone(data)
	shrinkQuantities(data, reflect.TypeOf(obj))
	if fault := locateFault(data, reflect.TypeOf(obj), nil); fault != nil {
		return nil, unknownFields, fault
	}
	// Keys may repeat: JSON makes the same character of all invalid UTF-8.
	unknownFields, err = unmarshalStrict(data, obj, kjson.DisallowUnknownFields)
	if err != nil {
		return nil, unknownFields, err
	}
	if err := complete(obj, &report{checks: validity, stored: true}); err != nil {
		return nil, unknownFields, err
	}
	return obj, unknownFields, nil
}

func hasResourceVersion(data []byte) bool {
	var object struct {
		Metadata struct {
			ResourceVersion string `json:"resourceVersion"`
		} `json:"metadata"`
	}
	err := kjson.UnmarshalCaseSensitivePreserveInts(data, &object)
	return err == nil && object.Metadata.ResourceVersion != ""
}

// shrinkQuantities calls shrink on each quantity in JSON that is meant for type t.
func shrinkQuantities(data []byte, t reflect.Type) {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	switch {
	case t == quantityType:
		shrink(bytes.Trim(data, `"`))
	case t.Kind() == reflect.Slice, t.Kind() == reflect.Map:
		for _, value := range members(data) {
			shrinkQuantities(value, t.Elem())
		}
	case t.Kind() == reflect.Struct:
		for key, value := range members(data) {
			if member := fieldType(t, key); member != nil {
				shrinkQuantities(value, member)
			}
		}
	}
}
