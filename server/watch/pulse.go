package watch

import (
	"sync"
	"time"
)

// settle is how long a watch must stay open to count. client-go reports some
// failures as a watch that opens and ends at once.
const settle = 50 * time.Millisecond

// pulse tracks whether the engine is keeping up with one kind.
type pulse struct {
	mu sync.Mutex
	// openedAt is when the present watch began; zero if there is none.
	openedAt time.Time
	// listing is set while that watch is still streaming its initial list.
	listing bool
	// absent is set while the cluster does not serve the kind.
	absent bool
	// currentAt is when the kind was last seen with a working watch.
	currentAt time.Time
	heardAt   time.Time
}

func (p *pulse) update(change func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change()
}

func (p *pulse) opened(listing bool) {
	p.update(func() { p.openedAt, p.listing = time.Now(), listing })
}

func (p *pulse) closed() {
	p.update(func() { p.openedAt = time.Time{} })
}

func (p *pulse) listed() {
	p.update(func() { p.listing, p.absent, p.heardAt = false, false, time.Now() })
}

func (p *pulse) heard() {
	p.update(func() { p.heardAt = time.Now() })
}

func (p *pulse) missing() {
	p.update(func() { p.absent, p.heardAt = true, time.Now() })
}

// reset withdraws all trust, until the kind has been listed and watched again.
func (p *pulse) reset() {
	p.update(func() { p.absent, p.currentAt = false, time.Time{} })
}

func (p *pulse) lastHeard() time.Time {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.heardAt
}

// sample reports whether the kind has a working watch, or had one at a sample
// less than grace ago. A watch only starts from a list, so this implies one.
func (p *pulse) sample(now time.Time, grace time.Duration) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.absent || !p.openedAt.IsZero() && !p.listing && now.Sub(p.openedAt) >= settle {
		p.currentAt = now
	}
	return !p.currentAt.IsZero() && now.Sub(p.currentAt) < grace
}
