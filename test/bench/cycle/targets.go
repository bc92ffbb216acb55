package main

import (
	"time"

	"github.com/berth-sched/berth/test/bench/contestant"
	"github.com/berth-sched/berth/test/bench/report"
	"github.com/berth-sched/berth/test/bench/workload"
)

// target is either a speed-up to reach or, if that is zero, a delay to stay within.
type target struct {
	ratio float64
	delay time.Duration
}

var speedUps = map[string]float64{
	"local-pv":           10_000,
	"csi-capacity":       3000,
	"no-fit":             100,
	"csi-bound":          70,
	"preferred-affinity": 70,
	"spread":             40,
	"anti-affinity":      8,
	"varied":             3,
	"identical":          6,
	"many-shapes":        8,
	"churn":              6,
	"preemption":         30,
	"preemption-budgets": 100,
	"preemption-spread":  30,
	"gpu":                100,
	"gpu-full":           1000,
	"gpu-partitions":     50,
}

func targetFor(w workload.Workload) target {
	// Stock decides a small cluster in less time than a round trip takes.
	if w.Nodes < 1000 {
		return target{delay: 400 * time.Microsecond}
	}
	return target{ratio: max(speedUps[w.Name], 1)}
}

func (t target) String() string {
	if t.ratio == 0 {
		return "stock + " + report.Duration(t.delay)
	}
	return report.Times(t.ratio)
}

// row is one workload's line of the table.
type row struct {
	name     string
	target   target
	perCycle map[contestant.Contestant]time.Duration
	failed   bool
}

// stock is the faster stock run, or zero if there was none.
func (r row) stock() time.Duration {
	byDefault, tuned := r.perCycle[contestant.Default], r.perCycle[contestant.Tuned]
	if byDefault == 0 || tuned == 0 {
		return max(byDefault, tuned)
	}
	return min(byDefault, tuned)
}

func (r row) comparable() bool { return !r.failed && r.stock() > 0 && r.perCycle[contestant.Berth] > 0 }

func (r row) ratio() float64 { return float64(r.stock()) / float64(r.perCycle[contestant.Berth]) }

func (r row) met() bool {
	if r.target.ratio == 0 {
		return r.perCycle[contestant.Berth] <= r.stock()+r.target.delay
	}
	return r.ratio() >= r.target.ratio
}

func (r row) cells() []string {
	ratio, result := report.Absent, report.Absent
	if r.failed {
		result = report.Failed
	} else if r.comparable() {
		ratio, result = report.Times(r.ratio()), report.Verdict(r.met())
	}
	return []string{
		r.name,
		report.Duration(r.perCycle[contestant.Default]),
		report.Duration(r.perCycle[contestant.Tuned]),
		report.Duration(r.perCycle[contestant.Berth]),
		ratio, r.target.String(), result,
	}
}
