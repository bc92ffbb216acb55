package link

import (
	"context"
	"fmt"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/berth-sched/berth/clientshim/internal/shimmetrics"
	berthv1 "github.com/berth-sched/berth/proto/berth/v1"
)

// A name with several addresses must not lead to the same replica every time.
const shuffled = `{"loadBalancingConfig": [{"pick_first": {"shuffleAddressList": true}}]}`

// session is one stream.
type session struct {
	ctx     context.Context
	cancel  context.CancelCauseFunc
	stream  berthv1.DecisionService_ScheduleClient
	version string

	// sending is held from taking changes out of the outbox until they are
	// sent, which keeps them in order.
	sending sync.Mutex
	lastID  uint64

	// These belong to Link.mu.
	reached map[Kind]string // the barrier that the service has confirmed
	ahead   ahead

	waitingMu sync.Mutex
	waiting   map[uint64]chan *berthv1.ScheduleResponse
}

// open starts a stream on a connection of its own, so that a load balancer in
// front of the replicas gets to choose again.
func (l *Link) open(ctx context.Context, endpoint string) (*session, error) {
	conn, err := l.options.Transport.Dial(endpoint, grpc.WithDefaultServiceConfig(shuffled))
	if err != nil {
		return nil, err
	}
	s := &session{reached: map[Kind]string{}, waiting: map[uint64]chan *berthv1.ScheduleResponse{}}
	s.ctx, s.cancel = context.WithCancelCause(ctx)
	context.AfterFunc(s.ctx, func() { _ = conn.Close() })
	defer l.deadline(s).Stop()
	if s.stream, err = berthv1.NewDecisionServiceClient(conn).Schedule(s.ctx); err != nil {
		s.cancel(err)
		return nil, context.Cause(s.ctx)
	}
	l.mu.Lock()
	l.stream = s
	l.mu.Unlock()
	go l.receive(s)
	return s, nil
}

// deadline ends the stream unless it is stopped in time. Nothing less
// interrupts a Send to a frozen peer.
func (l *Link) deadline(s *session) *time.Timer {
	return time.AfterFunc(l.options.Timeout, func() { l.drop(s, ErrTimeout) })
}

func (l *Link) receive(s *session) {
	for {
		resp, err := s.stream.Recv()
		if err != nil {
			l.drop(s, fmt.Errorf("%w: %w", ErrDown, err))
			return
		}
		s.waitingMu.Lock()
		if answer := s.waiting[resp.GetId()]; answer != nil {
			answer <- resp
			delete(s.waiting, resp.GetId())
		}
		s.waitingMu.Unlock()
	}
}

// exchange sends req, with the changes before it and the barrier for scope, and
// waits for the answer.
func (l *Link) exchange(s *session, req *berthv1.ScheduleRequest, scope Scope) (*berthv1.ScheduleResponse, error) {
	defer l.deadline(s).Stop()
	start := time.Now()
	resp, err := l.await(s, req, l.send(s, req, scope))
	if !Unavailable(err) {
		shimmetrics.RoundTrip.Observe(time.Since(start).Seconds())
	}
	return resp, err
}

// await waits for the answer to req. The caller has set a deadline.
func (l *Link) await(s *session, req *berthv1.ScheduleRequest, answer <-chan *berthv1.ScheduleResponse) (*berthv1.ScheduleResponse, error) {
	var resp *berthv1.ScheduleResponse
	select {
	case resp = <-answer:
	case <-s.ctx.Done():
		l.drop(s, nil)
		if cause := context.Cause(s.ctx); Unavailable(cause) {
			return nil, cause
		}
		return nil, ErrDown
	}

	if len(req.GetBarrier()) > 0 {
		shimmetrics.BarrierWait.Observe(float64(resp.GetBarrierWaitMicros()) / 1e6)
	}
	if failure := resp.GetFailure(); failure != nil {
		if codes.Code(failure.GetCode()) != codes.Unavailable {
			return nil, status.Error(codes.Code(failure.GetCode()), failure.GetMessage())
		}
		err := fmt.Errorf("%w: %s", ErrBehind, failure.GetMessage())
		l.drop(s, err)
		return nil, err
	}
	if len(req.GetBarrier()) > 0 {
		l.mu.Lock()
		for kind, version := range req.GetBarrier() {
			raise(s.reached, Kind(kind), version)
		}
		l.mu.Unlock()
	}
	return resp, nil
}

// maxChangeBytes keeps a message well within what a service accepts and can
// apply in time. A replay can hold tens of thousands of pods.
const maxChangeBytes = 1 << 20

// send returns where the answer will arrive.
func (l *Link) send(s *session, req *berthv1.ScheduleRequest, scope Scope) <-chan *berthv1.ScheduleResponse {
	s.sending.Lock()
	defer s.sending.Unlock()
	for {
		l.mu.Lock()
		changes, more := l.takeChanges(s)
		if req.GetCall() != nil {
			req.Barrier = l.outstanding(s.reached, scope)
		}
		// Only a question must follow all of the changes. The rest can wait for a flush.
		last := !more || req.GetCall() == nil || req.GetHello() != nil
		if last && req.GetPlace() != nil && !req.GetPlace().GetContinues() {
			s.ahead = ahead{epochs: l.epochs}
		}
		l.mu.Unlock()

		req.Changes = make([]*berthv1.Change, len(changes))
		for i, c := range changes {
			req.Changes[i] = c.message()
		}
		if last {
			break
		}
		_ = s.stream.Send(&berthv1.ScheduleRequest{Changes: req.GetChanges()})
	}

	answer := make(chan *berthv1.ScheduleResponse, 1)
	s.lastID++
	req.Id = s.lastID
	s.waitingMu.Lock()
	s.waiting[req.GetId()] = answer
	s.waitingMu.Unlock()
	_ = s.stream.Send(req) // Recv reports why a stream broke
	return answer
}
