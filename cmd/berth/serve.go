package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/klog/v2"

	"github.com/berth-sched/berth/internal/tracing"
	"github.com/berth-sched/berth/internal/transport"
	"github.com/berth-sched/berth/server"
)

const (
	httpReadTimeout   = 10 * time.Second
	httpIdleTimeout   = 2 * time.Minute
	traceFlushTimeout = 3 * time.Second
)

type serveFlags struct {
	state     stateFlags
	log       logFlags
	transport transport.ServerOptions

	listen, metricsListen string
	schedulers            []string
	pprof                 bool
}

func newServeCommand() *cobra.Command {
	var f serveFlags
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Serve the gRPC API for a live cluster or for files",
		Long: `Serve berth.v1.DecisionService, with gRPC health and reflection.

On loopback it needs no certificates. Any other address needs mutual TLS, or --insecure.
It exports traces when OTEL_EXPORTER_OTLP_ENDPOINT is set, and honours KUBE_MAX_PD_VOLS.`,
		Example: `  # The cluster of the current kubeconfig context
  berth serve

  # Files, with no cluster
  berth serve --from examples/cluster.yaml

  # In a pod
  berth serve --listen :7070 --metrics-listen :7071 --scheduler-identity berth-scheduler \
    --tls-ca-file ca.crt --tls-cert-file tls.crt --tls-key-file tls.key`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(cmd *cobra.Command, _ []string) error { return f.run(cmd) },
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	f.state.addTo(cmd)
	flags.StringVar(&f.listen, "listen", transport.DefaultAddress,
		"HOST:PORT for gRPC. Port 0 picks a free one and logs it.")
	f.transport.AddFlags(flags)
	flags.StringSliceVar(&f.schedulers, "scheduler-identity", nil,
		"Common name, DNS name or URI of a client certificate that may act as a scheduler. Repeatable. "+
			"Other clients can only read.")
	flags.StringVar(&f.metricsListen, "metrics-listen", "",
		"HOST:PORT for /healthz, /readyz and /metrics, over plain HTTP. Off by default.")
	flags.BoolVar(&f.pprof, "pprof", false, "Also serve /debug/pprof/ on --metrics-listen.")
	f.log.addTo(cmd)
	return cmd
}

func (f *serveFlags) run(cmd *cobra.Command) error {
	log, err := f.log.logger(cmd)
	if err != nil {
		return err
	}
	slog.SetDefault(log)
	klog.SetSlogLogger(log)
	if f.pprof && f.metricsListen == "" {
		return errors.New("--pprof needs --metrics-listen")
	}
	config, err := f.state.serviceConfig(log)
	if err != nil {
		return err
	}
	config.Transport = f.transport
	config.SchedulerIdentities = f.schedulers

	// Bind before loading, so that a bad address fails at once and early clients wait.
	listener, err := f.transport.Listen(cmd.Context(), f.listen)
	if err != nil {
		return fmt.Errorf("--listen: %w", err)
	}
	defer func() { _ = listener.Close() }()

	provider, stopTracing, err := tracing.Start(cmd.Context(), "berth")
	if err != nil {
		return err
	}
	defer flushTraces(stopTracing, log)
	config.TracerProvider = provider

	source, err := f.state.source(cmd, log)
	if err != nil {
		return err
	}
	service, err := server.New(source, config)
	if err != nil {
		return err
	}
	if f.metricsListen != "" {
		stopHTTP, err := serveHTTP(cmd.Context(), f.metricsListen, service.HTTPHandler(f.pprof), log)
		if err != nil {
			return fmt.Errorf("--metrics-listen: %w", err)
		}
		defer stopHTTP()
	}

	ctx, stopSignals := untilInterrupted(cmd.Context())
	defer stopSignals()
	log.Info("Starting", "version", buildVersion())
	return service.Serve(ctx, listener)
}

func serveHTTP(ctx context.Context, address string, handler http.Handler, log *slog.Logger) (stop func(), err error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	httpServer := &http.Server{Handler: handler, ReadHeaderTimeout: httpReadTimeout, IdleTimeout: httpIdleTimeout}
	go func() {
		if err := httpServer.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			log.Error("Probes and metrics stopped", "error", err)
		}
	}()
	log.Info("Serving probes and metrics", "url", "http://"+listener.Addr().String())
	return func() { _ = httpServer.Close() }, nil
}

func flushTraces(stop func(context.Context) error, log *slog.Logger) {
	ctx, cancel := context.WithTimeout(context.Background(), traceFlushTimeout)
	defer cancel()
	if err := stop(ctx); err != nil {
		log.Warn("Some traces were not exported", "error", err)
	}
}
