package workload_test

import (
	"slices"
	"testing"

	"github.com/berth-sched/berth/engine"
	"github.com/berth-sched/berth/test/bench/workload"
)

// BenchmarkEngine times the engine alone, for profiling. Each iteration places a
// pod and assumes it, and forgets the oldest once half of them are placed.
func BenchmarkEngine(b *testing.B) {
	profiles, err := engine.NewProfiles(nil, engine.ProfileOptions{})
	if err != nil {
		b.Fatal(err)
	}
	for _, w := range slices.Concat(workload.Targeted, workload.Untuned) {
		b.Run(w.Name, func(b *testing.B) {
			e, pods := load(w.Build())
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				pod := pods[i%len(pods)]
				placement, err := e.Place(b.Context(), engine.Query{Pod: pod, Profile: profiles["default-scheduler"]})
				if err != nil {
					b.Fatal(err)
				}
				if placement.Node != "" {
					e.Simulator().Assume(pod, placement.Node, placement.Volumes, placement.Devices...)
				}
				e.Simulator().Forget(pods[(i+len(pods)/2)%len(pods)].UID)
			}
		})
	}
}

func load(c *workload.Cluster) (*engine.Engine, []*engine.PendingPod) {
	e := engine.New()
	for _, node := range c.Nodes {
		e.Put(engine.NewRecord(node))
	}
	for _, object := range c.Others {
		e.Put(engine.NewRecord(object))
	}
	for _, pod := range c.Running {
		e.Put(engine.NewRecord(pod))
	}
	pods := make([]*engine.PendingPod, len(c.Pending))
	for i, pod := range c.Pending {
		pods[i] = engine.NewPendingPod(pod)
	}
	return e, pods
}
