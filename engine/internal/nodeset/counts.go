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
			c.ids = append(c.ids, id)
			c.counts = append(c.counts, 1)
		}
	}
	return c
}

// NonZeroCounts returns the entries of a column that are not zero.
func NonZeroCounts(column []int32) Counts {
	size := 0
	for _, count := range column {
		if count != 0 {
			size++
		}
	}
	c := Counts{ids: make([]ID, 0, size), counts: make([]int32, 0, size)}
	for id, count := range column {
		if count != 0 {
			c.ids = append(c.ids, ID(id))
			c.counts = append(c.counts, count)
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
	c.counts[at] += delta
	if c.counts[at] == 0 {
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
	counts.Add(id, delta)
	if len(counts.ids) == 0 {
		delete(m, key)
	} else {
		m[key] = counts
	}
}
