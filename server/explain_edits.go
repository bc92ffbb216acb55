package server

import (
	"encoding/json"
	"errors"

	"google.golang.org/protobuf/types/known/structpb"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/strategicpatch"

	"github.com/berth-sched/berth/engine"
	"github.com/berth-sched/berth/engine/manifest"
	"github.com/berth-sched/berth/internal/kinds"
	berthv1 "github.com/berth-sched/berth/proto/berth/v1"
)

func editToProto(e engine.Edit) (*berthv1.Edit, error) {
	edit := &berthv1.Edit{Object: refToProto(e.Ref())}
	switch {
	case e.New == nil:
		edit.Action = &berthv1.Edit_Delete{Delete: true}
		return edit, nil
	case e.Old == nil:
		created := e.New.DeepCopyObject().(kinds.Object)
		manifest.Default(created)
		fields, err := structOf(created)
		edit.Action = &berthv1.Edit_Create{Create: fields}
		return edit, err
	default:
		patch, err := patchBetween(e.Old, e.New)
		edit.Action = &berthv1.Edit_Patch{Patch: patch}
		return edit, err
	}
}

func structOf(object kinds.Object) (*structpb.Struct, error) {
	data, err := json.Marshal(object)
	if err != nil {
		return nil, err
	}
	fields := &structpb.Struct{}
	return fields, fields.UnmarshalJSON(data)
}

func patchBetween(was, now kinds.Object) (*structpb.Struct, error) {
	before, errBefore := structOf(was)
	after, errAfter := structOf(now)
	changes, err := strategicpatch.CreateTwoWayMergeMapPatch(before.AsMap(), after.AsMap(), was)
	if err := errors.Join(errBefore, errAfter, err); err != nil {
		return nil, err
	}
	patch, err := structpb.NewStruct(changes)
	if err != nil {
		return nil, err
	}
	if _, isPod := was.(*corev1.Pod); isPod {
		replaceSpreadConstraints(patch, after)
	}
	return patch, nil
}

// replaceSpreadConstraints makes a patch that changes any of pod's spread constraints
// give the whole list. Patches merge them by a key that two of them may share.
func replaceSpreadConstraints(patch, pod *structpb.Struct) {
	const list = "topologySpreadConstraints"
	const order = "$setElementOrder/" + list
	spec := specOf(patch)
	if spec[list] == nil && spec[order] == nil {
		return
	}
	directive := &structpb.Struct{Fields: map[string]*structpb.Value{"$patch": structpb.NewStringValue("replace")}}
	values := append(specOf(pod)[list].GetListValue().GetValues(), structpb.NewStructValue(directive))
	spec[list] = structpb.NewListValue(&structpb.ListValue{Values: values})
	delete(spec, order)
}

func specOf(pod *structpb.Struct) map[string]*structpb.Value {
	return pod.GetFields()["spec"].GetStructValue().GetFields()
}
