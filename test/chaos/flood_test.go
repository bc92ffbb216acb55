package chaos

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	corev1 "k8s.io/api/core/v1"

	berthv1 "github.com/berth-sched/berth/proto/berth/v1"
	"github.com/berth-sched/berth/test/testbed"
)

// clientsPerRead is more than may simulate at once, and makes far more calls than there are processors.
const clientsPerRead = 4

type read func(context.Context, berthv1.DecisionServiceClient) error

// reads run on the live state or on forks. Advice and simulations change what they run on.
var reads = map[string]read{
	"Filter": func(ctx context.Context, c berthv1.DecisionServiceClient) error {
		return errorOf(c.Filter(ctx, &berthv1.FilterRequest{Pod: encodedPod(store, 0)}))
	},
	"Score": func(ctx context.Context, c berthv1.DecisionServiceClient) error {
		return errorOf(c.Score(ctx, &berthv1.ScoreRequest{Pod: encodedPod(web, 0), Breakdown: true}))
	},
	"Preempt": func(ctx context.Context, c berthv1.DecisionServiceClient) error {
		return errorOf(c.Preempt(ctx, &berthv1.PreemptRequest{Pod: encodedPod(heavy, urgent.Value)}))
	},
	"Explain": func(ctx context.Context, c berthv1.DecisionServiceClient) error {
		return errorOf(c.Explain(ctx, &berthv1.ExplainRequest{Pod: encodedPod(heavy, 0)}))
	},
	"ListPending": func(ctx context.Context, c berthv1.DecisionServiceClient) error {
		return errorOf(c.ListPending(ctx, &berthv1.ListPendingRequest{}))
	},
	"MapNodes": func(ctx context.Context, c berthv1.DecisionServiceClient) error {
		return errorOf(c.MapNodes(ctx, &berthv1.MapNodesRequest{}))
	},
	"Simulate": func(ctx context.Context, c berthv1.DecisionServiceClient) error {
		// It can take seconds, so most are abandoned halfway.
		ctx, cancel := context.WithTimeout(ctx, 500*time.Millisecond)
		defer cancel()
		err := drain(c.Simulate(ctx, &berthv1.SimulateRequest{DrainEach: corev1.LabelTopologyZone}))
		if status.Code(err) == codes.DeadlineExceeded {
			return nil
		}
		return err
	},
	"Snapshot": func(ctx context.Context, c berthv1.DecisionServiceClient) error {
		return drain(c.Snapshot(ctx, &berthv1.SnapshotRequest{}))
	},
}

func errorOf[T any](_ T, err error) error { return err }

func drain[T any](stream grpc.ServerStreamingClient[T], err error) error {
	for err == nil {
		_, err = stream.Recv()
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

var errStreamLeft = errors.New("the leader left its stream during a flood of reads")

// flood fails if the replica ends a stream. The leader leaves one that has been slow once, which a
// busy machine can cause too. So that only repeats the flood, unless it happens each time.
func (s *saboteur) flood(ctx context.Context) (err error) {
	const tries = 3
	for range tries {
		err = s.floodOnce(ctx)
		if !errors.Is(err, errStreamLeft) {
			break
		}
		s.totals["floods repeated because the leader left its stream"]++
	}
	return err
}

func (s *saboteur) floodOnce(ctx context.Context) error {
	if err := s.awaitSoundStream(ctx); err != nil {
		return fmt.Errorf("before a flood of reads: %w", err)
	}
	active, _ := s.serving()
	before := active.endpoint.seen()
	err := s.readWhileServiceDecides(ctx, active)
	switch after := active.endpoint.seen(); {
	case after.ended > before.ended:
		return errors.Join(fmt.Errorf("a flood of reads ended a stream of the replica that logs to %s", active.service.Log), err)
	case err == nil && after.left > before.left:
		return errStreamLeft
	}
	return err
}

// awaitSoundStream waits out what is left of earlier faults, which may still cost a stream.
func (s *saboteur) awaitSoundStream(ctx context.Context) error {
	for _, replica := range s.replicas {
		replica.watch.heal()
		if err := testbed.Eventually(ctx, replica.watching); err != nil {
			return err
		}
	}
	return s.awaitServiceDecisions(ctx)
}

// readWhileServiceDecides goes on for a while, and until each read has been answered and pods have been decided.
func (s *saboteur) readWhileServiceDecides(ctx context.Context, r *replica) error {
	client, closeClient, err := r.dial()
	if err != nil {
		return err
	}
	defer closeClient()

	var over atomic.Bool
	var answers atomic.Int64
	var clients errgroup.Group
	for name, read := range reads {
		var answered atomic.Bool
		for range clientsPerRead {
			clients.Go(func() error {
				for !over.Load() || !answered.Load() {
					switch err := read(ctx, client); status.Code(err) {
					case codes.OK:
						answered.Store(true)
						answers.Add(1)
					case codes.ResourceExhausted:
						time.Sleep(50 * time.Millisecond)
					default:
						return fmt.Errorf("%s in a flood of reads: %w", name, err)
					}
				}
				return nil
			})
		}
	}
	least := time.After(s.between(300*time.Millisecond, time.Second))
	err = s.awaitServiceDecisions(ctx)
	<-least
	over.Store(true)
	err = errors.Join(err, clients.Wait())
	s.totals["reads in floods"] += answers.Load()
	return err
}
