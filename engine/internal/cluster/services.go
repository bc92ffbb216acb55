package cluster

import (
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/engine/internal/selector"
)

// ServicesOf returns the Services that select pod, by name.
func (c *Cluster) ServicesOf(pod *object.Pod) []*corev1.Service {
	var services []*corev1.Service
	for service := range c.services.Candidates(pod.Namespace, pod.Labels) {
		if ServiceSelects(service, pod) {
			services = append(services, service)
		}
	}
	slices.SortFunc(services, func(a, b *corev1.Service) int { return strings.Compare(a.Name, b.Name) })
	return services
}

// ServiceSelects reports whether service, which may be nil, selects pod.
func ServiceSelects(service *corev1.Service, pod *object.Pod) bool {
	return service != nil && service.Namespace == pod.Namespace && len(service.Spec.Selector) > 0 &&
		labels.ValidatedSetSelector(service.Spec.Selector).Matches(pod.Labels)
}

func (c *Cluster) setService(was, now *corev1.Service) {
	c.services.Remove(was)
	if now != nil && len(now.Spec.Selector) > 0 {
		c.services.Add(now, selector.InNamespace(now.Namespace, labels.SelectorFromValidatedSet(now.Spec.Selector)))
	}
}

// DefaultSpreadSelector returns the selector of default spread constraints: all that pod's
// Services and its controller select. It is nil if there are none.
func (c *Cluster) DefaultSpreadSelector(pod *object.PendingPod) *selector.Pod {
	set := labels.Set{}
	for _, service := range c.ServicesOf(pod.Pod) {
		maps.Copy(set, service.Spec.Selector)
	}
	var owned *metav1.LabelSelector
	switch controller := c.Lookup(pod.Controller()).Object().(type) {
	case *corev1.ReplicationController:
		maps.Copy(set, controller.Spec.Selector)
	case *appsv1.ReplicaSet:
		owned = controller.Spec.Selector
	case *appsv1.StatefulSet:
		owned = controller.Spec.Selector
	}
	combined := labels.SelectorFromValidatedSet(set)
	if parsed := c.parseOwned(pod.Namespace, owned); parsed != nil {
		if len(set) == 0 && !parsed.Labels.Empty() {
			return parsed
		}
		combined = selector.Both(combined, parsed.Labels)
	}
	if combined.Empty() {
		return nil
	}
	return selector.InNamespace(pod.Namespace, combined)
}

// ownedSelector is a view that never changes: a controller that is updated has another selector, and so another key.
type ownedSelector struct{ parsed *selector.Pod }

type ownedSelectorKey struct {
	namespace string
	selector  *metav1.LabelSelector
}

func (ownedSelector) CatchUp(Revision) {}

func (v ownedSelector) Bytes() int {
	if v.parsed == nil {
		return 0
	}
	return 2 * v.parsed.Bytes() // the key holds it too
}

// parseOwned parses a controller's selector once for all its pods. It returns nil if there is none to use.
func (c *Cluster) parseOwned(namespace string, owned *metav1.LabelSelector) *selector.Pod {
	if owned == nil {
		return nil
	}
	return Derive(c, ownedSelectorKey{namespace, owned}, 0, func() ownedSelector {
		parsed, err := metav1.LabelSelectorAsSelector(owned)
		if err != nil {
			return ownedSelector{}
		}
		return ownedSelector{selector.InNamespace(namespace, parsed)}
	}).parsed
}
