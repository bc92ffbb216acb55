// Package simulation asks "what if?" of a copy of the cluster. The engine makes
// every decision; this package stands in for the controllers around a scheduler.
//
// A cluster's controllers, scheduler and kubelets act in no fixed order, and its scheduler breaks
// ties at random. So a request is played through once in the usual order, which is what the
// result describes, and then in others. Only a verdict that they all share is given.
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
	if err := req.Manifests.checkUpdates(fork); err != nil {
		return nil, err
	}
	w := newWorld(fork)
	w.unjudged = req.gaps(fork)
	if err := w.setUp(ctx, &req); err != nil {
		return nil, err
	}
	w.finishDeletions()
	w.shortfalls = w.findShortfalls()

	usual := w.newRun(&req, &order{})
	usual.reports = true
	var competitors []*object.Pod
	if req.Pending {
		competitors = w.pods.pending
	}
	if err := usual.play(ctx, competitors); err != nil {
		return nil, err
	}
	result, err := usual.result(ctx)
	if err != nil {
		return nil, err
	}
	if err := usual.judge(ctx, result); err != nil {
		return nil, err
	}
	return result, nil
}
