package volumelimits

import (
	"fmt"
	"slices"
	"strings"

	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/rule"
	"github.com/berth-sched/berth/engine/internal/volumeplan"
	"github.com/berth-sched/berth/internal/kinds"
)

// Explain implements rule.Explainer.
func (Rule) Explain(c *rule.Cycle, node *cluster.Node) []rule.Finding {
	findings := ExplainMissingClaim(c)
	disks, csiNode := c.Cluster.DistinctDisks(nil, csiDisk, c.Pod.Pod), c.Cluster.CSINode(node.Name)
	for i, disk := range disks {
		driver := disk.Driver
		if slices.ContainsFunc(disks[:i], func(d cluster.DiskID) bool { return d.Driver == driver }) {
			continue
		}
		installed := rule.NodeStatuses{Open: c.All(), Scratch: &c.Scratch}
		if refuseWithoutDriver(c, &installed, driver); !installed.Open.Has(node.ID) {
			findings = append(findings, explainMissingDriver(node, csiNode, driver))
		}
		if limited, limits := c.Cluster.AttachLimits(driver); c.Expand(limited).Has(node.ID) {
			slots := Slots{Driver: driver, List: listDisks(c.Cluster)}
			findings = append(findings, slots.Explain(c, node, disks, int(limits[node.ID]), func(text string, limit int) rule.Change {
				return rule.Update(text, csiNode, func(n *storagev1.CSINode) {
					at := slices.IndexFunc(n.Spec.Drivers, func(d storagev1.CSINodeDriver) bool { return d.Name == driver })
					n.Spec.Drivers[at].Allocatable = &storagev1.VolumeNodeResources{Count: new(int32(limit))}
				})
			})...)
		}
	}
	return findings
}

// ExplainMissingClaim explains a refusal by RefuseMissingClaim, if there is one.
func ExplainMissingClaim(c *rule.Cycle) []rule.Finding {
	if !RefuseMissingClaim(c, &rule.NodeStatuses{Open: c.Set(), Scratch: &c.Scratch}) {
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
		Text: "does not run the CSI driver " + driver, Changes: []rule.Change{change},
		Objects: []rule.Ref{{Kind: kinds.CSIDriver, Key: cluster.Key{Name: driver}}},
	}
}

// Explain says how many slots node lacks under limit, if any. raise makes the
// change that sets a higher limit.
func (s Slots) Explain(c *rule.Cycle, node *cluster.Node, disks []cluster.DiskID, limit int, raise func(text string, limit int) rule.Change) []rule.Finding {
	podCounts := func(pods []*cluster.Pod) (held, needed int) {
		present := s.List(node, pods)
		for _, disk := range present {
			if disk.Driver == s.Driver {
				held++
			}
		}
		for _, disk := range disks {
			if disk.Driver == s.Driver && !slices.Contains(present, disk) {
				needed++
			}
		}
		return held, needed
	}
	// A nominee may bring the pod's disks, but the pod must also fit without it.
	count := func(pods []*cluster.Pod) (held, needed int) {
		if held, needed = podCounts(pods); needed > 0 {
			return held, needed
		}
		return podCounts(slices.DeleteFunc(slices.Clone(pods), func(pod *cluster.Pod) bool { return pod.NodeName == "" }))
	}
	pods := c.Occupants(node, (*cluster.Pod).HasVolumes)
	held, needed := count(pods)
	if needed == 0 || held+needed <= limit {
		return nil
	}

	slices.SortFunc(pods, func(a, b *cluster.Pod) int { return strings.Compare(a.String(), b.String()) })
	var moved []*cluster.Pod
	total := held + needed
	for _, pod := range pods {
		if total <= limit || len(moved) == rule.MaxMoves {
			break
		}
		rest := slices.DeleteFunc(slices.Clone(pods), func(p *cluster.Pod) bool { return p == pod || slices.Contains(moved, p) })
		if held, needed := count(rest); held+needed < total && c.CanSpare(pod) {
			moved, total = append(moved, pod), held+needed
		}
	}
	var changes []rule.Change
	if total <= limit {
		changes = c.Move(moved)
	}
	return []rule.Finding{{
		Text:    fmt.Sprintf("has too few attach slots for %s", s.Driver),
		Detail:  fmt.Sprintf("needs %d, %d of %d free", needed, max(limit-held, 0), limit),
		Changes: append(changes, raise(fmt.Sprintf("raise the limit of %s on %s to %d volumes", s.Driver, node.Name, held+needed), held+needed)),
	}}
}
