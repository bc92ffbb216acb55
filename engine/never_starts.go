package engine

import (
	"context"
	"slices"

	"github.com/berth-sched/berth/engine/internal/profile"
	"github.com/berth-sched/berth/engine/internal/rules/volumesafety"
	"github.com/berth-sched/berth/internal/prose"
)

// WhyNeverStarts says, in a sentence, why the pod could never start on the node that q's profile chose for it.
// It is empty unless that is certain, and always for a profile with VolumeSafety, which chooses no such node.
func (s Simulator) WhyNeverStarts(ctx context.Context, q Query, node string) (string, error) {
	if !q.Pod.HasVolumes() || slices.Contains(q.Profile.Filters(), volumesafety.Name) {
		return "", nil
	}
	q.Nodes = []string{node}
	return decide(ctx, s.engine, q, func(c *cycle) string { return c.whyNeverStarts("would", node) })
}

// neverStarts warns if the profile lacks VolumeSafety, and can choose a node that it would reject.
func (c *cycle) neverStarts() []Wait {
	if !c.Pod.HasVolumes() || slices.Contains(profile.Names(c.profile.Filters), volumesafety.Name) {
		return nil
	}
	choices := c.choices()
	verb := "would"
	if len(choices) > 1 {
		verb = "may"
	}
	for _, node := range choices {
		if c.Cancelled() {
			break
		}
		if text := c.whyNeverStarts(verb, node); text != "" {
			return []Wait{{WaitNeverStarts, text}}
		}
	}
	return nil
}

// choices lists the nodes among which kube-scheduler picks at random.
func (c *cycle) choices() []string {
	if nominated := c.Cluster.NodeNamed(c.Pod.NominatedNode); nominated != nil && c.Feasible.Has(nominated.ID) {
		return []string{nominated.Name}
	}
	var names []string
	ranked := c.rank(0, false)
	for _, score := range ranked {
		if score.Total == ranked[0].Total {
			names = append(names, score.Node)
		}
	}
	return names
}

func (c *cycle) whyNeverStarts(verb, node string) string {
	if slices.Contains(rulesLeftOut(c.Cluster, c.Pod), volumesafety.Name) {
		return ""
	}
	var faults []string
	for _, finding := range volumesafety.WhyNeverStarts(&c.Cycle, c.Cluster.NodeNamed(node)) {
		if finding.WholePod {
			faults = append(faults, finding.Text)
		} else {
			faults = append(faults, node+" "+finding.Text)
		}
	}
	if len(faults) == 0 {
		return ""
	}
	return "the scheduler " + verb + " choose " + node + ", where the pod could never start: " + prose.List(faults)
}
