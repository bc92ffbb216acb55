package object

import (
	"unique"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-sched/berth/engine/internal/devices"
	"github.com/berth-sched/berth/internal/kinds"
)

// Key names an object within its kind.
type Key = kinds.Key

// Record is an object cut down to what decisions read, and parsed. Making one
// is the costly part of an event and needs no lock. Records are immutable, so
// clusters can share them. The zero Record stands for no object.
type Record struct {
	kind    kinds.Kind
	version string
	object  kinds.Object   // nil for a pod
	pod     *Pod           // for a pod
	volume  *Volume        // for a PersistentVolume
	slice   *devices.Slice // for a ResourceSlice
	// startTime is a pod's, in Unix seconds, or zero.
	startTime int64
	readiness kinds.Readiness
	// unschedulable is interned, since the pods of a workload share it.
	unschedulable unique.Handle[string]
}

// NewRecord trims and parses object, which the caller must not change afterwards.
// It returns the zero Record for nil and for kinds that decisions do not read.
func NewRecord(object kinds.Object) Record {
	kind, ok := kinds.Of(object)
	if !ok {
		return Record{}
	}
	r := Record{kind: kind, version: object.GetResourceVersion()}
	if pod, ok := object.(*corev1.Pod); ok {
		r.pod = newStoredPod(pod)
		r.readiness = kinds.ReadinessOf(pod)
		r.unschedulable = unschedulableMessageOf(pod)
		if !pod.Status.StartTime.IsZero() {
			r.startTime = pod.Status.StartTime.Unix()
		}
		return r
	}
	r.object = kinds.Trim(object)
	r.object.SetResourceVersion(r.version)
	r.object.GetObjectKind().SetGroupVersionKind(kind.GroupVersionKind())
	switch trimmed := r.object.(type) {
	case *corev1.PersistentVolume:
		r.volume = newVolume(trimmed)
	case *resourcev1.ResourceSlice:
		r.slice = devices.NewSlice(trimmed)
	}
	return r
}

func unschedulableMessageOf(pod *corev1.Pod) (none unique.Handle[string]) {
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse && c.Reason == corev1.PodReasonUnschedulable {
			return unique.Make(c.Message)
		}
	}
	return none
}

// Deleted returns the record of an object that went at version.
func Deleted(version string) Record { return Record{version: version} }

// Replacing returns r as the successor of old. If a pod has not changed in what
// decisions read, the result keeps old's Pod, which indexes know by its address.
func (r Record) Replacing(old Record) Record {
	if old.pod != nil && r.pod != nil && old.pod.sameAs(r.pod) {
		r.pod = old.pod
	}
	return r
}

// Exists reports whether the record stands for an object that decisions see.
// A finished pod holds nothing, and counts as gone.
func (r Record) Exists() bool { return r.object != nil || r.pod != nil && !r.pod.finished }

// Kind is the object's kind.
func (r Record) Kind() kinds.Kind { return r.kind }

// Version is the object's resourceVersion.
func (r Record) Version() string { return r.version }

// Key names the object.
func (r Record) Key() Key {
	switch {
	case r.pod != nil:
		return r.pod.Key
	case r.object != nil:
		return kinds.KeyOf(r.object)
	}
	return Key{}
}

// Namespace is the object's namespace.
func (r Record) Namespace() string { return r.Key().Namespace }

// Name is the object's name.
func (r Record) Name() string { return r.Key().Name }

// Object returns the trimmed object, which the caller must not change.
func (r Record) Object() kinds.Object {
	if r.pod == nil {
		return r.object
	}
	pod := r.pod.decode()
	pod.SetGroupVersionKind(kinds.Pod.GroupVersionKind())
	pod.ResourceVersion = r.version
	r.readiness.AddTo(&pod.Status)
	if r.startTime != 0 {
		pod.Status.StartTime = new(metav1.Unix(r.startTime, 0))
	}
	return pod
}

// Pod returns a parsed pod that exists, and nil for anything else.
func (r Record) Pod() *Pod {
	if !r.Exists() {
		return nil
	}
	return r.pod
}

// StartTime is a pod's status.startTime in Unix seconds, or zero if it has none. It is no part
// of Pod, so that a pod's start leaves the indexes as they are.
func (r Record) StartTime() int64 { return r.startTime }

// Readiness is a pod's. Like StartTime, it is no part of Pod.
func (r Record) Readiness() kinds.Readiness { return r.readiness }

// Unschedulable returns the message with which a scheduler has marked a pod unschedulable, if one has.
func (r Record) Unschedulable() (message string, marked bool) {
	if r.unschedulable == (unique.Handle[string]{}) {
		return "", false
	}
	return r.unschedulable.Value(), true
}

// Volume returns a parsed PersistentVolume, and nil for anything else.
func (r Record) Volume() *Volume { return r.volume }

// Slice returns a parsed ResourceSlice, and nil for anything else.
func (r Record) Slice() *devices.Slice { return r.slice }

// As returns the record's object if it is a T, else nil. For pods, use Pod.
func As[T kinds.Object](r Record) T {
	object, _ := r.object.(T)
	return object
}

// Record returns the pod as a Record, without a version.
func (p *Pod) Record() Record { return Record{kind: kinds.Pod, pod: p} }
