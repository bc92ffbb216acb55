package nodeset

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestAColumnAgreesWithASliceAndCostsWhatItsValuesDo(t *testing.T) {
	const capacity = 1000
	random := rand.New(rand.NewPCG(1, 2))
	model := make([]int, capacity)
	columns := Columns[string, int]{}
	nonZero := 0
	set := func(id, value int) {
		nonZero += min(value, 1) - min(model[id], 1)
		model[id] = value
		columns.Set("key", ID(id), value)
		if got := columns.At("key", ID(id)); got != value {
			t.Fatalf("node %d has %d, want %d", id, got, value)
		}
		if got := columns["key"].Expand(make([]int, capacity)); !slices.Equal(got, model) {
			t.Fatalf("got %v, want %v", got, model)
		}
		if column := columns["key"]; column != nil && len(column.dense)+len(column.sparse) > (sparseFrom+1)*nonZero {
			t.Fatalf("%d values take %d entries", nonZero, len(column.dense)+len(column.sparse))
		}
	}

	for range 3 {
		for _, id := range random.Perm(capacity) {
			set(id, random.IntN(4))
		}
		if got := len(columns["key"].sparse); got > 0 {
			t.Errorf("a full column has %d values in its map", got)
		}
		for _, id := range random.Perm(capacity) {
			set(id, 0)
		}
		if len(columns) > 0 {
			t.Errorf("an empty column stays behind")
		}
	}
}
