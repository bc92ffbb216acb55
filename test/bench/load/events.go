package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"

	berthv1 "github.com/berth-sched/berth/proto/berth/v1"
	"github.com/berth-sched/berth/test/bench/contestant"
	"github.com/berth-sched/berth/test/bench/report"
)

const eventsPerSecond = 2000

// checkEvents runs a workload with no per-selector state and one with much.
func checkEvents(ctx context.Context, _ []contestant.Contestant) error {
	for _, name := range []string{"varied", "spread"} {
		w, err := scaled(name)
		if err != nil {
			return err
		}
		cluster := w.Build()
		err = withRig(ctx, cluster, func(r *rig) error {
			quiet, err := r.scoreP99(ctx)
			if err != nil {
				return err
			}
			busy, err := r.busyP99(ctx, &churn{rig: r, pods: cluster.Running})
			if err != nil {
				return err
			}
			work := fmt.Sprintf("p99 of `Score` under %s pod events/s, %s", report.Number(eventsPerSecond), name)
			row{work: work, against: "no events", baseline: float64(quiet), berth: float64(busy), unit: nanoseconds, atMost: 2}.print()
			return nil
		})
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return nil
}

func (r *rig) busyP99(ctx context.Context, c *churn) (time.Duration, error) {
	stop, stopped := make(chan struct{}), make(chan error)
	go func() { stopped <- c.pace(stop) }()
	p99, err := r.scoreP99(ctx)
	close(stop)
	// A service that put events off would keep its latency, so it gets little time to catch up.
	return p99, errors.Join(err, <-stopped, c.awaitApplied(ctx, time.Second))
}

// churn replaces running pods, in turn, by equal ones with new names. Each
// replacement is two events.
type churn struct {
	rig      *rig
	pods     []*corev1.Pod
	replaced int
}

func (c *churn) replace(count int) error {
	for range count {
		pod := c.pods[c.replaced%len(c.pods)]
		if err := c.rig.api.Apply(watch.Deleted, pod); err != nil {
			return err
		}
		c.replaced++
		pod.Name = c.newest()
		pod.UID = types.UID(pod.Name)
		if err := c.rig.api.Apply(watch.Added, pod); err != nil {
			return err
		}
	}
	return nil
}

func (c *churn) newest() string { return fmt.Sprintf("replacement-%d", c.replaced) }

// pace sends eventsPerSecond until stop closes, making up for any late tick.
func (c *churn) pace(stop <-chan struct{}) error {
	start, ticks := time.Now(), time.Tick(5*time.Millisecond)
	for {
		select {
		case <-stop:
			return nil
		case <-ticks:
			due := int(time.Since(start).Seconds() * eventsPerSecond / 2)
			if err := c.replace(due - c.replaced); err != nil {
				return err
			}
		}
	}
}

// awaitApplied waits until the service knows the newest pod.
func (c *churn) awaitApplied(ctx context.Context, limit time.Duration) error {
	err := wait.PollUntilContextTimeout(ctx, 20*time.Millisecond, limit, true, func(ctx context.Context) (bool, error) {
		_, err := c.rig.client.Score(ctx, &berthv1.ScoreRequest{Pod: podRef(c.newest()), Limit: 1})
		if status.Code(err) == codes.NotFound {
			return false, nil
		}
		return true, err
	})
	if err != nil {
		return fmt.Errorf("waiting %v for the service to apply the last event: %w", limit, err)
	}
	return nil
}
