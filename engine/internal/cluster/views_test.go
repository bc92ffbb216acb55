package cluster

import (
	"slices"
	"testing"
)

type recordingView struct {
	bytes        int
	caughtUpFrom []Revision
}

func (v *recordingView) CatchUp(seen Revision) { v.caughtUpFrom = append(v.caughtUpFrom, seen) }

func (v *recordingView) Bytes() int { return v.bytes }

func TestViewsAreBoundedInBytesAndADroppedOneIsBuiltAfresh(t *testing.T) {
	const large = maxViewBytes / 50
	const usedOnce, usedOften, oversized = -1, -2, -3
	c := New()
	view := func(key, bytes int, now Revision) *recordingView {
		return Derive(c, key, now, func() *recordingView { return &recordingView{bytes: bytes} })
	}
	dropped := view(usedOnce, 0, 1)
	kept := view(usedOften, 0, 1)
	for key := range 200 {
		view(key, large, 1)
		view(usedOften, 0, 1)
	}
	view(oversized, 2*maxViewBytes, 1)

	if got := len(c.views.entries); got != 50 {
		t.Errorf("%d views are kept, want 49 large ones and the one in use", got)
	}
	if got := view(usedOften, 0, 2); got != kept || !slices.Equal(got.caughtUpFrom, []Revision{0, 1}) {
		t.Errorf("the view in use caught up from %v, want from 0 and then 1", got.caughtUpFrom)
	}
	if got := view(usedOnce, 0, 2); got == dropped || !slices.Equal(got.caughtUpFrom, []Revision{0}) {
		t.Errorf("the dropped view caught up from %v, want a new one, from 0", got.caughtUpFrom)
	}
}

func TestALargeClusterKeepsAsManyViewsOfItsNodes(t *testing.T) {
	const views = 500
	c := New()
	for c.Capacity() < 200_000 {
		c.grow()
	}
	for key := range views {
		Derive(c, key, 1, func() *recordingView { return &recordingView{bytes: c.Capacity()} })
	}
	if got := len(c.views.entries); got != views {
		t.Errorf("%d views of a byte for each node are kept, want all %d", got, views)
	}
}
