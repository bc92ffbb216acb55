package simulation

import (
	"context"
	"errors"
	"fmt"
	"slices"
)

// search answers a question by trials, each an ordinary simulation that is then undone.
type search struct {
	base    *world
	request Request
	// trials counts those that have ended, and total those that are planned, if that is known.
	trials, total int
	// spent counts the pods and nodes of all trials. Searches are bounded by it, not by time, so that answers repeat.
	spent int
}

type searchFunc func(context.Context, *search) (*Result, error)

// searches returns those that req asks for.
func (req *Request) searches() (found []searchFunc) {
	if slices.ContainsFunc(req.AddNodes, func(copies Copies) bool { return copies.Auto }) {
		found = append(found, findFewestNodes)
	}
	if req.DrainEach != "" {
		found = append(found, tryEachValue)
	}
	if req.RemoveEach != "" {
		found = append(found, tryEachValue)
	}
	if req.Shrink {
		found = append(found, shrink)
	}
	if req.MaxReplicas {
		found = append(found, findMaxReplicas)
	}
	return found
}

func (req *Request) checkSearch() error {
	for _, copies := range req.AddNodes {
		if copies.Count < 0 || copies.Auto && copies.Count > 0 {
			return fmt.Errorf("%w: a count of nodes must not be negative, nor be given with auto", ErrRequest)
		}
	}
	switch {
	case len(req.searches()) > 1:
		return fmt.Errorf("%w more than one search at a time", ErrRequest)
	case req.MaxReplicas && req.Replicas != nil:
		return fmt.Errorf("%w both a number of replicas and the most that fit", ErrRequest)
	case req.MaxReplicas && !slices.ContainsFunc(req.Manifests.workloads, (*workload).scales):
		return fmt.Errorf("%w the most replicas: no manifest has a number of replicas to set", ErrRequest)
	}
	return nil
}

// trialCost is what a trial costs besides its pods and nodes, in pods.
const trialCost = 10

// try plays req in the usual order, hands that run to use, and leaves the base as it was.
func (s *search) try(ctx context.Context, req *Request, use func(usual *run) error) error {
	w := s.base.branch()
	usual, err := w.playUsual(ctx, req)
	if errors.Is(err, errTooManyPods) {
		w.discard() // a search can go on with fewer
	}
	if err != nil {
		return err
	}
	if err := use(usual); err != nil {
		return err
	}
	w.discard()
	s.spent += usual.arrivals + usual.otherArrivals + len(w.added) + len(w.drained) + trialCost
	s.trials++
	if s.request.SearchProgress != nil {
		s.request.SearchProgress(s.trials, s.total)
	}
	return nil
}

// trial is what a search learns from one simulation.
type trial struct {
	// lack counts the pods that find no node or cannot be evicted, in the first order that has any. reason says why.
	lack   int
	reason string
	// result is set if the usual order lacks nothing.
	result *Result
}

// judgeTrial spares itself the result, and other orders, if the usual one fails.
func (r *run) judgeTrial(ctx context.Context) (t trial, err error) {
	t.lack = r.lack()
	if t.lack > 0 {
		t.reason, err = r.blocker(ctx)
		return t, err
	}
	t.result, err = r.result(ctx)
	if err != nil {
		return t, err
	}
	if err := r.judge(ctx, t.result); err != nil {
		return t, err
	}
	if r.dissent != nil {
		t.lack = r.dissent.lack()
		t.reason, err = r.doubt(ctx, t.result.Unjudged)
	}
	return t, err
}

// doubt says, in a sentence, why a run that has been judged has no certain verdict.
func (r *run) doubt(ctx context.Context, gaps []Unjudged) (string, error) {
	last := gaps[len(gaps)-1]
	if last.Cause != DependsOnOrder || r.dissent == nil || r.dissent.failure() == nil {
		return last.Reason, nil
	}
	// The run that came out otherwise is the last, and has not been undone.
	blocker, err := r.dissent.blocker(ctx)
	return "if pods arrive or ties fall otherwise, " + blocker, err
}

func (s *search) measure(ctx context.Context, req *Request) (t trial, err error) {
	err = s.try(ctx, req, func(usual *run) error {
		t, err = usual.judgeTrial(ctx)
		return err
	})
	return t, err
}

// report returns the ordinary simulation of a search's answer, which a trial may have made already.
func (s *search) report(ctx context.Context, req *Request, made *Result) (result *Result, err error) {
	if made != nil && req.Inspect == nil {
		return made, nil
	}
	err = s.try(ctx, req, func(usual *run) error {
		result, err = usual.conclude(ctx)
		return err
	})
	return result, err
}

// lack counts the pods that are missing or hold up the drain. It is zero exactly if there is no failure.
func (r *run) lack() (count int) {
	for _, g := range r.groups {
		count += g.unplaced()
	}
	for _, p := range r.drain.pods {
		if p.active() {
			count++
		}
	}
	return count
}

// blocker says, in a sentence, what the first failure of the run is.
func (r *run) blocker(ctx context.Context) (string, error) {
	g := r.failure()
	if g.unplaced() == 0 {
		blocked := r.blockedEvictions()[0]
		return fmt.Sprintf("pod %s cannot be evicted: %s", blocked.Pod, blocked.Reason), nil
	}
	if refused := g.refusedPods(); len(refused) > 0 {
		refusal, err := r.refusalOf(ctx, refused[0], true, false)
		return fmt.Sprintf("pod %s: %s", refused[0].key(), refusal.Reason), err
	}
	if g.denial != nil {
		return fmt.Sprintf("pod %s/%s: %s", g.Namespace, g.denial.Pod, g.denial.Reason), nil
	}
	return fmt.Sprintf("%s stops with %d of %d pods", g.Ref, g.ready, g.controller.desired()), nil
}

// taking returns the request with more nodes to drain, or to remove.
func (req Request) taking(nodes []string, remove bool) *Request {
	if remove {
		req.RemoveNodes = slices.Concat(req.RemoveNodes, nodes)
	} else {
		req.DrainNodes = slices.Concat(req.DrainNodes, nodes)
	}
	return &req
}
