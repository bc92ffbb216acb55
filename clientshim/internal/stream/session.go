package stream

import (
	"context"
	"fmt"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/berth-sched/berth/clientshim/internal/shimmetrics"
	"github.com/berth-sched/berth/internal/kinds"
	berthv1 "github.com/berth-sched/berth/proto/berth/v1"
)

// shuffled keeps a name with several addresses from leading to the same replica every time.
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

	// The rest belongs to Client.mu.
	reached versions // the barrier that the service has confirmed
	batch   batch
	lastID  uint64
	waiting map[uint64]chan<- *berthv1.ScheduleResponse
}

// pendingCall is a request that has been sent.
type pendingCall struct {
	barrier map[string]string
	answer  <-chan *berthv1.ScheduleResponse
}

// open starts a stream on a connection of its own, so that a load balancer in
// front of the replicas gets to choose again.
func (c *Client) open(ctx context.Context, endpoint string) (*session, error) {
	conn, err := c.options.Dial(endpoint, grpc.WithDefaultServiceConfig(shuffled))
	if err != nil {
		return nil, err
	}
	s := &session{reached: versions{}, waiting: map[uint64]chan<- *berthv1.ScheduleResponse{}}
	s.ctx, s.cancel = context.WithCancelCause(ctx)
	context.AfterFunc(s.ctx, func() { _ = conn.Close() })
	defer c.deadline(s).Stop()
	s.stream, err = berthv1.NewDecisionServiceClient(conn).Schedule(s.ctx)
	if err != nil {
		s.cancel(err)
		return nil, context.Cause(s.ctx)
	}
	go c.receive(s)
	return s, nil
}

// deadline ends the stream unless it is stopped in time. Nothing less
// interrupts a Send to a frozen peer.
func (c *Client) deadline(s *session) *time.Timer {
	return time.AfterFunc(c.options.Timeout, func() { c.drop(s, ErrTimeout) })
}

func (c *Client) receive(s *session) {
	for {
		resp, err := s.stream.Recv()
		if err != nil {
			c.drop(s, fmt.Errorf("%w: %w", ErrDown, err))
			return
		}
		wakeUp := resp.GetWakeUp()
		c.mu.Lock()
		if wakeUp != nil {
			// It may overturn a rejection in the batch, whose pod is not parked yet.
			c.barrier.invalidateBatch()
		} else if answer := s.waiting[resp.GetId()]; answer != nil {
			answer <- resp
			delete(s.waiting, resp.GetId())
		}
		c.mu.Unlock()
		if wakeUp != nil {
			c.listener.WakeUp(wakeUp)
		}
	}
}

// exchange sends req, with the changes before it and the barrier, and waits for the answer.
func (c *Client) exchange(s *session, req *berthv1.ScheduleRequest, within scope) (*berthv1.ScheduleResponse, error) {
	defer c.deadline(s).Stop()
	start := time.Now()
	resp, err := c.await(s, c.send(s, req, within))
	if !unavailable(err) {
		shimmetrics.RoundTrip.Observe(time.Since(start).Seconds())
	}
	return resp, err
}

// await waits for a call's answer. The caller has set a deadline.
func (c *Client) await(s *session, call pendingCall) (*berthv1.ScheduleResponse, error) {
	var resp *berthv1.ScheduleResponse
	select {
	case resp = <-call.answer:
	case <-s.ctx.Done():
		c.drop(s, nil)
		if cause := context.Cause(s.ctx); unavailable(cause) {
			return nil, cause
		}
		return nil, ErrDown
	}

	if len(call.barrier) > 0 {
		shimmetrics.BarrierWait.Observe(float64(resp.GetBarrierWaitMicros()) / 1e6)
	}
	if failure := resp.GetFailure(); failure != nil {
		if code := codes.Code(failure.GetCode()); code != codes.Unavailable {
			return nil, status.Error(code, failure.GetMessage())
		}
		err := fmt.Errorf("%w: %s", ErrBehind, failure.GetMessage())
		c.drop(s, err)
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for kind, version := range call.barrier {
		s.reached.raise(kinds.Kind(kind), version)
	}
	return resp, nil
}

// send reports no error: Recv says why a stream broke.
func (c *Client) send(s *session, req *berthv1.ScheduleRequest, within scope) pendingCall {
	s.sending.Lock()
	defer s.sending.Unlock()
	req.LeadingSince = c.leadingSince.Load()
	// A question must follow all of the changes, even if they take several messages.
	// Any other request carries one message's worth, and leaves the rest to a flush.
	question := req.GetCall() != nil && req.GetHello() == nil

	c.mu.Lock()
	changes, more := c.unconfirmed.take(s)
	for more && question {
		c.mu.Unlock()
		_ = s.stream.Send(&berthv1.ScheduleRequest{Changes: messagesOf(changes), LeadingSince: req.GetLeadingSince()})
		c.mu.Lock()
		changes, more = c.unconfirmed.take(s)
	}
	if req.GetCall() != nil {
		req.Barrier = c.barrier.beyond(s.reached, within)
	}
	if place := req.GetPlace(); place != nil && !place.GetContinues() {
		s.batch = batch{generations: c.barrier.generations}
	}
	answer := make(chan *berthv1.ScheduleResponse, 1)
	s.lastID++
	req.Id = s.lastID
	s.waiting[req.GetId()] = answer
	c.mu.Unlock()

	req.Changes = messagesOf(changes)
	_ = s.stream.Send(req)
	return pendingCall{req.GetBarrier(), answer}
}

func messagesOf(changes []*change) []*berthv1.Change {
	messages := make([]*berthv1.Change, len(changes))
	for i, c := range changes {
		messages[i] = c.message()
	}
	return messages
}
