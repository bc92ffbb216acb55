package cluster

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth-sched/berth/internal/kinds"
)

// PodSelector picks pods by their labels and their namespace.
type PodSelector struct {
	Labels labels.Selector
	// Namespaces and NamespaceLabels add up. The latter may be nil.
	Namespaces      []string
	NamespaceLabels labels.Selector

	key string // equal only for selectors that pick the same pods
}

// InNamespace picks the pods of one namespace that selector matches.
func InNamespace(namespace string, selector labels.Selector) *PodSelector {
	return newPodSelector(selector, []string{namespace}, nil)
}

func newPodSelector(selector labels.Selector, namespaces []string, namespaceLabels labels.Selector) *PodSelector {
	namespaces = slices.Compact(slices.Sorted(slices.Values(namespaces)))
	return &PodSelector{
		Labels: selector, Namespaces: namespaces, NamespaceLabels: namespaceLabels,
		key: SelectorKey(selector) + "\x00" + strings.Join(namespaces, "\x01") + "\x00" + SelectorKey(namespaceLabels),
	}
}

// SelectorKey tells apart selectors of everything and of nothing, which print alike.
func SelectorKey(selector labels.Selector) string {
	if selector == nil || labels.MatchesNothing(selector) {
		return "!"
	}
	return selector.String()
}

// Equal reports whether two selectors are written alike.
func (s *PodSelector) Equal(other *PodSelector) bool { return s.key == other.key }

// ReadsNamespaceLabels reports whether relabelling a namespace can change what s picks.
func (s *PodSelector) ReadsNamespaceLabels() bool {
	return s.NamespaceLabels != nil && !s.NamespaceLabels.Empty()
}

// Namespace returns the named namespace, or nil.
func (c *Cluster) Namespace(name string) *corev1.Namespace {
	return As[*corev1.Namespace](c.Lookup(kinds.Namespace, Key{Name: name}))
}

// Picks reports whether the selector of a pod being scheduled picks pod. A
// namespace selector that is not empty sees only namespaces that exist.
func (c *Cluster) Picks(s *PodSelector, pod *Pod) bool {
	if !s.Labels.Matches(pod.Labels) {
		return false
	}
	if slices.Contains(s.Namespaces, pod.Namespace) {
		return true
	}
	if !s.ReadsNamespaceLabels() {
		return s.NamespaceLabels != nil
	}
	namespace := c.Namespace(pod.Namespace)
	return namespace != nil && s.NamespaceLabels.Matches(labels.Set(namespace.Labels))
}

// PicksIncoming reports whether the selector of a running pod picks one being
// scheduled. In this direction, a missing namespace is one without labels.
func (c *Cluster) PicksIncoming(s *PodSelector, pod *Pod) bool {
	if s.ReadsNamespaceLabels() && c.Namespace(pod.Namespace) == nil && s.NamespaceLabels.Matches(labels.Set{}) {
		return s.Labels.Matches(pod.Labels)
	}
	return c.Picks(s, pod)
}
