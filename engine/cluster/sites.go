package cluster

import (
	"cmp"
	"slices"

	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth-sched/berth/engine/nodeset"
)

// Site gathers the free volumes and capacity pools of one class that share a
// node selector. Nodes and sites know each other, so what a node can reach is
// a short list, whatever the number of volumes and the form of their affinity.
type Site struct {
	Class   string
	Reading Reading
	// Volumes are ordered by size, then name.
	Volumes []*Volume
	// Pools are ordered by name, and Room says what promises leave of each.
	Pools []Pool
	Room  []int64

	key      siteKey
	selector NodeSelector
	nodes    nodeset.Posting
	promises map[Key]int64
	promised int64 // the sum of promises
}

// Reading says under which reading of node affinity a site's volumes are there.
type Reading uint8

// The readings; see Reach.
const (
	EitherReading Reading = iota
	ExactOnly
	ByLabelsOnly
)

type siteKey struct {
	class, selector string
	reading         Reading
}

// nameScope files the sites that select a node by name.
const nameScope = "name"

// editSite changes the site for a class and selector, which exists only while
// it holds something.
func (c *Cluster) editSite(class string, selector NodeSelector, reading Reading, edit func(*Site)) {
	key := siteKey{class, selector.String(), reading}
	site := c.sites[key]
	if site == nil {
		site = c.openSite(key, selector)
	}
	edit(site)
	c.touchSite(site)
	if len(site.Volumes)+len(site.Pools) == 0 {
		for id := range site.nodes.All() {
			c.nodes[id].Sites = without(c.nodes[id].Sites, site)
		}
		delete(c.sites, key)
		c.sitesByNode.remove(site)
	}
}

func (c *Cluster) openSite(key siteKey, selector NodeSelector) *Site {
	site := &Site{Class: key.class, Reading: key.reading, key: key, selector: selector}
	c.sites[key] = site
	for _, term := range selector.alternatives() {
		if at := slices.IndexFunc(term.names, func(n nameRequirement) bool { return n.equal }); at >= 0 {
			c.sitesByNode.addAt(site, anchor{nameScope, label{nameScope, term.names[at].name}})
		} else {
			c.sitesByNode.add(site, everyScope, term.labels)
		}
	}
	c.scratch.Reset(c.Capacity())
	for id := range c.Select(&c.scratch, selector).All() {
		c.connect(c.nodes[id], site, true)
	}
	return site
}

func (c *Cluster) touchSite(site *Site) {
	for id := range site.nodes.All() {
		c.SupplyChanges.touch(id)
	}
}

func (c *Cluster) joinSites(node *Node) {
	for scope, set := range map[string]labels.Set{everyScope: node.Labels, nameScope: {nameScope: node.Name}} {
		for site := range c.sitesByNode.candidates(scope, set) {
			if site.selector.Matches(node.Node) && !slices.Contains(node.Sites, site) {
				c.connect(node, site, true)
			}
		}
	}
}

func (c *Cluster) leaveSites(node *Node) {
	for len(node.Sites) > 0 {
		c.connect(node, node.Sites[0], false)
	}
}

func (c *Cluster) connect(node *Node, site *Site, add bool) {
	if add {
		node.Sites = append(node.Sites, site)
		site.nodes.Add(node.ID)
	} else {
		node.Sites = without(node.Sites, site)
		site.nodes.Remove(node.ID)
	}
	for _, p := range c.promised[node.Name] {
		c.charge(site, p, add)
	}
}

// CompareVolumes is the order in which free volumes are chosen.
func CompareVolumes(a, b *Volume) int {
	if a.Size != b.Size {
		return cmp.Compare(a.Size, b.Size)
	}
	return cmp.Compare(a.Name, b.Name)
}

// stock adds a free volume to its site or takes it out.
func (c *Cluster) stock(v *Volume, selector NodeSelector, reading Reading, add bool) {
	c.editSite(v.Class, selector, reading, func(site *Site) {
		at, _ := slices.BinarySearchFunc(site.Volumes, v, CompareVolumes)
		if add {
			site.Volumes = slices.Insert(site.Volumes, at, v)
		} else {
			site.Volumes = slices.Delete(site.Volumes, at, at+1)
		}
	})
}

func (c *Cluster) setPool(was, now *storagev1.CSIStorageCapacity) {
	index := func(object *storagev1.CSIStorageCapacity, add bool) {
		if object == nil {
			return
		}
		c.editSite(object.StorageClassName, labelSelector(object.NodeTopology), EitherReading, func(site *Site) {
			if add {
				site.Pools = append(site.Pools, NewPool(object))
				slices.SortFunc(site.Pools, func(a, b Pool) int {
					return cmp.Or(cmp.Compare(a.Object.Name, b.Object.Name), cmp.Compare(a.Object.Namespace, b.Object.Namespace))
				})
			} else {
				site.Pools = slices.DeleteFunc(site.Pools, func(p Pool) bool { return p.Object == object })
			}
			site.Room = site.RoomWithout(nil)
		})
	}
	// In this order, an update does not close the site only to open it again.
	index(now, true)
	index(was, false)
}
