package cluster

import (
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-sched/berth/engine/internal/nodeset"
)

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

// CatchUp implements View. Nodes come and go in proportion to the cluster's size, so each must cost little.
func (t *Topology) CatchUp(seen Revision) {
	changes := &t.cluster.LabelChanges
	if seen == 0 || changes.now-seen > recentChanges {
		t.numberAfresh()
	} else {
		changed := slices.Collect(changes.Since(seen))
		t.leave(changed)
		t.join(changed)
	}
	t.EmptyValue = t.domainOf(t.cluster.WithLabel(t.key, ""))
	t.OneNodePerDomain = len(t.Members) == t.Nodes.Len()
}

func (t *Topology) numberAfresh() {
	for id := range t.Domain {
		t.Domain[id] = NoDomain
	}
	clear(t.Nodes)
	t.Nodes.Include(t.cluster.WithLabelKey(t.key))
	t.Members = slices.AppendSeq(t.Members[:0], maps.Values(t.cluster.nodeLabels.ByValue(t.key)))
	for domain := range t.Members {
		t.number(int32(domain))
	}
}

func (t *Topology) number(domain int32) {
	for id := range t.Members[domain].All() {
		t.Domain[id] = domain
	}
}

// leave takes nodes out of their domains, and drops the domains that had no others.
func (t *Topology) leave(ids []nodeset.ID) {
	var left []int32
	for _, id := range ids {
		if t.Nodes.Has(id) {
			left = append(left, t.Domain[id])
		}
		t.Nodes.Remove(id)
		t.Domain[id] = NoDomain
	}
	// The last domain takes a dropped one's number, so the highest go first.
	slices.Sort(left)
	for _, domain := range slices.Backward(slices.Compact(left)) {
		if t.Nodes.Meets(t.Members[domain]) {
			continue
		}
		last := int32(len(t.Members) - 1)
		if domain != last {
			t.Members[domain] = t.Members[last]
			t.number(domain)
		}
		t.Members = t.Members[:last]
	}
}

// join puts those nodes that exist and have the label into their domains.
func (t *Topology) join(ids []nodeset.ID) {
	for _, id := range ids {
		node := t.cluster.nodes[id]
		if node == nil || !metav1.HasLabel(node.ObjectMeta, t.key) {
			continue
		}
		members := t.cluster.WithLabel(t.key, node.Labels[t.key])
		t.Domain[id] = t.domainOf(members)
		if t.Domain[id] == NoDomain {
			t.Domain[id] = int32(len(t.Members))
			t.Members = append(t.Members, members)
		}
		t.Nodes.Add(id)
	}
}

// domainOf returns the domain of the nodes that have one value, or NoDomain if none of them is in Nodes.
func (t *Topology) domainOf(members *nodeset.Posting) int32 {
	if id, found := t.Nodes.FirstOf(members); found {
		return t.Domain[id]
	}
	return NoDomain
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
