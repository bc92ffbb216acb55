package volumeplan

import (
	"iter"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/nodeset"
	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/engine/internal/rule"
)

// BoundVolumes yields each bound PVC with its volume, which is nil if it is missing. It stops when the cycle ends.
func (p *PVCs) BoundVolumes(c *rule.Cycle) iter.Seq2[*corev1.PersistentVolumeClaim, *object.Volume] {
	return func(yield func(*corev1.PersistentVolumeClaim, *object.Volume) bool) {
		for _, claim := range p.Bound {
			if c.Cancelled() || !yield(claim, c.Cluster.Volume(claim.Spec.VolumeName)) {
				return
			}
		}
	}
}

// Reaching lends the set of nodes that a bound volume's node affinity admits, read exactly or as kube-scheduler does.
func Reaching(c *rule.Cycle, volume *object.Volume, exact bool) nodeset.Set {
	nodes := c.Select(volume.Affinity.Selector(exact))
	if volume.MigratedAffinity != nil {
		migrated := c.Expand(c.Cluster.WithProperty(cluster.HasMigrated(volume.Disk.InTree.Driver)))
		nodes.Subtract(migrated).Union(c.Select(volume.MigratedAffinity.Selector(exact)).Intersect(migrated))
	}
	return nodes
}

// reaches is Reaching for one node.
func reaches(c *cluster.Cluster, node *cluster.Node, volume *object.Volume, exact bool) bool {
	affinity := &volume.Affinity
	if volume.MigratedAffinity != nil &&
		slices.Contains(cluster.MigratedPlugins(c.CSINode(node.Name)), volume.Disk.InTree.Driver) {
		affinity = volume.MigratedAffinity
	}
	return affinity.Selector(exact).Matches(node.Node)
}
