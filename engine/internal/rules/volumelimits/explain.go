package volumelimits

import (
	"fmt"
	"slices"
	"strings"

	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/engine/internal/rule"
	"github.com/berth-sched/berth/engine/internal/volumeplan"
	"github.com/berth-sched/berth/internal/kinds"
)

// Explain implements rule.Explainer.
func (Rule) Explain(c *rule.Cycle, node *cluster.Node) []rule.Finding {
	findings := ExplainMissingClaim(c)
	disks := c.Cluster.DistinctDisks(nil, csiDisk, c.Pod.Pod)
	csiNode := c.Cluster.CSINode(node.Name)
	for _, driver := range driversOf(disks) {
		installed := c.NewStatuses(c.Cluster.Nodes())
		rejectWithoutDriver(c, &installed, driver)
		if !installed.Open.Has(node.ID) {
			findings = append(findings, explainMissingDriver(node, csiNode, driver))
		}
		raise := func(text string, limit int32) rule.Change {
			return rule.Update(text, csiNode, func(n *storagev1.CSINode) {
				at := slices.IndexFunc(n.Spec.Drivers, func(d storagev1.CSINodeDriver) bool { return d.Name == driver })
				n.Spec.Drivers[at].Allocatable = &storagev1.VolumeNodeResources{Count: &limit}
			})
		}
		for _, d := range demandsOn(c, driver, disks) {
			findings = append(findings, d.Explain(c, node, d.disks, raise)...)
		}
	}
	return findings
}

// ExplainMissingClaim explains a rejection by RejectMissingClaim, if there is one.
func ExplainMissingClaim(c *rule.Cycle) []rule.Finding {
	if !HasMissingClaim(c) {
		return nil
	}
	return volumeplan.ExplainUnusable(c)
}

func explainMissingDriver(node *cluster.Node, csiNode *storagev1.CSINode, driver string) rule.Finding {
	text := "install " + driver + " on " + node.Name
	install := func(n *storagev1.CSINode) {
		n.Spec.Drivers = append(n.Spec.Drivers, storagev1.CSINodeDriver{Name: driver, NodeID: node.Name})
	}
	created := &storagev1.CSINode{ObjectMeta: metav1.ObjectMeta{Name: node.Name}}
	install(created)
	change := rule.Create(text, created)
	if csiNode != nil {
		change = rule.Update(text, csiNode, install)
	}
	return rule.Finding{
		Cause: rule.DriverMissing, Subject: driver,
		Text: "does not run the CSI driver " + driver, Changes: []rule.Change{change},
		Objects: []rule.Ref{{Kind: kinds.CSIDriver, Key: cluster.Key{Name: driver}}},
	}
}

// Explain says how many slots node lacks for disks, if any. raise makes the
// change that sets a higher limit.
func (s Slots) Explain(
	c *rule.Cycle, node *cluster.Node, disks []object.DiskID, raise func(text string, limit int32) rule.Change,
) []rule.Finding {
	if !s.Limited.Has(node.ID) {
		return nil
	}
	withNominees, withoutNominees := s.NewProbe(c, disks), s.NewProbe(c, disks)
	c.ResetWithNominees(withNominees, node)
	withoutNominees.Reset(node)
	update := func(pod *object.Pod, delta int32) {
		withNominees.Update(pod, delta)
		if pod.NodeName != "" {
			withoutNominees.Update(pod, delta)
		}
	}
	// A nominee may bring the pod's disks, but the pod must also fit without it.
	count := func() (held, needed int32) {
		if held, needed := withNominees.count(); needed > 0 {
			return held, needed
		}
		return withoutNominees.count()
	}
	held, needed := count()
	if !s.exceeded(node.ID, held, needed) {
		return nil
	}

	pods := c.Occupants(node, (*object.Pod).HasVolumes)
	slices.SortFunc(pods, func(a, b *object.Pod) int { return strings.Compare(a.String(), b.String()) })
	var moved []*object.Pod
	limit := s.Limits[node.ID]
	total := held + needed
	for _, pod := range pods {
		if total <= limit || len(moved) == rule.MaxMoves || c.Cancelled() {
			break
		}
		update(pod, -1)
		if held, needed := count(); held+needed < total && c.CanSpare(pod) {
			moved = append(moved, pod)
			total = held + needed
		} else {
			update(pod, 1)
		}
	}
	var changes []rule.Change
	if total <= limit {
		changes = c.Move(moved)
	}
	text := fmt.Sprintf("raise the limit of %s on %s to %d volumes", s.Driver, node.Name, held+needed)
	finding := rule.Finding{
		Cause:   rule.AttachLimit,
		Subject: s.Driver,
		Text:    fmt.Sprintf("has too few attach slots for %s", s.Driver),
		Detail:  fmt.Sprintf("needs %d, %d of %d free", needed, max(limit-held, 0), limit),
		// The limit is usually the machine's, so raising it is seldom possible.
		Changes: append(changes, raise(text, held+needed).AsLastResort()),
	}
	if s.CountAttached {
		nameDetaching(c, node, disks, held+needed-limit, &finding)
	}
	return []rule.Finding{finding}
}
