package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	berthv1 "github.com/berth-sched/berth/proto/berth/v1"
	"github.com/berth-sched/berth/test/bench/contestant"
	"github.com/berth-sched/berth/test/bench/report"
	"github.com/berth-sched/berth/test/bench/workload"
)

const (
	// cycleInterval paces the scheduler a little above the rate at which an API server binds.
	cycleInterval = 2 * time.Millisecond
	// openAssumptions is how many of its pods are assumed at a time.
	openAssumptions = 100
)

// checkFlood times a scheduler's cycles, first alone and then among the heaviest reads.
func checkFlood(ctx context.Context, _ []contestant.Contestant) error {
	w, err := scaled("varied")
	if err != nil {
		return err
	}
	cluster := w.Build()
	return withRig(ctx, cluster, func(r *rig) error {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		s, err := openScheduler(ctx, r.client, cluster.Pending)
		if err != nil {
			return err
		}
		if _, err := s.p99(ctx, elapsed(*duration/3)); err != nil { // warms both sides up
			return err
		}
		quiet, err := s.p99(ctx, elapsed(3**duration))
		if err != nil {
			return err
		}
		awaitProfile := r.berth.Profile(ctx, *serviceProfile)
		flooded, answers, err := r.floodedP99(ctx, s, cluster)
		if err := errors.Join(err, awaitProfile()); err != nil {
			return err
		}
		work := fmt.Sprintf("p99 of the stream's cycles during a flood of %s of the heaviest reads",
			report.Number(float64(answers)))
		row{
			work: work, against: "no reads",
			baseline: float64(quiet), berth: float64(flooded), unit: nanoseconds, atMost: 2,
		}.print()
		return compareWithFloodElsewhere(ctx, cluster, s, flooded)
	})
}

// compareWithFloodElsewhere floods another replica, which shares only the machine with the
// stream's. That tells the cost of busy processors from what the service itself adds.
func compareWithFloodElsewhere(ctx context.Context, cluster *workload.Cluster, s *pacedScheduler, flooded time.Duration) error {
	return withRig(ctx, cluster, func(other *rig) error {
		elsewhere, _, err := other.floodedP99(ctx, s, cluster)
		if err == nil {
			row{
				work: "The same p99", against: "that flood on another replica",
				baseline: float64(elsewhere), berth: float64(flooded), unit: nanoseconds, atMost: 2,
			}.print()
		}
		return err
	})
}

func elapsed(length time.Duration) func() bool {
	start := time.Now()
	return func() bool { return time.Since(start) >= length }
}

// floodedP99 runs cycles for as long as the flood lasts, and counts the flood's answers.
func (r *rig) floodedP99(
	ctx context.Context, s *pacedScheduler, cluster *workload.Cluster,
) (p99 time.Duration, answers int64, err error) {
	spec := floodSpec{Address: r.berth.Address, Length: 3 * *duration, Scale: *scale, Pending: len(cluster.Pending)}
	for _, node := range cluster.Nodes {
		spec.Nodes = append(spec.Nodes, node.Name)
	}
	var over atomic.Bool
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() (err error) {
		defer over.Store(true)
		answers, err = flooder.Call(ctx, spec)
		return err
	})
	group.Go(func() (err error) {
		p99, err = s.p99(ctx, over.Load)
		return err
	})
	err = group.Wait()
	return p99, answers, err
}

// pacedScheduler plays a scheduler that places a pod, assumes it, and forgets an older one.
type pacedScheduler struct {
	stream berthv1.DecisionService_ScheduleClient
	pods   []*corev1.Pod
	cycles int
	// assumed holds the open assumptions, oldest first, and changes what the next request reports.
	assumed []types.UID
	changes []*berthv1.Change
}

func openScheduler(ctx context.Context, client berthv1.DecisionServiceClient, pods []*corev1.Pod) (*pacedScheduler, error) {
	stream, err := client.Schedule(ctx)
	if err != nil {
		return nil, err
	}
	s := &pacedScheduler{stream: stream, pods: pods}
	_, err = s.exchange(&berthv1.ScheduleRequest{Call: &berthv1.ScheduleRequest_Hello{Hello: &berthv1.Hello{}}})
	return s, err
}

func (s *pacedScheduler) exchange(req *berthv1.ScheduleRequest) (*berthv1.ScheduleResponse, error) {
	req.Id = uint64(s.cycles + 1)
	_ = s.stream.Send(req) // Recv reports why it failed
	resp, err := s.stream.Recv()
	for resp.GetWakeUp() != nil {
		resp, err = s.stream.Recv()
	}
	if err != nil {
		return nil, fmt.Errorf("the stream ended: %w", err)
	}
	if failure := resp.GetFailure(); failure != nil {
		return nil, errors.New(failure.GetMessage())
	}
	return resp, nil
}

func (s *pacedScheduler) cycle() error {
	pod := s.pods[s.cycles%len(s.pods)]
	s.cycles++
	ref := podRef(pod.Name)
	resp, err := s.exchange(&berthv1.ScheduleRequest{
		Changes: s.changes,
		Call:    &berthv1.ScheduleRequest_Place{Place: &berthv1.PlaceRequest{Pod: ref}},
	})
	if err != nil {
		return err
	}
	node := resp.GetPlace().GetNode()
	if node == "" {
		return fmt.Errorf("pod %s got no node: %s", pod.Name, resp.GetPlace().GetSummary())
	}
	s.changes = []*berthv1.Change{{Kind: &berthv1.Change_Assume{Assume: &berthv1.Assumption{Pod: ref, Node: node}}}}
	s.assumed = append(s.assumed, pod.UID)
	if len(s.assumed) > min(openAssumptions, len(s.pods)/2) {
		s.changes = append(s.changes, &berthv1.Change{Kind: &berthv1.Change_Forget{Forget: string(s.assumed[0])}})
		s.assumed = s.assumed[1:]
	}
	return nil
}

// p99 runs cycles until done. Every one must place its pod.
func (s *pacedScheduler) p99(ctx context.Context, done func() bool) (time.Duration, error) {
	var times []time.Duration
	ticks := time.Tick(cycleInterval)
	for len(times) == 0 || !done() {
		select {
		case <-ticks:
		case <-ctx.Done():
			return 0, ctx.Err()
		}
		start := time.Now()
		if err := s.cycle(); err != nil {
			return 0, err
		}
		times = append(times, time.Since(start))
	}
	slices.Sort(times)
	return times[len(times)*99/100], nil
}
