// Package volumelimits keeps nodes within their CSI drivers' attach limits.
package volumelimits

import (
	"fmt"
	"slices"
	"strings"

	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/component-helpers/storage/ephemeral"
	"k8s.io/utils/ptr"

	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/rule"
	"github.com/berth-sched/berth/internal/kinds"
)

// Rule is NodeVolumeLimits.
type Rule struct{}

// Name implements rule.Rule.
func (Rule) Name() string { return "NodeVolumeLimits" }

func csiDisk(_ *cluster.Pod, disk cluster.Disk) cluster.DiskID { return disk.CSI }

// Filter implements rule.Filter.
func (r Rule) Filter(c *rule.Cycle, v *rule.NodeStatuses) {
	if !c.Pod.HasVolumes() || RefuseMissingClaim(c, v) {
		return
	}
	disks := c.Cluster.DistinctDisks(nil, csiDisk, c.Pod.Pod)
	slices.SortFunc(disks, func(a, b cluster.DiskID) int { return strings.Compare(a.Driver, b.Driver) })
	drivers := slices.CompactFunc(slices.Clone(disks), func(a, b cluster.DiskID) bool { return a.Driver == b.Driver })
	for _, d := range drivers {
		refuseWithoutDriver(c, v, d.Driver)
	}
	for _, d := range drivers {
		limited, limits := c.Cluster.AttachLimits(d.Driver)
		if limited.Empty() {
			continue
		}
		Slots{
			Ledger: r.Name(), Driver: d.Driver, Limits: limits,
			List: listDisks(c.Cluster),
		}.Refuse(c, v, c.Expand(limited), disks)
	}
}

// RefuseMissingClaim refuses every node if one of the pod's claims does not
// exist, or is an ephemeral one that belongs to another pod.
func RefuseMissingClaim(c *rule.Cycle, v *rule.NodeStatuses) bool {
	for _, use := range c.Pod.PVCs {
		claim := c.Cluster.PVC(use.Key)
		if claim == nil {
			v.Refuse(v.Open, rule.Unresolvable, fmt.Sprintf("looking up PVC %s: %s", use.Key, rule.PVCNotFound(use.Name)))
			return true
		}
		if !use.Ephemeral {
			continue
		}
		if err := ephemeral.VolumeIsForPod(c.Pod.Object, claim); err != nil {
			v.Refuse(v.Open, rule.Unresolvable, err.Error())
			return true
		}
	}
	return false
}

func mustBeInstalled(driver *storagev1.CSIDriver) bool {
	return driver != nil && ptr.Deref(driver.Spec.PreventPodSchedulingIfMissing, false)
}

func refuseWithoutDriver(c *rule.Cycle, v *rule.NodeStatuses, driver string) {
	if !mustBeInstalled(c.Cluster.Driver(driver)) {
		return
	}
	// An in-tree disk needs the driver only where there is a CSINode.
	needing := c.Expand(c.Cluster.WithTrait(cluster.HasCSINode()))
	for disk := range c.Cluster.DisksOf(c.Pod.Pod) {
		if disk.CSI.Driver == driver && disk.InTree == (cluster.DiskID{}) {
			needing = v.Open
		}
	}
	missing := c.Copy(needing).Subtract(c.Expand(c.Cluster.WithTrait(cluster.HasDriver(driver))))
	v.Refuse(missing, rule.Unschedulable, driver+" CSI driver is not installed on the node")
}

// listDisks lists the disks of a node's pods, then those that are only attached.
// kube-scheduler counts the latter again for a pod that wants one, so they get
// an identity that no pod's disk has.
func listDisks(c *cluster.Cluster) func(*cluster.Node, []*cluster.Pod) []cluster.DiskID {
	return func(node *cluster.Node, pods []*cluster.Pod) []cluster.DiskID {
		disks := c.DistinctDisks(nil, csiDisk, pods...)
		for _, attachment := range c.Attachments(node.Name) {
			volume := c.Volume(*attachment.Spec.Source.PersistentVolumeName)
			if volume == nil || volume.Spec.CSI == nil {
				continue
			}
			if disk := (cluster.DiskID{Driver: attachment.Spec.Attacher, Handle: volume.Spec.CSI.VolumeHandle}); !slices.Contains(disks, disk) {
				if disk.Handle = "\x01" + disk.Handle; !slices.Contains(disks, disk) {
					disks = append(disks, disk)
				}
			}
		}
		return disks
	}
}

// Hint implements rule.QueueingHinter.
func (Rule) Hint(c *cluster.Cluster, e rule.Event) rule.Hint {
	switch e.Kind() {
	case kinds.CSINode:
		if was, now := rule.Objects[*storagev1.CSINode](e); was == nil || now == nil || eased(was, now) {
			return rule.Always("a node's drivers or limits changed")
		}
	case kinds.CSIDriver:
		if was, now := rule.Objects[*storagev1.CSIDriver](e); mustBeInstalled(was) && !mustBeInstalled(now) {
			return rule.Always("a driver need not be installed any more")
		}
	case kinds.VolumeAttachment:
		if was, now := rule.Objects[*storagev1.VolumeAttachment](e); was != nil && (now == nil || !equality.Semantic.DeepEqual(was.Spec, now.Spec)) {
			return rule.When("a volume was detached", func(pod *cluster.PendingPod) bool { return pod.HasVolumes() })
		}
	default:
		return SlotHint(c, e, csiDisk)
	}
	return nil
}

// eased reports whether a driver came, or a limit rose or went.
func eased(was, now *storagev1.CSINode) bool {
	const unlimited = 1 << 32
	limit := func(node *storagev1.CSINode, driver string) (limit int64, installed bool) {
		for _, d := range node.Spec.Drivers {
			if d.Name == driver {
				if d.Allocatable == nil || d.Allocatable.Count == nil {
					return unlimited, true
				}
				return int64(*d.Allocatable.Count), true
			}
		}
		return unlimited, false
	}
	return slices.ContainsFunc(slices.Concat(was.Spec.Drivers, now.Spec.Drivers), func(d storagev1.CSINodeDriver) bool {
		before, wasInstalled := limit(was, d.Name)
		after, installed := limit(now, d.Name)
		return after > before || installed && !wasInstalled
	})
}
