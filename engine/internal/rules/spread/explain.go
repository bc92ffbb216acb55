package spread

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/engine/internal/advice"
	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/rule"
)

// Explain implements rule.Explainer.
func (r *Rule) Explain(c *rule.Cycle, node *cluster.Node) (findings []rule.Finding) {
	constraints := r.constraints(c.Cluster, c.Pod, corev1.DoNotSchedule)
	// The constraints are one list, so every finding carries the same edit.
	relaxed := c.Pod.Object.DeepCopy()
	own := relaxed.Spec.TopologySpreadConstraints
	suggest := func(text string) []rule.Change {
		if len(own) == 0 {
			return rule.Advise("give the pod topologySpreadConstraints of its own, in place of the profile's defaults")
		}
		return []rule.Change{{Text: text, Edits: []rule.Edit{{Old: c.Pod.Object, New: relaxed}}, Drastic: true}}
	}

	for _, k := range constraints {
		if _, ok := node.Labels[k.TopologyKey]; ok {
			continue
		}
		if other := advice.RenamedKey(c, k.TopologyKey); other != "" && len(own) > 0 {
			return []rule.Finding{advice.RenamedTopologyKey(c, k.TopologyKey, other, func(pod *corev1.Pod) {
				pod.Spec.TopologySpreadConstraints = rename(pod.Spec.TopologySpreadConstraints, k.TopologyKey, other)
			})}
		}
		relaxed.Spec.TopologySpreadConstraints = soften(own)
		changes := suggest("make the pod's spread constraints ScheduleAnyway")
		return []rule.Finding{{
			Cause: labelCause, Subject: k.TopologyKey,
			Text:    "lacks the label " + k.TopologyKey + ", which the pod spreads over",
			Changes: append(rule.Advise("label %s with its %s", node.Name, k.TopologyKey), changes...),
		}}
	}
	p := r.newProbe(c)
	c.ResetWithNominees(p, node)
	for i, s := range p.skews {
		k := s.constraint
		needed := max(s.withPod(node.ID, 0), s.withPod(node.ID, p.added[i]))
		if needed <= k.MaxSkew {
			continue
		}
		for at, written := range c.Pod.Spread {
			if written.TopologySpreadConstraint == k.TopologySpreadConstraint {
				own[at].MaxSkew = needed
			}
		}
		finding := rule.Finding{
			Cause: skewCause, Subject: k.TopologyKey,
			Text:    fmt.Sprintf("would bring the skew over %s to %d, past maxSkew %d", k.TopologyKey, needed, k.MaxSkew),
			Detail:  s.describePeers(c, node),
			Changes: suggest(fmt.Sprintf("raise the pod's maxSkew for %s to %d", k.TopologyKey, needed)),
		}
		found := r.miscounts(c)
		if at := slices.IndexFunc(found, func(m miscount) bool { return !m.overfull.Has(node.ID) }); at >= 0 {
			finding.Cause = found[at].cause
			finding.Text += ", since " + found[at].text
			finding.Objects = found[at].objects
			finding.Changes = slices.Insert(finding.Changes, 0, found[at].change)
		}
		findings = append(findings, finding)
	}
	return findings
}

// rename gives constraints another topologyKey, or drops them if the pod has one with that key too.
func rename(constraints []corev1.TopologySpreadConstraint, key, other string) []corev1.TopologySpreadConstraint {
	var renamed []corev1.TopologySpreadConstraint
	for _, k := range constraints {
		taken := slices.ContainsFunc(constraints, func(twin corev1.TopologySpreadConstraint) bool {
			return twin.TopologyKey == other && twin.WhenUnsatisfiable == k.WhenUnsatisfiable
		})
		if k.TopologyKey == key && taken {
			continue
		}
		if k.TopologyKey == key {
			k.TopologyKey = other
		}
		renamed = append(renamed, k)
	}
	return renamed
}

// soften makes every constraint a preference. A pod may have only one for each key.
func soften(constraints []corev1.TopologySpreadConstraint) (soft []corev1.TopologySpreadConstraint) {
	for _, k := range constraints {
		if !slices.ContainsFunc(soft, func(other corev1.TopologySpreadConstraint) bool {
			return other.TopologyKey == k.TopologyKey
		}) {
			k.WhenUnsatisfiable = corev1.ScheduleAnyway
			k.MinDomains = nil
			soft = append(soft, k)
		}
	}
	return soft
}

// describePeers counts the peers in node's domain, then in the emptiest others.
func (s *skew) describePeers(c *rule.Cycle, node *cluster.Node) string {
	const shown = 6
	type domain struct {
		name  string
		peers int32
	}
	own := s.topology.Domain[node.ID]
	var others []domain
	seen := c.Bytes()
	for id := range s.counted.All() {
		if at := s.topology.Domain[id]; at != own && seen[at] == 0 {
			seen[at] = 1
			others = append(others, domain{c.Cluster.Node(id).Labels[s.TopologyKey], s.peers[at]})
		}
	}
	slices.SortFunc(others, func(a, b domain) int {
		return cmp.Or(cmp.Compare(a.peers, b.peers), cmp.Compare(a.name, b.name))
	})
	all := slices.Insert(others, 0, domain{node.Labels[s.TopologyKey], s.peers[own]})

	var parts []string
	for _, d := range all[:min(len(all), shown)] {
		parts = append(parts, fmt.Sprintf("%d in %s", d.peers, d.name))
	}
	if len(all) > shown {
		parts = append(parts, fmt.Sprintf("and %d more domains", len(all)-shown))
	}
	if s.MinDomains != nil && len(all) < int(*s.MinDomains) {
		parts = append(parts, fmt.Sprintf("fewer domains than minDomains %d", *s.MinDomains))
	}
	return fmt.Sprintf("pods with %s: %s", s.Peers.Labels, strings.Join(parts, ", "))
}
