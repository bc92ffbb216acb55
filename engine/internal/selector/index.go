package selector

import (
	"iter"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// index finds the few items, among thousands, whose selector could match a set
// of labels. Each is stored under labels of which a match must have one.
type index[T comparable] struct {
	items map[indexKey]map[T]struct{}
	keys  map[T][]indexKey
}

// indexKey is a label within a scope, such as a namespace. Selectors that need
// no particular label are stored under the empty one.
type indexKey struct{ scope, key, value string }

// anyScope is not a valid name for a namespace, nor the empty one.
const anyScope = "*"

func newIndex[T comparable]() index[T] {
	return index[T]{items: map[indexKey]map[T]struct{}{}, keys: map[T][]indexKey{}}
}

// add stores item under the values of whichever requirement the fewest other
// items share. Call it once for each scope and each alternative of the selector.
func (x index[T]) add(item T, scope string, requirements labels.Requirements) {
	best := []indexKey{{scope: scope}}
	fewest := -1
	for i := range requirements {
		r := &requirements[i]
		if !ListsValues(r) {
			continue
		}
		var keys []indexKey
		others := 0
		for _, value := range r.ValuesUnsorted() {
			key := indexKey{scope, r.Key(), value}
			keys = append(keys, key)
			others += len(x.items[key])
		}
		if fewest < 0 || others < fewest {
			best = keys
			fewest = others
		}
	}
	for _, key := range best {
		x.addAt(item, key)
	}
}

func (x index[T]) addAt(item T, key indexKey) {
	if x.items[key] == nil {
		x.items[key] = map[T]struct{}{}
	}
	x.items[key][item] = struct{}{}
	x.keys[item] = append(x.keys[item], key)
}

// Remove takes item out, if it is there.
func (x index[T]) Remove(item T) {
	for _, key := range x.keys[item] {
		delete(x.items[key], item)
		if len(x.items[key]) == 0 {
			delete(x.items, key)
		}
	}
	delete(x.keys, item)
}

// visit yields the items of scope that could match set, and reports whether to go on.
func (x index[T]) visit(scope string, set labels.Set, yield func(T) bool) bool {
	if len(x.items) == 0 {
		return true
	}
	visitKey := func(key indexKey) bool {
		for item := range x.items[key] {
			if !yield(item) {
				return false
			}
		}
		return true
	}
	if !visitKey(indexKey{scope: scope}) {
		return false
	}
	for key, value := range set {
		if key != "" && !visitKey(indexKey{scope, key, value}) {
			return false
		}
	}
	return true
}

// PodIndex holds items by their pod selectors.
type PodIndex[T comparable] struct{ index[T] }

// maxIndexedNamespaces is how many namespaces a selector is stored under. One
// with more is stored once, for all, or it would cost namespaces times values.
const maxIndexedNamespaces = 4

// NewPodIndex returns an empty index.
func NewPodIndex[T comparable]() PodIndex[T] { return PodIndex[T]{newIndex[T]()} }

// Add stores item, whose selector is s.
func (x PodIndex[T]) Add(item T, s *Pod) {
	requirements, selectable := s.Labels.Requirements()
	if !selectable {
		return
	}
	if s.NamespaceLabels != nil || len(s.Namespaces) > maxIndexedNamespaces || slices.Contains(s.Namespaces, anyScope) {
		x.add(item, anyScope, requirements)
		return
	}
	for _, namespace := range s.Namespaces {
		x.add(item, namespace, requirements)
	}
}

// Candidates yields, once each, the items whose selector could match a pod, and some others.
func (x PodIndex[T]) Candidates(namespace string, set labels.Set) iter.Seq[T] {
	return func(yield func(T) bool) {
		if x.visit(anyScope, set, yield) && namespace != anyScope {
			x.visit(namespace, set, yield)
		}
	}
}

// NodeIndex holds items by their node selectors.
type NodeIndex[T comparable] struct{ index[T] }

// nameScope holds the terms that select a node by name, as if that were a label.
const nameScope = "name"

// NewNodeIndex returns an empty index.
func NewNodeIndex[T comparable]() NodeIndex[T] { return NodeIndex[T]{newIndex[T]()} }

// Add stores item, whose selector is s.
func (x NodeIndex[T]) Add(item T, s Node) {
	for _, term := range s.alternatives() {
		at := slices.IndexFunc(term.names, func(n nameRequirement) bool { return n.equal })
		if at >= 0 {
			x.addAt(item, indexKey{nameScope, nameScope, term.names[at].name})
		} else {
			x.add(item, anyScope, term.labels)
		}
	}
}

// Candidates yields the items whose selector could match node, and some others.
// An item may come once for each of its terms.
func (x NodeIndex[T]) Candidates(node *corev1.Node) iter.Seq[T] {
	return func(yield func(T) bool) {
		if x.visit(anyScope, node.Labels, yield) {
			x.visit(nameScope, labels.Set{nameScope: node.Name}, yield)
		}
	}
}
