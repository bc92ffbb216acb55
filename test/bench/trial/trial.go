// Package trial times kube-scheduler's own ScheduleOne loop on one workload,
// with the API server left out.
package trial

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/util/wait"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler"

	"github.com/berth-sched/berth/clientshim"
	"github.com/berth-sched/berth/test/bench/child"
	"github.com/berth-sched/berth/test/bench/contestant"
	"github.com/berth-sched/berth/test/bench/service"
	"github.com/berth-sched/berth/test/bench/workload"
)

// Trial is one contestant on one workload.
type Trial struct {
	Workload   string
	Scale      float64
	Contestant contestant.Contestant
	// Bin is the directory that holds berth.
	Bin string
	// TimeBox ends a stock run early. Berth always takes every pod.
	TimeBox time.Duration
	// CPUProfile and ServiceProfile, if set, name files for CPU profiles of the
	// scheduler and of the service during the timed loop.
	CPUProfile, ServiceProfile string
}

// Result is the outcome of a valid trial.
type Result struct {
	Cycles  int
	Elapsed time.Duration
}

// PerCycle is the mean time of a cycle.
func (r Result) PerCycle() time.Duration { return r.Elapsed / time.Duration(r.Cycles) }

// Isolated runs each trial in a process of its own.
var Isolated = child.Role[Trial, Result]{Name: "trial", Do: run}

// run performs a trial in this process, whose feature gates it may change.
func run(ctx context.Context, t Trial) (Result, error) {
	w, err := workload.Named(t.Workload)
	if err != nil {
		return Result{}, err
	}
	w = w.Scaled(t.Scale)
	cluster := w.Build()
	expected := cluster.Expected

	if err := utilfeature.DefaultMutableFeatureGate.SetFromMap(t.Contestant.FeatureGates()); err != nil {
		return Result{}, err
	}
	cfg, err := t.Contestant.Configuration()
	if err != nil {
		return Result{}, err
	}
	var (
		berth *service.Process
		shim  *clientshim.Shim
	)
	if t.Contestant == contestant.Berth {
		if berth, err = serve(ctx, t.Bin, cluster); err != nil {
			return Result{}, err
		}
		defer berth.Stop()
		shim, err = clientshim.New(nil, clientshim.Options{Endpoints: []string{berth.Address}, Mode: clientshim.Enforce})
		if err != nil {
			return Result{}, err
		}
		cfg = shim.Configuration()
	}

	// Failures reach the outcomes. Logging them would be timed, once a cycle under churn.
	ctx, cancel := context.WithCancel(klog.NewContext(ctx, logr.Discard()))
	defer cancel()
	client := newStillClient(cluster)
	sched, err := NewScheduler(ctx, client, cfg, shim)
	if err != nil {
		return Result{}, err
	}
	context.AfterFunc(ctx, sched.SchedulingQueue.Close)
	client.release()
	var binder fwk.APICacher = idleBinder{}
	if w.Churn {
		binder = newChurningBinder()
	}
	for _, profile := range sched.Profiles {
		profile.SetAPICacher(binder)
	}
	outcomes := observe(sched, client.evicted)
	if shim != nil {
		connecting, stop := context.WithTimeout(ctx, time.Minute)
		defer stop()
		if err := errors.Join(shim.Ready(connecting), berth.CollectGarbage(ctx)); err != nil {
			return Result{}, err
		}
		// At stock's pace, a spoiled run of every pod could take hours.
		go wait.UntilWithContext(ctx, func(context.Context) {
			if contestant.CheckDecider(shim.Cycles(), 0) != nil {
				cancel()
			}
		}, time.Second)
	}
	runtime.GC()

	stopProfiles, err := t.startProfiles(ctx, berth)
	if err != nil {
		return Result{}, err
	}
	result := t.loop(ctx, sched, w.Pending)
	err = errors.Join(stopProfiles(), settle(ctx, func() error { return outcomes.check(expected, w.Churn) }))
	if shim != nil {
		err = errors.Join(err, contestant.CheckDecider(shim.Cycles(), result.Cycles))
	}
	return result, err
}

func (t Trial) loop(ctx context.Context, sched *scheduler.Scheduler, pods int) Result {
	start := time.Now()
	for cycles := 1; ; cycles++ {
		sched.ScheduleOne(ctx)
		elapsed := time.Since(start)
		// Some workloads alternate two kinds of pod, so stock stops on an even count.
		boxed := t.Contestant != contestant.Berth && elapsed > t.TimeBox && cycles%2 == 0
		if cycles == pods || boxed || ctx.Err() != nil {
			return Result{Cycles: cycles, Elapsed: elapsed}
		}
	}
}

// settle gives the bindings still in flight a moment to satisfy check.
func settle(ctx context.Context, check func() error) (last error) {
	satisfied := func(context.Context) (bool, error) {
		last = check()
		return last == nil, nil
	}
	timeout := wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, 5*time.Second, false, satisfied)
	if last != nil {
		return last
	}
	return timeout
}

func serve(ctx context.Context, bin string, cluster *workload.Cluster) (*service.Process, error) {
	dir, err := os.MkdirTemp("", "berth-bench")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	path := filepath.Join(dir, "cluster.json")
	if err := cluster.WriteFile(path); err != nil {
		return nil, err
	}
	berth, err := service.New(ctx, bin)
	if err != nil {
		return nil, err
	}
	return berth, berth.Start(ctx, "--from", path)
}

func (t Trial) startProfiles(ctx context.Context, berth *service.Process) (stop func() error, err error) {
	waitForService := func() error { return nil }
	if berth != nil {
		waitForService = berth.Profile(ctx, t.ServiceProfile)
	}
	stopOwn, err := child.ProfileCPU(t.CPUProfile)
	return func() error { return errors.Join(stopOwn(), waitForService()) }, err
}
