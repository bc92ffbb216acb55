package nodeset

// A Column becomes a slice when more than one node in denseFrom has a value, and
// a map again when fewer than one in sparseFrom has.
const (
	denseFrom  = 8
	sparseFrom = 32
)

// Column holds a value for each node, at a cost in proportion to the values that
// are not zero. It suits what users name freely, such as resources and drivers,
// which may be on every node or on one. The zero Column is empty.
type Column[T comparable] struct {
	dense   []T      // the values of the lowest ids
	sparse  map[ID]T // the values of the others, but for zeros
	nonZero int
	// span is above every id in sparse.
	span int
}

// At returns id's value.
func (c *Column[T]) At(id ID) T {
	if int(id) < len(c.dense) {
		return c.dense[id]
	}
	return c.sparse[id]
}

// Set changes id's value.
func (c *Column[T]) Set(id ID, value T) {
	var zero T
	if c.At(id) != zero {
		c.nonZero--
	}
	if value != zero {
		c.nonZero++
	}
	c.store(id, value)

	switch {
	case len(c.sparse) > 0 && c.nonZero*denseFrom > c.span:
		c.makeDense()
	case c.nonZero*sparseFrom < len(c.dense):
		c.makeSparse()
	}
}

// Empty reports whether every value is zero.
func (c *Column[T]) Empty() bool { return c.nonZero == 0 }

// Expand copies the values into a zeroed slice that covers all ids, and returns it.
// A nil Column is empty.
func (c *Column[T]) Expand(into []T) []T {
	if c == nil {
		return into
	}
	copy(into, c.dense)
	for id, value := range c.sparse {
		into[id] = value
	}
	return into
}

func (c *Column[T]) store(id ID, value T) {
	var zero T
	switch {
	case int(id) < len(c.dense):
		c.dense[id] = value
	case value == zero:
		delete(c.sparse, id)
	default:
		if c.sparse == nil {
			c.sparse = map[ID]T{}
		}
		c.sparse[id] = value
		c.span = max(c.span, int(id)+1)
	}
}

func (c *Column[T]) makeDense() {
	// Rounding up spares the next few nodes the way through the map.
	length := wordsFor(c.span) * 64
	if c.nonZero*sparseFrom < length {
		length = c.span
	}
	c.dense = append(c.dense, make([]T, length-len(c.dense))...)
	for id, value := range c.sparse {
		c.dense[id] = value
	}
	c.sparse = nil
	c.span = 0
}

func (c *Column[T]) makeSparse() {
	values := c.dense
	c.dense = nil
	for id, value := range values {
		c.store(ID(id), value)
	}
}

// Columns maps each key to its column, and holds no empty entry.
type Columns[K, T comparable] map[K]*Column[T]

// At returns the value of key on one node.
func (m Columns[K, T]) At(key K, id ID) T {
	if column := m[key]; column != nil {
		return column.At(id)
	}
	var zero T
	return zero
}

// Set changes the value of key on one node.
func (m Columns[K, T]) Set(key K, id ID, value T) {
	column := m[key]
	if column == nil {
		column = &Column[T]{}
		m[key] = column
	}
	column.Set(id, value)
	if column.Empty() {
		delete(m, key)
	}
}
