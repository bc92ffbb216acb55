package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"

	"github.com/berth-sched/berth/test/bench/contestant"
	"github.com/berth-sched/berth/test/bench/report"
)

// testCase is one row of the table of throughput.
type testCase struct {
	name string
	// topic is the directory of scheduler_perf that defines it. Without one it is LocalVolumes.
	topic string
	// size is one that Kubernetes benchmarks itself on. The shorter ones last a few
	// seconds, so one garbage collection of the API server moves them by a quarter.
	size string
	// writers are the plugins that the no-rules scheduler keeps, so that it makes the same writes as the others.
	writers []string
	// slowStock has stock run even without a target against it, and stop at -limit.
	slowStock bool
	// Reaching either ratio meets the target. Zero is no target.
	ofStock, ofNoRules float64
}

// nearLimit is the share of the no-rules scheduler's rate at which the API server counts as the limit.
const nearLimit = 0.9

var testCases = []testCase{
	{name: "SchedulingBasic", topic: "misc", size: "5000Nodes_10000Pods", ofNoRules: nearLimit},
	{name: "SchedulingPodAntiAffinity", topic: "affinity", size: "5000Nodes_2000Pods", ofNoRules: nearLimit, slowStock: true},
	{name: "SchedulingPodAffinity", topic: "affinity", size: "5000Nodes_5000Pods", ofNoRules: nearLimit, slowStock: true},
	{name: "TopologySpreading", topic: "topology_spreading", size: "5000Nodes_5000Pods", ofNoRules: nearLimit},
	{name: "SchedulingCSIPVs", topic: "volumes", size: "5000Nodes_5000Pods", ofNoRules: nearLimit},
	{
		name: "PreemptionBasic", topic: "default_preemption", size: "1000Nodes", ofStock: 2, ofNoRules: nearLimit,
		writers: []string{names.NodeResourcesFit, names.DefaultPreemption},
	},
	{
		name: "SchedulingWithResourceClaimTemplate", topic: "dra", size: "5000pods_500nodes", ofStock: 2, ofNoRules: nearLimit,
		writers: []string{names.DynamicResources},
	},
	{name: "LocalVolumes", ofStock: 20, slowStock: true},
}

func (p plan) printThroughput(ctx context.Context) error {
	cases := slices.DeleteFunc(slices.Clone(testCases), func(c testCase) bool { return !slices.Contains(p.workloads, c.name) })
	if len(cases) == 0 {
		return nil
	}
	report.Header("Workload, pods/s", "Stock, default", "Stock, tuned", "No rules", "Berth",
		"Of stock", "Of no rules", "Target", "Result")
	defer fmt.Println()
	var errs []error
	for _, c := range cases {
		rates, err := measure(ctx, c.contestants(p.chosen), p.common, c.throughput)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", c.name, err))
		}
		report.Row(c.cells(rates.medians(func(rate float64) float64 { return rate }), err == nil)...)
	}
	return errors.Join(errs...)
}

// contestants are the chosen ones that can run the case or, with none chosen, those that its row needs.
func (c testCase) contestants(chosen []contestant.Contestant) []contestant.Contestant {
	if len(chosen) == 0 {
		chosen = []contestant.Contestant{contestant.Berth, contestant.NoRules}
		if c.ofStock > 0 || c.slowStock {
			chosen = append(chosen, contestant.Default, contestant.Tuned)
		}
	}
	return slices.DeleteFunc(slices.Clone(chosen), func(who contestant.Contestant) bool {
		return who == contestant.NoRules && c.ofNoRules == 0
	})
}

// throughput runs one contestant in a fresh process, and returns the pods that it bound a second.
func (c testCase) throughput(ctx context.Context, s settings) (float64, error) {
	if c.slowStock && (s.Contestant == contestant.Default || s.Contestant == contestant.Tuned) {
		s.Limit = *stockLimit
	}
	if c.topic == "" {
		return localVolumes.Call(ctx, s)
	}
	return runSchedulerPerf(ctx, c, s)
}

func (c testCase) target() string {
	var ways []string
	if c.ofStock > 0 {
		ways = append(ways, report.Times(c.ofStock)+" stock")
	}
	if c.ofNoRules > 0 {
		ways = append(ways, report.Times(c.ofNoRules)+" no rules")
	}
	return strings.Join(ways, " or ")
}

func (c testCase) cells(rates figures, valid bool) []string {
	stock := rates.ratio(slices.Max, contestant.Default, contestant.Tuned)
	noRules := rates.ratio(slices.Max, contestant.NoRules)
	met := c.ofStock > 0 && stock.value >= c.ofStock || c.ofNoRules > 0 && noRules.value >= c.ofNoRules
	allRan := (c.ofStock == 0 || stock.known) && (c.ofNoRules == 0 || noRules.known)
	result := report.Absent
	switch {
	case !valid:
		result = report.Failed
	case met || allRan:
		result = report.Verdict(met)
	}
	return slices.Concat([]string{c.name}, rates.cells(report.Number, columns...),
		[]string{stock.String(), noRules.String(), c.target(), result})
}
