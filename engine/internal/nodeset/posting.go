package nodeset

import (
	"iter"
	"math/bits"
	"slices"
)

// Posting is a bit set that stores only its non-zero words. A label that one
// node carries costs one word, and one that all carry is as fast as a Set.
// A nil Posting is empty and can be read.
type Posting struct {
	indexes []int32 // ascending
	words   []uint64
}

// Add makes id a member.
func (p *Posting) Add(id ID) {
	at, found := slices.BinarySearch(p.indexes, id>>6)
	if !found {
		p.indexes = slices.Insert(p.indexes, at, id>>6)
		p.words = slices.Insert(p.words, at, 0)
	}
	p.words[at] |= bit(id)
}

// Remove takes id out.
func (p *Posting) Remove(id ID) {
	at, found := slices.BinarySearch(p.indexes, id>>6)
	if !found {
		return
	}
	p.words[at] &^= bit(id)
	if p.words[at] == 0 {
		p.indexes = slices.Delete(p.indexes, at, at+1)
		p.words = slices.Delete(p.words, at, at+1)
	}
}

// Put adds or removes id.
func (p *Posting) Put(id ID, member bool) {
	if member {
		p.Add(id)
	} else {
		p.Remove(id)
	}
}

// Empty reports whether the posting has no members.
func (p *Posting) Empty() bool { return p == nil || len(p.words) == 0 }

// Len counts the members.
func (p *Posting) Len() int {
	if p == nil {
		return 0
	}
	return Set(p.words).Len()
}

// All yields the members in order.
func (p *Posting) All() iter.Seq[ID] {
	return func(yield func(ID) bool) {
		if p == nil {
			return
		}
		for i, word := range p.words {
			for ; word != 0; word &= word - 1 {
				if !yield(p.indexes[i]<<6 + ID(bits.TrailingZeros64(word))) {
					return
				}
			}
		}
	}
}

// Include adds the members of p, and returns s.
func (s Set) Include(p *Posting) Set {
	if p != nil {
		for i, index := range p.indexes {
			s[index] |= p.words[i]
		}
	}
	return s
}

// Exclude removes the members of p, and returns s.
func (s Set) Exclude(p *Posting) Set {
	if p != nil {
		for i, index := range p.indexes {
			s[index] &^= p.words[i]
		}
	}
	return s
}

// Meets reports whether s has a member of p.
func (s Set) Meets(p *Posting) bool {
	_, found := s.FirstOf(p)
	return found
}

// CountOf counts the members of p that s has too.
func (s Set) CountOf(p *Posting) (count int) {
	if p != nil {
		for i, index := range p.indexes {
			count += bits.OnesCount64(s[index] & p.words[i])
		}
	}
	return count
}

// FirstOf returns the first member of p that s has too.
func (s Set) FirstOf(p *Posting) (ID, bool) {
	if p != nil {
		for i, index := range p.indexes {
			if both := s[index] & p.words[i]; both != 0 {
				return index<<6 + ID(bits.TrailingZeros64(both)), true
			}
		}
	}
	return 0, false
}

// Postings maps each key to the nodes that have it, and holds no empty entry.
type Postings[K comparable] map[K]*Posting

// Put adds id to key's posting or removes it.
func (m Postings[K]) Put(key K, id ID, member bool) {
	p := m[key]
	switch {
	case member:
		if p == nil {
			p = &Posting{}
			m[key] = p
		}
		p.Add(id)
	case p != nil:
		p.Remove(id)
		if p.Empty() {
			delete(m, key)
		}
	}
}
