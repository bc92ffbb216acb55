package object

import (
	"maps"
	"sync"

	corev1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/berth-sched/berth/engine/internal/feature"
)

// otherUsages holds a pod's usage under other accountings than the default, as they are asked for.
type otherUsages struct {
	hasStatus bool

	mu    sync.Mutex
	known map[feature.Accounting]usages
}

type usages struct{ usage, nonZeroUsage Amounts }

// newOtherUsages returns nil for a pod that every accounting counts alike, as most are.
func newOtherUsages(pod *corev1.Pod) *otherUsages {
	hasStatus := hasResourceStatus(pod)
	if !hasStatus && pod.Spec.Resources == nil {
		return nil
	}
	return &otherUsages{hasStatus: hasStatus}
}

// UsageVaries reports whether some accounting may give the pod another usage than its fields say.
func (p *Pod) UsageVaries() bool { return p.otherUsages != nil }

// UsageUnder returns Usage and NonZeroUsage as accounting counts them.
func (p *Pod) UsageUnder(accounting feature.Accounting) (usage, nonZeroUsage Amounts) {
	if p.otherUsages == nil || accounting == (feature.Accounting{}) {
		return p.Usage, p.NonZeroUsage
	}
	others := p.otherUsages
	if !others.hasStatus && !accounting.IgnorePodLevel {
		return p.Usage, p.NonZeroUsage
	}
	others.mu.Lock()
	defer others.mu.Unlock()
	counted, ok := others.known[accounting]
	if !ok {
		object := p.decode()
		capQuantities(object)
		rewriteFor(accounting, object)
		counted.usage, counted.nonZeroUsage = usageOf(object)
		if others.known == nil {
			others.known = map[feature.Accounting]usages{}
		}
		others.known[accounting] = counted
	}
	return counted.usage, counted.nonZeroUsage
}

// rewriteFor changes pod so that the default accounting gives what accounting would have given.
func rewriteFor(accounting feature.Accounting, pod *corev1.Pod) {
	if accounting.IgnorePodLevel {
		pod.Spec.Resources = nil
	}
	if accounting.IgnorePodLevelStatus {
		pod.Status.Resources = nil
		pod.Status.AllocatedResources = nil
	}
	switch {
	case accounting.IgnoreStatus:
		pod.Status = corev1.PodStatus{}
	case accounting.ByContainer:
		foldStatusIntoSpec(pod)
	}
}

// foldStatusIntoSpec raises each running container's requests, and the pod's own, to what its status says.
func foldStatusIntoSpec(pod *corev1.Pod) {
	infeasible := resourcehelper.IsPodResizeInfeasible(pod)
	largest := func(desired, allocated, actual corev1.ResourceList) corev1.ResourceList {
		requests := corev1.ResourceList{}
		if !infeasible {
			maps.Copy(requests, desired)
		}
		raise(requests, allocated)
		raise(requests, actual)
		return requests
	}

	statuses := map[string]corev1.ContainerStatus{}
	for _, status := range append(pod.Status.ContainerStatuses, pod.Status.InitContainerStatuses...) {
		statuses[status.Name] = status
	}
	fold := func(container *corev1.Container) {
		if status := statuses[container.Name]; status.Resources != nil {
			desired := container.Resources.Requests
			container.Resources.Requests = largest(desired, status.AllocatedResources, status.Resources.Requests)
		}
	}
	for i := range pod.Spec.Containers {
		fold(&pod.Spec.Containers[i])
	}
	for i := range pod.Spec.InitContainers {
		container := &pod.Spec.InitContainers[i]
		if container.RestartPolicy != nil && *container.RestartPolicy == corev1.ContainerRestartPolicyAlways {
			fold(container)
		}
	}

	if pod.Spec.Resources != nil && pod.Status.Resources != nil {
		desired := pod.Spec.Resources.Requests
		requests := largest(desired, pod.Status.AllocatedResources, pod.Status.Resources.Requests)
		for name := range desired {
			desired[name] = requests[name]
		}
	}
	pod.Status = corev1.PodStatus{}
}

func raise(list, to corev1.ResourceList) {
	for name, quantity := range to {
		if current, ok := list[name]; !ok || quantity.Cmp(current) > 0 {
			list[name] = quantity
		}
	}
}
