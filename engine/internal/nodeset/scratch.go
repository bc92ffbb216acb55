package nodeset

// Scratch lends zeroed sets and columns until its next Reset, so that a
// decision over thousands of nodes leaves the garbage collector little to do.
type Scratch struct {
	capacity int
	sets     pool[uint64]
	bytes    pool[uint8]
	int32s   pool[int32]
	int64s   pool[int64]
}

// Reset takes back all that was lent, and sets the capacity of what follows.
func (s *Scratch) Reset(capacity int) {
	s.capacity = capacity
	s.sets.lent = 0
	s.bytes.lent = 0
	s.int32s.lent = 0
	s.int64s.lent = 0
}

// Set lends an empty set.
func (s *Scratch) Set() Set { return s.sets.lend(wordsFor(s.capacity)) }

// ReturnSets takes back the last count sets that were lent.
func (s *Scratch) ReturnSets(count int) { s.sets.lent -= count }

// Copy lends a copy of set.
func (s *Scratch) Copy(set Set) Set { return s.Set().Union(set) }

// Expand lends the dense form of p.
func (s *Scratch) Expand(p *Posting) Set { return s.Set().Include(p) }

// Bytes lends a column of bytes.
func (s *Scratch) Bytes() []uint8 { return s.bytes.lend(s.capacity) }

// Int32s lends a column of int32.
func (s *Scratch) Int32s() []int32 { return s.int32s.lend(s.capacity) }

// Int64s lends a column of int64.
func (s *Scratch) Int64s() []int64 { return s.int64s.lend(s.capacity) }

// pool holds buffers of one type, of which the first few are lent.
type pool[T any] struct {
	buffers [][]T
	lent    int
}

func (s *pool[T]) lend(size int) []T {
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
