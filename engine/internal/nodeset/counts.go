package nodeset

import (
	"iter"
	"slices"
)

// Counts holds a number for the nodes where it is not zero.
type Counts struct {
	ids    []ID // ascending
	counts []int32
}

// CountsOf counts how often each id occurs. It sorts ids in place.
func CountsOf(ids []ID) Counts {
	slices.Sort(ids)
	var c Counts
	for _, id := range ids {
		if last := len(c.ids) - 1; last >= 0 && c.ids[last] == id {
			c.counts[last]++
		} else {
			c.ids, c.counts = append(c.ids, id), append(c.counts, 1)
		}
	}
	return c
}

// Add changes id's number by delta.
func (c *Counts) Add(id ID, delta int32) {
	at, found := slices.BinarySearch(c.ids, id)
	if !found {
		c.ids = slices.Insert(c.ids, at, id)
		c.counts = slices.Insert(c.counts, at, 0)
	}
	if c.counts[at] += delta; c.counts[at] == 0 {
		c.ids = slices.Delete(c.ids, at, at+1)
		c.counts = slices.Delete(c.counts, at, at+1)
	}
}

// IDs lists the nodes that have a number. The caller must not change it.
func (c Counts) IDs() []ID { return c.ids }

// All yields each node that has a number, in order, with the number.
func (c Counts) All() iter.Seq2[ID, int32] {
	return func(yield func(ID, int32) bool) {
		for i, id := range c.ids {
			if !yield(id, c.counts[i]) {
				return
			}
		}
	}
}

// Counters maps each key to its counts, and holds no empty entry.
type Counters[K comparable] map[K]Counts

// Add changes the number of key on one node.
func (m Counters[K]) Add(key K, id ID, delta int32) {
	counts := m[key]
	if counts.Add(id, delta); len(counts.ids) == 0 {
		delete(m, key)
	} else {
		m[key] = counts
	}
}
