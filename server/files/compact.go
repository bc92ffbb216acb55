package files

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-sched/berth/engine"
	"github.com/berth-sched/berth/engine/manifest"
	"github.com/berth-sched/berth/internal/kinds"
)

// Bound pods are most of a large cluster, and a record takes a tenth of a whole pod's memory.
// So each becomes one as soon as it is decoded, unless other objects could yet change it.

func compactor(documents []Document) decoder {
	hasPolicies := slices.ContainsFunc(documents, func(d Document) bool {
		return d.Kind == string(kinds.PriorityClass) || d.Kind == string(kinds.LimitRange)
	})
	return func(d Document) (entry, error) {
		e, err := decode(d)
		pod, isPod := e.object.(*corev1.Pod)
		if !isPod || pod.Spec.NodeName == "" || pod.Name == "" {
			return e, err
		}
		needsAdmission := hasPolicies || pod.Spec.PriorityClassName != "" || pod.Spec.RuntimeClassName != nil
		if needsAdmission && !manifest.Stored(pod) {
			return e, err
		}
		e.object = &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{
			Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID, ResourceVersion: pod.ResourceVersion,
		}}
		pod.UID = podUID(pod)
		e.record = new(engine.NewRecord(pod))
		return e, err
	}
}

// content is as much of the object as the entry has kept.
func (e entry) content() kinds.Object {
	if e.record != nil {
		return e.record.Object()
	}
	return e.object
}
