// Package manifest turns bytes into the objects that an API server would have
// stored: decoded strictly, defaulted, and checked for values that scheduling
// cannot work with.
//
// Errors about a field unwrap to *field.Error, alone or in an Aggregate;
// FieldErrors extracts them.
package manifest

import (
	"errors"
	"fmt"
	"reflect"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"
	"k8s.io/apimachinery/pkg/util/validation/field"
	kjson "sigs.k8s.io/json"

	"github.com/berth-sched/berth/internal/kinds"
)

// ErrUnwatchedKind marks a manifest of a kind that no decision reads.
var ErrUnwatchedKind = errors.New("not a kind that Berth watches")

// Decode reads a JSON manifest of any watched kind, then defaults and validates
// it. The paths of unknown fields are returned for the caller to judge. They
// also come with an error, which a misspelt field often explains.
func Decode(data []byte) (obj kinds.Object, unknownFields []string, err error) {
	var meta metav1.TypeMeta
	if _, err := Unmarshal(data, &meta); err != nil {
		return nil, nil, err
	}
	return DecodeAs(meta, data)
}

// DecodeAs is Decode for a manifest whose type is already known, such as an item
// of a PodList, which does not state its own.
func DecodeAs(meta metav1.TypeMeta, data []byte) (obj kinds.Object, unknownFields []string, err error) {
	info, err := watchedKind(meta)
	if err != nil {
		return nil, nil, err
	}
	obj = info.New()
	unknownFields, err = Unmarshal(data, obj)
	if err != nil {
		return nil, unknownFields, err
	}
	if err := complete(obj, &report{checks: validity | limits, stored: Stored(obj)}); err != nil {
		return nil, unknownFields, err
	}
	return obj, unknownFields, nil
}

// complete defaults a decoded object and validates it.
func complete(obj kinds.Object, r *report) error {
	if obj.GetName() == "" && obj.GetGenerateName() == "" {
		return field.Required(field.NewPath("metadata", "name"), "")
	}
	Default(obj)
	return r.object(obj).ToAggregate()
}

// DecodePod is Decode for a pod to decide on, which may leave out its
// apiVersion, kind and name.
func DecodePod(data []byte) (pod *corev1.Pod, unknownFields []string, err error) {
	pod, unknownFields, err = unmarshalPod(data)
	// A wrong kind explains every other complaint, so it comes first.
	switch {
	case pod.Kind != "" && pod.Kind != string(kinds.Pod):
		return nil, nil, field.NotSupported(field.NewPath("kind"), pod.Kind, []kinds.Kind{kinds.Pod})
	case pod.APIVersion != "" && pod.APIVersion != "v1":
		return nil, nil, field.NotSupported(field.NewPath("apiVersion"), pod.APIVersion, []string{"v1"})
	case err != nil:
		return nil, unknownFields, err
	}
	Default(pod)
	if errs := Validate(pod); len(errs) > 0 {
		return nil, unknownFields, errs.ToAggregate()
	}
	return pod, unknownFields, nil
}

// unmarshalPod is Unmarshal, which it needs only for a manifest with something to complain of.
func unmarshalPod(data []byte) (pod *corev1.Pod, unknownFields []string, err error) {
	pod = &corev1.Pod{}
	if depth, _ := scanJSON(data); depth <= MaxDepth && unmarshalFlawless(data, pod) {
		return pod, nil, nil
	}
	pod = &corev1.Pod{}
	unknownFields, err = Unmarshal(data, pod)
	return pod, unknownFields, err
}

// Unmarshal is the decoding step alone, for any Kubernetes type: no defaults and
// no validation. Field names are case-sensitive, and one given twice is an error.
func Unmarshal(data []byte, into any) (unknownFields []string, err error) {
	depth, suspect := scanJSON(data)
	if depth > MaxDepth {
		return nil, fmt.Errorf("nested %d levels deep; the limit is %d", depth, MaxDepth)
	}
	if suspect {
		if fault := locateFault(data, reflect.TypeOf(into), nil); fault != nil {
			return nil, fault
		}
	}
	return unmarshalStrict(data, into)
}

// unmarshalStrict must not be given an oversized quantity.
func unmarshalStrict(data []byte, into any, options ...kjson.StrictOption) (unknownFields []string, err error) {
	complaints, err := kjson.UnmarshalStrict(data, into, options...)
	if err != nil {
		if fault := locateFault(data, reflect.TypeOf(into), nil); fault != nil {
			return nil, fault
		}
		return nil, err
	}
	for _, complaint := range complaints {
		var at kjson.FieldError
		if !errors.As(complaint, &at) {
			return nil, complaint
		}
		if strings.HasPrefix(complaint.Error(), "duplicate") {
			return nil, field.Forbidden(field.NewPath(Printable(at.FieldPath())), "is given twice")
		}
		unknownFields = append(unknownFields, at.FieldPath())
	}
	return unknownFields, nil
}

// FieldErrors returns the faults in an error from this package that name a field.
func FieldErrors(err error) field.ErrorList {
	causes := []error{err}
	if all, ok := errors.AsType[utilerrors.Aggregate](err); ok {
		causes = all.Errors()
	}
	var faults field.ErrorList
	for _, cause := range causes {
		if fault, ok := errors.AsType[*field.Error](cause); ok {
			faults = append(faults, fault)
		}
	}
	return faults
}

// watchedKind tells a watched kind from an unrelated one, and both from a
// misspelt one, which would otherwise be skipped silently.
func watchedKind(meta metav1.TypeMeta) (kinds.Info, error) {
	switch {
	case meta.Kind == "":
		return kinds.Info{}, field.Required(field.NewPath("kind"), "")
	case meta.APIVersion == "":
		return kinds.Info{}, field.Required(field.NewPath("apiVersion"), "")
	}
	group, version, grouped := strings.Cut(meta.APIVersion, "/")
	for _, info := range kinds.All {
		if !strings.EqualFold(meta.Kind, string(info.Kind)) {
			continue
		}
		served := info.Resource.GroupVersion()
		// Dumps of older clusters hold beta versions, which have the same fields.
		prerelease := grouped && group != "" && group == served.Group && strings.HasPrefix(version, served.Version)
		switch {
		case grouped && group != served.Group && strings.Contains(group, "."):
			// A custom resource of the same name, such as Knative's Service.
			continue
		case meta.Kind != string(info.Kind):
			return info, field.NotSupported(field.NewPath("kind"), meta.Kind, []kinds.Kind{info.Kind})
		case info.Kind == kinds.HorizontalPodAutoscaler && group == served.Group:
			// Its versions differ only in their metrics, which are not read.
		case info.Kind == kinds.PodGroup && group == served.Group && version == "v1alpha3":
			// It has the same fields.
		case info.Kind == kinds.PodGroup && group == served.Group && version == "v1alpha2":
			// Kubernetes 1.36 had other fields and rules.
			continue
		case meta.APIVersion != served.String() && !prerelease:
			return info, field.NotSupported(field.NewPath("apiVersion"), meta.APIVersion, []string{served.String()})
		}
		return info, nil
	}
	return kinds.Info{}, fmt.Errorf("%q of %q is %w", meta.Kind, meta.APIVersion, ErrUnwatchedKind)
}
