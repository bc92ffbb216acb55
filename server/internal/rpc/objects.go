package rpc

import (
	"cmp"

	jsonv2 "github.com/go-json-experiment/json"
	"google.golang.org/protobuf/types/known/structpb"
	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"

	"github.com/berth-sched/berth/engine"
	"github.com/berth-sched/berth/engine/manifest"
	"github.com/berth-sched/berth/internal/kinds"
	berthv1 "github.com/berth-sched/berth/proto/berth/v1"
)

// PendingPod resolves the pod in the request's field path. The error has a gRPC status.
func PendingPod(e *engine.Engine, pod *berthv1.Pod, path string) (*engine.PendingPod, error) {
	candidate, err := ResolvePod(e, pod)
	if err != nil {
		return nil, StatusOf(Within(path, err))
	}
	return candidate, nil
}

// ResolvePod is PendingPod with an error that is relative to pod.
func ResolvePod(e *engine.Engine, pod *berthv1.Pod) (*engine.PendingPod, error) {
	return resolvePod(e, pod, false)
}

// Preemptor is PendingPod for a question that turns on the pod's priority, so its PriorityClass must exist.
func Preemptor(e *engine.Engine, pod *berthv1.Pod, path string) (*engine.PendingPod, error) {
	preemptor, err := resolvePod(e, pod, true)
	if err != nil {
		return nil, StatusOf(Within(path, err))
	}
	return preemptor, nil
}

func resolvePod(e *engine.Engine, pod *berthv1.Pod, needsPriority bool) (*engine.PendingPod, error) {
	switch source := pod.GetSource().(type) {
	case *berthv1.Pod_Ref:
		if source.Ref.GetName() == "" {
			return nil, Invalid("ref.name", "is required")
		}
		key := kinds.Key{Namespace: cmp.Or(source.Ref.GetNamespace(), corev1.NamespaceDefault), Name: source.Ref.GetName()}
		return e.Store().PendingPod(key, source.Ref.GetResourceVersion())
	case *berthv1.Pod_Manifest:
		decoded, err := decodeManifest(source.Manifest, manifest.DecodePod)
		if err != nil {
			return nil, err
		}
		return prepare(e, decoded, "manifest", needsPriority)
	case *berthv1.Pod_Encoded:
		decoded, err := decodeEncoded(kinds.Pod, source.Encoded)
		if err != nil {
			return nil, err
		}
		return prepare(e, decoded.(*corev1.Pod), "encoded", needsPriority)
	default:
		return nil, Invalid("", "needs one of ref, manifest and encoded")
	}
}

// prepare gives a pod that was written by hand the priority of its class.
func prepare(e *engine.Engine, pod *corev1.Pod, path string, needsPriority bool) (*engine.PendingPod, error) {
	if manifest.Stored(pod) || pod.Spec.Priority != nil {
		return engine.NewPendingPod(pod), nil
	}
	var classes []*schedulingv1.PriorityClass
	for _, record := range e.Store().Select(kinds.PriorityClass, func(engine.Record) bool { return true }) {
		classes = append(classes, record.Object().(*schedulingv1.PriorityClass))
	}
	known := manifest.NewPriorities(classes).Resolve(pod)
	if needsPriority && !known {
		return nil, Invalid(path+".spec.priorityClassName", "no PriorityClass %q is known; give spec.priority instead",
			pod.Spec.PriorityClassName)
	}
	return engine.NewPendingPod(pod), nil
}

// DecodeEvent returns the object before and after. At most one is nil.
func DecodeEvent(event *berthv1.Event) (before, after kinds.Object, err error) {
	before, err = decodeObject(event.GetOld())
	if err != nil {
		return nil, nil, Within("old", err)
	}
	after, err = decodeObject(event.GetNew())
	if err != nil {
		return nil, nil, Within("new", err)
	}
	if before == nil && after == nil {
		return nil, nil, Invalid("", "needs old, new or both")
	}
	if before != nil && after != nil {
		oldKind, _ := kinds.Of(before)
		if newKind, _ := kinds.Of(after); newKind != oldKind {
			return nil, nil, Invalid("new", "is a %s, but old is a %s", newKind, oldKind)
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
			return nil, Invalid("kind", "%q is %v", kind, manifest.ErrUnwatchedKind)
		}
		return decodeEncoded(kind, source.Encoded)
	default:
		return nil, Invalid("", "needs one of manifest and encoded")
	}
}

func decodeEncoded(kind kinds.Kind, data []byte) (kinds.Object, error) {
	if err := CheckObjectSize("encoded", data); err != nil {
		return nil, err
	}
	obj, err := manifest.DecodeEncoded(kind, data)
	if err != nil {
		return nil, Within("encoded", ViolationsOf(err))
	}
	return obj, nil
}

// decodeManifest refuses unknown fields: in a request they are typing mistakes,
// and ignoring one would answer a different question.
func decodeManifest[T kinds.Object](fields *structpb.Struct, decode func([]byte) (T, []string, error)) (T, error) {
	var none T
	data, err := jsonv2.Marshal(fields.AsMap(), jsonv2.Deterministic(true))
	if err != nil {
		return none, Invalid("manifest", "%v", err)
	}
	if err := CheckObjectSize("manifest", data); err != nil {
		return none, err
	}
	obj, unknownFields, err := decode(data)
	var faults Violations
	for _, path := range unknownFields {
		faults = append(faults, violation{manifest.Printable(path), "unknown field"})
	}
	if err != nil {
		faults = append(faults, ViolationsOf(err)...)
	}
	if len(faults) > 0 {
		return none, Within("manifest", faults)
	}
	return obj, nil
}

// ViolationsOf keeps the field names in an error about a Kubernetes object.
func ViolationsOf(err error) Violations {
	var faults Violations
	for _, fault := range manifest.FieldErrors(err) {
		faults = append(faults, violation{fault.Field, fault.ErrorBody()})
	}
	if len(faults) == 0 {
		return Violations{{description: err.Error()}}
	}
	return faults
}
