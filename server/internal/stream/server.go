// Package stream serves Schedule streams. On one, a scheduler reports what no
// watch shows yet, asks for its cycles' outcomes, and hears which pods to wake.
package stream

import (
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"go.opentelemetry.io/otel/trace"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth-sched/berth/engine"
	berthv1 "github.com/berth-sched/berth/proto/berth/v1"
	"github.com/berth-sched/berth/server/internal/rpc"
)

// Host is the service that the streams belong to. Its errors have a gRPC status.
type Host interface {
	// Ready fails unless the service should take on a call.
	Ready() error
	// Verify fails unless the API server confirms that the engine's state is from its own history.
	Verify(ctx context.Context) error
	// Rebuild reads the cluster afresh, because an answer has proved wrong.
	Rebuild()
	// Placed records one decision.
	Placed(took time.Duration, rejections []engine.Rejection)
	// Recovered turns the value of a panic into a call's error.
	Recovered(value any) error
}

// Server holds the open streams of one engine.
type Server struct {
	engine         *engine.Engine
	host           Host
	profileOptions engine.ProfileOptions
	tracerProvider trace.TracerProvider // nil unless tracing is on

	// mu also guards each session's identity.
	mu       sync.Mutex
	sessions sets.Set[*session]
}

// NewServer returns a Server without streams. The tracer provider may be nil.
func NewServer(e *engine.Engine, host Host, options engine.ProfileOptions, tracing trace.TracerProvider) *Server {
	return &Server{engine: e, host: host, profileOptions: options, tracerProvider: tracing, sessions: sets.New[*session]()}
}

// Serve runs one stream until it ends.
func (s *Server) Serve(call berthv1.DecisionService_ScheduleServer) error {
	ctx, cancel := context.WithCancelCause(call.Context())
	session := &session{server: s, call: call, scheduler: engine.NewScheduler(s.engine), cancel: cancel}
	s.mu.Lock()
	s.sessions.Insert(session)
	s.mu.Unlock()
	defer s.remove(session)

	// Only returning interrupts Recv and Send, so both happen elsewhere.
	go session.run(ctx, session.receive)
	go session.run(ctx, session.pushWakeUps)
	<-ctx.Done()
	if err := context.Cause(ctx); !errors.Is(err, io.EOF) {
		return rpc.StatusOf(err)
	}
	return nil
}

func (s *Server) remove(session *session) {
	session.scheduler.Close()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sessions.Delete(session)
}

// EndAll ends every stream with err.
func (s *Server) EndAll(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for session := range s.sessions {
		session.cancel(err)
	}
}
