package nodeset

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestAllFormsAgreeWithAMap(t *testing.T) {
	const capacity = 300
	random := rand.New(rand.NewPCG(1, 2))
	model := map[ID]int32{}
	set, postings, counters := New(capacity), Postings[string]{}, Counters[string]{}
	var scratch Scratch

	for step := range 5000 {
		id := ID(random.IntN(capacity))
		delta := int32(1)
		if model[id] > 0 && random.IntN(4) > 0 {
			delta = -1
		}
		if model[id] += delta; model[id] == 0 {
			delete(model, id)
		}
		set.Put(id, model[id] > 0)
		postings.Put("key", id, model[id] > 0)
		counters.Add("key", id, delta)

		scratch.Reset(capacity)
		want := slices.Sorted(maps.Keys(model))
		for form, got := range map[string][]ID{
			"set":      slices.Collect(set.All()),
			"posting":  slices.Collect(postings["key"].All()),
			"expanded": slices.Collect(scratch.Expand(postings["key"]).All()),
			"counts":   counters["key"].IDs(),
		} {
			if !slices.Equal(got, want) {
				t.Fatalf("step %d: %s holds %v, want %v", step, form, got, want)
			}
		}
		if got := maps.Collect(counters["key"].All()); !maps.Equal(got, model) {
			t.Fatalf("step %d: counts are %v, want %v", step, got, model)
		}
	}

	for id, count := range model {
		postings.Put("key", id, false)
		counters.Add("key", id, -count)
	}
	if len(postings)+len(counters) != 0 {
		t.Errorf("empty entries stay behind: %v, %v", postings, counters)
	}
}
