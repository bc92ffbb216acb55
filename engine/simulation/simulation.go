// Package simulation asks "what if?" of a copy of the cluster. The engine makes
// every decision; this package stands in for the controllers around a scheduler.
//
// A cluster's controllers, scheduler and kubelets act in no fixed order, and its scheduler breaks
// ties at random. So a request is played through once in the usual order, which is what the
// result describes, and then in others. Only a verdict that they all share is given.
//
// A search, such as for the fewest nodes to add, makes many such simulations on one fork.
package simulation

import (
	"context"

	"github.com/berth-sched/berth/engine"
	"github.com/berth-sched/berth/engine/internal/object"
)

// Run simulates req on a new fork of live, which it leaves as it is.
func Run(ctx context.Context, live *engine.Engine, req Request) (*Result, error) {
	if err := req.Check(); err != nil {
		return nil, err
	}
	return RunInPlace(ctx, live.Fork(), req)
}

// RunInPlace simulates req by changing fork, which nothing else may use meanwhile.
func RunInPlace(ctx context.Context, fork *engine.Engine, req Request) (*Result, error) {
	if req.Profiles == nil {
		req.Profiles = func(string) (*engine.Profile, error) { return engine.DefaultProfile(), nil }
	}
	if err := req.Check(); err != nil {
		return nil, err
	}
	base, err := newBase(ctx, fork, &req)
	if err != nil {
		return nil, err
	}
	if find := req.searches(); len(find) > 0 {
		return find[0](ctx, &search{base: base, request: req})
	}
	usual, err := base.playUsual(ctx, &req)
	if err != nil {
		return nil, err
	}
	return usual.conclude(ctx)
}

// playUsual finishes the setup of a base, and plays req in the usual order.
func (w *world) playUsual(ctx context.Context, req *Request) (*run, error) {
	if err := w.changeNodes(ctx, req); err != nil {
		return nil, err
	}
	usual := w.newRun(req, &order{})
	usual.reports = true
	var competitors []*object.Pod
	if req.Pending {
		competitors = w.pods.pending
	}
	return usual, usual.play(ctx, competitors)
}

// conclude describes the usual run, and judges it.
func (r *run) conclude(ctx context.Context) (*Result, error) {
	result, err := r.result(ctx)
	if err != nil {
		return nil, err
	}
	if r.request.Inspect != nil {
		if err := r.request.Inspect(ctx, r.engine); err != nil {
			return nil, err
		}
	}
	if err := r.judge(ctx, result); err != nil {
		return nil, err
	}
	return result, nil
}
