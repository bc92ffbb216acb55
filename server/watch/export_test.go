package watch

import "time"

// SetMaxSilence must be called before Run.
func (w *Watcher) SetMaxSilence(limit time.Duration) { w.maxSilence = limit }
