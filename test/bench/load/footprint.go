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
	w, err := scaled("realistic", func(w *workload.Workload) { w.PodsPerNode, w.Pending = 30, requestedPods })
	if err != nil {
		return err
	}
	cluster := w.Build()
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
			baseline: baseline.resident, berth: berth.resident, unit: bytesInMiB, atMost: 0.5,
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

// checkTenfold compares the service with itself, on clusters of two sizes.
func checkTenfold(ctx context.Context, _ []contestant.Contestant) error {
	w, err := scaled("spread")
	if err != nil {
		return err
	}
	larger := w
	larger.Nodes *= 10
	var (
		footprints [2]footprint
		perCall    [2]time.Duration
	)
	for i, w := range []workload.Workload{w, larger} {
		cluster := w.Build()
		err := withRig(ctx, cluster, func(r *rig) (err error) {
			if footprints[i], err = footprintOf(r.berth.PID(), r.startup); err != nil {
				return err
			}
			perCall[i], err = r.scoreEach(ctx, cluster.Pending, cluster.Expected)
			return err
		})
		if err != nil {
			return err
		}
	}
	compare := func(what string, small, large float64, unit func(float64) string) {
		work := fmt.Sprintf("%s at %s nodes", what, report.Number(float64(larger.Nodes)))
		row{
			work: work, against: report.Number(float64(w.Nodes)) + " nodes",
			baseline: small, berth: large, unit: unit, atMost: 10,
		}.print()
	}
	compare("`Score`", float64(perCall[0]), float64(perCall[1]), nanoseconds)
	compare("Start to `SERVING`", float64(footprints[0].startup), float64(footprints[1].startup), nanoseconds)
	compare("Resident memory", footprints[0].resident, footprints[1].resident, bytesInMiB)
	return nil
}
