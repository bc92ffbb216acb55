package rule

import (
	"context"
	"errors"
)

// ErrDeferred ends an attempt at a decision that has left work to be done without the lock.
var ErrDeferred = errors.New("the decision has deferred work")

// Deferred is the context of a decision that can be tried again. It ends once a rule has deferred work.
type Deferred struct {
	context.Context
	work []func(context.Context) error
}

// Err implements context.Context.
func (d *Deferred) Err() error {
	if len(d.work) > 0 {
		return ErrDeferred
	}
	return d.Context.Err()
}

// Pending reports whether the last attempt deferred work.
func (d *Deferred) Pending() bool { return len(d.work) > 0 }

// Run does the work. The caller must not hold the lock.
func (d *Deferred) Run() error {
	// A child hears only of the parent's end, and not of its impatience with a reader that holds the lock.
	ctx, cancel := context.WithCancel(d.Context)
	defer cancel()
	work := d.work
	d.work = nil
	for _, do := range work {
		if err := do(ctx); err != nil {
			return err
		}
	}
	return nil
}

// Unlocked has work done that may take long, and that must not read the cluster. The decision is cancelled,
// and starts again once the work is done, so the work must leave its result where the next attempt finds it.
// A decision that cannot start again, as on a private fork, does the work at once, and Unlocked reports that.
func (c *Cycle) Unlocked(work func(context.Context) error) (done bool) {
	if deferred, ok := c.Context.(*Deferred); ok {
		deferred.work = append(deferred.work, work)
		return false
	}
	if c.Err == nil {
		c.Err = work(c.Context)
	}
	return c.Err == nil
}
