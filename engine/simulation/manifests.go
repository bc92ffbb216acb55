package simulation

import (
	"cmp"
	"errors"
	"strings"

	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/berth-sched/berth/engine/manifest"
	"github.com/berth-sched/berth/internal/kinds"
)

// Manifests are objects to apply to a copy of the cluster. A simulation changes
// them, so they serve only once.
type Manifests struct {
	// Namespace is that of objects that name none. Empty means "default".
	Namespace string

	workloads  []*workload
	objects    []kinds.Object
	priorities []*schedulingv1.PriorityClass
}

// Add reads one JSON manifest of a type, and reports whether it can affect scheduling.
// Unknown fields are errors, since ignoring one would answer another question.
func (m *Manifests) Add(meta metav1.TypeMeta, data []byte) (counts bool, err error) {
	var header metav1.PartialObjectMetadata
	if _, err := manifest.Unmarshal(data, &header); err != nil {
		return false, err
	}
	header.TypeMeta = meta
	// helm template also prints hooks that an installation does not run, such as tests.
	if hook, ok := header.Annotations["helm.sh/hook"]; ok && !strings.Contains(hook, "install") {
		return false, nil
	}
	namespace := cmp.Or(header.Namespace, m.Namespace, metav1.NamespaceDefault)

	if kind, ok := workloadKindOf(header.TypeMeta); ok {
		w, err := kind.read(&header, namespace, data)
		if err != nil {
			return false, err
		}
		m.addWorkload(w)
		return true, nil
	}
	if header.GroupVersionKind().GroupKind() == schedulingv1.SchemeGroupVersion.WithKind("PriorityClass").GroupKind() {
		class := &schedulingv1.PriorityClass{}
		m.priorities = append(m.priorities, class)
		return true, strictly(manifest.Unmarshal(data, class))
	}
	object, unknown, err := manifest.DecodeAs(header.TypeMeta, data)
	if errors.Is(err, manifest.ErrUnwatchedKind) {
		return false, nil
	}
	if err := strictly(unknown, err); err != nil {
		return false, err
	}
	if object.GetNamespace() != "" {
		object.SetNamespace(namespace)
	}
	m.objects = append(m.objects, object)
	return true, nil
}

// addWorkload lets a later manifest replace an earlier one, as applying both would.
func (m *Manifests) addWorkload(w *workload) {
	for i, other := range m.workloads {
		if other.Ref == w.Ref && !w.generated {
			m.workloads[i] = w
			return
		}
	}
	m.workloads = append(m.workloads, w)
}

// strictly puts unknown fields first, since one often explains the other faults.
func strictly(unknownFields []string, err error) error {
	var faults field.ErrorList
	for _, path := range unknownFields {
		faults = append(faults, field.Forbidden(field.NewPath(manifest.Printable(path)), "unknown field"))
	}
	if len(faults) > 0 {
		return faults.ToAggregate()
	}
	return err
}

// validate checks an object that was found at path in a manifest.
func validate(path string, object kinds.Object) error {
	faults := manifest.Validate(object)
	if pod, ok := object.(*corev1.Pod); ok && len(pod.Spec.Containers) == 0 {
		faults = append(faults, field.Required(field.NewPath("spec", "containers"), ""))
	}
	for _, fault := range faults {
		fault.Field = path + fault.Field
	}
	return faults.ToAggregate()
}
