package devices

import (
	"context"
	"errors"
)

// The bounds are counts, not times, so that an answer does not depend on the machine.
const (
	// maxNodeSteps bounds the search on one node, to a second or less.
	maxNodeSteps = 200_000
	// maxSteps and maxSelectorCost bound a Budget, to some seconds each. The cost is CEL's own.
	maxSteps        = 2_000_000
	maxSelectorCost = 20_000_000
)

var (
	// ErrNeedsBudget says that an answer needs CEL or a search, and that there was no Budget.
	ErrNeedsBudget = errors.New("the answer is not known yet")
	// ErrOverBudget says that a Budget is spent. What it paid for is remembered.
	ErrOverBudget = errors.New("evaluating device selectors and searching for devices takes too long")

	errLongSearch = errors.New("the search for devices takes too long")
)

// Budget allows CEL and searches, for one goroutine. Where it is nil, only remembered answers are given.
type Budget struct {
	ctx   context.Context
	steps int
	cost  uint64
}

// NewBudget returns a budget that also ends with ctx.
func NewBudget(ctx context.Context) *Budget { return &Budget{ctx: ctx} }

// Err fails unless more work is allowed.
func (b *Budget) Err() error {
	switch {
	case b == nil:
		return ErrNeedsBudget
	case b.steps > maxSteps || b.cost > maxSelectorCost:
		return ErrOverBudget
	}
	return b.ctx.Err()
}

// searchContext counts the allocator's steps, each of which polls Err, and ends after too many.
type searchContext struct {
	context.Context
	steps int
}

func (c *searchContext) Err() error {
	c.steps++
	if c.steps > maxNodeSteps {
		return errLongSearch
	}
	return c.Context.Err()
}
