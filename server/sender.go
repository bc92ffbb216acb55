package server

import (
	"context"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/berth-sched/berth/server/internal/rpc"
)

// sender writes to a stream whose client may stop reading. Send then blocks until the
// handler returns, so it runs on a goroutine of its own, one message at a time.
type sender[T any] struct {
	stream grpc.ServerStreamingServer[T]
	// sent yields the outcome of the message in flight. It is nil if there is none.
	sent chan error
}

// offer sends message unless an earlier one is still in flight. It never waits.
func (s *sender[T]) offer(message *T) {
	if s.sent == nil || len(s.sent) > 0 {
		s.start(message) // after a failure, this one fails too
	}
}

// send returns once message is sent, or the client has taken nothing for sendTimeout.
func (s *sender[T]) send(ctx context.Context, message *T) error {
	if err := s.wait(ctx); err != nil {
		return err
	}
	s.start(message)
	return s.wait(ctx)
}

func (s *sender[T]) start(message *T) {
	sent := make(chan error, 1)
	s.sent = sent
	go func() { sent <- s.stream.Send(message) }()
}

func (s *sender[T]) wait(ctx context.Context) error {
	if s.sent == nil {
		return nil
	}
	select {
	case err := <-s.sent:
		s.sent = nil
		return err
	case <-ctx.Done():
		return rpc.StatusOf(ctx.Err())
	case <-time.After(sendTimeout):
		return status.Errorf(codes.DeadlineExceeded, "the client has read nothing for %v", sendTimeout)
	}
}
