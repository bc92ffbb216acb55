package main

import (
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	configv1 "k8s.io/kube-scheduler/config/v1"
	"k8s.io/kubernetes/pkg/scheduler"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/apis/config/scheme"
	frameworkruntime "k8s.io/kubernetes/pkg/scheduler/framework/runtime"
	perf "k8s.io/kubernetes/test/integration/scheduler_perf"
	"k8s.io/kubernetes/test/utils/client-go/ktesting"
	"sigs.k8s.io/yaml"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/clientshim"
	"github.com/berth-sched/berth/test/bench/child"
	"github.com/berth-sched/berth/test/bench/contestant"
	"github.com/berth-sched/berth/test/bench/service"
)

// perfRun is one contestant on one test case.
type perfRun struct {
	Contestant contestant.Contestant
	Definition definition
	// Definitions is the directory that the definition's paths start from.
	Definitions string
	// Scratch takes the configuration, logs and results.
	Scratch                         string
	Bin, CPUProfile, ServiceProfile string
}

// schedulerPerf leaves its results in Scratch, and exits as a test binary does.
var schedulerPerf = child.Role[perfRun, struct{}]{
	Name: "scheduler_perf",
	Do:   func(ctx context.Context, r perfRun) (struct{}, error) { return struct{}{}, r.run(ctx) },
}

func (r perfRun) run(ctx context.Context) error {
	cfg, err := r.Contestant.Configuration()
	if err != nil {
		return err
	}
	var plugins frameworkruntime.Registry
	options := []perf.SchedulerPerfOption{perf.WithPreRunFn(exitAfterTeardown)}
	connect := func(ktesting.TContext) error { return nil }
	if r.Contestant == contestant.Berth {
		berth, err := service.New(ctx, r.Bin)
		if err != nil {
			return err
		}
		shim, err := clientshim.New(nil, clientshim.Options{Endpoints: []string{berth.Address}, Mode: clientshim.Enforce})
		if err != nil {
			return err
		}
		cfg, plugins = shim.Configuration(), frameworkruntime.Registry{clientshim.Name: shim.Factory}
		connect = func(tCtx ktesting.TContext) error { return r.connect(tCtx, berth, shim) }
		options = append(options, perf.WithNodeUpdateFn(attach(shim)))
	}
	definitionPath, err := r.writeDefinition(cfg)
	if err != nil {
		return err
	}
	prepare := func(tCtx ktesting.TContext) error {
		context.AfterFunc(ctx, func() { tCtx.Cancel("interrupted") })
		stopProfile, err := child.ProfileCPU(r.CPUProfile)
		if err != nil {
			return err
		}
		tCtx.TB().Cleanup(func() { tCtx.ExpectNoError(stopProfile()) })
		return connect(tCtx)
	}

	// scheduler_perf is a Go benchmark, and takes its settings as a test binary's flags.
	os.Args = []string{os.Args[0], "-test.v", "-test.bench=.", "-test.benchtime=1x", "-data-items-dir=" + r.Scratch}
	testing.Init()
	if err := perf.InitTests(); err != nil {
		return err
	}
	benchmark := testing.InternalBenchmark{Name: "BenchmarkPerfScheduling", F: func(b *testing.B) {
		perf.RunBenchmarkPerfScheduling(b, definitionPath, "berth", plugins, append(options, perf.WithPrepareFn(prepare))...)
	}}
	testing.Main(func(_, _ string) (bool, error) { return true, nil }, nil, []testing.InternalBenchmark{benchmark}, nil)
	return nil
}

// exitAfterTeardown ends the process once the API server and etcd have stopped.
// scheduler_perf would go on to wait for every goroutine to end, which can take
// minutes when another process has been the API server's client.
func exitAfterTeardown(tCtx ktesting.TContext, _ *perf.Workload) (cleanup func(), _ error) {
	return func() {
		if tCtx.TB().Failed() {
			os.Exit(1)
		}
		os.Exit(0)
	}, nil
}

func (r perfRun) writeDefinition(cfg *config.KubeSchedulerConfiguration) (string, error) {
	encodedConfig, err := runtime.Encode(scheme.Codecs.LegacyCodec(configv1.SchemeGroupVersion), cfg)
	if err != nil {
		return "", err
	}
	d := r.Definition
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

// connect starts the service on the run's API server, before any node or pod exists.
func (r perfRun) connect(tCtx ktesting.TContext, berth *service.Process, shim *clientshim.Shim) error {
	if err := berth.Watch(tCtx, tCtx.RESTConfig()); err != nil {
		return err
	}
	tCtx.TB().Cleanup(func() {
		berth.Stop()
		if err := contestant.CheckDecider(shim.Cycles(), r.Definition.pods()); err != nil {
			tCtx.TB().Error(err)
		}
	})
	if r.ServiceProfile != "" {
		go r.profileService(tCtx, berth, shim)
	}
	return nil
}

// attach uses the one hook that shows the scheduler. It runs after the first nodes are created, before any pod.
func attach(shim *clientshim.Shim) perf.NodeUpdateFn {
	attached := false
	return func(tCtx ktesting.TContext, sched *scheduler.Scheduler, _ *perf.Workload, _ *corev1.NodeList) error {
		if attached {
			return nil
		}
		attached = true
		if err := shim.Attach(tCtx, sched); err != nil {
			return err
		}
		return shim.Ready(tCtx)
	}
}

// profileService waits out the pods that are not measured.
func (r perfRun) profileService(tCtx ktesting.TContext, berth *service.Process, shim *clientshim.Shim) {
	err := wait.PollUntilContextCancel(tCtx, 50*time.Millisecond, false, func(context.Context) (bool, error) {
		return shim.Cycles().Service >= int64(r.Definition.Workloads[0].count("initPods")), nil
	})
	if err == nil {
		err = berth.Profile(tCtx, r.ServiceProfile)()
	}
	if err != nil {
		tCtx.Errorf("profiling the service, which needs a longer run: %v", err)
	}
}
