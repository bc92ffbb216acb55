// Command e2e compares stock kube-scheduler, Berth and a scheduler with no rules
// against a real API server and etcd. docs/performance.md gives the method.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"go.etcd.io/etcd/server/v3/etcdmain"
	"k8s.io/component-base/cli"
	"k8s.io/kubernetes/cmd/kube-scheduler/app"

	"github.com/berth-sched/berth/test/bench/child"
	"github.com/berth-sched/berth/test/bench/contestant"
	"github.com/berth-sched/berth/test/bench/report"
)

// The imported test framework fills the global flag set.
var (
	flags          = flag.NewFlagSet("e2e", flag.ExitOnError)
	bin            = flags.String("bin", "../bin", "`directory` that holds berth and berth-scheduler")
	workloadList   = flags.String("workloads", "", "any of "+strings.Join(workloadNames(), ",")+" (default all)")
	contestantList = flags.String("contestants", "", "any of berth,no-rules,default,tuned (default: each row's own)")
	runs           = flags.Int("runs", 1, "runs of each contestant, of which the median counts")
	scale          = flags.Float64("scale", 1, "multiplies the nodes and pods")
	size           = flags.String("size", "", "scheduler_perf's `name` for a size, such as 500Nodes (default: each case's own)")
	measuredPods   = flags.Int("pods", 0, "pods to measure in scheduler_perf; 0 keeps the size's own number")
	stockLimit     = flags.Duration("limit", 30*time.Second, "when to stop stock, where it would take minutes")
	churnLength    = flags.Duration("churn", time.Minute, "how long pods come and go in "+backlogName)
	cpuProfile     = flags.String("cpuprofile", "", "write the CPU profile of the last run's API server to `file`")
	serviceProfile = flags.String("serviceprofile", "", "write the service's CPU profile of the last run to `file`")
)

// Under these names, which link gives it, this program is another.
const (
	etcdName  = "etcd"
	stockName = "kube-scheduler"
)

func main() {
	switch filepath.Base(os.Args[0]) {
	case etcdName:
		etcdmain.Main(os.Args)
		return
	case stockName:
		os.Exit(cli.Run(app.NewSchedulerCommand()))
	}
	schedulerPerf.Serve()
	localVolumes.Serve()
	backlog.Serve()
	_ = flags.Parse(os.Args[1:]) // It exits on an error.
	child.Main(run)
}

// link gives this program another name in dir, and returns that path.
func link(dir, name string) (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	path := filepath.Join(dir, name)
	return path, os.Symlink(self, path)
}

func run(ctx context.Context) error {
	p, err := planFromFlags()
	if err != nil {
		return err
	}
	report.Machine()
	err = p.printThroughput(ctx)
	if ctx.Err() == nil && slices.Contains(p.workloads, backlogName) {
		err = errors.Join(err, p.printBacklog(ctx))
	}
	return err
}

// plan is what the flags ask for.
type plan struct {
	workloads []string
	// chosen is empty if each row picks its own contestants.
	chosen []contestant.Contestant
	common settings
}

// settings are what every run's process is told. Its paths are absolute.
type settings struct {
	Contestant contestant.Contestant
	Scale      float64
	// Limit ends a measurement of throughput early. Zero waits for every pod.
	Limit                           time.Duration
	Churn                           time.Duration
	Bin, CPUProfile, ServiceProfile string
}

func planFromFlags() (p plan, err error) {
	if *runs < 1 || *scale <= 0 || *stockLimit <= 0 || *churnLength <= 0 {
		return p, errors.New("-runs, -scale, -limit and -churn must be positive")
	}
	p.workloads = workloadNames()
	if *workloadList != "" {
		p.workloads = strings.Split(*workloadList, ",")
	}
	for _, name := range p.workloads {
		if !slices.Contains(workloadNames(), name) {
			return p, fmt.Errorf("unknown workload %q: choose from %s", name, strings.Join(workloadNames(), ", "))
		}
	}
	if *contestantList != "" {
		p.chosen, err = contestant.Parse(*contestantList, columns...)
		if err != nil {
			return p, err
		}
	}
	p.common = settings{
		Scale: *scale, Churn: *churnLength, Bin: *bin, CPUProfile: *cpuProfile, ServiceProfile: *serviceProfile,
	}
	for _, path := range []*string{&p.common.Bin, &p.common.CPUProfile, &p.common.ServiceProfile} {
		if *path == "" {
			continue
		}
		*path, err = filepath.Abs(*path)
		if err != nil {
			return p, err
		}
	}
	return p, nil
}

func workloadNames() (names []string) {
	for _, c := range testCases {
		names = append(names, c.name)
	}
	return append(names, backlogName)
}
