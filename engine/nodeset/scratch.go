package nodeset

import (
	"math"
	"math/bits"
)

// Scratch lends zeroed sets and columns until its next Reset, so that a
// decision over thousands of nodes leaves the garbage collector little to do.
type Scratch struct {
	capacity int
	sets     shelf[uint64]
	bytes    shelf[uint8]
	int32s   shelf[int32]
	int64s   shelf[int64]
	floats   shelf[float64]
}

// Reset takes back all that was lent, and sets the capacity of what follows.
func (s *Scratch) Reset(capacity int) {
	s.capacity = capacity
	s.sets.lent, s.bytes.lent, s.int32s.lent, s.int64s.lent, s.floats.lent = 0, 0, 0, 0, 0
}

// Set lends an empty set.
func (s *Scratch) Set() Set { return s.sets.lend(wordsFor(s.capacity)) }

// Copy lends a copy of set.
func (s *Scratch) Copy(set Set) Set { return s.Set().Union(set) }

// Expand lends the dense form of p.
func (s *Scratch) Expand(p *Posting) Set { return s.Set().Include(p) }

// List lends the members of set as a slice.
func (s *Scratch) List(set Set) []ID {
	ids, count := s.Int32s(), 0
	for i, word := range set {
		first := ID(i << 6)
		if word == math.MaxUint64 {
			// The usual case when most nodes are feasible.
			for offset := range ids[count : count+64] {
				ids[count+offset] = first + ID(offset)
			}
			count += 64
			continue
		}
		for ; word != 0; word &= word - 1 {
			ids[count] = first + ID(bits.TrailingZeros64(word))
			count++
		}
	}
	return ids[:count]
}

// Bytes lends a column of bytes.
func (s *Scratch) Bytes() []uint8 { return s.bytes.lend(s.capacity) }

// Int32s lends a column of int32.
func (s *Scratch) Int32s() []int32 { return s.int32s.lend(s.capacity) }

// Int64s lends a column of int64.
func (s *Scratch) Int64s() []int64 { return s.int64s.lend(s.capacity) }

// Floats lends a column of float64.
func (s *Scratch) Floats() []float64 { return s.floats.lend(s.capacity) }

type shelf[T any] struct {
	buffers [][]T
	lent    int
}

func (s *shelf[T]) lend(size int) []T {
	if s.lent == len(s.buffers) {
		s.buffers = append(s.buffers, nil)
	}
	buffer := s.buffers[s.lent]
	if len(buffer) == size {
		clear(buffer)
	} else {
		buffer = make([]T, size)
		s.buffers[s.lent] = buffer
	}
	s.lent++
	return buffer
}
