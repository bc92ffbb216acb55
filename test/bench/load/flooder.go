package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/berth-sched/berth/internal/transport"
	berthv1 "github.com/berth-sched/berth/proto/berth/v1"
	"github.com/berth-sched/berth/test/bench/child"
)

const (
	// clientsPerCall keeps a call of each sort waiting while another runs.
	clientsPerCall = 2
	// floodCallTimeout is generous, since all the calls share the processors that the stream leaves.
	floodCallTimeout = 5 * time.Minute
)

// flooder is a program of its own, as readers are: a scheduler shares no heap or goroutines with them.
var flooder = child.Role[floodSpec, int64]{Name: "flood", Do: flood}

// floodSpec says where to flood, and what the calls need to know of the cluster.
type floodSpec struct {
	Address string
	Length  time.Duration
	Scale   float64
	Nodes   []string
	Pending int
}

// flood repeats the heaviest calls for spec.Length, and on until each sort has been answered.
func flood(ctx context.Context, spec floodSpec) (answers int64, err error) {
	calls, err := heaviestCalls(spec)
	if err != nil {
		return 0, err
	}
	conn, err := transport.ClientOptions{}.Dial(spec.Address, grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(1<<30)))
	if err != nil {
		return 0, err
	}
	client := berthv1.NewDecisionServiceClient(conn)

	ctx, stop := context.WithCancel(ctx)
	clients, ctx := errgroup.WithContext(ctx)
	for _, call := range calls {
		for range clientsPerCall {
			clients.Go(func() error { return call.repeat(ctx, client) })
		}
	}
	longEnough := elapsed(spec.Length)
	unanswered := func(call *heavyCall) bool { return call.answers.Load() == 0 }
	err = wait.PollUntilContextCancel(ctx, 100*time.Millisecond, false, func(context.Context) (bool, error) {
		return longEnough() && !slices.ContainsFunc(calls, unanswered), nil
	})
	stop()
	err = errors.Join(clients.Wait(), err, conn.Close())
	for _, call := range calls {
		answers += call.answers.Load()
	}
	return answers, err
}

// heavyCall is one sort of call in the flood.
type heavyCall struct {
	name string
	// make fails unless the service gives a full answer.
	make    func(context.Context, berthv1.DecisionServiceClient) error
	answers atomic.Int64
}

func (c *heavyCall) repeat(ctx context.Context, client berthv1.DecisionServiceClient) error {
	for {
		callCtx, cancel := context.WithTimeout(ctx, floodCallTimeout)
		err := c.make(callCtx, client)
		cancel()
		if ctx.Err() != nil {
			return nil //nolint:nilerr // The flood is over, which cut this call short.
		}
		if err != nil {
			return fmt.Errorf("%s: %w", c.name, err)
		}
		c.answers.Add(1)
	}
}
