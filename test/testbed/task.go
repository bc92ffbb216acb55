package testbed

import (
	"context"
	"errors"
	"fmt"
)

// task is a component that runs in the background.
type task struct {
	stop func() // returns once the component has ended
	done chan struct{}
	err  error // set before done closes
}

// spawn calls run on a context that ends with the task's stop or the cluster's.
func (c *Cluster) spawn(run func(context.Context) error) *task {
	ctx, cancel := context.WithCancel(context.Background())
	t := &task{done: make(chan struct{})}
	t.stop = c.onStop(func() {
		cancel()
		<-t.done
	})
	go func() {
		defer close(t.done)
		t.err = run(ctx)
	}()
	return t
}

// awaitReady waits until probe succeeds. If it never does, the task is stopped.
func (t *task) awaitReady(ctx context.Context, probe func(context.Context) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func() {
		select {
		case <-t.done:
			cancel(errors.Join(errors.New("it ended before it was ready"), t.err))
		case <-ctx.Done():
		}
	}()
	if err := Eventually(ctx, probe); err != nil {
		t.stop()
		return fmt.Errorf("not ready: %w", err)
	}
	return nil
}
