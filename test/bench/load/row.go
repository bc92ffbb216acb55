package main

import (
	"time"

	"github.com/berth-sched/berth/test/bench/report"
)

// row compares one of Berth's figures with a baseline, which is zero if it was not run.
type row struct {
	work, against   string
	baseline, berth float64
	unit            func(float64) string
	// One of these bounds Berth's figure divided by the baseline.
	atLeast, atMost float64
}

func (r row) print() {
	ratio := r.berth / r.baseline
	target, met := "≤ "+report.Times(r.atMost), ratio <= r.atMost
	if r.atLeast > 0 {
		target, met = "≥ "+report.Times(r.atLeast), ratio >= r.atLeast
	}
	if r.baseline == 0 {
		report.Row(r.work, r.against, report.Absent, r.unit(r.berth), report.Absent, target, report.Absent)
		return
	}
	report.Row(r.work, r.against, r.unit(r.baseline), r.unit(r.berth), report.Times(ratio), target, report.Verdict(met))
}

func callsPerSecond(rate float64) string { return report.Number(rate) + " calls/s" }

func nanoseconds(n float64) string { return report.Duration(time.Duration(n)) }

func bytesInMiB(n float64) string { return report.Number(n/(1<<20)) + " MiB" }
