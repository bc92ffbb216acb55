package selector

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// Pod selects pods by their labels and their namespace. It is immutable.
type Pod struct {
	Labels labels.Selector
	// Namespaces, which are sorted, and NamespaceLabels add up. The latter may be nil.
	Namespaces      []string
	NamespaceLabels labels.Selector

	key string
}

// InNamespace selects the pods of one namespace that podLabels matches.
func InNamespace(namespace string, podLabels labels.Selector) *Pod {
	return newPod(podLabels, []string{namespace}, nil)
}

// ParseAffinityTerm parses the selectors of a term that a pod in namespace carries.
func ParseAffinityTerm(namespace string, term *corev1.PodAffinityTerm) (*Pod, error) {
	podLabels, err := metav1.LabelSelectorAsSelector(term.LabelSelector)
	if err != nil {
		return nil, fmt.Errorf("labelSelector: %w", err)
	}
	if term.NamespaceSelector == nil {
		if len(term.Namespaces) == 0 {
			return InNamespace(namespace, podLabels), nil
		}
		return newPod(podLabels, term.Namespaces, nil), nil
	}
	namespaceLabels, err := metav1.LabelSelectorAsSelector(term.NamespaceSelector)
	if err != nil {
		return nil, fmt.Errorf("namespaceSelector: %w", err)
	}
	return newPod(podLabels, term.Namespaces, namespaceLabels), nil
}

func newPod(podLabels labels.Selector, namespaces []string, namespaceLabels labels.Selector) *Pod {
	namespaces = slices.Compact(slices.Sorted(slices.Values(namespaces)))
	return &Pod{
		Labels:          podLabels,
		Namespaces:      namespaces,
		NamespaceLabels: namespaceLabels,
		key:             Key(podLabels) + "\x00" + strings.Join(namespaces, "\x01") + "\x00" + Key(namespaceLabels),
	}
}

// InEveryNamespace returns a selector of the same labels that ignores namespaces.
func (s *Pod) InEveryNamespace() *Pod { return newPod(s.Labels, nil, labels.Everything()) }

// Key is equal only for label selectors that match the same labels. Unlike
// String, it tells a selector of everything from one of nothing.
func Key(s labels.Selector) string {
	if s == nil || labels.MatchesNothing(s) {
		return "!"
	}
	return s.String()
}

// Both returns a selector with the requirements of a and of b.
func Both(a, b labels.Selector) labels.Selector {
	requirements, _ := b.Requirements()
	return a.Add(requirements...)
}

// Key is equal only for selectors that match the same pods.
func (s *Pod) Key() string { return s.key }

// Equal reports whether two selectors are written alike.
func (s *Pod) Equal(other *Pod) bool { return s.key == other.key }

// Bytes estimates the selector's memory.
func (s *Pod) Bytes() int {
	const perSelector, perRequirement, perString = 128, 64, 24
	podRequirements, _ := s.Labels.Requirements()
	requirements := len(podRequirements)
	if s.NamespaceLabels != nil {
		namespaceRequirements, _ := s.NamespaceLabels.Requirements()
		requirements += len(namespaceRequirements)
	}
	// In the key, commas part the values, and the text of each is held twice.
	texts := len(s.Namespaces) + strings.Count(s.key, ",")
	return perSelector + perRequirement*requirements + perString*texts + 2*len(s.key)
}

// ReadsNamespaceLabels reports whether relabelling a namespace can change what s matches.
func (s *Pod) ReadsNamespaceLabels() bool {
	return s.NamespaceLabels != nil && !s.NamespaceLabels.Empty()
}

// NamesNamespace reports whether s lists the namespace.
func (s *Pod) NamesNamespace(name string) bool {
	if len(s.Namespaces) == 1 {
		return s.Namespaces[0] == name
	}
	_, found := slices.BinarySearch(s.Namespaces, name)
	return found
}
