package preemption

import (
	"slices"

	"github.com/berth-sched/berth/engine/internal/nodeset"
)

// maxInserts is up to how many nodes are quicker to insert than to sort with all the others.
const maxInserts = 256

// nodeOrder lists nodes by some cost, the lowest first.
type nodeOrder []nodeset.ID

// update takes out the changed nodes, and puts those of them that are in kept where their new costs belong.
func (o *nodeOrder) update(changed, kept nodeset.Set, costOf func(nodeset.ID) *cost) {
	if changed.Empty() {
		return
	}
	byCost := func(a, b nodeset.ID) int { return costOf(a).compare(costOf(b)) }
	*o = slices.DeleteFunc(*o, changed.Has)
	if kept.Len() > maxInserts {
		*o = slices.AppendSeq(*o, kept.All())
		slices.SortFunc(*o, byCost)
		return
	}
	for id := range kept.All() {
		at, _ := slices.BinarySearchFunc(*o, id, byCost)
		*o = slices.Insert(*o, at, id)
	}
}
