package simulation

import (
	"context"
	"errors"
	"fmt"
	"slices"
)

// MaxReplicas is the answer to Request.MaxReplicas. If none fits, the result is that of one replica.
type MaxReplicas struct {
	Replicas int
	// Reason says what stops one more.
	Reason string
}

// replicaGrowth is large, since a trial places only the pods that fit.
const replicaGrowth = 16

// scales reports whether Request.Replicas applies to the workload.
func (w *workload) scales() bool { return w.Kind != kindDaemonSet && !w.derived }

// replicaSearch has a base for each trial, since the number of replicas is part of one.
type replicaSearch struct {
	*search
	tried map[int]trial
}

func findMaxReplicas(ctx context.Context, shared *search) (*Result, error) {
	s := &replicaSearch{search: shared, tried: map[int]trial{}}
	answer, err := s.find(ctx)
	if err != nil {
		return nil, err
	}
	reported := max(answer.Replicas, 1)
	req, err := s.rebase(ctx, reported)
	if err != nil {
		return nil, err
	}
	result, err := s.report(ctx, req, s.tried[reported].result)
	if err != nil {
		return nil, err
	}
	result.MaxReplicas = answer
	return result, nil
}

func (s *replicaSearch) find(ctx context.Context) (*MaxReplicas, error) {
	scaled, limit := s.limit()
	lackAt := func(replicas int) (int, error) { return s.lackAt(ctx, replicas) }
	good := 0
	for replicas := 1; good < limit; replicas = min(replicas*replicaGrowth, limit) {
		lack, err := lackAt(replicas)
		if err != nil {
			return nil, err
		}
		if lack > 0 {
			good, err = narrow(replicas, good, replicas-(lack+scaled-1)/scaled, lackAt)
			return &MaxReplicas{Replicas: good, Reason: s.tried[good+1].reason}, err
		}
		// A pod that is not modelled takes no room, so any number would seem to fit.
		gaps := s.tried[replicas].result.Unjudged
		if at := slices.IndexFunc(gaps, s.concernsManifest); at >= 0 {
			return &MaxReplicas{Reason: gaps[at].Reason}, nil
		}
		good = replicas
	}
	return &MaxReplicas{Replicas: good, Reason: fmt.Sprintf("a simulation places at most %d pods", MaxPods)}, nil
}

func (s *replicaSearch) concernsManifest(gap Unjudged) bool {
	_, applied := s.request.Manifests.positions[gap.Object]
	return applied && gap.Cause == NotModelled
}

// limit counts the workloads that scale, and says how many replicas of each one simulation can hold.
func (s *replicaSearch) limit() (scaled, replicas int) {
	room := MaxPods
	for _, load := range s.request.Manifests.workloads {
		if load.scales() {
			scaled++
		} else {
			room -= load.count(nil)
		}
	}
	return scaled, room / scaled
}

func (s *replicaSearch) lackAt(ctx context.Context, replicas int) (int, error) {
	req, err := s.rebase(ctx, replicas)
	if err != nil {
		return 0, err
	}
	t, err := s.measure(ctx, req)
	if errors.Is(err, errTooManyPods) && replicas > 1 {
		// Other pods count towards the limit too, so this trial was never made.
		t = trial{lack: 1, reason: err.Error()}
		err = nil
	}
	s.tried[replicas] = t
	return t.lack, err
}

// rebase returns the request for a number of replicas, and makes the base its own.
func (s *replicaSearch) rebase(ctx context.Context, replicas int) (_ *Request, err error) {
	req := s.request
	req.Replicas = new(int32(replicas))
	s.base.discard()
	s.base, err = newBase(ctx, s.base.engine, &req)
	return &req, err
}
