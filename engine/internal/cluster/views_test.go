package cluster

import "testing"

type recordingView struct{ caughtUpFrom []Revision }

func (v *recordingView) CatchUp(seen Revision) { v.caughtUpFrom = append(v.caughtUpFrom, seen) }

func TestViewsAreBoundedAndADroppedOneIsBuiltAfresh(t *testing.T) {
	const bound = 8192
	c := New()
	view := func(key int, now Revision) *recordingView {
		return Derive(c, key, now, func() *recordingView { return &recordingView{} })
	}
	const usedOnce, usedOften = -1, -2
	dropped, kept := view(usedOnce, 1), view(usedOften, 1)
	for key := range 3 * bound {
		view(key, 1)
		view(usedOften, 1)
	}

	if c.views.Len() > bound {
		t.Errorf("%d views are kept, want at most %d", c.views.Len(), bound)
	}
	if got := view(usedOften, 2); got != kept || len(got.caughtUpFrom) != 2 || got.caughtUpFrom[1] != 1 {
		t.Errorf("the view in use caught up from %v, want from 0 and then 1", got.caughtUpFrom)
	}
	if got := view(usedOnce, 2); got == dropped || len(got.caughtUpFrom) != 1 || got.caughtUpFrom[0] != 0 {
		t.Errorf("the dropped view caught up from %v, want a new one, from 0", got.caughtUpFrom)
	}
}
