package nodeset

// maxLevel bounds the sets of one Levels.
const maxLevel = 32

// Levels is the dense form of Counts whose numbers are all small.
type Levels struct {
	// Column has each node's number.
	Column []int32
	// Sets has the nodes with each number. Those of zero include the ids that are free.
	Sets []Set
}

// LevelsOf returns nil if a number is too large.
func LevelsOf(counts Counts, capacity int) *Levels {
	for _, count := range counts.counts {
		if count > maxLevel {
			return nil
		}
	}
	zero := New(capacity)
	for i := range zero {
		zero[i] = ^uint64(0)
	}
	levels := &Levels{Column: make([]int32, capacity), Sets: []Set{zero}}
	for id, count := range counts.All() {
		levels.Add(id, count)
	}
	return levels
}

// Add changes id's number by delta. If the result is out of range, it changes nothing and reports false.
func (l *Levels) Add(id ID, delta int32) bool {
	level := l.Column[id] + delta
	if level < 0 || level > maxLevel {
		return false
	}
	for len(l.Sets) <= int(level) {
		l.Sets = append(l.Sets, New(len(l.Column)))
	}
	l.Sets[l.Column[id]].Remove(id)
	l.Sets[level].Add(id)
	l.Column[id] = level
	return true
}

// Bytes estimates the memory of l, which may be nil.
func (l *Levels) Bytes() int {
	if l == nil {
		return 0
	}
	return 4*len(l.Column) + 8*len(l.Sets)*len(l.Sets[0])
}
