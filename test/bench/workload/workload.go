// Package workload generates the clusters and pending pods that the benchmarks
// share. Generation is deterministic, so separate processes build equal clusters.
package workload

import (
	"fmt"
	"slices"
	"strings"
)

// Workload is one cluster with pods waiting to be scheduled.
type Workload struct {
	Name string
	// Nodes and Pending count the nodes and the pending pods.
	Nodes, Pending int
	// PodsPerNode counts the running pods.
	PodsPerNode int
	// Churn asks the harness to undo each placement shortly after it is made.
	Churn bool

	// shape turns the plain cluster into this workload's.
	shape func(*Cluster)
}

func standard(name string, shape func(*Cluster)) Workload {
	return Workload{Name: name, Nodes: 5000, Pending: 5000, PodsPerNode: 10, shape: shape}
}

func (w Workload) sized(nodes, pending int) Workload {
	w.Nodes, w.Pending = nodes, pending
	return w
}

// Targeted are the workloads that have a speed target of their own.
var Targeted = []Workload{
	standard("local-pv", localVolumes),
	standard("csi-capacity", provisioned(1)),
	standard("no-fit", oversized),
	standard("csi-bound", boundVolumes),
	standard("preferred-affinity", preferredAffinity),
	standard("spread", spread),
	standard("anti-affinity", antiAffinity),
	standard("varied", requestsOnly),
	standard("identical", identical),
	standard("preemption", nearlyFull).sized(5000, 400),
	standard("preemption-budgets", budgeted).sized(5000, 400),
	standard("preemption-spread", budgetedAndSpread).sized(5000, 400),
	standard("gpu", gpus),
	standard("gpu-full", gpusAllTaken),
	standard("gpu-partitions", gpuPartitions),
}

// Untuned are the workloads that show whether the speed carries beyond Targeted.
var Untuned = []Workload{
	standard("many-shapes", manyShapes),
	standard("new-selectors", newSelectors).sized(5000, 500),
	standard("three-claims", provisioned(3)),
	standard("mixed-volumes", mixedVolumes),
	standard("realistic", realistic),
	{Name: "churn", Nodes: 5000, Pending: 5000, PodsPerNode: 10, Churn: true, shape: requestsOnly},
	standard("10-nodes", requestsOnly).sized(10, 500),
	standard("100-nodes", requestsOnly).sized(100, 5000),
	standard("50000-nodes", requestsOnly).sized(50000, 5000),
}

// Named returns the workload of that name.
func Named(name string) (Workload, error) {
	var names []string
	for _, w := range slices.Concat(Targeted, Untuned, []Workload{Release}) {
		if w.Name == name {
			return w, nil
		}
		names = append(names, w.Name)
	}
	return Workload{}, fmt.Errorf("unknown workload %q: choose from %s", name, strings.Join(names, ", "))
}

// Select resolves a comma-separated list of workload names, in which
// "targeted" and "untuned" stand for those sets.
func Select(list string) ([]Workload, error) {
	var selected []Workload
	for name := range strings.SplitSeq(list, ",") {
		switch name {
		case "targeted":
			selected = append(selected, Targeted...)
		case "untuned":
			selected = append(selected, Untuned...)
		default:
			w, err := Named(name)
			if err != nil {
				return nil, err
			}
			selected = append(selected, w)
		}
	}
	return selected, nil
}

// Scaled multiplies the nodes and pending pods. Neither shrinks below one for
// each pending app, so that every app still appears and fits.
func (w Workload) Scaled(factor float64) Workload {
	scale := func(n int) int { return max(min(n, pendingApps), int(float64(n)*factor)) }
	return w.sized(scale(w.Nodes), scale(w.Pending))
}

// Build generates the workload's objects.
func (w Workload) Build() *Cluster {
	c := plainCluster(w)
	w.shape(c)
	return c
}
