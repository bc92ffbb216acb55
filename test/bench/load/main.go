// Command load measures the service alone: its rate of calls, its latency under
// events, its memory and its start. docs/performance.md gives the method.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/berth-sched/berth/test/bench/child"
	"github.com/berth-sched/berth/test/bench/contestant"
	"github.com/berth-sched/berth/test/bench/report"
	"github.com/berth-sched/berth/test/bench/trial"
)

var (
	bin            = flag.String("bin", "../bin", "`directory` that holds berth")
	tools          = flag.String("tools", "../bin/tools", "`directory` that holds ghz")
	checkList      = flag.String("checks", "", "checks to run, comma-separated: score, events, new-shape, requeue, flood, second-simulation, replicas, drain-each, add-nodes, footprint, tenfold, million (default all)")
	workloadList   = flag.String("workloads", "targeted", "workloads of the score check, comma-separated")
	contestantList = flag.String("contestants", "default,tuned,berth", "stock schedulers to run beside Berth, comma-separated")
	scale          = flag.Float64("scale", 1, "`factor` on the nodes and pending pods of every cluster")
	duration       = flag.Duration("duration", 3*time.Second, "length of each ghz run, and a third of each half of the flood check")
	concurrency    = flag.Int("concurrency", 8, "calls that ghz keeps in flight")
	serviceProfile = flag.String("serviceprofile", "", "write the service's CPU profile of the last ghz run or timed calls to `file`")
	cpuProfile     = flag.String("cpuprofile", "", "write stock's CPU profile of the new-shape check to `file`")
)

// check prints one or more rows of the table. It runs only the stock
// contestants given, and leaves a baseline out if there are none.
type check struct {
	name string
	run  func(ctx context.Context, stock []contestant.Contestant) error
}

var checks = []check{
	{"score", checkScore},
	{"events", checkEvents},
	{"new-shape", checkNewShape},
	{"requeue", checkRequeue},
	{"flood", checkFlood},
	{"second-simulation", checkSecondSimulation},
	{"replicas", checkReplicas},
	{"drain-each", checkDrainEach},
	{"add-nodes", checkAddNodes},
	{"footprint", checkFootprint},
	{"tenfold", checkTenfold},
	{"million", checkMillion},
}

// serveRoles returns only if this process is not a copy that a check has started.
func serveRoles() {
	trial.Isolated.Serve()
	stockScheduler.Serve()
	flooder.Serve()
}

func main() {
	serveRoles()
	flag.Parse()
	child.Main(run)
}

func run(ctx context.Context) error {
	selected, err := selectChecks(*checkList)
	if err != nil {
		return err
	}
	stock, err := contestant.Parse(*contestantList, contestant.Default, contestant.Tuned, contestant.Berth)
	if err != nil {
		return err
	}
	stock = slices.DeleteFunc(stock, func(c contestant.Contestant) bool { return c == contestant.Berth })

	report.Machine()
	report.Header("Work", "Baseline", "Baseline's figure", "Berth", "Ratio", "Target", "Result")
	var errs []error
	for _, c := range selected {
		err := c.run(ctx, stock)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if err != nil {
			report.Row(c.name, "", "", "", "", "", report.Failed)
			errs = append(errs, fmt.Errorf("%s: %w", c.name, err))
		}
	}
	return errors.Join(errs...)
}

func selectChecks(list string) ([]check, error) {
	if list == "" {
		return checks, nil
	}
	var selected []check
	for name := range strings.SplitSeq(list, ",") {
		i := slices.IndexFunc(checks, func(c check) bool { return c.name == name })
		if i < 0 {
			return nil, fmt.Errorf("unknown check %q: see -help", name)
		}
		selected = append(selected, checks[i])
	}
	return selected, nil
}
