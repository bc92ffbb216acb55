package engine

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/internal/kinds"
)

// LeftOut is a kind of which the engine was given no object, although one must exist.
type LeftOut struct {
	Kind Kind
	// Evidence is a clause, such as "Pod default/web runs with one".
	Evidence string
}

// references are the ways in which an object of one kind shows that another kind has objects.
var references = []struct {
	to, from kinds.Kind
	how      string
	test     func(Record) bool
}{
	{kinds.Node, kinds.Pod, "runs on one", func(r Record) bool { return r.Pod().NodeName != "" }},
	{kinds.PersistentVolumeClaim, kinds.Pod, "runs with one", func(r Record) bool {
		return r.Pod().NodeName != "" && len(r.Pod().PVCs) > 0
	}},
	{kinds.PersistentVolume, kinds.PersistentVolumeClaim, "is bound to one", func(r Record) bool {
		return object.As[*corev1.PersistentVolumeClaim](r).Status.Phase == corev1.ClaimBound
	}},
	{kinds.StorageClass, kinds.PersistentVolume, "was provisioned from one", func(r Record) bool {
		volume := object.As[*corev1.PersistentVolume](r)
		return volume.Spec.StorageClassName != "" && strings.HasPrefix(volume.Name, "pvc-")
	}},
}

// LeftOut returns the kinds that files evidently leave out. A kind that a cluster has listed is never among them.
func (s Store) LeftOut() []LeftOut {
	stats := s.Stats()
	var leftOut []LeftOut
	for _, reference := range references {
		if stats.Objects[reference.to] > 0 || stats.Versions[reference.to] != "" {
			continue
		}
		referrers := s.Select(reference.from, reference.test)
		if len(referrers) == 0 {
			continue
		}
		// The first by name, so that answers repeat.
		first := slices.MinFunc(referrers, func(a, b Record) int {
			return strings.Compare(a.Key().String(), b.Key().String())
		})
		name := strings.TrimPrefix(first.Key().String(), "/")
		leftOut = append(leftOut, LeftOut{reference.to, fmt.Sprintf("%s %s %s", reference.from, name, reference.how)})
	}
	return leftOut
}
