package files

import (
	"cmp"
	"context"
	"runtime"

	"golang.org/x/sync/errgroup"
)

// inParallel maps inputs on every core. On failure it stops early and returns
// the error of the first input that has one, whichever failed sooner.
func inParallel[In, Out any](inputs []In, work func(In) (Out, error)) ([]Out, error) {
	// A goroutine takes several inputs, so that few stacks have to grow.
	workers := runtime.GOMAXPROCS(0)
	batchSize := 1 + len(inputs)/(16*workers)

	outputs := make([]Out, len(inputs))
	errs := make([]error, len(inputs))
	group, ctx := errgroup.WithContext(context.Background())
	group.SetLimit(workers)
	for start := 0; start < len(inputs) && ctx.Err() == nil; start += batchSize {
		group.Go(func() error {
			for i := start; i < min(start+batchSize, len(inputs)); i++ {
				outputs[i], errs[i] = work(inputs[i])
				if errs[i] != nil {
					return errs[i]
				}
			}
			return nil
		})
	}
	if group.Wait() != nil {
		return nil, cmp.Or(errs...)
	}
	return outputs, nil
}
