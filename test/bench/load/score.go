package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"google.golang.org/protobuf/encoding/protojson"
	corev1 "k8s.io/api/core/v1"

	berthv1 "github.com/berth-sched/berth/proto/berth/v1"
	"github.com/berth-sched/berth/test/bench/contestant"
	"github.com/berth-sched/berth/test/bench/trial"
	"github.com/berth-sched/berth/test/bench/workload"
)

// requestedPods is how many pending pods requests/score.json names.
const requestedPods = 50

// checkScore compares Score's rate with the health check's, which is the cost
// of gRPC and of ghz alone.
func checkScore(ctx context.Context, _ []contestant.Contestant) error {
	workloads, err := workload.Select(*workloadList)
	if err != nil {
		return err
	}
	for _, w := range workloads {
		cluster := w.Scaled(*scale).Build()
		if err := withRig(ctx, cluster, func(r *rig) error { return r.scoreRates(ctx, w.Name, cluster) }); err != nil {
			return fmt.Errorf("%s: %w", w.Name, err)
		}
	}
	return nil
}

func (r *rig) scoreRates(ctx context.Context, name string, cluster *workload.Cluster) error {
	// ghz does not read answers.
	if _, err := r.scoreEach(ctx, cluster.Pending[:requestedPods], cluster.Expected); err != nil {
		return err
	}
	health, err := r.ghz(ctx, healthMethod, healthRequest)
	if err != nil {
		return err
	}
	measure := func(work, requests string) error {
		score, err := r.ghz(ctx, scoreMethod, requests)
		if err == nil {
			row{work: work, against: "health check", baseline: health.Rate, berth: score.Rate, unit: callsPerSecond, atLeast: 0.5}.print()
		}
		return err
	}
	if name == "varied" {
		if err := measure("`Score`, a manifest", manifestRequest); err != nil {
			return err
		}
		encoded, err := protojson.Marshal(scoreRequestFor(cluster.Pending[0]))
		if err != nil {
			return err
		}
		if err := measure("`Score`, an encoded pod", string(encoded)); err != nil {
			return err
		}
	}
	return measure("`Score`, "+name, scoreRequests)
}

func scoreRequestFor(pod *corev1.Pod) *berthv1.ScoreRequest {
	return &berthv1.ScoreRequest{Pod: encodedPod(pod), Limit: 1}
}

// scoreEach sends the pods one after another and returns the mean time of a
// call. It fails unless exactly those that should be placed get a node.
func (r *rig) scoreEach(ctx context.Context, pods []*corev1.Pod, expected map[string]workload.Outcome) (time.Duration, error) {
	start := time.Now()
	for _, pod := range pods {
		answer, err := r.client.Score(ctx, scoreRequestFor(pod))
		if err != nil {
			return 0, err
		}
		if want := expected[pod.Name]; (len(answer.GetScores()) == 1) != (want == workload.Placed) {
			return 0, fmt.Errorf("pod %s should be %v: %s", pod.Name, want, answer.GetSummary())
		}
	}
	return time.Since(start) / time.Duration(len(pods)), nil
}

// checkNewShape times calls whose requests and selector the service has never
// seen, not even in a pending pod.
func checkNewShape(ctx context.Context, stock []contestant.Contestant) error {
	w, err := scaled("new-selectors")
	if err != nil {
		return err
	}
	var fastest time.Duration
	for _, c := range stock {
		result, err := trial.Isolated.Call(ctx, trial.Trial{Workload: w.Name, Scale: *scale, Contestant: c, TimeBox: *duration, CPUProfile: *cpuProfile})
		if err != nil {
			return err
		}
		if fastest == 0 || result.PerCycle() < fastest {
			fastest = result.PerCycle()
		}
	}
	cluster := w.Build()
	unseen := cluster.Pending
	cluster.Pending = nil
	return withRig(ctx, cluster, func(r *rig) error {
		awaitProfile := r.berth.Profile(ctx, *serviceProfile)
		perCall, err := r.scoreEach(ctx, unseen, nil)
		if err := errors.Join(err, awaitProfile()); err != nil {
			return err
		}
		row{
			work: "`Score`, a new shape and selector", against: "stock's cycle",
			baseline: float64(fastest), berth: float64(perCall), unit: nanoseconds, atMost: 1,
		}.print()
		return nil
	})
}
