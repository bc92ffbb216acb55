package watch

import "time"

// SetMaxSilence must be called before Run.
func (w *Watcher) SetMaxSilence(limit time.Duration) { w.maxSilence = limit }

// Pause stops the Watcher's own goroutines until resume is called, as if the process were frozen.
func (w *Watcher) Pause() (resume func()) {
	w.mu.Lock()
	return w.mu.Unlock
}
