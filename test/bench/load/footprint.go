package main

import (
	"context"
	"fmt"
	"time"

	"github.com/prometheus/procfs"

	"github.com/berth-sched/berth/test/bench/contestant"
	"github.com/berth-sched/berth/test/bench/report"
	"github.com/berth-sched/berth/test/bench/workload"
)

const (
	churnRounds = 3
	// flat allows for the collector's sawtooth. A leak of one pod per
	// replacement would add a third of the live heap in each round.
	flat = 1.1
)

// footprint is what a process took to hold a cluster.
type footprint struct {
	startup  time.Duration
	resident float64
}

// footprintOf reads memory a moment after the start, with no collection forced.
func footprintOf(pid int, startup time.Duration) (footprint, error) {
	time.Sleep(2 * time.Second)
	resident, err := residentBytes(pid)
	return footprint{startup, resident}, err
}

func residentBytes(pid int) (float64, error) {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return 0, err
	}
	stat, err := process.Stat()
	return float64(stat.ResidentMemory()), err
}

func checkFootprint(ctx context.Context, stock []contestant.Contestant) error {
	cluster := workload.EveryKind.Scaled(*scale).Build()
	size := fmt.Sprintf("%s realistic pods", report.Number(float64(len(cluster.Running))))
	return withRig(ctx, cluster, func(r *rig) error {
		berth, err := footprintOf(r.berth.PID(), r.startup)
		if err != nil {
			return err
		}
		var baseline footprint
		if len(stock) > 0 {
			if baseline, err = stockFootprint(ctx, r.api.Config().Host); err != nil {
				return err
			}
		}
		if _, err := r.scoreEach(ctx, cluster.Pending, cluster.Expected); err != nil {
			return err
		}
		row{
			work: "Start to `SERVING`, " + size, against: "stock",
			baseline: float64(baseline.startup), berth: float64(berth.startup), unit: nanoseconds, atMost: 1,
		}.print()
		row{
			work: "Resident memory, " + size, against: "stock",
			baseline: baseline.resident, berth: berth.resident, unit: bytesInMiB, atMost: 0.15,
		}.print()

		var peaks [churnRounds]float64
		c := &churn{rig: r, pods: cluster.Running}
		for round := range peaks {
			if peaks[round], err = c.peakWhileReplacing(ctx, len(cluster.Running)/churnRounds); err != nil {
				return err
			}
		}
		row{
			work: "Peak memory in the last third of replacing every pod", against: "first third",
			baseline: peaks[0], berth: peaks[churnRounds-1], unit: bytesInMiB, atMost: flat,
		}.print()
		return nil
	})
}

// peakWhileReplacing replaces pods as fast as the service takes the events.
func (c *churn) peakWhileReplacing(ctx context.Context, count int) (peak float64, err error) {
	const samples = 100
	for range samples {
		if err := c.replace(count / samples); err != nil {
			return 0, err
		}
		resident, err := residentBytes(c.rig.berth.PID())
		if err != nil {
			return 0, err
		}
		peak = max(peak, resident)
	}
	return peak, c.awaitApplied(ctx, time.Minute)
}
