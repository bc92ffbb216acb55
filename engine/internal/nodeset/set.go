// Package nodeset holds sets of node ids: a dense form for the algebra of one
// decision, and sparse forms for indexes, whose size follows their members.
// The cluster's index of pod labels uses them for the ids of pods too.
package nodeset

import (
	"iter"
	"math/bits"
)

// ID is a node's position in every column. Ids are dense, and reused.
type ID = int32

// Set is a bit set of fixed capacity. Sets that meet have the same capacity.
type Set []uint64

// New returns an empty set for ids below capacity.
func New(capacity int) Set { return make(Set, wordsFor(capacity)) }

func wordsFor(capacity int) int { return (capacity + 63) / 64 }

func bit(id ID) uint64 { return 1 << (id & 63) }

// Has reports whether id is a member.
func (s Set) Has(id ID) bool { return s[id>>6]&bit(id) != 0 }

// Add makes id a member.
func (s Set) Add(id ID) { s[id>>6] |= bit(id) }

// AddAll makes all of ids members.
func (s Set) AddAll(ids []ID) {
	for _, id := range ids {
		s.Add(id)
	}
}

// Remove takes id out.
func (s Set) Remove(id ID) { s[id>>6] &^= bit(id) }

// Put adds or removes id.
func (s Set) Put(id ID, member bool) {
	if member {
		s.Add(id)
	} else {
		s.Remove(id)
	}
}

// Union adds the members of other, and returns s.
func (s Set) Union(other Set) Set {
	for i, word := range other {
		s[i] |= word
	}
	return s
}

// Intersect keeps only the members of other, and returns s.
func (s Set) Intersect(other Set) Set {
	for i, word := range other {
		s[i] &= word
	}
	return s
}

// Subtract removes the members of other, and returns s.
func (s Set) Subtract(other Set) Set {
	for i, word := range other {
		s[i] &^= word
	}
	return s
}

// Intersects reports whether the sets share a member.
func (s Set) Intersects(other Set) bool {
	for i, word := range other {
		if s[i]&word != 0 {
			return true
		}
	}
	return false
}

// Empty reports whether the set has no members.
func (s Set) Empty() bool { return !s.Intersects(s) }

// First returns the lowest member, if there is one.
func (s Set) First() (ID, bool) {
	for id := range s.All() {
		return id, true
	}
	return 0, false
}

// Len counts the members.
func (s Set) Len() int {
	n := 0
	for _, word := range s {
		n += bits.OnesCount64(word)
	}
	return n
}

// All yields the members in order. The loop may remove the current member.
func (s Set) All() iter.Seq[ID] {
	return func(yield func(ID) bool) {
		for i, word := range s {
			for ; word != 0; word &= word - 1 {
				if !yield(ID(i<<6 + bits.TrailingZeros64(word))) {
					return
				}
			}
		}
	}
}
