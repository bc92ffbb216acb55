package admission

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/berth-sched/berth/engine/internal/object"
)

// setDefaultResources gives precedence to a container's own limit, then to the first
// LimitRange, and within one to the last item.
func setDefaultResources(pod *corev1.Pod, limitRanges []*corev1.LimitRange) {
	for container := range object.ContainersOf(pod) {
		resources := &container.Resources
		addMissing(&resources.Requests, resources.Limits)
		for _, limitRange := range limitRanges {
			for _, item := range slices.Backward(limitRange.Spec.Limits) {
				if item.Type == corev1.LimitTypeContainer {
					addMissing(&resources.Requests, item.DefaultRequest)
					addMissing(&resources.Limits, item.Default)
				}
			}
		}
	}
}

func addMissing(list *corev1.ResourceList, defaults corev1.ResourceList) {
	for name, amount := range defaults {
		if _, set := (*list)[name]; set {
			continue
		}
		if *list == nil {
			*list = corev1.ResourceList{}
		}
		(*list)[name] = amount.DeepCopy()
	}
}

// inOrder yields the amounts by name, so that the same fault is reported on every run.
func inOrder(list corev1.ResourceList) iter.Seq2[corev1.ResourceName, *resource.Quantity] {
	return func(yield func(corev1.ResourceName, *resource.Quantity) bool) {
		for _, name := range slices.Sorted(maps.Keys(list)) {
			if !yield(name, new(list[name])) {
				return
			}
		}
	}
}

// checkRequestsWithinLimits is part of validation, but a LimitRange's default limit is what usually breaks it.
func checkRequestsWithinLimits(pod *corev1.Pod) error {
	for container := range object.ContainersOf(pod) {
		for name, limit := range inOrder(container.Resources.Limits) {
			if request := container.Resources.Requests[name]; request.Cmp(*limit) > 0 {
				return fmt.Errorf("container %q requests %s of %s, which is above its limit of %s",
					container.Name, &request, name, limit)
			}
		}
	}
	if pod.Spec.Resources == nil {
		return nil
	}
	containers := resourcehelper.AggregateContainerRequests(pod, resourcehelper.PodResourcesOptions{})
	for _, bounds := range []corev1.ResourceList{pod.Spec.Resources.Requests, pod.Spec.Resources.Limits} {
		for name, bound := range inOrder(bounds) {
			if request := containers[name]; request.Cmp(*bound) > 0 {
				return fmt.Errorf("the containers request %s of %s, which is above the pod's %s", &request, name, bound)
			}
		}
	}
	for container := range object.ContainersOf(pod) {
		for name, bound := range inOrder(pod.Spec.Resources.Limits) {
			if limit := container.Resources.Limits[name]; limit.Cmp(*bound) > 0 && !isInit(pod, container) {
				return fmt.Errorf("container %q has a limit of %s of %s, which is above the pod's %s",
					container.Name, &limit, name, bound)
			}
		}
	}
	return nil
}

func isInit(pod *corev1.Pod, container *corev1.Container) bool {
	return slices.ContainsFunc(pod.Spec.InitContainers, func(c corev1.Container) bool { return c.Name == container.Name })
}

func checkPodLimits(pod *corev1.Pod, limitRanges []*corev1.LimitRange) error {
	if len(limitRanges) == 0 {
		return nil
	}
	for container := range object.ContainersOf(pod) {
		subject := fmt.Sprintf("container %q", container.Name)
		if err := checkLimits(limitRanges, corev1.LimitTypeContainer, subject, container.Resources); err != nil {
			return err
		}
	}
	options := resourcehelper.PodResourcesOptions{ExcludeOverhead: true}
	return checkLimits(limitRanges, corev1.LimitTypePod, "the pod", corev1.ResourceRequirements{
		Requests: resourcehelper.PodRequests(pod, options),
		Limits:   resourcehelper.PodLimits(pod, options),
	})
}

func checkClaimLimits(claim *corev1.PersistentVolumeClaim, limitRanges []*corev1.LimitRange) error {
	requests := claim.Spec.Resources.Requests
	return checkLimits(limitRanges, corev1.LimitTypePersistentVolumeClaim, fmt.Sprintf("claim %q", claim.Name),
		corev1.ResourceRequirements{Requests: requests, Limits: requests})
}

func checkLimits(
	limitRanges []*corev1.LimitRange, limitType corev1.LimitType, subject string, has corev1.ResourceRequirements,
) error {
	for _, limitRange := range limitRanges {
		for _, item := range limitRange.Spec.Limits {
			if item.Type != limitType {
				continue
			}
			if fault := cmp.Or(belowMin(item, has), aboveMax(item, has), aboveRatio(item, has)); fault != "" {
				return fmt.Errorf("LimitRange %q refuses %s: %s", limitRange.Name, subject, fault)
			}
		}
	}
	return nil
}

func belowMin(item corev1.LimitRangeItem, has corev1.ResourceRequirements) string {
	for name, least := range inOrder(item.Min) {
		request, requested := has.Requests[name]
		limit, limited := has.Limits[name]
		switch {
		case !requested:
			return fmt.Sprintf("it must request at least %s of %s", least, name)
		case request.Cmp(*least) < 0:
			return fmt.Sprintf("%s of %s is below the minimum of %s", &request, name, least)
		case limited && limit.Cmp(*least) < 0:
			return fmt.Sprintf("its limit of %s of %s is below the minimum of %s", &limit, name, least)
		}
	}
	return ""
}

func aboveMax(item corev1.LimitRangeItem, has corev1.ResourceRequirements) string {
	for name, most := range inOrder(item.Max) {
		request := has.Requests[name]
		limit, limited := has.Limits[name]
		switch {
		case !limited:
			return fmt.Sprintf("it must have a limit of at most %s of %s", most, name)
		case request.Cmp(*most) > 0:
			return fmt.Sprintf("%s of %s is above the maximum of %s", &request, name, most)
		case limit.Cmp(*most) > 0:
			return fmt.Sprintf("its limit of %s of %s is above the maximum of %s", &limit, name, most)
		}
	}
	return ""
}

func aboveRatio(item corev1.LimitRangeItem, has corev1.ResourceRequirements) string {
	for name, most := range inOrder(item.MaxLimitRequestRatio) {
		request, limit := has.Requests[name], has.Limits[name]
		if request.IsZero() || limit.IsZero() {
			return fmt.Sprintf("it must have both a request and a limit for %s", name)
		}
		allowed := new(most.DeepCopy()).AsDec()
		allowed.Mul(allowed, request.AsDec())
		if limit.AsDec().Cmp(allowed) > 0 {
			return fmt.Sprintf("its limit of %s of %s is more than %s times its request of %s", &limit, name, most, &request)
		}
	}
	return ""
}
