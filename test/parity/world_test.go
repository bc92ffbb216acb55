package parity

import (
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/kinds"
)

// world is what the API server holds. Objects are never changed in place.
type world struct {
	objects []kinds.Object
	version int
}

func kindOf(object kinds.Object) kinds.Kind {
	kind, _ := kinds.Of(object)
	return kind
}

func either(before, after kinds.Object) kinds.Object {
	if after != nil {
		return after
	}
	return before
}

func finished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

func (w *world) index(like kinds.Object) int {
	name := like.GetName()
	return slices.IndexFunc(w.objects, func(object kinds.Object) bool {
		return object.GetName() == name && object.GetNamespace() == like.GetNamespace() && kindOf(object) == kindOf(like)
	})
}

// get returns the object of that kind and name, or nil.
func (w *world) get(like kinds.Object) kinds.Object {
	if i := w.index(like); i >= 0 {
		return w.objects[i]
	}
	return nil
}

func (w *world) put(object kinds.Object) {
	pod, isPod := object.(*corev1.Pod)
	switch i := w.index(object); {
	case isPod && finished(pod):
		w.remove(pod)
	case i >= 0:
		w.objects[i] = object
	default:
		w.objects = append(w.objects, object)
	}
}

func (w *world) remove(like kinds.Object) {
	if i := w.index(like); i >= 0 {
		w.objects = slices.Delete(w.objects, i, i+1)
	}
}

// stamp gives the object the next resourceVersion.
func (w *world) stamp(object kinds.Object) {
	w.version++
	object.SetResourceVersion(strconv.Itoa(w.version))
}

func (w *world) waiting() []*corev1.Pod {
	return slices.DeleteFunc(all[*corev1.Pod](w), func(pod *corev1.Pod) bool { return pod.Spec.NodeName != "" })
}

func all[T kinds.Object](w *world) []T {
	var objects []T
	for _, object := range w.objects {
		if typed, ok := object.(T); ok {
			objects = append(objects, typed)
		}
	}
	return objects
}

func find[T kinds.Object](w *world, namespace, name string) (found T, ok bool) {
	for _, object := range w.objects {
		if typed, ok := object.(T); ok && object.GetName() == name && object.GetNamespace() == namespace {
			return typed, true
		}
	}
	return found, false
}
