package triage

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-sched/berth/engine"
	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/internal/kinds"
)

// ownerKey names a pod's controller.
type ownerKey struct {
	namespace string
	object.Owner
}

func (t *triage) workloadOf(pod *object.Pod) engine.Ref {
	key := ownerKey{pod.Namespace, pod.Owner()}
	if key.Owner == (object.Owner{}) {
		return engine.Ref{Kind: kinds.Pod, Key: pod.Key}
	}
	workload, known := t.workloads[key]
	if !known {
		workload = t.engine.Inspector().WorkloadOf(pod.PendingPod())
		t.workloads[key] = workload
	}
	return workload
}

// workloadAbove is workloadOf for the pods that a controller has yet to create.
func workloadAbove(controller kinds.Object) engine.Ref {
	own := refTo(controller)
	owner := metav1.GetControllerOfNoCopy(controller)
	if owner == nil || own.Kind != kinds.ReplicaSet && own.Kind != kinds.Job {
		return own
	}
	return engine.Ref{Kind: kinds.Kind(owner.Kind), Key: kinds.Key{Namespace: own.Namespace, Name: owner.Name}}
}

func refTo(obj kinds.Object) engine.Ref {
	kind, _ := kinds.Of(obj)
	return engine.Ref{Kind: kind, Key: kinds.KeyOf(obj)}
}

func (t *triage) namesWorkload() bool { return t.Workload != engine.Ref{} }

func (t *triage) chooses(pod *object.Pod) bool {
	inNamespace := t.Namespace == "" || pod.Namespace == t.Namespace
	selected := t.Selector == nil || t.Selector.Matches(pod.Labels)
	return inNamespace && selected && (!t.namesWorkload() || t.belongsToWorkload(pod))
}

func (t *triage) belongsToWorkload(pod *object.Pod) bool {
	if pod.Namespace != t.Workload.Namespace {
		return false
	}
	named := object.Owner{Kind: string(t.Workload.Kind), Name: t.Workload.Name}
	return pod.Owner() == named || t.workloadOf(pod) == t.Workload || t.Workload == engine.Ref{Kind: kinds.Pod, Key: pod.Key}
}

func (t *triage) choosesController(controller kinds.Object) bool {
	if t.namesWorkload() {
		return refTo(controller) == t.Workload || workloadAbove(controller) == t.Workload
	}
	return t.Namespace == "" || controller.GetNamespace() == t.Namespace
}

// checkWorkload also accepts a workload that only its pods or Jobs show, since files often
// lack the object, and Berth reads no CronJobs.
func (t *triage) checkWorkload() error {
	if !t.namesWorkload() || t.engine.Store().Lookup(t.Workload.Kind, t.Workload.Key).Exists() {
		return nil
	}
	if len(t.engine.Store().Select(kinds.Job, func(r engine.Record) bool { return t.choosesController(r.Object()) })) > 0 {
		return nil
	}
	inNamespace := func(r engine.Record) bool { return r.Namespace() == t.Workload.Namespace }
	for _, record := range t.engine.Store().Select(kinds.Pod, inNamespace) {
		if t.belongsToWorkload(record.Pod()) {
			return nil
		}
	}
	if t.Workload.Kind == kinds.CronJob {
		return fmt.Errorf("a Job of CronJob %q: %w", t.Workload.Key, engine.ErrNotFound)
	}
	return fmt.Errorf("%s %q: %w", t.Workload.Kind, t.Workload.Key, engine.ErrNotFound)
}
