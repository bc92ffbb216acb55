package cluster

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth-sched/berth/internal/kinds"
)

// SpreadConstraint is a topology spread constraint with its selector resolved.
type SpreadConstraint struct {
	*corev1.TopologySpreadConstraint
	Peers *PodSelector
}

func parseSpread(pod *corev1.Pod) (parsed []SpreadConstraint, errs []*SelectorError) {
	for i := range pod.Spec.TopologySpreadConstraints {
		constraint := &pod.Spec.TopologySpreadConstraints[i]
		selector, err := metav1.LabelSelectorAsSelector(constraint.LabelSelector)
		if err != nil {
			errs = append(errs, &SelectorError{
				Plugin:    "PodTopologySpread",
				ScoreOnly: constraint.WhenUnsatisfiable == corev1.ScheduleAnyway,
				Err:       fmt.Errorf("spec.topologySpreadConstraints[%d].labelSelector: %w", i, err),
			})
			selector = labels.Nothing()
		}
		own := labels.Set{}
		for _, key := range constraint.MatchLabelKeys {
			if value, ok := pod.Labels[key]; ok {
				own[key] = value
			}
		}
		if len(own) > 0 {
			selector = both(selector, labels.SelectorFromValidatedSet(own))
		}
		parsed = append(parsed, SpreadConstraint{constraint, InNamespace(pod.Namespace, selector)})
	}
	return parsed, errs
}

func both(a, b labels.Selector) labels.Selector {
	requirements, _ := b.Requirements()
	return a.Add(requirements...)
}

// ServicesOf returns the Services that select pod, by name.
func (c *Cluster) ServicesOf(pod *Pod) []*corev1.Service {
	var services []*corev1.Service
	for service := range c.services.candidates(pod.Namespace, pod.Labels) {
		if ServiceSelects(service, pod) {
			services = append(services, service)
		}
	}
	slices.SortFunc(services, func(a, b *corev1.Service) int { return strings.Compare(a.Name, b.Name) })
	return services
}

// ServiceSelects reports whether service, which may be nil, selects pod.
func ServiceSelects(service *corev1.Service, pod *Pod) bool {
	return service != nil && service.Namespace == pod.Namespace && len(service.Spec.Selector) > 0 &&
		labels.ValidatedSetSelector(service.Spec.Selector).Matches(pod.Labels)
}

func (c *Cluster) setService(was, now *corev1.Service) {
	c.services.remove(was)
	if now != nil && len(now.Spec.Selector) > 0 {
		requirements, _ := labels.SelectorFromValidatedSet(now.Spec.Selector).Requirements()
		c.services.add(now, now.Namespace, requirements)
	}
}

// Controller names the object that controls the pod, if it is of a watched kind.
func (c *PendingPod) Controller() (kinds.Kind, Key) {
	if owner := metav1.GetControllerOfNoCopy(c.Object); owner != nil {
		if info, ok := kinds.Lookup(kinds.Kind(owner.Kind)); ok && info.Resource.GroupVersion().String() == owner.APIVersion {
			return info.Kind, Key{Namespace: c.Namespace, Name: owner.Name}
		}
	}
	return "", Key{}
}

// Siblings returns the selector of default spread constraints: all that pod's
// Services and its controller select. It is nil if there are none.
func (c *Cluster) Siblings(pod *PendingPod) *PodSelector {
	set := labels.Set{}
	for _, service := range c.ServicesOf(pod.Pod) {
		maps.Copy(set, service.Spec.Selector)
	}
	var owned *metav1.LabelSelector
	switch controller := c.Lookup(pod.Controller()).object.(type) {
	case *corev1.ReplicationController:
		maps.Copy(set, controller.Spec.Selector)
	case *appsv1.ReplicaSet:
		owned = controller.Spec.Selector
	case *appsv1.StatefulSet:
		owned = controller.Spec.Selector
	}
	selector := labels.SelectorFromValidatedSet(set)
	if parsed, err := metav1.LabelSelectorAsSelector(owned); err == nil {
		selector = both(selector, parsed)
	}
	if selector.Empty() {
		return nil
	}
	return InNamespace(pod.Namespace, selector)
}
