package cluster

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/berth-sched/berth/engine/internal/nodeset"
)

func TestJournalYieldsEachChangedNodeOnce(t *testing.T) {
	const nodes = 2 * recentChanges
	var journal Journal
	journal.grow(nodes)
	random := rand.New(rand.NewPCG(1, 1)) //nolint:gosec // The test must repeat.
	history := make([]nodeset.ID, 3*recentChanges)
	for i := range history {
		history[i] = random.Int32N(nodes)
		journal.touch(history[i])
	}
	for _, behind := range []int{0, 1, 100, recentChanges - 1, recentChanges, recentChanges + 1, len(history)} {
		changed := map[nodeset.ID]bool{}
		for _, id := range history[len(history)-behind:] {
			changed[id] = true
		}
		got, want := slices.Sorted(journal.Since(journal.Now()-Revision(behind))), slices.Sorted(maps.Keys(changed))
		if !slices.Equal(got, want) {
			t.Errorf("%d changes behind: got %d nodes, want the %d that changed", behind, len(got), len(want))
		}
	}
}
