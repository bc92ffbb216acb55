package parity

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	corehelpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/berth-sched/berth/internal/kinds"
)

// queueEvent is one call from stock's event handlers into its scheduling queue.
type queueEvent struct {
	fwk.ClusterEvent
	before, after kinds.Object
}

// wakes reports whether stock's queue would retry the parked pod after the change.
func (o *oracle) wakes(profile string, pod *corev1.Pod, rejectedBy sets.Set[string], before, after kinds.Object) bool {
	events := queueEvents(pod, before, after)
	for _, plugin := range o.profiles[profile].EnqueueExtensions() {
		if !rejectedBy.Has(plugin.Name()) {
			continue
		}
		for _, hint := range must(plugin.EventsToRegister(o.ctx)) {
			if slices.ContainsFunc(events, func(e queueEvent) bool { return hintWakes(hint, pod, e) }) {
				return true
			}
		}
	}
	return false
}

func hintWakes(hint fwk.ClusterEventWithHint, pod *corev1.Pod, e queueEvent) bool {
	if !framework.MatchClusterEvents(hint.Event, e.ClusterEvent) {
		return false
	}
	if hint.QueueingHintFn == nil {
		return true
	}
	answer, err := hint.QueueingHintFn(klog.Background(), pod, e.before, e.after)
	return err != nil || answer == fwk.Queue
}

var queueResources = map[kinds.Kind]fwk.EventResource{
	kinds.Node:                  fwk.Node,
	kinds.PersistentVolume:      fwk.PersistentVolume,
	kinds.PersistentVolumeClaim: fwk.PersistentVolumeClaim,
	kinds.StorageClass:          fwk.StorageClass,
	kinds.CSINode:               fwk.CSINode,
	kinds.CSIDriver:             fwk.CSIDriver,
	kinds.CSIStorageCapacity:    fwk.CSIStorageCapacity,
	kinds.VolumeAttachment:      fwk.VolumeAttachment,
}

// queueEvents turns a change into the events that stock's handlers raise for the parked pod.
func queueEvents(parked *corev1.Pod, before, after kinds.Object) []queueEvent {
	kind := kindOf(either(before, after))
	resource, watched := queueResources[kind]
	raise := func(action fwk.ActionType) []queueEvent {
		return raised(before, after, fwk.ClusterEvent{Resource: resource, ActionType: action})
	}
	switch {
	case kind == kinds.Pod:
		return podEvents(parked, before, after)
	case !watched:
		return nil
	case before == nil:
		return raise(fwk.Add)
	case after == nil:
		return raise(fwk.Delete)
	case kind == kinds.Node:
		return raised(
			before,
			after,
			framework.NodeSchedulingPropertiesChange(after.(*corev1.Node), before.(*corev1.Node))...)
	}
	return raise(fwk.Update)
}

func podEvents(parked *corev1.Pod, before, after kinds.Object) []queueEvent {
	was, _ := before.(*corev1.Pod)
	is, _ := after.(*corev1.Pod)
	if is != nil && finished(is) {
		// The scheduler's watch selects by phase, so it sees a delete.
		is = nil
	}
	if was != nil && is != nil && was.UID != is.UID {
		return append(podEvents(parked, was, nil), podEvents(parked, nil, is)...)
	}
	wasPlaced := was != nil && was.Spec.NodeName != ""
	isPlaced := is != nil && is.Spec.NodeName != ""
	switch {
	case wasPlaced && isPlaced:
		return raised(was, is, framework.PodSchedulingPropertiesChange(is, was, false)...)
	case wasPlaced:
		return raised(was, nil, framework.EventAssignedPodDelete)
	case isPlaced:
		return raised(nil, is, framework.EventAssignedPodAdd)
	case was == nil || was.Spec.SchedulerName == otherScheduler && was.UID != parked.UID:
		return nil
	}

	var events []queueEvent
	if is != nil && is.UID == parked.UID {
		events = raised(was, is, framework.PodSchedulingPropertiesChange(is, was, true)...)
	}
	leftNomination := was.Status.NominatedNodeName != "" &&
		(is == nil || is.Status.NominatedNodeName != was.Status.NominatedNodeName)
	if leftNomination && corehelpers.PodPriority(parked) <= corehelpers.PodPriority(was) {
		events = append(events, raised(was, nil, framework.EventAssignedPodDelete)...)
	}
	return events
}

func raised(before, after kinds.Object, kinds ...fwk.ClusterEvent) []queueEvent {
	var events []queueEvent
	for _, kind := range kinds {
		events = append(events, queueEvent{kind, before, after})
	}
	return events
}
