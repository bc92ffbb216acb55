package engine

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/engine/manifest"
	"github.com/berth-sched/berth/internal/kinds"
)

// Load adds or updates objects, as an API server would store them: it fills in
// defaults on copies, and checks them. If any is invalid it loads none. Kinds
// that no decision reads, such as ConfigMaps, are left out.
func (e *Engine) Load(objects ...Object) error {
	records := make([]Record, 0, len(objects))
	for _, object := range objects {
		kind, read := kinds.Of(object)
		if !read {
			continue
		}
		object = withDefaults(object)
		if errs := manifest.Validate(object); len(errs) > 0 {
			return fmt.Errorf("%s %q: %w", kind, kinds.KeyOf(object), errs.ToAggregate())
		}
		records = append(records, NewRecord(object))
	}
	for _, record := range records {
		e.Put(record)
	}
	return nil
}

// NewRecord trims and parses an object that an API server has stored. The caller
// must not change it afterwards. For other objects, use [Engine.Load].
func NewRecord(obj Object) Record { return object.NewRecord(obj) }

// NewPendingPod prepares pod for decisions. A pod that no API server has stored
// gets an API server's defaults. The caller must not change it afterwards.
func NewPendingPod(pod *corev1.Pod) *PendingPod {
	if !manifest.Stored(pod) {
		pod = withDefaults(pod)
	}
	return object.NewPendingPod(pod)
}

func withDefaults[T Object](object T) T {
	object = object.DeepCopyObject().(T)
	manifest.Default(object)
	return object
}
