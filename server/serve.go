package server

import (
	"context"
	"errors"
	"net"
	"sync"
	"time"

	"go.opentelemetry.io/contrib/instrumentation/google.golang.org/grpc/otelgrpc"
	"go.opentelemetry.io/contrib/instrumentation/google.golang.org/grpc/otelgrpc/filters"
	"go.opentelemetry.io/otel/propagation"
	"google.golang.org/grpc"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/reflection"

	berthv1 "github.com/berth-sched/berth/proto/berth/v1"
)

const (
	// shutdownGrace is how long calls in flight may take to finish. Streams of
	// health and reflection never do.
	shutdownGrace = 3 * time.Second

	// Handlers run on these long-lived goroutines, whose stacks have already
	// grown. Beyond them each call starts its own.
	streamWorkers = 256
)

// Serve answers on listener until ctx ends, then shuts down gracefully. It
// closes the listener. Call it once.
func (s *Service) Serve(ctx context.Context, listener net.Listener) error {
	grpcServer, err := s.newGRPCServer(listener.Addr())
	if err != nil {
		_ = listener.Close()
		return err
	}
	s.warnOfSurprises()
	s.log.Info("Listening", "address", listener.Addr().String(), "tls", s.transport.TLS())

	// The feed outlives ctx, so that calls in flight still see a current cluster.
	feedCtx, stopFeed := context.WithCancel(context.WithoutCancel(ctx))
	ctx, stop := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() { s.runFeed(feedCtx) })
	running.Go(func() {
		<-ctx.Done()
		s.drain(grpcServer)
		stopFeed()
	})
	err = grpcServer.Serve(listener)
	stop()
	running.Wait()
	s.forks.close()
	if errors.Is(err, grpc.ErrServerStopped) { // ctx ended before serving began
		return nil
	}
	return err
}

func (s *Service) newGRPCServer(address net.Addr) (*grpc.Server, error) {
	options := append(s.interceptors(),
		grpc.NumStreamWorkers(streamWorkers),
		grpc.MaxConcurrentStreams(maxStreamsPerConnection),
		grpc.MaxHeaderListSize(maxHeaderBytes),
	)
	if s.tracerProvider != nil {
		options = append(options, grpc.StatsHandler(otelgrpc.NewServerHandler(
			otelgrpc.WithTracerProvider(s.tracerProvider),
			otelgrpc.WithPropagators(propagation.TraceContext{}),
			// A Schedule stream lasts for days, so it traces each message instead.
			otelgrpc.WithFilter(filters.All(
				filters.ServiceName(berthv1.DecisionService_ServiceDesc.ServiceName),
				filters.Not(filters.MethodName("Schedule")),
			)),
		)))
	}
	grpcServer, err := s.transport.NewServer(address, s.log, options...)
	if err != nil {
		return nil, err
	}
	berthv1.RegisterDecisionServiceServer(grpcServer, s)
	grpc_health_v1.RegisterHealthServer(grpcServer, s.health)
	reflection.Register(grpcServer)
	return grpcServer, nil
}

// warnOfSurprises logs settings that are valid but will refuse or admit more
// than their author may expect.
func (s *Service) warnOfSurprises() {
	switch {
	case s.transport.TLS() && len(s.schedulers) == 0:
		s.log.Warn("No --scheduler-identity is given, so every client can only read")
	case !s.transport.TLS() && s.transport.Insecure:
		s.log.Warn("Serving plaintext: whoever can connect can read the cluster's state and act as a scheduler")
	}
	for name, profile := range s.profiles() {
		if foreign := profile.Foreign(); len(foreign) > 0 {
			s.log.Warn("Calls for this profile will be refused: Berth does not model its plugins",
				"profile", name, "plugins", foreign)
		}
	}
}

// announce publishes readiness to gRPC health, until shutdown.
func (s *Service) announce(ready bool) {
	status := grpc_health_v1.HealthCheckResponse_NOT_SERVING
	if ready {
		status = grpc_health_v1.HealthCheckResponse_SERVING
	}
	if !ready {
		// Schedulers report their assumptions again on their next streams, against the state as it is then.
		s.streams.EndAll(errNotSynced)
	}
	s.health.SetServingStatus("", status)
	s.health.SetServingStatus(berthv1.DecisionService_ServiceDesc.ServiceName, status)
}

// drain turns new calls away and gives those in flight shutdownGrace to finish.
func (s *Service) drain(grpcServer *grpc.Server) {
	s.log.Info("Shutting down")
	s.health.Shutdown()
	close(s.shutdown)
	s.streams.EndAll(s.ready())
	force := time.AfterFunc(shutdownGrace, grpcServer.Stop)
	defer force.Stop()
	grpcServer.GracefulStop()
}
