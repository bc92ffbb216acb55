package server

import (
	"encoding/json"
	"errors"
	"strings"

	"google.golang.org/protobuf/types/known/structpb"
	"k8s.io/apimachinery/pkg/util/strategicpatch"

	"github.com/berth-sched/berth/engine"
	"github.com/berth-sched/berth/engine/manifest"
	"github.com/berth-sched/berth/internal/kinds"
	berthv1 "github.com/berth-sched/berth/proto/berth/v1"
)

func editToProto(e engine.Edit) (*berthv1.Edit, error) {
	edit := &berthv1.Edit{Object: refToProto(e.Ref()), Recreate: e.Recreate}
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
	tidy(patch, after)
	return patch, nil
}

// tidy edits a patch, or one of its parts, given the same part of the patched object. It drops the directives
// that list all items or keys, since Berth knows the object only trimmed. A patch that changes any spread
// constraint gets the whole list, since patches merge those by a key that two of them may share.
func tidy(patch, patched *structpb.Struct) {
	const spread = "topologySpreadConstraints"
	const order = "$setElementOrder/"
	fields := patch.GetFields()
	if fields[spread] != nil || fields[order+spread] != nil {
		directive := &structpb.Struct{Fields: map[string]*structpb.Value{"$patch": structpb.NewStringValue("replace")}}
		values := append(patched.GetFields()[spread].GetListValue().GetValues(), structpb.NewStructValue(directive))
		fields[spread] = structpb.NewListValue(&structpb.ListValue{Values: values})
	}
	for name, value := range fields {
		if strings.HasPrefix(name, order) || name == "$retainKeys" {
			delete(fields, name)
		}
		if part := value.GetStructValue(); part != nil {
			tidy(part, patched.GetFields()[name].GetStructValue())
		}
		for _, item := range value.GetListValue().GetValues() {
			tidy(item.GetStructValue(), nil)
		}
	}
}
