package podaffinity

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/nodeset"
	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/engine/internal/rule"
	"github.com/berth-sched/berth/internal/prose"
)

// Explain implements rule.Explainer.
func (*Rule) Explain(c *rule.Cycle, node *cluster.Node) []rule.Finding {
	return slices.Concat(explainAffinity(c, node), explainAntiAffinity(c, node), explainRepellers(c, node))
}

func explainAffinity(c *rule.Cycle, node *cluster.Node) []rule.Finding {
	query, required := companions(c.Pod.Pod)
	// Nominees do not count here: they may never come.
	if !required || nearCompanions(c, query).Has(node.ID) {
		return nil
	}
	if renamed := explainRenamedKey(c); renamed != nil {
		return renamed
	}
	var wanted, domains []string
	for _, term := range c.Pod.Terms {
		if term.Role == object.RequiredAffinity {
			wanted = append(wanted, describe(term))
			domains = append(domains, domainOf(node, term.TopologyKey))
		}
	}
	var found []*object.Pod
	for pod := range c.Cluster.MatchingPods(query) {
		found = append(found, pod)
	}
	detail := "no such pod is on any node"
	if len(found) > 0 {
		detail = "it is matched by " + c.NamePods(found)
	}
	remove := rule.Update("remove the pod's required pod affinity", c.Pod.Object, func(pod *corev1.Pod) {
		pod.Spec.Affinity.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution = nil
	})
	finding := rule.Finding{
		Cause:   affinityCause,
		Text:    fmt.Sprintf("is not near a pod with %s, as the pod's affinity requires", prose.List(wanted)),
		Detail:  prose.List(slices.Compact(domains)) + "; " + detail,
		Objects: rule.PodRefs(found),
		Changes: []rule.Change{remove.AsLastResort()},
	}
	if len(found) == 0 {
		nameNearMatch(c, &finding)
	}
	if len(found) == 0 && finding.Cause == affinityCause && !c.Cluster.MatchesQuery(query, c.Pod.Pod) {
		finding.Changes = append(rule.Advise("start a pod with %s first", prose.List(wanted)), finding.Changes...)
	}
	return []rule.Finding{finding}
}

func explainAntiAffinity(c *rule.Cycle, node *cluster.Node) []rule.Finding {
	var avoided []*object.Pod
	var broken []string
	var kept []int
	terms := slices.DeleteFunc(slices.Clone(c.Pod.Terms), func(term *object.Term) bool {
		return term.Role != object.RequiredAntiAffinity
	})
	for i, term := range terms {
		if c.Cancelled() {
			return nil
		}
		matches := func(pod *object.Pod) bool { return c.Cluster.Matches(term.Pods, pod) }
		near := neighbours(c, node, term.TopologyKey, c.Cluster.PodCounts(queryOf(term)).IDs(), matches)
		if len(near) == 0 {
			kept = append(kept, i)
			continue
		}
		avoided = append(avoided, near...)
		broken = append(broken, describe(term)+" in "+domainOf(node, term.TopologyKey))
	}
	if len(avoided) == 0 {
		return nil
	}
	relax := rule.Update("remove that term from the pod's required anti-affinity", c.Pod.Object, func(pod *corev1.Pod) {
		list := &pod.Spec.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution
		all := *list
		*list = nil
		for _, i := range kept {
			*list = append(*list, all[i])
		}
	})
	return []rule.Finding{{
		Cause:   antiAffinityCause,
		Text:    "is too near " + c.NamePods(avoided) + " for the pod's anti-affinity",
		Detail:  prose.List(broken),
		Objects: rule.PodRefs(avoided),
		Changes: append(c.Move(avoided), relax.AsLastResort()),
	}}
}

func explainRepellers(c *rule.Cycle, node *cluster.Node) []rule.Finding {
	var repellers []*object.Pod
	var broken []string
	collect := func(term *object.Term, hosts []nodeset.ID) {
		if term.Role != object.RequiredAntiAffinity || c.Cancelled() {
			return
		}
		near := neighbours(c, node, term.TopologyKey, hosts, func(pod *object.Pod) bool {
			return hasTerm(pod, object.RequiredAntiAffinity, func(t *object.Term) bool {
				return t.TopologyKey == term.TopologyKey && t.Pods.Equal(term.Pods)
			})
		})
		if len(near) > 0 {
			repellers = append(repellers, near...)
			broken = append(broken, describe(term)+" in "+domainOf(node, term.TopologyKey))
		}
	}
	for held := range c.Cluster.TermsMatching(c.Pod.Pod) {
		collect(held.Term, held.Holders.IDs())
	}
	for _, nominee := range c.NomineesOf(node) {
		for _, term := range nominee.Terms {
			if c.Cluster.MatchesIncoming(term.Pods, c.Pod.Pod) {
				collect(term, nil)
			}
		}
	}
	if len(repellers) == 0 {
		return nil
	}
	slices.Sort(broken)
	relax := rule.Change{Text: "relax the anti-affinity of " + c.NamePods(repellers), Drastic: true}
	return []rule.Finding{{
		Cause:   antiAffinityCause,
		Text:    "is closed to the pod by the anti-affinity of " + c.NamePods(repellers),
		Detail:  prose.List(slices.Compact(broken)),
		Objects: rule.PodRefs(repellers),
		Changes: append(c.Move(repellers), relax),
	}}
}

// neighbours returns the pods for which test holds among node's nominees, and on
// those of hosts that share its domain.
func neighbours(
	c *rule.Cycle, node *cluster.Node, key string, hosts []nodeset.ID, test func(*object.Pod) bool,
) []*object.Pod {
	domains := c.Cluster.Topology(key).Domain
	if domains[node.ID] == cluster.NoDomain {
		return nil
	}
	pods := c.Occupants(node, test)
	for _, id := range hosts {
		if id != node.ID && domains[id] == domains[node.ID] {
			pods = append(pods, c.Occupants(c.Cluster.Node(id), test)...)
		}
	}
	return pods
}

func describe(term *object.Term) string { return cmp.Or(term.Pods.Labels.String(), "any labels") }

func domainOf(node *cluster.Node, key string) string {
	if value, ok := node.Labels[key]; ok {
		return key + "=" + value
	}
	return "it lacks the label " + key
}
