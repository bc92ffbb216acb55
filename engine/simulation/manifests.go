package simulation

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/berth-sched/berth/engine/manifest"
	"github.com/berth-sched/berth/internal/kinds"
)

const helmHookAnnotation = "helm.sh/hook"

// Manifests are objects to apply to a copy of the cluster.
type Manifests struct {
	// Namespace is that of objects that name none. Empty means "default".
	Namespace string
	// IgnoreKinds are kinds that Add passes over, each as Kind or Kind.group, in any case.
	IgnoreKinds []string

	workloads []*workload
	// positions are those in workloads.
	positions map[Ref]int
	// objects are the manifests of watched kinds that make no pods.
	objects []kinds.Object
	// unjudged are the manifests that may make pods, in ways that are not known.
	unjudged []Unjudged
}

// Add reads one JSON manifest of a type, and reports whether it can affect the answer.
// Unknown fields are errors, since ignoring one would answer another question.
func (m *Manifests) Add(meta metav1.TypeMeta, data []byte) (counts bool, err error) {
	if m.ignores(meta) {
		return false, nil
	}
	header := &metav1.PartialObjectMetadata{}
	if _, err := manifest.Unmarshal(data, header); err != nil {
		return false, err
	}
	header.TypeMeta = meta
	header.Namespace = cmp.Or(header.Namespace, m.Namespace, metav1.NamespaceDefault)
	// helm template also prints hooks that no release runs, such as tests.
	hook, isHook := header.Annotations[helmHookAnnotation]
	if isHook && !strings.Contains(hook, "install") && !strings.Contains(hook, "upgrade") {
		return false, nil
	}

	if kind, ok := workloadKindOf(meta); ok {
		w, err := kind.read(header, data)
		if err != nil {
			return false, err
		}
		return true, m.addWorkload(w)
	}
	if read, ok := customWorkloads[meta.GroupVersionKind().GroupKind()]; ok {
		return true, read(m, header, data)
	}
	object, unknown, err := manifest.DecodeAs(meta, data)
	if errors.Is(err, manifest.ErrUnwatchedKind) {
		return m.addUnknown(header, data)
	}
	if meta.Kind == string(kinds.HorizontalPodAutoscaler) && meta.APIVersion != autoscalingv2.SchemeGroupVersion.String() {
		unknown = nil // other versions write their metrics differently
	}
	if err := strictly(unknown, err); err != nil {
		return false, err
	}
	if object.GetNamespace() != "" {
		object.SetNamespace(header.Namespace)
	}
	m.objects = append(m.objects, object)
	return true, nil
}

func (m *Manifests) ignores(meta metav1.TypeMeta) bool {
	return slices.ContainsFunc(m.IgnoreKinds, func(kind string) bool {
		return strings.EqualFold(kind, meta.Kind) || strings.EqualFold(kind, meta.GroupVersionKind().GroupKind().String())
	})
}

// maxWorkloads bounds what JobSets and LeaderWorkerSets can expand to.
const maxWorkloads = 20_000

// addWorkload lets a later manifest replace an earlier one, as applying both would.
func (m *Manifests) addWorkload(w *workload) error {
	if position, seen := m.positions[w.Ref]; seen && !w.generated {
		m.workloads[position] = w
		return nil
	}
	if len(m.workloads) == maxWorkloads {
		return field.Forbidden(field.NewPath("spec"), fmt.Sprintf("the manifests make more than %d workloads", maxWorkloads))
	}
	if m.positions == nil {
		m.positions = map[Ref]int{}
	}
	m.positions[w.Ref] = len(m.workloads)
	m.workloads = append(m.workloads, w)
	return nil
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

// prefixed makes the faults of a part of a manifest name their fields from its top.
func prefixed(path string, err error) error {
	return moved("", path, err)
}

// moved is prefixed for a part that was checked at another path than it was written at.
func moved(from, to string, err error) error {
	faults := manifest.FieldErrors(err)
	if len(faults) == 0 {
		return err
	}
	for _, fault := range faults {
		if rest, ok := strings.CutPrefix(fault.Field, from); ok {
			fault.Field = to + rest
		}
	}
	return faults.ToAggregate()
}
