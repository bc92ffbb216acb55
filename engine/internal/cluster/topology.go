package cluster

import "github.com/berth-sched/berth/engine/internal/nodeset"

// NoDomain is the domain of a node that lacks the topology key.
const NoDomain = -1

// Topology groups nodes into domains by their value of one label.
type Topology struct {
	// Domain is a column of indexes into Members, or NoDomain.
	Domain []int32
	// Members lists each domain's nodes.
	Members []*nodeset.Posting
	// Nodes are those that have the label.
	Nodes nodeset.Set
	// EmptyValue is the domain of the empty value, or NoDomain.
	EmptyValue int32
	// OneNodePerDomain says that each domain is one node, as with hostnames.
	OneNodePerDomain bool

	cluster *Cluster
	key     string
}

type topologyKey string

// Topology returns the domains of a label key.
func (c *Cluster) Topology(key string) *Topology {
	if c.WithLabelKey(key).Empty() {
		key = noLabel // all keys that no node has share one view
	}
	return Derive(c, topologyKey(key), c.LabelChanges.now, func() *Topology {
		capacity := c.Capacity()
		return &Topology{cluster: c, key: key, Domain: make([]int32, capacity), Nodes: nodeset.New(capacity)}
	})
}

// NoTopology returns a topology in which no node has a domain.
func (c *Cluster) NoTopology() *Topology { return c.Topology(noLabel) }

// noLabel is not valid UTF-8, and so no label's key.
const noLabel = "\xff"

// CatchUp numbers the domains afresh; nodes rarely change labels.
func (t *Topology) CatchUp(Revision) {
	for id := range t.Domain {
		t.Domain[id] = NoDomain
	}
	clear(t.Nodes)
	t.Nodes.Include(t.cluster.WithLabelKey(t.key))
	t.Members = t.Members[:0]
	t.EmptyValue = NoDomain
	for value, nodes := range t.cluster.nodeLabels.ByValue(t.key) {
		domain := int32(len(t.Members))
		t.Members = append(t.Members, nodes)
		for id := range nodes.All() {
			t.Domain[id] = domain
		}
		if value == "" {
			t.EmptyValue = domain
		}
	}
	t.OneNodePerDomain = len(t.Members) == t.Nodes.Len()
}

// SameDomain returns every node that shares a domain with one of ids.
func (t *Topology) SameDomain(scratch *nodeset.Scratch, ids []nodeset.ID) nodeset.Set {
	around := scratch.Set()
	for _, id := range ids {
		switch domain := t.Domain[id]; {
		case domain == NoDomain || around.Has(id):
		case t.OneNodePerDomain:
			around.Add(id)
		default:
			around.Include(t.Members[domain])
		}
	}
	return around
}

// Bytes implements View.
func (t *Topology) Bytes() int {
	return len(t.key) + 4*len(t.Domain) + 8*len(t.Nodes) + 8*cap(t.Members)
}
