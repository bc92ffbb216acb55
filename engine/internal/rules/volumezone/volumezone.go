// Package volumezone keeps pods in the zones that their volumes' labels name.
package volumezone

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	storagehelpers "k8s.io/component-helpers/storage/volume"

	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/nodeset"
	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/engine/internal/rule"
)

// Rule is VolumeZone.
type Rule struct{}

// Name implements rule.Rule.
func (Rule) Name() string { return "VolumeZone" }

// zoneLabel is a label of volumes, with the one that stands in for it on a node without it.
type zoneLabel struct{ key, fallback string }

var zoneLabels = [...]zoneLabel{
	{corev1.LabelFailureDomainBetaZone, corev1.LabelTopologyZone},
	{corev1.LabelFailureDomainBetaRegion, corev1.LabelTopologyRegion},
	{corev1.LabelTopologyZone, corev1.LabelTopologyZone},
	{corev1.LabelTopologyRegion, corev1.LabelTopologyRegion},
}

// boundVolume is a volume with the name of its PVC.
type boundVolume struct {
	*object.Volume
	pvc string
}

// boundVolumes returns the volumes of the pod's claims, or why it must wait.
// As in kube-scheduler, ephemeral volumes do not count.
func boundVolumes(c *rule.Cycle) (volumes []boundVolume, rejection string) {
	for _, use := range c.Pod.PVCs {
		if use.Ephemeral {
			continue
		}
		claim := c.Cluster.PVC(use.Key)
		if claim == nil {
			return nil, rule.PVCNotFound(use.Name)
		}
		if name := claim.Spec.VolumeName; name != "" {
			volume := c.Cluster.Volume(name)
			if volume == nil {
				return nil, fmt.Sprintf("persistentvolume %q not found", name)
			}
			volumes = append(volumes, boundVolume{volume, use.Name})
			continue
		}
		name := storagehelpers.GetPersistentVolumeClaimClass(claim)
		switch {
		case name == "":
			return nil, "PersistentVolumeClaim had no pv name and storageClass name"
		case c.Cluster.Class(name) == nil:
			return nil, fmt.Sprintf("storageclass.storage.k8s.io %q not found", name)
		case !cluster.WaitsForConsumer(c.Cluster.Class(name)):
			return nil, "PersistentVolume had no name"
		}
	}
	return volumes, ""
}

// zonesOf splits a label such as "a__b". A malformed one names no zones.
func zonesOf(volume boundVolume, key string) []string {
	value := volume.Labels[key]
	if value == "" {
		return nil
	}
	zones := strings.Split(value, "__")
	if slices.Contains(zones, "") {
		return nil
	}
	return zones
}

// PreFilter implements rule.PreFilter.
func (Rule) PreFilter(c *rule.Cycle) ([]string, string) {
	_, rejection := boundVolumes(c)
	return nil, rejection
}

// Filter implements rule.Filter. Nodes without any zone label always pass.
func (Rule) Filter(c *rule.Cycle, statuses *rule.NodeStatuses) {
	volumes, rejection := boundVolumes(c)
	if rejection != "" {
		statuses.Reject(statuses.Open, rule.Unresolvable, rejection)
	}
	for _, volume := range volumes {
		if statuses.Open.Empty() || c.Context.Err() != nil {
			return
		}
		for _, label := range zoneLabels {
			if zonesOf(volume, label.key) != nil {
				statuses.Reject(outside(c, volume, label), rule.Unresolvable, "node(s) had no available volume zone")
			}
		}
	}
}

// outside lends the set of nodes that one of volume's labels rules out.
func outside(c *rule.Cycle, volume boundVolume, label zoneLabel) nodeset.Set {
	zones := zonesOf(volume, label.key)
	zoned := c.Set()
	if zones == nil {
		return zoned
	}
	for _, other := range zoneLabels {
		zoned.Include(c.Cluster.WithLabelKey(other.key))
	}
	direct, indirect := c.Set(), c.Set()
	for _, zone := range zones {
		direct.Include(c.Cluster.WithLabel(label.key, zone))
		indirect.Include(c.Cluster.WithLabel(label.fallback, zone))
	}
	indirect.Subtract(c.Expand(c.Cluster.WithLabelKey(label.key)))
	return zoned.Subtract(direct).Subtract(indirect)
}

// Hint implements rule.QueueingHinter.
func (Rule) Hint(c *cluster.Cluster, e rule.Event) rule.Hint {
	name := e.Key().Name
	if e.Relabelled() {
		return rule.Always("a node was added or relabelled")
	}
	if was, now := e.Old.Volume(), e.New.Volume(); now != nil {
		changed := func(label zoneLabel) bool { return was.Labels[label.key] != now.Labels[label.key] }
		if was != nil && !slices.ContainsFunc(zoneLabels[:], changed) {
			return nil
		}
		return rule.When("the pod's volume was added or changed zones", func(pod *object.PendingPod) bool {
			return rule.AnyPVC(c, pod, func(claim *corev1.PersistentVolumeClaim) bool {
				return claim.Spec.VolumeName == name
			})
		})
	}
	was, now := rule.Objects[*storagev1.StorageClass](e)
	if cluster.WaitsForConsumer(now) && !cluster.WaitsForConsumer(was) {
		return rule.Always("a class that waits for its consumer was added")
	}
	return rule.OwnPVC(e)
}
