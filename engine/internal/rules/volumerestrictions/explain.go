package volumerestrictions

import (
	"fmt"

	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/engine/internal/rule"
	"github.com/berth-sched/berth/engine/internal/volumeplan"
	"github.com/berth-sched/berth/internal/kinds"
)

// Explain implements rule.Explainer.
func (r Rule) Explain(c *rule.Cycle, node *cluster.Node) (findings []rule.Finding) {
	if _, reason := r.PreFilter(c); reason != "" {
		findings = volumeplan.ExplainUnusable(c)
	}
	if holders := c.Occupants(node, func(pod *object.Pod) bool { return locksClash(c.Pod.Pod, pod) }); len(holders) > 0 {
		findings = append(findings, rule.Finding{
			Cause:   rule.VolumeInUse,
			Text:    "has one of the pod's inline disks in use by " + c.NamePods(holders),
			Objects: rule.PodRefs(holders),
			Changes: c.Move(holders),
		})
	}
	for _, use := range c.Pod.PVCs {
		if !singlePod(c.Cluster, use) {
			continue
		}
		users := usersOf(c.Cluster, use)
		if len(users) == 0 && hasLocks(c.Pod.Pod) {
			users = c.Occupants(node, func(pod *object.Pod) bool {
				return pod.NodeName == "" && namesClaim(pod, use.Name)
			})
		}
		if len(users) > 0 {
			findings = append(findings, rule.Finding{
				Cause:    rule.VolumeInUse,
				Text:     fmt.Sprintf("claim %s is ReadWriteOncePod, and in use by %s", use.Name, c.NamePods(users)),
				WholePod: true,
				Objects:  append(rule.PodRefs(users), rule.Ref{Kind: kinds.PersistentVolumeClaim, Key: use.Key}),
				Changes:  c.ReleaseVolume(users),
			})
		}
	}
	return findings
}
