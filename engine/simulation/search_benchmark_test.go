package simulation

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

// BenchmarkShrink drains what it can of a half-full cluster with 15 pods a node. A fifth of its workloads have a budget.
func BenchmarkShrink(b *testing.B) {
	for _, size := range []int{125, 500, 2000} {
		b.Run(fmt.Sprint(size, " nodes"), func(b *testing.B) {
			random := rand.New(rand.NewPCG(1, 1))
			var state list
			for i := range size {
				state = append(state, node(fmt.Sprint("n", i), fmt.Sprint("z", i%3), 16))
			}
			var hosts list
			for i := range 15 * size {
				hosts = append(hosts, fmt.Sprint("n", i%size))
			}
			random.Shuffle(len(hosts), func(i, j int) { hosts[i], hosts[j] = hosts[j], hosts[i] })
			for i := range size / 2 {
				name := fmt.Sprint("app", i)
				cpu := fmt.Sprint(100*(1+random.IntN(9)), "m")
				state = append(state, web.named(name).needing(cpu).on(hosts[30*i:30*i+30]...))
				if i%5 == 0 {
					state = append(state, strings.Replace(budgetOf(name, "maxUnavailable: 1", ""), "app: web", "app: "+name, 1))
				}
			}
			live, req := prepare(b, state, nil, Request{Shrink: true})
			req.SearchProgress = func(trials, _ int) { b.ReportMetric(float64(trials), "trials") }
			for b.Loop() {
				b.ReportMetric(float64(len(must(Run(b.Context(), live, req)).Shrink.Nodes)), "nodes-gone")
			}
		})
	}
}
