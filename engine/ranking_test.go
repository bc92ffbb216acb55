package engine

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/berth-sched/berth/engine/internal/nodeset"
)

func TestBestIsThePrefixOfAFullSort(t *testing.T) {
	const capacity = 320
	for seed := range uint64(2000) {
		random := rand.New(rand.NewPCG(seed, 0))
		sheet := scoreSheet{common: random.Int64N(500), podHash: random.Uint64(), nameHashes: make([]uint64, capacity)}
		// Few distinct scores give ties; weights of any size exercise the cutoff's scale.
		maxWeight, lowestScore := int64(1)<<random.IntN(32), random.IntN(101)
		for range random.IntN(10) {
			column := weightedColumn{scores: make([]uint8, capacity), weight: 1 + random.Int64N(maxWeight)}
			for id := range column.scores {
				column.scores[id] = uint8(lowestScore + random.IntN(101-lowestScore))
			}
			sheet.columns = append(sheet.columns, column)
		}
		nodes, density := nodeset.New(capacity), random.Float64()
		var want []ranked
		for id := range nodeset.ID(capacity) {
			sheet.nameHashes[id] = random.Uint64()
			if random.Float64() < density {
				nodes.Add(id)
				want = append(want, ranked{id, sheet.total(id), sheet.tieBreak(id)})
			}
		}
		slices.SortFunc(want, bestFirst)

		for _, limit := range []int{0, 1, 2, 7, capacity + 1} {
			prefix := want
			if limit > 0 {
				prefix = want[:min(limit, len(want))]
			}
			if got := sheet.best(nodes, limit); !slices.Equal(got, prefix) {
				t.Fatalf("seed %d, limit %d: got %v, want %v", seed, limit, got, prefix)
			}
		}
	}
}
