package engine

import (
	"slices"
	"testing"
)

func TestNilAndZeroProfilesAreTheDefaultOne(t *testing.T) {
	want := DefaultProfile()
	for _, p := range []*Profile{nil, {}} {
		if !slices.Equal(p.Filters(), want.Filters()) || !slices.Equal(p.OwnRules(), want.OwnRules()) {
			t.Errorf("%v has the filters %v, want %v", p, p.Filters(), want.Filters())
		}
	}
}
