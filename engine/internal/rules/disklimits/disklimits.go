// Package disklimits keeps nodes within the attach limits of in-tree cloud
// disks. kube-scheduler no longer has these rules.
package disklimits

import (
	"cmp"
	"math"
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/csi-translation-lib/plugins"

	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/engine/internal/rule"
	"github.com/berth-sched/berth/engine/internal/rules/volumelimits"
)

// Rule is the limit of one type of disk.
type Rule struct {
	name, plugin string
	allocatable  corev1.ResourceName
	defaultLimit func(*corev1.Node) int64
	// override is KUBE_MAX_PD_VOLS.
	override int64
}

// The four types of disk.
var (
	EBS = Rule{
		name:         "EBSLimits",
		plugin:       plugins.AWSEBSInTreePluginName,
		allocatable:  "attachable-volumes-aws-ebs",
		defaultLimit: ebsLimit,
	}
	GCEPD = Rule{
		name:         "GCEPDLimits",
		plugin:       plugins.GCEPDInTreePluginName,
		allocatable:  "attachable-volumes-gce-pd",
		defaultLimit: fixed(16),
	}
	AzureDisk = Rule{
		name:         "AzureDiskLimits",
		plugin:       plugins.AzureDiskInTreePluginName,
		allocatable:  "attachable-volumes-azure-disk",
		defaultLimit: fixed(16),
	}
	Cinder = Rule{
		name:         "CinderLimits",
		plugin:       plugins.CinderInTreePluginName,
		allocatable:  "attachable-volumes-cinder",
		defaultLimit: fixed(256),
	}
)

func fixed(limit int64) func(*corev1.Node) int64 { return func(*corev1.Node) int64 { return limit } }

var nitroInstance = regexp.MustCompile(`^[cmr]5.*|t3|z1d`)

func ebsLimit(node *corev1.Node) int64 {
	instanceType := cmp.Or(node.Labels[corev1.LabelInstanceTypeStable], node.Labels[corev1.LabelInstanceType])
	if nitroInstance.MatchString(instanceType) {
		return 25
	}
	return 39
}

// New configures the rule.
func (r Rule) New(config rule.Config) (rule.Rule, error) {
	r.override = int64(config.MaxPDVolumes)
	return &r, nil
}

// Name implements rule.Rule.
func (r *Rule) Name() string { return r.name }

func (r *Rule) pick(_ *object.Pod, disk object.Disk) object.DiskID {
	if disk.InTree.Driver != r.plugin {
		return object.DiskID{}
	}
	return disk.InTree
}

func (r *Rule) limit(node *corev1.Node) int64 {
	if quantity, ok := node.Status.Allocatable[r.allocatable]; ok {
		return quantity.Value()
	}
	if r.override > 0 {
		return r.override
	}
	return r.defaultLimit(node)
}

// Filter implements rule.Filter.
func (r *Rule) Filter(c *rule.Cycle, statuses *rule.NodeStatuses) {
	if volumelimits.RejectMissingClaim(c, statuses) {
		return
	}
	if disks := r.disks(c); len(disks) > 0 {
		r.slots(c).Reject(c, statuses, disks)
	}
}

// NewProbe implements rule.Prober.
func (r *Rule) NewProbe(c *rule.Cycle) rule.Probe {
	disks := r.disks(c)
	if len(disks) == 0 || volumelimits.HasMissingClaim(c) {
		return nil
	}
	return r.slots(c).NewProbe(c, disks)
}

// disks lists the pod's disks of the rule's type.
func (r *Rule) disks(c *rule.Cycle) []object.DiskID {
	return c.Cluster.DistinctDisks(nil, r.pick, c.Pod.Pod)
}

func (r *Rule) slots(c *rule.Cycle) volumelimits.Slots {
	state := c.Cluster
	limits := cluster.Derive(state, r, state.LoadChanges.Now(), func() *limits {
		return &limits{r, state, make([]int32, state.Capacity())}
	})
	// Where the plugin has moved to CSI, the driver's own limit counts instead.
	limited := c.All().Subtract(c.Expand(state.WithProperty(cluster.HasMigrated(r.plugin))))
	return volumelimits.Slots{Rule: r.name, Identify: r.pick, Driver: r.plugin, Limits: limits.column, Limited: limited}
}

// limits is a view of each node's limit.
type limits struct {
	rule    *Rule
	cluster *cluster.Cluster
	column  []int32
}

func (l *limits) Bytes() int { return 4 * len(l.column) }

func (l *limits) CatchUp(seen cluster.Revision) {
	for id := range l.cluster.LoadChanges.Since(seen) {
		if node := l.cluster.Node(id); node != nil {
			l.column[id] = int32(min(l.rule.limit(node.Node), math.MaxInt32))
		}
	}
}

// Hint implements rule.QueueingHinter.
func (r *Rule) Hint(c *cluster.Cluster, e rule.Event) rule.Hint {
	if was, now := e.Nodes(); was != nil && now != nil && r.limit(now) > r.limit(was) {
		return rule.Always("a node's limit rose")
	}
	migrated := func(node *storagev1.CSINode) bool { return slices.Contains(cluster.MigratedPlugins(node), r.plugin) }
	if was, now := rule.Objects[*storagev1.CSINode](e); migrated(now) && !migrated(was) {
		return rule.Always("a node moved the plugin to CSI")
	}
	return volumelimits.SlotHint(c, e, r.pick)
}
