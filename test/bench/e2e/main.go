// Command e2e runs Kubernetes' own scheduler_perf, with a real API server and
// etcd, for stock kube-scheduler, for Berth and for a scheduler with no rules.
// docs/performance.md gives the method.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"

	"go.etcd.io/etcd/server/v3/etcdmain"

	"github.com/berth-sched/berth/test/bench/child"
	"github.com/berth-sched/berth/test/bench/contestant"
	"github.com/berth-sched/berth/test/bench/report"
)

// The imported test framework fills the global flag set.
var (
	flags          = flag.NewFlagSet("e2e", flag.ExitOnError)
	bin            = flags.String("bin", "../bin", "`directory` that holds berth")
	workloadList   = flags.String("workloads", "", "scheduler_perf test cases, comma-separated (default all)")
	contestantList = flags.String("contestants", "", "any of berth,no-rules,default,tuned (default: those that each target needs)")
	size           = flags.String("size", "", "scheduler_perf's `name` for the size, such as 500Nodes (default: each case's own)")
	measuredPods   = flags.Int("pods", 0, "pods to measure; 0 keeps the size's own number")
	cpuProfile     = flags.String("cpuprofile", "", "write the last run's CPU profile, scheduler and API server, to `file`")
	serviceProfile = flags.String("serviceprofile", "", "write the service's CPU profile of the last run to `file`")
)

func main() {
	// scheduler_perf insists on starting "etcd" from the PATH, where spawn links this program.
	if filepath.Base(os.Args[0]) == etcdName {
		etcdmain.Main(os.Args)
		return
	}
	schedulerPerf.Serve()
	_ = flags.Parse(os.Args[1:]) // It exits on an error.
	child.Main(run)
}

func run(ctx context.Context) error {
	cases, err := selectCases(*workloadList)
	if err != nil {
		return err
	}
	var chosen []contestant.Contestant
	if *contestantList != "" {
		chosen, err = contestant.Parse(*contestantList, contestant.Berth, contestant.NoRules, contestant.Default, contestant.Tuned)
		if err != nil {
			return err
		}
	}

	report.Machine()
	report.Header("Workload, pods/s", "Stock, default", "Stock, tuned", "No rules", "Berth", "Of stock", "Of no rules", "Target", "Result")
	var errs []error
	for _, c := range cases {
		r := row{testCase: c, rates: map[contestant.Contestant]float64{}}
		err := r.measure(chosen, func(who contestant.Contestant) (float64, error) { return throughput(ctx, c, who) })
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", c.name, err))
		}
		report.Row(r.cells(err == nil)...)
	}
	return errors.Join(errs...)
}
