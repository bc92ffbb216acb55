package server

import (
	"context"
	"errors"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/trace"
	"google.golang.org/grpc/status"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-sched/berth/engine"
	"github.com/berth-sched/berth/internal/kinds"
	"github.com/berth-sched/berth/internal/schedulerconfig"
	"github.com/berth-sched/berth/internal/tracing"
	berthv1 "github.com/berth-sched/berth/proto/berth/v1"
	"github.com/berth-sched/berth/server/internal/rpc"
)

const (
	maxBarrierTimeout = 10 * time.Second
	// maxBackgroundCalls bounds a stream's calls that run beside its cycles.
	maxBackgroundCalls = 8
)

var lastOwner atomic.Uint64

// session is the state of one Schedule stream.
type session struct {
	*Service
	stream berthv1.DecisionService_ScheduleServer
	owner  engine.Owner

	schedulerID string
	attempt     uint64
	applying    sync.Mutex
	retired     bool

	profiles       map[string]*engine.Profile // nil until hello
	barrierTimeout time.Duration
	// answered holds the answers that the scheduler has yet to assume, which
	// spares it sending their pods again.
	answered   []engine.Answer
	background chan struct{}

	sending sync.Mutex
	ended   bool
}

// Schedule implements berthv1.DecisionServiceServer.
func (s *Service) Schedule(stream berthv1.DecisionService_ScheduleServer) error {
	session := &session{
		Service: s, stream: stream, owner: engine.Owner(lastOwner.Add(1)),
		background: make(chan struct{}, maxBackgroundCalls),
	}
	defer session.end()
	// Only returning interrupts Recv, so the stream is read elsewhere.
	done := make(chan error, 1)
	go func() {
		defer s.succession.leave(session)
		done <- session.serve()
	}()
	select {
	case err := <-done:
		return err
	case <-s.stopping():
		return s.ready()
	}
}

func (s *session) end() {
	s.sending.Lock()
	defer s.sending.Unlock()
	s.ended = true
}

// serve handles requests in order. An error here ends the stream: after a change
// that could not be applied, no answer could be trusted.
func (s *session) serve() (err error) {
	defer s.survive(&err)
	for {
		req, err := s.stream.Recv()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			err = s.handle(req)
		}
		if err != nil {
			return err
		}
	}
}

func (s *session) survive(err *error) {
	if value := recover(); value != nil {
		*err = s.recovered(value)
	}
}

func (s *session) handle(req *berthv1.ScheduleRequest) error {
	if err := s.ready(); err != nil {
		return err
	}
	if hello := req.GetHello(); (hello != nil) != (s.profiles == nil) {
		return rpc.Invalid("hello", "must be a stream's first call, and only that")
	} else if hello != nil {
		if err := s.greet(hello); err != nil {
			return err
		}
	}
	if err := s.applyAll(req.GetChanges()); err != nil {
		return err
	}

	switch req.GetCall().(type) {
	case nil:
		if req.GetId() != 0 {
			s.respond(req)
		}
	case *berthv1.ScheduleRequest_Rebuild:
		s.repair()
		return rpc.NotSynced.Errorf("the service is rebuilding its state")
	case *berthv1.ScheduleRequest_ShouldRequeue, *berthv1.ScheduleRequest_Score:
		// No cycle should wait behind these.
		s.background <- struct{}{}
		go func() {
			defer func() { <-s.background }()
			s.respond(req)
		}()
	default:
		s.respond(req)
	}
	return nil
}

func (s *session) greet(hello *berthv1.Hello) error {
	var err error
	if len(hello.GetConfiguration()) == 0 {
		s.profiles, err = engine.NewProfiles(nil, s.profileOptions)
	} else if config, decodeErr := schedulerconfig.Decode(hello.GetConfiguration()); decodeErr != nil {
		err = decodeErr
	} else {
		s.profiles, err = engine.NewProfiles(config, s.profileOptions)
	}
	if err != nil {
		return rpc.Invalid("hello.configuration", "%v", err)
	}
	s.barrierTimeout = min(time.Duration(hello.GetBarrierTimeoutMillis())*time.Millisecond, maxBarrierTimeout)
	return s.succession.enter(s, hello)
}

func (s *session) applyAll(changes []*berthv1.Change) error {
	s.applying.Lock()
	defer s.applying.Unlock()
	if s.retired {
		return errSuperseded
	}
	for _, change := range changes {
		if err := s.apply(change); err != nil {
			return err
		}
	}
	return nil
}

func (s *session) apply(change *berthv1.Change) error {
	switch kind := change.GetKind().(type) {
	case *berthv1.Change_Assume:
		pod, err := s.assumedPod(kind.Assume)
		if err != nil {
			return err
		}
		if kind.Assume.GetNode() == "" {
			return rpc.Invalid("changes.assume.node", "is required")
		}
		s.engine.Assume(s.owner, pod, kind.Assume.GetNode(), planFromProto(kind.Assume.GetVolumes()))
	case *berthv1.Change_Forget:
		s.engine.Forget(types.UID(kind.Forget))
	case *berthv1.Change_Nominate:
		pod, err := rpc.PendingPod(s.engine, kind.Nominate.GetPod(), "changes.nominate.pod")
		if err != nil {
			return err
		}
		s.engine.Nominate(s.owner, pod, kind.Nominate.GetNode())
	default:
		return rpc.Invalid("changes", "each needs one of assume, forget and nominate")
	}
	return nil
}

func (s *session) assumedPod(assumption *berthv1.Assumption) (*engine.PendingPod, error) {
	if assumption.GetUid() == "" {
		return rpc.PendingPod(s.engine, assumption.GetPod(), "changes.assume.pod")
	}
	for i, answer := range s.answered {
		if answer.Pod.UID == types.UID(assumption.GetUid()) {
			s.answered = s.answered[i+1:]
			return answer.Pod, nil
		}
	}
	return nil, rpc.Invalid("changes.assume.uid", "is not a pod with an open answer")
}

// respond answers one call. Its failure, even by a panic, fails that call alone.
func (s *session) respond(req *berthv1.ScheduleRequest) {
	ctx := s.stream.Context()
	if s.tracerProvider != nil && req.GetTraceparent() != "" {
		var span trace.Span
		ctx, span = s.tracerProvider.Tracer("berth").Start(tracing.WithParent(ctx, req.GetTraceparent()),
			"berth.v1.DecisionService/Schedule", trace.WithSpanKind(trace.SpanKindServer))
		defer span.End()
	}
	resp := &berthv1.ScheduleResponse{Id: req.GetId()}
	if err := s.answer(ctx, req, resp); err != nil {
		failure := status.Convert(rpc.StatusOf(err))
		resp.Answer = &berthv1.ScheduleResponse_Failure{Failure: &berthv1.Failure{Code: int32(failure.Code()), Message: rpc.Clip(failure.Message())}}
	}
	s.sending.Lock()
	defer s.sending.Unlock()
	if !s.ended {
		_ = s.stream.Send(resp) // Recv reports a broken stream
	}
}

// await waits until the engine reflects the barrier, and says how long that took.
func (s *session) await(ctx context.Context, versions map[string]string) (time.Duration, error) {
	if len(versions) == 0 {
		return 0, nil
	}
	barrier := make(map[kinds.Kind]string, len(versions))
	for kind, version := range versions {
		barrier[kinds.Kind(kind)] = version
	}
	start := time.Now()
	ctx, cancel := context.WithTimeout(ctx, s.barrierTimeout)
	defer cancel()
	if err := s.engine.Await(ctx, barrier); err != nil {
		return time.Since(start), rpc.Behind.Errorf("%v", err)
	}
	return time.Since(start), nil
}
