package main

import (
	"context"
	"math"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/status"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"

	berthv1 "github.com/berth-sched/berth/proto/berth/v1"
)

// defaultPatience is how long a busy service is retried without --request-timeout.
const defaultPatience = 5 * time.Minute

// passingReasons are those with which a service turns a call away before it answers any of it.
var passingReasons = sets.New("OVERLOADED", "CACHE_NOT_SYNCED", "SHUTTING_DOWN")

func isBusy(err error) bool {
	for _, detail := range status.Convert(err).Details() {
		if info, ok := detail.(*errdetails.ErrorInfo); ok && passingReasons.Has(info.GetReason()) {
			return true
		}
	}
	return false
}

// whileBusy asks again, with backoff, until the service takes the question or patience runs
// out. It then returns the service's last refusal, which says more than a timeout would.
func (q question) whileBusy(c *console, patience time.Duration) question {
	return func(ctx context.Context, client berthv1.DecisionServiceClient) error {
		backoff := wait.Backoff{
			Duration: 100 * time.Millisecond, Factor: 2, Jitter: 1, Cap: 2 * time.Second, Steps: math.MaxInt32,
		}
		waiting, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		for {
			err := q(ctx, client)
			if !isBusy(err) {
				return err
			}
			c.progress("The service is busy; trying again...")
			select {
			case <-time.After(backoff.Step()):
			case <-waiting.Done():
				return err
			}
		}
	}
}
