package watch

import (
	"sync"
	"time"
)

// minWatchAge is how long a watch must stay open to count as working. client-go
// reports some failures as a watch that opens and ends at once.
const minWatchAge = 50 * time.Millisecond

// syncStatus tracks whether the engine is keeping up with one kind.
type syncStatus struct {
	mu sync.Mutex
	// openedAt is when the present watch began; zero if there is none.
	openedAt time.Time
	// listing is set while that watch is still streaming its initial list.
	listing bool
	// notServed is set while the cluster does not serve the kind.
	notServed bool
	// refused is set from a refusal to list or watch the kind until it has a working watch.
	refused bool
	// syncedAt is when inSync last found a working watch.
	syncedAt time.Time
	// heardAt is when the latest list, event or bookmark was applied.
	heardAt time.Time
}

func (s *syncStatus) watchOpened(listing bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.openedAt = time.Now()
	s.listing = listing
}

func (s *syncStatus) watchClosed() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.openedAt = time.Time{}
}

func (s *syncStatus) listApplied() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.listing = false
	s.notServed = false
	s.heardAt = time.Now()
}

func (s *syncStatus) eventApplied() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.heardAt = time.Now()
}

func (s *syncStatus) foundNotServed() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.notServed = true
	s.heardAt = time.Now()
}

// foundRefused reports whether the refusal is news.
func (s *syncStatus) foundRefused() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	isNews := !s.refused
	s.refused = true
	s.syncedAt = time.Time{}
	return isNews
}

func (s *syncStatus) isRefused() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.refused
}

// reset ends the grace: the kind is out of sync until it has a working watch again.
func (s *syncStatus) reset() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.notServed = false
	s.syncedAt = time.Time{}
}

func (s *syncStatus) lastHeard() time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.heardAt
}

// inSync reports whether the kind has a working watch, or had one at a call less
// than grace ago. A watch only starts from a list, so this implies one.
func (s *syncStatus) inSync(now time.Time, grace time.Duration) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	watching := !s.openedAt.IsZero() && !s.listing && now.Sub(s.openedAt) >= minWatchAge
	if watching || s.notServed {
		s.syncedAt = now
		s.refused = false
	}
	return !s.syncedAt.IsZero() && now.Sub(s.syncedAt) < grace
}
