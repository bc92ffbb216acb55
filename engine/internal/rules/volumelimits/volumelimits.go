// Package volumelimits keeps nodes within their CSI drivers' attach limits.
package volumelimits

import (
	"fmt"
	"slices"

	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/component-helpers/storage/ephemeral"
	"k8s.io/utils/ptr"

	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/feature"
	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/engine/internal/rule"
	"github.com/berth-sched/berth/internal/kinds"
)

// Rule is NodeVolumeLimits.
type Rule struct{ features *feature.Features }

// New returns the rule, which has no arguments.
func New(config rule.Config) (rule.Rule, error) { return Rule{config.Features}, nil }

// Name implements rule.Rule.
func (Rule) Name() string { return "NodeVolumeLimits" }

func csiDisk(_ *object.Pod, disk object.Disk) object.DiskID { return disk.CSI }

// Filter implements rule.Filter.
func (Rule) Filter(c *rule.Cycle, statuses *rule.NodeStatuses) {
	if !c.Pod.HasVolumes() || RejectMissingClaim(c, statuses) {
		return
	}
	disks := c.Cluster.DistinctDisks(nil, csiDisk, c.Pod.Pod)
	drivers := driversOf(disks)
	for _, driver := range drivers {
		rejectWithoutDriver(c, statuses, driver)
	}
	for _, driver := range drivers {
		for _, d := range demandsOn(c, driver, disks) {
			if !d.Limited.Empty() && !c.Cancelled() {
				d.Reject(c, statuses, d.disks)
			}
		}
	}
}

// driversOf returns the distinct drivers of disks, sorted.
func driversOf(disks []object.DiskID) []string {
	drivers := make([]string, len(disks))
	for i, disk := range disks {
		drivers[i] = disk.Driver
	}
	slices.Sort(drivers)
	return slices.Compact(drivers)
}

func csiSlots(c *rule.Cycle, driver string) Slots {
	limited, limits := c.Cluster.AttachLimits(driver)
	return Slots{
		Rule: Rule{}.Name(), Identify: csiDisk, CountAttached: true,
		Driver: driver, Limits: limits.Expand(c.Int32s()), Limited: c.Expand(limited),
	}
}

// RejectMissingClaim rejects every node if one of the pod's claims does not
// exist, or is an ephemeral one that belongs to another pod. It reports whether that is so.
func RejectMissingClaim(c *rule.Cycle, statuses *rule.NodeStatuses) bool {
	reason := missingClaim(c)
	if reason != "" {
		statuses.Reject(statuses.Open, rule.Unresolvable, reason)
	}
	return reason != ""
}

// HasMissingClaim reports whether RejectMissingClaim rejects the pod.
func HasMissingClaim(c *rule.Cycle) bool { return missingClaim(c) != "" }

func missingClaim(c *rule.Cycle) (reason string) {
	for _, use := range c.Pod.PVCs {
		claim := c.Cluster.PVC(use.Key)
		if claim == nil {
			return fmt.Sprintf("looking up PVC %s: %s", use.Key, rule.PVCNotFound(use.Name))
		}
		if !use.Ephemeral {
			continue
		}
		if err := ephemeral.VolumeIsForPod(c.Pod.Object, claim); err != nil {
			return err.Error()
		}
	}
	return ""
}

func mustBeInstalled(f *feature.Features, driver *storagev1.CSIDriver) bool {
	if driver == nil || !f.VolumeLimitScaling {
		return false
	}
	return !f.DriversOptIn || ptr.Deref(driver.Spec.PreventPodSchedulingIfMissing, false)
}

func rejectWithoutDriver(c *rule.Cycle, statuses *rule.NodeStatuses, driver string) {
	if !mustBeInstalled(c.Features, c.Cluster.Driver(driver)) {
		return
	}
	needing := countingInTree(c, driver)
	for disk := range c.Cluster.DisksOf(c.Pod.Pod) {
		if disk.CSI.Driver == driver && disk.InTree == (object.DiskID{}) {
			needing = statuses.Open
		}
	}
	missing := c.Copy(needing).Subtract(c.Expand(c.Cluster.WithProperty(cluster.HasDriver(driver))))
	statuses.Reject(missing, rule.Unschedulable, driver+" CSI driver is not installed on the node")
}

// Hint implements rule.QueueingHinter.
func (r Rule) Hint(c *cluster.Cluster, e rule.Event) rule.Hint {
	switch e.Kind() {
	case kinds.CSINode:
		was, now := rule.Objects[*storagev1.CSINode](e)
		if was == nil || now == nil || eased(was, now) || r.migrationChanged(was, now) {
			return rule.Always("a node's drivers or limits changed")
		}
	case kinds.CSIDriver:
		was, now := rule.Objects[*storagev1.CSIDriver](e)
		if mustBeInstalled(r.features, was) && !mustBeInstalled(r.features, now) {
			return rule.Always("a driver need not be installed any more")
		}
	case kinds.VolumeAttachment:
		was, now := rule.Objects[*storagev1.VolumeAttachment](e)
		if was != nil && (now == nil || !equality.Semantic.DeepEqual(was.Spec, now.Spec)) {
			return rule.When("a volume was detached", func(pod *object.PendingPod) bool {
				// A claim's driver may change while the pod waits, and an inline disk's cannot.
				ofDriver := func(disk object.InlineDisk) bool { return disk.CSI.Driver == was.Spec.Attacher }
				return len(pod.PVCs) > 0 || slices.ContainsFunc(pod.InlineDisks, ofDriver)
			})
		}
	default:
		return SlotHint(c, e, csiDisk)
	}
	return nil
}

func (r Rule) migrationChanged(was, now *storagev1.CSINode) bool {
	return !r.features.PortworxAlwaysMigrated && !slices.Equal(cluster.MigratedPlugins(was), cluster.MigratedPlugins(now))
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
