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

func byName(a, b namedID) int { return strings.Compare(a.name, b.name) }

// CatchUp sorts only the nodes that changed, and merges them with the others.
func (o *nameOrder) CatchUp(seen Revision) {
	changed := nodeset.New(o.cluster.Capacity())
	var added []namedID
	for id := range o.cluster.LabelChanges.Since(seen) {
		changed.Add(id)
		if node := o.cluster.nodes[id]; node != nil {
			added = append(added, namedID{node.Name, id})
		}
	}
	slices.SortFunc(added, byName)
	kept := slices.DeleteFunc(o.nodes, func(node namedID) bool { return changed.Has(node.id) })

	o.nodes = make([]namedID, 0, len(kept)+len(added))
	for _, node := range added {
		before, _ := slices.BinarySearchFunc(kept, node, byName)
		o.nodes = append(append(o.nodes, kept[:before]...), node)
		kept = kept[before:]
	}
	o.nodes = append(o.nodes, kept...)
}

func (o *nameOrder) Bytes() int { return 24 * cap(o.nodes) }
