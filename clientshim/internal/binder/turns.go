package binder

import "sync"

// Side is who chose a pod's volumes.
type Side int

// The sides.
const (
	Service Side = iota
	Standby
)

// Turns keeps the service and the standby from promising the same free volume.
// Neither sees the other's choice until it has been written, so in each class
// only one of them may have such choices outstanding.
type Turns struct {
	mu   sync.Mutex
	open [2]map[string]int
}

// Free reports whether side may choose volumes of classes now.
func (t *Turns) Free(side Side, classes []string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, class := range classes {
		if t.open[1-side][class] > 0 {
			return false
		}
	}
	return true
}

// Take notes side's choices in classes, until done is first called.
func (t *Turns) Take(side Side, classes []string) (done func()) {
	if len(classes) == 0 {
		return func() {}
	}
	t.add(side, classes, 1)
	return sync.OnceFunc(func() { t.add(side, classes, -1) })
}

func (t *Turns) add(side Side, classes []string, delta int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.open[side] == nil {
		t.open[side] = map[string]int{}
	}
	for _, class := range classes {
		if t.open[side][class] += delta; t.open[side][class] == 0 {
			delete(t.open[side], class)
		}
	}
}
