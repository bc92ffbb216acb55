package main

import (
	"context"
	"fmt"
	"time"

	"google.golang.org/protobuf/encoding/protojson"

	berthv1 "github.com/berth-sched/berth/proto/berth/v1"
	"github.com/berth-sched/berth/test/bench/contestant"
	"github.com/berth-sched/berth/test/bench/report"
	"github.com/berth-sched/berth/test/bench/workload"
)

// podsReplacedBetween is how many running pods are replaced before each later simulation.
const podsReplacedBetween = 100

// checkSecondSimulation times simulations of one pod, which cost only what every
// simulation does. The first builds a fork, and the later ones catch it up.
func checkSecondSimulation(ctx context.Context, _ []contestant.Contestant) error {
	w, err := scaled("varied", func(w *workload.Workload) {
		w.PodsPerNode = 30
		w.Pending = 0
	})
	if err != nil {
		return err
	}
	req, err := replicasRequest(1)
	if err != nil {
		return err
	}
	cluster := w.Build()
	return withRig(ctx, cluster, func(r *rig) error {
		events := &churn{rig: r, pods: cluster.Running}
		times := make([]time.Duration, 12)
		for i := range times {
			if err := events.replace(podsReplacedBetween); err != nil {
				return err
			}
			if err := events.awaitApplied(ctx, time.Minute); err != nil {
				return err
			}
			start := time.Now()
			if _, err := simulate(ctx, r.client, req); err != nil {
				return err
			}
			times[i] = time.Since(start)
		}
		row{
			work: "A second simulation, at its fixed cost", against: "the first",
			baseline: float64(times[0]), berth: float64(report.Median(times[1:])), unit: nanoseconds, atMost: 0.1,
		}.print()
		return nil
	})
}

// replicasRequest asks where that many small pods would go.
func replicasRequest(replicas int) (*berthv1.SimulateRequest, error) {
	req := &berthv1.SimulateRequest{}
	err := protojson.Unmarshal([]byte(`{"manifests": {"objects": [{
		"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "simulated"},
		"spec": {"containers": [{"name": "app", "image": "app", "resources": {"requests": {"cpu": "10m"}}}]}
	}]}}`), req)
	req.Replicas = new(int32(replicas))
	return req, err
}

// simulate fails unless every replica is placed.
func simulate(
	ctx context.Context, client berthv1.DecisionServiceClient, req *berthv1.SimulateRequest,
) (*berthv1.Simulation, error) {
	stream, err := client.Simulate(ctx, req)
	if err != nil {
		return nil, err
	}
	for {
		resp, err := stream.Recv()
		if err != nil {
			return nil, err
		}
		result := resp.GetResult()
		if result == nil {
			continue
		}
		if result.GetPlaced() != req.GetReplicas() {
			return nil, fmt.Errorf("%d of %d replicas were placed", result.GetPlaced(), req.GetReplicas())
		}
		return result, nil
	}
}
