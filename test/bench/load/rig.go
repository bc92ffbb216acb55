package main

import (
	"context"
	"runtime/debug"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/kinds"
	berthv1 "github.com/berth-sched/berth/proto/berth/v1"
	"github.com/berth-sched/berth/test/bench/mockapi"
	"github.com/berth-sched/berth/test/bench/report"
	"github.com/berth-sched/berth/test/bench/service"
	"github.com/berth-sched/berth/test/bench/workload"
)

// rig is a service that watches a mock API server.
type rig struct {
	api     *mockapi.Server
	berth   *service.Process
	client  berthv1.DecisionServiceClient
	startup time.Duration
}

// withRig serves the cluster for as long as use runs.
func withRig(ctx context.Context, cluster *workload.Cluster, use func(*rig) error) error {
	api, err := mockapi.Start(cluster.Objects())
	if err != nil {
		return err
	}
	defer api.Close()
	berth, err := service.New(ctx, *bin)
	if err != nil {
		return err
	}
	// The harness's own collector must not run beside the service.
	debug.FreeOSMemory()
	start := time.Now()
	if err := berth.Watch(ctx, api.Config()); err != nil {
		return err
	}
	defer berth.Stop()
	return use(&rig{api: api, berth: berth, client: berthv1.NewDecisionServiceClient(berth.Conn), startup: time.Since(start)})
}

// scaled returns the named workload, sized by adjust and then by -scale.
func scaled(name string, adjust ...func(*workload.Workload)) (workload.Workload, error) {
	w, err := workload.Named(name)
	for _, change := range adjust {
		change(&w)
	}
	return w.Scaled(*scale), err
}

func podRef(name string) *berthv1.Pod {
	return &berthv1.Pod{Source: &berthv1.Pod_Ref{Ref: &berthv1.PodRef{Namespace: workload.Namespace, Name: name}}}
}

func encodedPod(pod *corev1.Pod) *berthv1.Pod {
	return &berthv1.Pod{Source: &berthv1.Pod_Encoded{Encoded: kinds.Marshal(pod)}}
}

// medianTime times work several times over.
func medianTime(work func() error) (time.Duration, error) {
	times := make([]time.Duration, 21)
	for i := range times {
		start := time.Now()
		if err := work(); err != nil {
			return 0, err
		}
		times[i] = time.Since(start)
	}
	return report.Median(times), nil
}
