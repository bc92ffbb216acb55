package server

import (
	"context"
	"fmt"
	"runtime/debug"
	"slices"

	"github.com/grpc-ecosystem/go-grpc-middleware/v2/interceptors/recovery"
	"github.com/grpc-ecosystem/go-grpc-middleware/v2/interceptors/validator"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/berth-sched/berth/internal/transport"
	berthv1 "github.com/berth-sched/berth/proto/berth/v1"
	"github.com/berth-sched/berth/server/internal/rpc"
)

// interceptors lists them, outermost first:
//
//  1. Metrics and logging, which must see every outcome, refusals included.
//  2. Recovery, so that a panic further in fails one call and is counted.
//  3. Validation or authorization, so that a hopeless call never queues.
//
// Each handler then passes admission itself, since it gives up its processor while it waits.
func (s *Service) interceptors() []grpc.ServerOption {
	onPanic := recovery.WithRecoveryHandler(s.recovered)
	return []grpc.ServerOption{
		grpc.ChainUnaryInterceptor(
			s.metrics.countUnary,
			s.metrics.grpc.UnaryServerInterceptor(),
			logUnary(s.log),
			recovery.UnaryServerInterceptor(onPanic),
			validateUnary(),
		),
		grpc.ChainStreamInterceptor(
			s.metrics.countStream,
			s.metrics.timeStream(),
			logStream(s.log),
			recovery.StreamServerInterceptor(onPanic),
			s.authorizeStream,
			s.trackSchedulers,
		),
	}
}

// recovered turns the value of a panic into a call's error. Call it from the
// deferred function, while the stack still shows the cause.
func (s *Service) recovered(value any) error {
	s.metrics.panics.Inc()
	s.log.Error("Call panicked", "panic", fmt.Sprint(value), "stack", string(debug.Stack()))
	return rpc.Internal.Errorf("the call hit a bug; the service's log has the details")
}

func validateUnary() grpc.UnaryServerInterceptor {
	validate := validator.UnaryServerInterceptor(validator.WithOnValidationErrCallback(sendDetails))
	return func(ctx context.Context, req any, info *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (any, error) {
		unwrapped := func(ctx context.Context, _ any) (any, error) { return handler(ctx, req) }
		return validate(ctx, request{req}, info, unwrapped)
	}
}

// sendDetails puts err's details where gRPC would have, since the validator
// passes on only its text.
func sendDetails(ctx context.Context, err error) {
	details, err := proto.Marshal(status.Convert(err).Proto())
	if err == nil {
		// This fails only once the caller has gone.
		_ = grpc.SetTrailer(ctx, metadata.Pairs("grpc-status-details-bin", string(details)))
	}
}

// trackSchedulers lets reads know whether there is a scheduler to make way for.
func (s *Service) trackSchedulers(
	srv any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handler grpc.StreamHandler,
) error {
	if isSchedule(info) {
		s.scheduleStreams.Add(1)
		defer s.scheduleStreams.Add(-1)
	}
	return handler(srv, stream)
}

func isSchedule(info *grpc.StreamServerInfo) bool {
	return info.FullMethod == berthv1.DecisionService_Schedule_FullMethodName
}

// authorizeStream guards Schedule, the one method that changes the service's state.
func (s *Service) authorizeStream(
	srv any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handler grpc.StreamHandler,
) error {
	if isSchedule(info) && s.transport.TLS() {
		names := transport.PeerNames(stream.Context())
		if !slices.ContainsFunc(names, func(name string) bool { return slices.Contains(s.schedulers, name) }) {
			return rpc.NotScheduler.Errorf(
				"a certificate for %q may only read; the service's --scheduler-identity names who may schedule", names)
		}
	}
	return handler(srv, stream)
}
