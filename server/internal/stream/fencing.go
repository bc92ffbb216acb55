package stream

import (
	"cmp"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"k8s.io/apimachinery/pkg/util/sets"
)

var errSuperseded = status.Error(codes.Aborted, "a newer stream of this scheduler, or a newer leader, has taken over")

// identity says whose stream a session is.
type identity struct {
	// process names the scheduler's process, and attempt counts its streams.
	process string
	attempt uint64
	// names are its profiles' scheduler names.
	names sets.Set[string]
	// leadingSince is zero for a follower.
	leadingSince int64
}

// compare is positive if a supersedes b, negative if b supersedes a, and zero if both may go on.
func (a identity) compare(b identity) int {
	switch {
	case a.process != "" && a.process == b.process:
		return cmp.Compare(a.attempt, b.attempt)
	case a.leadingSince != 0 && b.leadingSince != 0 && a.names.Intersection(b.names).Len() > 0:
		return cmp.Compare(a.leadingSince, b.leadingSince)
	}
	return 0
}

// identify gives session its identity, and ends the streams that it supersedes. A
// stream that its scheduler has given up on can still deliver changes, and a frozen
// leader's stays open after its lease has passed. Neither may hold room any longer.
func (s *Server) identify(session *session, id identity) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for other := range s.sessions {
		if other != session && id.compare(other.identity) < 0 {
			return errSuperseded
		}
	}
	for other := range s.sessions {
		if other != session && id.compare(other.identity) > 0 {
			other.cancel(errSuperseded)
			other.scheduler.Close()
		}
	}
	session.identity = id
	return nil
}
