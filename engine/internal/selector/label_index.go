package selector

import (
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"

	"github.com/berth-sched/berth/engine/internal/nodeset"
)

// LabelIndex holds the ids of nodes, or of pods, by label. A selector over it is
// set algebra, whatever its operators.
type LabelIndex map[string]*labelKey

type labelKey struct {
	all     nodeset.Posting
	byValue nodeset.Postings[string]
}

// Put adds id under each of its labels, or removes it.
func (x LabelIndex) Put(id nodeset.ID, set labels.Set, member bool) {
	for key, value := range set {
		entry := x[key]
		if entry == nil {
			entry = &labelKey{byValue: nodeset.Postings[string]{}}
			x[key] = entry
		}
		entry.all.Put(id, member)
		entry.byValue.Put(value, id, member)
		if entry.all.Empty() {
			delete(x, key)
		}
	}
}

// WithKey returns the ids that have the label key.
func (x LabelIndex) WithKey(key string) *nodeset.Posting {
	if entry := x[key]; entry != nil {
		return &entry.all
	}
	return nil
}

// ByValue maps each value of the label key to the ids that have it.
func (x LabelIndex) ByValue(key string) nodeset.Postings[string] {
	if entry := x[key]; entry != nil {
		return entry.byValue
	}
	return nil
}

// Narrow removes from set the ids that fail a requirement. It overwrites spare.
func (x LabelIndex) Narrow(set nodeset.Set, requirements labels.Requirements, spare nodeset.Set) {
	for i := range requirements {
		r := &requirements[i]
		switch r.Operator() {
		case selection.DoesNotExist:
			set.Exclude(x.WithKey(r.Key()))
		case selection.NotIn, selection.NotEquals:
			byValue := x.ByValue(r.Key())
			for _, value := range r.ValuesUnsorted() {
				set.Exclude(byValue[value])
			}
		default:
			clear(spare)
			x.include(spare, r)
			set.Intersect(spare)
		}
	}
}

// include adds to set the ids that meet a requirement which needs its key.
func (x LabelIndex) include(set nodeset.Set, r *labels.Requirement) {
	byValue := x.ByValue(r.Key())
	switch {
	case r.Operator() == selection.Exists:
		set.Include(x.WithKey(r.Key()))
	case ListsValues(r):
		for _, value := range r.ValuesUnsorted() {
			set.Include(byValue[value])
		}
	default: // Gt and Lt
		sample := labels.Set{}
		for value, ids := range byValue {
			sample[r.Key()] = value
			if r.Matches(sample) {
				set.Include(ids)
			}
		}
	}
}

// ListsValues reports whether r holds only for a listed value of its key.
func ListsValues(r *labels.Requirement) bool {
	operator := r.Operator()
	return operator == selection.In || operator == selection.Equals || operator == selection.DoubleEquals
}
