// Command cycle compares the time of one scheduling cycle in stock
// kube-scheduler and through Berth. docs/performance.md gives the method.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/berth-sched/berth/test/bench/child"
	"github.com/berth-sched/berth/test/bench/contestant"
	"github.com/berth-sched/berth/test/bench/report"
	"github.com/berth-sched/berth/test/bench/trial"
	"github.com/berth-sched/berth/test/bench/workload"
)

var (
	bin            = flag.String("bin", "../bin", "`directory` that holds berth")
	workloadList   = flag.String("workloads", "targeted,untuned", "workloads or sets of them, comma-separated")
	contestantList = flag.String("contestants", "default,tuned,berth", "schedulers to run, comma-separated")
	scale          = flag.Float64("scale", 1, "`factor` on the nodes and pending pods of every workload")
	runs           = flag.Int("runs", 3, "runs of each contestant, of which the median counts")
	timeBox        = flag.Duration("timebox", 5*time.Second, "how long a stock run goes on starting cycles")
	chart          = flag.String("chart", "", "write an SVG chart of the ratios to `file`")
	cpuProfile     = flag.String("cpuprofile", "", "write the scheduler's CPU profile of the last run to `file`")
	serviceProfile = flag.String("serviceprofile", "", "write the service's CPU profile of the last run to `file`")
)

func main() {
	trial.Isolated.Serve()
	flag.Parse()
	child.Main(run)
}

func run(ctx context.Context) error {
	workloads, err := workload.Select(*workloadList)
	if err != nil {
		return err
	}
	contestants, err := contestant.Parse(*contestantList, contestant.Default, contestant.Tuned, contestant.Berth)
	if err != nil {
		return err
	}

	report.Machine()
	report.Header("Workload", "Stock, default", "Stock, tuned", "Berth", "Ratio", "Target", "Result")
	var (
		bars []report.Bar
		errs []error
	)
	for _, w := range workloads {
		r, err := measure(ctx, w, contestants)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		errs = append(errs, err)
		report.Row(r.cells()...)
		if r.comparable() {
			bars = append(bars, report.Bar{Label: w.Name, Ratio: r.ratio(), Target: r.target.ratio})
		}
	}
	if *chart != "" {
		svg := report.Chart("Scheduling cycles a second: Berth over the faster of two kube-schedulers", bars)
		errs = append(errs, os.WriteFile(*chart, svg, 0o644)) //nolint:gosec // The chart is for publishing.
	}
	return errors.Join(errs...)
}

func measure(ctx context.Context, w workload.Workload, contestants []contestant.Contestant) (row, error) {
	r := row{name: w.Name, target: targetFor(w), perCycle: map[contestant.Contestant]time.Duration{}}
	times := map[contestant.Contestant][]time.Duration{}
	// They take turns, so that a slow minute on the machine is not one contestant's alone.
	for _, c := range slices.Repeat(contestants, max(*runs, 1)) {
		result, err := trial.Isolated.Call(ctx, trial.Trial{
			Workload: w.Name, Scale: *scale, Contestant: c, Bin: *bin, TimeBox: *timeBox,
			CPUProfile: *cpuProfile, ServiceProfile: *serviceProfile,
		})
		if err != nil {
			r.failed = true
			return r, fmt.Errorf("%s, %s: %w", w.Name, c, err)
		}
		times[c] = append(times[c], result.PerCycle())
		r.perCycle[c] = report.Median(times[c])
	}
	return r, nil
}
