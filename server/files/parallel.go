package files

import (
	"runtime"
	"sync"
	"sync/atomic"
)

// inParallel maps inputs on every core. On failure it stops early and returns
// the error of the first input that has one, whichever worker was faster.
func inParallel[In, Out any](inputs []In, work func(In) (Out, error)) ([]Out, error) {
	var (
		outputs = make([]Out, len(inputs))
		errs    = make([]error, len(inputs))
		taken   atomic.Int64
		failed  atomic.Bool
		workers sync.WaitGroup
	)
	for range min(runtime.GOMAXPROCS(0), len(inputs)) {
		workers.Go(func() {
			for !failed.Load() {
				i := int(taken.Add(1)) - 1
				if i >= len(inputs) {
					return
				}
				if outputs[i], errs[i] = work(inputs[i]); errs[i] != nil {
					failed.Store(true)
				}
			}
		})
	}
	workers.Wait()
	for _, err := range errs {
		if err != nil {
			return nil, err
		}
	}
	return outputs, nil
}
