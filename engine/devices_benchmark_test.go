package engine

import (
	"fmt"
	"testing"
	"time"

	resourcev1 "k8s.io/api/resource/v1"

	"github.com/berth-sched/berth/internal/nvidia"
)

// BenchmarkDevices places pods with claims of their own on 5,000 nodes, and assumes them. It also
// reports the first decision, which finds every view and cache cold.
func BenchmarkDevices(b *testing.B) {
	const nodes, pods = 5000, 2000
	wholeGPUs := func(node string, i int) []Object {
		taken := []string{"gpu-0", "gpu-1", "gpu-2", "gpu-3", "gpu-4", "gpu-5"}[:2+i%5]
		return []Object{nvidia.WholeGPUs(node, 8, 40+40*(i%2)), holding(node, taken...)}
	}
	for _, row := range []struct {
		name    string
		devices func(node string, i int) []Object
		claim   func(name string, i int) *resourcev1.ResourceClaim
	}{
		{"gpu", wholeGPUs, func(name string, i int) *resourcev1.ResourceClaim {
			return claimFor(name, gpuRequest(int64(1+i%2), nvidia.MemoryAtLeast(40+40*(i/2%2))))
		}},
		{"gpu-full", wholeGPUs, func(name string, _ int) *resourcev1.ResourceClaim {
			return claimFor(name, gpuRequest(7, nvidia.MemoryAtLeast(80)))
		}},
		{"gpu-partitions", func(node string, i int) []Object {
			objects := []Object{holding(node, fmt.Sprint("gpu-0-mig-3g20gb-", 4*(i%2)), fmt.Sprint("gpu-1-mig-1g5gb-", i%7))}
			for _, slice := range nvidia.PartitionedGPUs(node, 2) {
				objects = append(objects, slice)
			}
			return objects
		}, func(name string, i int) *resourcev1.ResourceClaim {
			claim := claimFor(name,
				nvidia.Request("large", nvidia.MIGClass, 1, nvidia.Has("profile", []string{"2g.10gb", "3g.20gb"}[i%2])),
				nvidia.Request("small", nvidia.MIGClass, 1, nvidia.Has("profile", "1g.5gb")))
			claim.Spec.Devices.Constraints = []resourcev1.DeviceConstraint{{MatchAttribute: new(nvidia.ParentUUID)}}
			return claim
		}},
	} {
		b.Run(row.name, func(b *testing.B) {
			e := gpuCluster(nodes)
			for i := range nodes {
				node := fmt.Sprint("n", i)
				e.Delete(NewRecord(nvidia.WholeGPUs(node, 0, 0)))
				for _, object := range row.devices(node, i) {
					e.Put(NewRecord(object))
				}
			}
			var queries []Query
			for i := range pods {
				queries = append(queries, asking(e, row.claim(fmt.Sprint("c", i), i)))
			}
			start := time.Now()
			must(e.Place(b.Context(), queries[0]))
			cold := time.Since(start)
			for _, q := range queries[:4] {
				must(e.Place(b.Context(), q))
			}
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				q := queries[i%pods]
				if result := must(e.Place(b.Context(), q)); result.Node != "" {
					e.Simulator().Assume(q.Pod, result.Node, nil, result.Devices...)
				}
				e.Simulator().Forget(queries[(i+pods/2)%pods].Pod.UID)
			}
			b.ReportMetric(float64(cold.Milliseconds()), "first-ms")
		})
	}
}
