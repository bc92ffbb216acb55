package server

import (
	"cmp"
	"encoding/json"

	"google.golang.org/protobuf/types/known/structpb"
	corev1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/engine"
	"github.com/berth-sched/berth/engine/manifest"
	"github.com/berth-sched/berth/internal/kinds"
	berthv1 "github.com/berth-sched/berth/proto/berth/v1"
)

// candidate resolves the pod in the request's field path. The error has a gRPC status.
func (s *Service) candidate(pod *berthv1.Pod, path string) (*engine.PendingPod, error) {
	candidate, err := s.resolvePod(pod)
	if err != nil {
		return nil, statusOf(within(path, err))
	}
	return candidate, nil
}

// reportedPod is candidate for a pod that a scheduler has placed or nominated. It
// takes up room even if the service would refuse to decide on it, as does any that a watch brings.
func (s *Service) reportedPod(pod *berthv1.Pod, path string) (*engine.PendingPod, error) {
	if pod.GetEncoded() != nil {
		if decoded, err := manifest.UnmarshalEncoded(kinds.Pod, pod.GetEncoded()); err == nil {
			if candidate, err := engine.NewPendingPod(decoded.(*corev1.Pod)); err == nil {
				return candidate, nil
			}
		}
	}
	return s.candidate(pod, path) // another form, or the cause of the failure
}

func (s *Service) resolvePod(pod *berthv1.Pod) (*engine.PendingPod, error) {
	switch source := pod.GetSource().(type) {
	case *berthv1.Pod_Ref:
		if source.Ref.GetName() == "" {
			return nil, invalid("ref.name", "is required")
		}
		key := kinds.Key{Namespace: cmp.Or(source.Ref.GetNamespace(), corev1.NamespaceDefault), Name: source.Ref.GetName()}
		return s.engine.PendingPod(key, source.Ref.GetResourceVersion())
	case *berthv1.Pod_Manifest:
		decoded, err := decodeManifest(source.Manifest, manifest.DecodePod)
		if err != nil {
			return nil, err
		}
		return newPendingPod("manifest", decoded)
	case *berthv1.Pod_Encoded:
		decoded, err := decodeEncoded(kinds.Pod, source.Encoded)
		if err != nil {
			return nil, err
		}
		return newPendingPod("encoded", decoded.(*corev1.Pod))
	default:
		return nil, invalid("", "needs one of ref, manifest and encoded")
	}
}

func newPendingPod(field string, pod *corev1.Pod) (*engine.PendingPod, error) {
	candidate, err := engine.NewPendingPod(pod)
	if err != nil {
		return nil, within(field, violationsOf(err))
	}
	return candidate, nil
}

// decodeEvent returns the object before and after. At most one is nil.
func decodeEvent(event *berthv1.Event) (before, after kinds.Object, err error) {
	if before, err = decodeObject(event.GetOld()); err != nil {
		return nil, nil, within("old", err)
	}
	if after, err = decodeObject(event.GetNew()); err != nil {
		return nil, nil, within("new", err)
	}
	if before == nil && after == nil {
		return nil, nil, invalid("", "needs old, new or both")
	}
	if before != nil && after != nil {
		oldKind, _ := kinds.Of(before)
		if newKind, _ := kinds.Of(after); newKind != oldKind {
			return nil, nil, invalid("new", "is a %s, but old is a %s", newKind, oldKind)
		}
	}
	return before, after, nil
}

// decodeObject returns nil for an absent object.
func decodeObject(object *berthv1.Object) (kinds.Object, error) {
	if object == nil {
		return nil, nil
	}
	switch source := object.GetSource().(type) {
	case *berthv1.Object_Manifest:
		return decodeManifest(source.Manifest, manifest.Decode)
	case *berthv1.Object_Encoded:
		kind := kinds.Kind(object.GetKind())
		if _, watched := kinds.Lookup(kind); !watched {
			return nil, invalid("kind", "%q is %v", kind, manifest.ErrUnwatchedKind)
		}
		return decodeEncoded(kind, source.Encoded)
	default:
		return nil, invalid("", "needs one of manifest and encoded")
	}
}

func decodeEncoded(kind kinds.Kind, data []byte) (kinds.Object, error) {
	if err := checkObjectSize("encoded", data); err != nil {
		return nil, err
	}
	obj, err := manifest.DecodeEncoded(kind, data)
	if err != nil {
		return nil, within("encoded", violationsOf(err))
	}
	return obj, nil
}

// decodeManifest refuses unknown fields: in a request they are typing mistakes,
// and ignoring one would answer a different question.
func decodeManifest[T kinds.Object](fields *structpb.Struct, decode func([]byte) (T, []string, error)) (T, error) {
	var none T
	data, err := json.Marshal(fields.AsMap())
	if err != nil {
		return none, invalid("manifest", "%v", err)
	}
	if err := checkObjectSize("manifest", data); err != nil {
		return none, err
	}
	obj, unknownFields, err := decode(data)
	var faults invalidError
	for _, path := range unknownFields {
		faults = append(faults, violation{manifest.Printable(path), "unknown field"})
	}
	if err != nil {
		faults = append(faults, violationsOf(err)...)
	}
	if len(faults) > 0 {
		return none, within("manifest", faults)
	}
	return obj, nil
}

// violationsOf keeps the field names in an error about a Kubernetes object.
func violationsOf(err error) invalidError {
	var faults invalidError
	for _, fault := range manifest.FieldErrors(err) {
		faults = append(faults, violation{fault.Field, fault.ErrorBody()})
	}
	if len(faults) == 0 {
		return invalidError{{description: err.Error()}}
	}
	return faults
}
