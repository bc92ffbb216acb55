package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/kubernetes/pkg/scheduler"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	frameworkruntime "k8s.io/kubernetes/pkg/scheduler/framework/runtime"
	perf "k8s.io/kubernetes/test/integration/scheduler_perf"
	"k8s.io/kubernetes/test/utils/client-go/ktesting"
	"sigs.k8s.io/yaml"

	"github.com/berth-sched/berth/clientshim"
	"github.com/berth-sched/berth/test/bench/child"
	"github.com/berth-sched/berth/test/bench/contestant"
	"github.com/berth-sched/berth/test/bench/service"
)

// perfRun is one contestant on one of scheduler_perf's test cases.
type perfRun struct {
	settings
	Definition definition
	Writers    []string
	// Definitions is the directory that the definition's paths start from.
	Definitions string
	// Scratch takes the configuration, logs and results.
	Scratch string

	// These are nil unless the contestant is Berth.
	berth *service.Process
	shim  *clientshim.Shim
}

// schedulerPerf leaves its result in Scratch, since it has a test binary's output.
var schedulerPerf = child.Role[perfRun, struct{}]{
	Name: "scheduler_perf",
	Do:   func(ctx context.Context, r perfRun) (struct{}, error) { return struct{}{}, r.run(ctx) },
}

func (r *perfRun) run(ctx context.Context) error {
	cfg, plugins, err := r.configure(ctx)
	if err != nil {
		return err
	}
	definitionPath, err := r.writeDefinition(cfg)
	if err != nil {
		return err
	}
	// The one hook that shows the scheduler runs after each creation of nodes, so before any pod.
	var once sync.Once
	start := func(tCtx ktesting.TContext, sched *scheduler.Scheduler, _ *perf.Workload, _ *corev1.NodeList) (err error) {
		once.Do(func() { err = r.start(tCtx, sched) })
		return err
	}
	prepare := func(tCtx ktesting.TContext) error {
		context.AfterFunc(ctx, func() { tCtx.Cancel("interrupted") })
		return nil
	}

	// scheduler_perf is a Go benchmark, and takes its settings as a test binary's flags.
	os.Args = []string{os.Args[0], "-test.v", "-test.bench=.", "-test.benchtime=1x", "-data-items-dir=" + r.Scratch}
	testing.Init()
	if err := perf.InitTests(); err != nil {
		return err
	}
	benchmark := testing.InternalBenchmark{Name: "BenchmarkPerfScheduling", F: func(b *testing.B) {
		perf.RunBenchmarkPerfScheduling(b, definitionPath, "berth", plugins,
			perf.WithPreRunFn(exitAfterTeardown), perf.WithPrepareFn(prepare), perf.WithNodeUpdateFn(start))
	}}
	testing.Main(func(_, _ string) (bool, error) { return true, nil }, nil, []testing.InternalBenchmark{benchmark}, nil)
	return nil
}

func (r *perfRun) configure(ctx context.Context) (*config.KubeSchedulerConfiguration, frameworkruntime.Registry, error) {
	cfg, err := r.Contestant.Configuration()
	if err != nil {
		return nil, nil, err
	}
	if r.Contestant == contestant.NoRules && len(r.Writers) > 0 {
		addWriters(cfg, r.Writers)
	}
	if r.Contestant != contestant.Berth {
		return cfg, nil, nil
	}
	r.berth, err = service.New(ctx, r.Bin)
	if err != nil {
		return nil, nil, err
	}
	r.shim, err = clientshim.New(nil, clientshim.Options{Endpoints: []string{r.berth.Address}})
	if err != nil {
		return nil, nil, err
	}
	return r.shim.Configuration(), frameworkruntime.Registry{clientshim.Name: r.shim.Factory}, nil
}

// exitAfterTeardown ends the process once the API server and etcd have stopped.
// scheduler_perf would go on to wait for every goroutine to end, which can take
// minutes when another process has been the API server's client.
func exitAfterTeardown(ktesting.TContext, *perf.Workload) (cleanup func(), _ error) {
	return func() { os.Exit(0) }, nil
}

func (r *perfRun) writeDefinition(cfg *config.KubeSchedulerConfiguration) (string, error) {
	encodedConfig, err := encodeConfiguration(cfg)
	if err != nil {
		return "", err
	}
	d := r.Definition
	if err := d.adaptSetUp(r.Definitions, r.Scratch); err != nil {
		return "", err
	}
	// The measurement ends the run.
	d.WorkloadTemplate = append(d.WorkloadTemplate, operation{"opcode": "sleep", "duration": "1m"})
	d.SchedulerConfigPath = filepath.Join(r.Scratch, "scheduler.yaml")
	// scheduler_perf starts the resource claim controller only for a case that names its gate.
	d.FeatureGates = map[string]bool{}
	maps.Copy(d.FeatureGates, r.Definition.FeatureGates)
	maps.Copy(d.FeatureGates, r.Contestant.FeatureGates())
	encoded, err := yaml.Marshal([]definition{d})
	if err != nil {
		return "", err
	}
	path := filepath.Join(r.Scratch, "performance-config.yaml")
	return path, errors.Join(os.WriteFile(d.SchedulerConfigPath, encodedConfig, 0o600), os.WriteFile(path, encoded, 0o600))
}

// start connects Berth, if it is the contestant, and begins the measurement.
func (r *perfRun) start(tCtx ktesting.TContext, sched *scheduler.Scheduler) error {
	if r.berth != nil {
		if err := r.berth.Watch(tCtx, tCtx.RESTConfig()); err != nil {
			return err
		}
		tCtx.TB().Cleanup(r.berth.Stop)
		if err := r.shim.Attach(tCtx, sched); err != nil {
			return err
		}
		if err := r.shim.Ready(tCtx); err != nil {
			return err
		}
	}
	bound := newBindings()
	informers := sched.Profiles[corev1.DefaultSchedulerName].SharedInformerFactory()
	if err := bound.watch(informers.Core().V1().Pods().Informer()); err != nil {
		return err
	}
	go func() {
		if err := r.measure(tCtx, bound); err != nil {
			fmt.Println(err)
		}
		tCtx.Cancel("the measurement is over")
	}()
	return nil
}

func (r *perfRun) measure(ctx context.Context, bound *bindings) error {
	if err := bound.awaitFirstPod(ctx); err != nil {
		return err
	}
	stopProfiles, err := r.startProfiles(ctx, r.berth)
	if err != nil {
		return err
	}
	pods := r.Definition.Workloads[0].count("measurePods")
	rate, err := bound.rate(ctx, pods, r.Limit)
	if r.shim != nil {
		err = errors.Join(err, contestant.CheckDecider(r.shim.Cycles(), pods))
	}
	if err := errors.Join(err, stopProfiles()); err != nil {
		return err
	}
	return os.WriteFile(r.ratePath(), fmt.Append(nil, rate), 0o600)
}
