package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"

	berthv1 "github.com/berth-sched/berth/proto/berth/v1"
	"github.com/berth-sched/berth/test/bench/contestant"
	"github.com/berth-sched/berth/test/bench/report"
	"github.com/berth-sched/berth/test/bench/workload"
)

// measure is a figure that may grow with the cluster, but no faster.
type measure struct {
	what string
	unit func(float64) string
	take func(context.Context, *rig, *workload.Cluster) (float64, error)
}

func timed(what string, take func(*rig, context.Context, *workload.Cluster) (time.Duration, error)) measure {
	return measure{what, nanoseconds, func(ctx context.Context, r *rig, cluster *workload.Cluster) (float64, error) {
		took, err := take(r, ctx, cluster)
		return float64(took), err
	}}
}

var (
	startup = measure{"Start to `SERVING`", nanoseconds, func(_ context.Context, r *rig, _ *workload.Cluster) (float64, error) {
		return float64(r.startup), nil
	}}
	memory = measure{"Resident memory", bytesInMiB, func(_ context.Context, r *rig, _ *workload.Cluster) (float64, error) {
		held, err := footprintOf(r.berth.PID(), r.startup)
		return held.resident, err
	}}
)

func checkTenfold(ctx context.Context, _ []contestant.Contestant) error {
	w, err := scaled("spread")
	if err != nil {
		return err
	}
	return compareSizes(ctx, w, 10, "nodes", startup, memory, timed("`Score`", (*rig).meanScore))
}

func checkMillion(ctx context.Context, _ []contestant.Contestant) error {
	w, err := scaled("spread", func(w *workload.Workload) {
		w.Nodes = 50_000
		w.PodsPerNode = 0
	})
	if err != nil {
		return err
	}
	w.Pending = requestedPods
	return compareSizes(ctx, w, 20, "nodes without pods", startup, memory,
		timed("The first `Score` of a shape", (*rig).meanScore),
		timed("A later `Score`", (*rig).meanScore),
		timed("`Score` once a node has joined", (*rig).scoreAfterNewNode),
		timed("`Explain`", (*rig).explainOversized),
		timed("The stream's cycle", (*rig).meanCycle),
		timed("A first simulation and its fork", (*rig).firstSimulation),
	)
}

// compareSizes compares the service with itself, on w and on factor times its nodes. It takes the measures in order.
func compareSizes(ctx context.Context, w workload.Workload, factor int, noun string, measures ...measure) error {
	larger := w
	larger.Nodes *= factor
	var figures [2][]float64
	for size, w := range []workload.Workload{w, larger} {
		cluster := w.Build()
		err := withRig(ctx, cluster, func(r *rig) error {
			for _, m := range measures {
				figure, err := m.take(ctx, r, cluster)
				if err != nil {
					return fmt.Errorf("%s at %d nodes: %w", m.what, w.Nodes, err)
				}
				figures[size] = append(figures[size], figure)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	for i, m := range measures {
		row{
			work:     fmt.Sprintf("%s at %s %s", m.what, report.Number(float64(larger.Nodes)), noun),
			against:  report.Number(float64(w.Nodes)) + " nodes",
			baseline: figures[0][i], berth: figures[1][i], unit: m.unit, atMost: float64(factor),
		}.print()
	}
	return nil
}

func (r *rig) meanScore(ctx context.Context, cluster *workload.Cluster) (time.Duration, error) {
	return r.scoreEach(ctx, cluster.Pending, cluster.Expected)
}

// scoreAfterNewNode times the call that has to bring its views up to date with a node.
func (r *rig) scoreAfterNewNode(ctx context.Context, cluster *workload.Cluster) (time.Duration, error) {
	const joining = 11
	var total time.Duration
	for i := range joining {
		node := newNodeLike(cluster.Nodes[0], fmt.Sprint("new-node-", i))
		if err := r.api.Apply(watch.Added, node); err != nil {
			return 0, err
		}
		err := wait.PollUntilContextTimeout(ctx, time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
			start := time.Now()
			req := &berthv1.ScoreRequest{Pod: podRef(cluster.Pending[0].Name), Nodes: []string{node.Name}}
			_, err := r.client.Score(ctx, req)
			if status.Code(err) == codes.NotFound {
				return false, nil
			}
			total += time.Since(start)
			return true, err
		})
		if err != nil {
			return 0, err
		}
	}
	return total / joining, nil
}

// explainOversized asks about a pod that every node rejects, and whose fix is a new node.
func (r *rig) explainOversized(ctx context.Context, cluster *workload.Cluster) (time.Duration, error) {
	pod := cluster.Pending[0].DeepCopy()
	pod.Name = "oversized"
	pod.Spec.Containers[0].Resources.Requests[corev1.ResourceCPU] = resource.MustParse("1000")
	req := &berthv1.ExplainRequest{Pod: encodedPod(pod)}
	return medianTime(func() error {
		resp, err := r.client.Explain(ctx, req)
		if err == nil && len(resp.GetExplanation().GetMisses()) == 0 {
			return errors.New(resp.GetExplanation().GetHeadline())
		}
		return err
	})
}

func (r *rig) meanCycle(ctx context.Context, cluster *workload.Cluster) (time.Duration, error) {
	const cycles = 200
	ctx, closeStream := context.WithCancel(ctx)
	defer closeStream()
	s, err := openScheduler(ctx, r.client, cluster.Pending)
	if err != nil {
		return 0, err
	}
	start := time.Now()
	for range cycles {
		if err := s.cycle(); err != nil {
			return 0, err
		}
	}
	return time.Since(start) / cycles, nil
}

func (r *rig) firstSimulation(ctx context.Context, _ *workload.Cluster) (time.Duration, error) {
	req, err := replicasRequest(1)
	if err != nil {
		return 0, err
	}
	start := time.Now()
	_, err = simulate(ctx, r.client, req)
	return time.Since(start), err
}
