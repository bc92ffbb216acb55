package main

import (
	"context"
	"errors"
	"os"

	"github.com/spf13/pflag"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	"k8s.io/client-go/tools/cache"
	cliflag "k8s.io/component-base/cli/flag"
	logsapi "k8s.io/component-base/logs/api/v1"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/cmd/kube-scheduler/app"
	"k8s.io/kubernetes/cmd/kube-scheduler/app/options"
	"k8s.io/kubernetes/pkg/scheduler"
	frameworkruntime "k8s.io/kubernetes/pkg/scheduler/framework/runtime"

	"github.com/berth-sched/berth/clientshim"
	"github.com/berth-sched/berth/internal/tracing"
)

// run stands in for app.Setup, which has no hook for changing the profiles.
func run(ctx context.Context, flags *pflag.FlagSet, stock *options.Options, shimOptions clientshim.Options) (err error) {
	if err := logsapi.ValidateAndApply(stock.Logs, utilfeature.DefaultFeatureGate); err != nil {
		return err
	}
	cliflag.PrintFlags(flags)
	provider, stopTracing, err := tracing.Start(ctx, "berth-scheduler")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, stopTracing(context.WithoutCancel(ctx))) }()
	shimOptions.TracerProvider = provider

	configFile := stock.ConfigFile
	shim, err := loadShim(stock, shimOptions)
	if err != nil {
		return err
	}
	stock.InformerName, err = cache.NewInformerName("kube-scheduler")
	if err != nil {
		return err
	}
	if err := utilerrors.NewAggregate(stock.Validate()); err != nil {
		return err
	}
	incomplete, err := stock.Config(ctx)
	if err != nil {
		return err
	}
	stock.ConfigFile = configFile // loadShim cleared it, and /flagz reports it
	c := incomplete.Complete()
	settings := &c.ComponentConfig
	sched, err := scheduler.New(ctx, c.Client, c.InformerFactory, c.DynInformerFactory, c.EventBroadcaster.NewRecorder,
		clientshim.SchedulerOptions(settings, frameworkruntime.Registry{clientshim.Name: shim.Factory},
			scheduler.WithKubeConfig(c.KubeConfig),
			scheduler.WithComponentConfigVersion(settings.APIVersion),
			scheduler.WithPodMaxInUnschedulablePodsDuration(c.PodMaxInUnschedulablePodsDuration))...)
	if err != nil {
		return err
	}
	if err := shim.Attach(ctx, sched); err != nil {
		return err
	}
	logger := klog.FromContext(ctx)
	err = options.LogOrWriteConfig(logger, stock.WriteConfigTo, settings.DeepCopy(), shim.WrittenProfiles())
	if err != nil {
		return err
	}
	if err := requireSuitableCluster(ctx, c.KubeConfig); err != nil {
		return err
	}
	utilfeature.DefaultMutableFeatureGate.AddMetrics()
	stock.ComponentGlobalsRegistry.AddMetrics()
	err = app.Run(ctx, &c, sched)
	if ctx.Err() != nil {
		return nil // A signal asked for the shutdown.
	}
	return err
}

// loadShim reads the configuration file in kube-scheduler's place, and leaves
// the rewritten configuration in stock.
func loadShim(stock *options.Options, shimOptions clientshim.Options) (*clientshim.Shim, error) {
	var file []byte
	if stock.ConfigFile != "" {
		var err error
		file, err = os.ReadFile(stock.ConfigFile)
		if err != nil {
			return nil, err
		}
		// kube-scheduler ignores these flags beside a file, and will not see the file.
		stock.ConfigFile = ""
		stock.Flags.FlagSet("deprecated").VisitAll(func(flag *pflag.Flag) { flag.Changed = false })
	}
	shim, err := clientshim.New(file, shimOptions)
	if err != nil {
		return nil, err
	}
	stock.ComponentConfig = shim.Configuration()
	return shim, nil
}
