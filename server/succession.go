package server

import (
	"sync"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	berthv1 "github.com/berth-sched/berth/proto/berth/v1"
)

var errSuperseded = status.Error(codes.Aborted, "this scheduler has opened a newer stream")

// succession holds each scheduler's newest session. A stream that its scheduler
// has given up on can still deliver changes, which must not undo the next one's.
type succession struct {
	mu     sync.Mutex
	newest map[string]*session
}

// enter makes s its scheduler's session, and retires the one before it.
func (n *succession) enter(s *session, hello *berthv1.Hello) error {
	if hello.GetSchedulerId() == "" {
		return nil
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if before := n.newest[hello.GetSchedulerId()]; before != nil {
		if before.attempt >= hello.GetAttempt() {
			return errSuperseded
		}
		before.retire()
	}
	s.schedulerID, s.attempt = hello.GetSchedulerId(), hello.GetAttempt()
	n.newest[s.schedulerID] = s
	return nil
}

func (n *succession) leave(s *session) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.newest[s.schedulerID] == s {
		delete(n.newest, s.schedulerID)
	}
	s.retire()
}

// retire withdraws what the session reported, and keeps it from reporting more.
func (s *session) retire() {
	s.applying.Lock()
	defer s.applying.Unlock()
	s.retired = true
	s.engine.Release(s.owner)
}
