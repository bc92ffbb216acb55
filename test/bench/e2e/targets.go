package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/berth-sched/berth/test/bench/contestant"
	"github.com/berth-sched/berth/test/bench/report"
)

// testCase is one of scheduler_perf's, with Berth's target.
type testCase struct {
	name string
	// topic is the directory that defines it.
	topic string
	// size is one that Kubernetes benchmarks itself on. The shorter ones last a few
	// seconds, so one garbage collection of the API server moves them by a quarter.
	size string
	// Reaching either ratio meets the target. Zero is no target.
	ofStock, ofNoRules float64
}

var testCases = []testCase{
	{name: "SchedulingBasic", topic: "misc", size: "5000Nodes_10000Pods", ofNoRules: 0.75},
	{name: "SchedulingPodAntiAffinity", topic: "affinity", size: "5000Nodes_2000Pods", ofStock: 4},
	{name: "SchedulingPodAffinity", topic: "affinity", size: "5000Nodes_5000Pods", ofStock: 6},
	{name: "TopologySpreading", topic: "topology_spreading", size: "5000Nodes_5000Pods", ofStock: 2, ofNoRules: 0.75},
	{name: "SchedulingCSIPVs", topic: "volumes", size: "5000Nodes_5000Pods", ofStock: 2, ofNoRules: 0.75},
	{name: "SchedulingWithResourceClaimTemplate", topic: "dra", size: "5000pods_500nodes", ofStock: 2},
}

func selectCases(list string) ([]testCase, error) {
	if list == "" {
		return testCases, nil
	}
	var selected []testCase
	for name := range strings.SplitSeq(list, ",") {
		i := slices.IndexFunc(testCases, func(c testCase) bool { return c.name == name })
		if i < 0 {
			return nil, fmt.Errorf("unknown workload %q: docs/performance.md lists them", name)
		}
		selected = append(selected, testCases[i])
	}
	return selected, nil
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

// row is one test case's line of the table.
type row struct {
	testCase
	rates map[contestant.Contestant]float64
}

// measure runs the chosen contestants or, with none chosen, as few as settle the target.
func (r row) measure(chosen []contestant.Contestant, run func(contestant.Contestant) (float64, error)) error {
	runAll := func(contestants ...contestant.Contestant) error {
		for _, c := range contestants {
			rate, err := run(c)
			if err != nil {
				return fmt.Errorf("%s: %w", c, err)
			}
			r.rates[c] = rate
		}
		return nil
	}
	if len(chosen) > 0 {
		return runAll(chosen...)
	}
	first := []contestant.Contestant{contestant.Berth}
	if r.ofNoRules > 0 {
		first = append(first, contestant.NoRules)
	}
	if err := runAll(first...); err != nil || r.ofStock == 0 || r.met() {
		return err
	}
	if err := runAll(contestant.Default, contestant.Tuned); err != nil || r.ofNoRules > 0 || r.met() {
		return err
	}
	return runAll(contestant.NoRules) // to show whether any scheduler could have met it
}

// ratios are Berth's rate over the faster stock's and over that of no rules.
// Each is zero if one of its sides has not run.
func (r row) ratios() (stock, noRules float64) {
	over := func(baseline float64) float64 {
		if baseline == 0 {
			return 0
		}
		return r.rates[contestant.Berth] / baseline
	}
	return over(max(r.rates[contestant.Default], r.rates[contestant.Tuned])), over(r.rates[contestant.NoRules])
}

func (r row) met() bool {
	stock, noRules := r.ratios()
	return r.ofStock > 0 && stock >= r.ofStock || r.ofNoRules > 0 && noRules >= r.ofNoRules
}

func (r row) cells(valid bool) []string {
	stock, noRules := r.ratios()
	result := report.Absent
	if !valid {
		result = report.Failed
	} else if r.met() || (r.ofStock == 0 || stock > 0) && (r.ofNoRules == 0 || noRules > 0) {
		result = report.Verdict(r.met())
	}
	show := func(format func(float64) string, x float64) string {
		if x == 0 {
			return report.Absent
		}
		return format(x)
	}
	cells := []string{r.name}
	for _, c := range []contestant.Contestant{contestant.Default, contestant.Tuned, contestant.NoRules, contestant.Berth} {
		cells = append(cells, show(report.Number, r.rates[c]))
	}
	return append(cells, show(report.Times, stock), show(report.Times, noRules), r.target(), result)
}
