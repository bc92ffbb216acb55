package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/spf13/cobra"
	"k8s.io/klog/v2"

	"github.com/berth-sched/berth/cmd/berth/report"
	"github.com/berth-sched/berth/server/observe"
)

// parkedBackoffs is for how many of the scheduler's longest backoffs a pod must fit to count as parked.
const parkedBackoffs = 3

type observeFlags struct {
	state  stateFlags
	log    logFlags
	output format

	duration      time.Duration
	metricsListen string
}

func newObserveCommand() *cobra.Command {
	var f observeFlags
	cmd := &cobra.Command{
		Use:   "observe",
		Short: "Review the decisions of the scheduler that a cluster already runs",
		Long: `Follow a cluster's own scheduler, with read access alone, and review each binding and refusal.

It logs where Berth disagrees, which placements VolumeSafety would have avoided, and which pods
stay parked after they fit. It prints a summary when it is interrupted, or after --duration.`,
		Example: `  # For an hour
  berth observe --duration 1h

  # With the scheduler's own configuration, and metrics
  berth observe --config scheduler.yaml --metrics-listen 127.0.0.1:7071`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(cmd *cobra.Command, _ []string) error { return f.run(cmd) },
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.DurationVar(&f.duration, "duration", 0, "Stop after this long. By default it runs until it is interrupted.")
	flags.StringVar(&f.metricsListen, "metrics-listen", "", "HOST:PORT for /metrics, over plain HTTP. Off by default.")
	f.output.addTo(cmd, "json", "yaml", "wide")
	f.state.addClusterTo(cmd)
	f.state.addProfilesTo(cmd)
	f.log.addTo(cmd)
	return cmd
}

func (f *observeFlags) run(cmd *cobra.Command) error {
	if f.duration < 0 {
		return fmt.Errorf("--duration is %v; want a positive one", f.duration)
	}
	log, err := f.log.logger(cmd)
	if err != nil {
		return err
	}
	klog.SetSlogLogger(log)
	observer, err := f.newObserver(cmd.Context(), log)
	if err != nil {
		return err
	}
	if f.metricsListen != "" {
		stopHTTP, err := serveHTTP(cmd.Context(), f.metricsListen, metricsHandler(observer), log)
		if err != nil {
			return fmt.Errorf("--metrics-listen: %w", err)
		}
		defer stopHTTP()
	}

	ctx, stop := untilInterrupted(cmd.Context())
	defer stop()
	if f.duration > 0 {
		time.AfterFunc(f.duration, stop)
	}
	observer.Run(ctx)

	summary := observer.Summary()
	if summary.Seconds == 0 {
		return errors.New("nothing was observed: the cache was never in sync with the cluster, and the log says why")
	}
	return f.output.printData(cmd.OutOrStdout(),
		func() ([]byte, error) { return json.Marshal(summary) },
		func(options report.Options) string { return report.Observation(summary, options) })
}

func (f *observeFlags) newObserver(ctx context.Context, log *slog.Logger) (*observe.Observer, error) {
	cluster, err := f.state.restConfig()
	if err != nil {
		return nil, err
	}
	config, err := f.state.serviceConfig(log)
	if err != nil {
		return nil, err
	}
	options := observe.Options{Log: log}
	var warnings []string
	options.Profiles, warnings, err = config.ProfilesFor(ctx, cluster)
	if err != nil {
		return nil, err
	}
	for _, warning := range warnings {
		log.Warn(warning)
	}
	if config.Scheduler != nil && config.Scheduler.PodMaxBackoffSeconds != nil {
		options.ParkedAfter = parkedBackoffs * time.Duration(*config.Scheduler.PodMaxBackoffSeconds) * time.Second
	}
	return observe.New(cluster, options)
}

func metricsHandler(collector prometheus.Collector) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collector)
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	return mux
}
