package cluster

import (
	"iter"

	"k8s.io/apimachinery/pkg/labels"
)

// selectorIndex finds the few selectors, among thousands, that could match a
// set of labels. Each is filed under labels of which a match must have one.
type selectorIndex[T comparable] struct {
	items   map[anchor]map[T]struct{}
	anchors map[T][]anchor
}

// anchor is a label within a scope, such as a namespace. Selectors that need
// no particular label are filed under the empty one.
type anchor struct {
	scope string
	label
}

const everyScope = ""

func newSelectorIndex[T comparable]() selectorIndex[T] {
	return selectorIndex[T]{items: map[anchor]map[T]struct{}{}, anchors: map[T][]anchor{}}
}

// add files item under the least crowded of its requirements. Call it once for
// each scope and each alternative of the selector.
func (x selectorIndex[T]) add(item T, scope string, requirements labels.Requirements) {
	best, fewest := []anchor{{scope: scope}}, -1
	for i := range requirements {
		r := &requirements[i]
		if !namesValues(r) {
			continue
		}
		var anchors []anchor
		crowd := 0
		for _, value := range r.ValuesUnsorted() {
			a := anchor{scope, label{r.Key(), value}}
			anchors, crowd = append(anchors, a), crowd+len(x.items[a])
		}
		if fewest < 0 || crowd < fewest {
			best, fewest = anchors, crowd
		}
	}
	for _, a := range best {
		x.addAt(item, a)
	}
}

func (x selectorIndex[T]) addAt(item T, a anchor) {
	if x.items[a] == nil {
		x.items[a] = map[T]struct{}{}
	}
	x.items[a][item] = struct{}{}
	x.anchors[item] = append(x.anchors[item], a)
}

func (x selectorIndex[T]) remove(item T) {
	for _, a := range x.anchors[item] {
		if delete(x.items[a], item); len(x.items[a]) == 0 {
			delete(x.items, a)
		}
	}
	delete(x.anchors, item)
}

// candidates yields the items of scope that could match set, each once for
// every alternative that could.
func (x selectorIndex[T]) candidates(scope string, set labels.Set) iter.Seq[T] {
	return func(yield func(T) bool) {
		visit := func(l label) bool {
			for item := range x.items[anchor{scope, l}] {
				if !yield(item) {
					return false
				}
			}
			return true
		}
		if len(x.items) == 0 || !visit(label{}) {
			return
		}
		for key, value := range set {
			if key != "" && !visit(label{key, value}) {
				return
			}
		}
	}
}
