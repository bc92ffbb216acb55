package cluster

import (
	"slices"
	"strings"

	"github.com/berth-sched/berth/engine/internal/nodeset"
)

// Names returns the names of the nodes in set, sorted.
func (c *Cluster) Names(set nodeset.Set) []string {
	order := Derive(c, nameOrderKey{}, c.LabelChanges.now, func() *nameOrder { return &nameOrder{cluster: c} })
	names := make([]string, 0, set.Len())
	for _, node := range order.nodes {
		if set.Has(node.id) {
			names = append(names, node.name)
		}
	}
	return names
}

type nameOrderKey struct{}

// nameOrder is a view of the nodes, sorted by name.
type nameOrder struct {
	cluster *Cluster
	nodes   []namedID
}

type namedID struct {
	name string
	id   nodeset.ID
}

func (o *nameOrder) CatchUp(Revision) {
	o.nodes = o.nodes[:0]
	for id := range o.cluster.present.All() {
		o.nodes = append(o.nodes, namedID{o.cluster.nodes[id].Name, id})
	}
	slices.SortFunc(o.nodes, func(a, b namedID) int { return strings.Compare(a.name, b.name) })
}

func (o *nameOrder) Bytes() int { return 24 * cap(o.nodes) }
