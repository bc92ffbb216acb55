// Package podaffinity draws pods towards some pods and away from others.
package podaffinity

import (
	"errors"
	"slices"

	configv1 "k8s.io/kube-scheduler/config/v1"
	"k8s.io/utils/ptr"

	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/nodeset"
	"github.com/berth-sched/berth/engine/internal/rule"
)

// Rule is InterPodAffinity.
type Rule struct {
	// hardAffinityWeight is what a running pod's required affinity adds to a score.
	hardAffinityWeight int32
	// ignoreExistingTerms skips scoring for pods without preferences of their own.
	ignoreExistingTerms bool
}

// New configures the rule from InterPodAffinityArgs.
func New(config rule.Config) (rule.Rule, error) {
	args, err := rule.DecodeArgs[configv1.InterPodAffinityArgs](config)
	r := &Rule{
		hardAffinityWeight:  ptr.Deref(args.HardPodAffinityWeight, 1),
		ignoreExistingTerms: args.IgnorePreferredTermsOfExistingPods,
	}
	if err == nil && (r.hardAffinityWeight < 0 || r.hardAffinityWeight > 100) {
		err = errors.New("hardPodAffinityWeight: must be from 0 to 100")
	}
	return r, err
}

// Name implements rule.Rule.
func (*Rule) Name() string { return "InterPodAffinity" }

// SelectorField implements rule.SelectorReader.
func (*Rule) SelectorField() cluster.SelectorField { return cluster.PodAffinityField }

func hasTerm(pod *cluster.Pod, role cluster.Role, test func(*cluster.Term) bool) bool {
	return slices.ContainsFunc(pod.Terms, func(t *cluster.Term) bool { return t.Role == role && test(t) })
}

func every(*cluster.Term) bool { return true }

func queryOf(term *cluster.Term) cluster.PodQuery {
	return cluster.PodQuery{Selectors: []*cluster.PodSelector{term.Pods}}
}

// companions describes the pods that satisfy pod's required affinity. One and
// the same pod must match all of its terms.
func companions(pod *cluster.Pod) (query cluster.PodQuery, required bool) {
	for _, term := range pod.Terms {
		if term.Role == cluster.RequiredAffinity {
			query.Selectors = append(query.Selectors, term.Pods)
		}
	}
	return query, len(query.Selectors) > 0
}

var (
	affinityUnmet             = rule.NewStatus(rule.Unresolvable, "node(s) didn't match pod affinity rules")
	antiAffinityUnmet         = rule.NewStatus(rule.Unschedulable, "node(s) didn't match pod anti-affinity rules")
	existingAntiAffinityUnmet = rule.NewStatus(rule.Unschedulable,
		"node(s) didn't satisfy existing pods anti-affinity rules")
)

// Filter implements rule.Filter.
func (*Rule) Filter(c *rule.Cycle, statuses *rule.NodeStatuses) {
	if query, required := companions(c.Pod.Pod); required {
		statuses.Keep(nearCompanions(c, query), affinityUnmet.Code, affinityUnmet.Reasons...)
	}

	for _, term := range c.Pod.Terms {
		if term.Role == cluster.RequiredAntiAffinity && !c.Cancelled() {
			near := c.Cluster.Topology(term.TopologyKey).Around(&c.Scratch, c.Cluster.PodCounts(queryOf(term)).IDs())
			statuses.Reject(near, antiAffinityUnmet.Code, antiAffinityUnmet.Reasons...)
		}
	}

	repelled := c.Set()
	for held := range c.Cluster.TermsAbout(c.Pod.Pod) {
		if held.Role == cluster.RequiredAntiAffinity && !c.Cancelled() {
			repelled.Union(c.Cluster.Topology(held.TopologyKey).Around(&c.Scratch, held.Holders.IDs()))
		}
	}
	statuses.Reject(repelled, existingAntiAffinityUnmet.Code, existingAntiAffinityUnmet.Reasons...)
}

// nearCompanions lends the set of nodes that satisfy the pod's required affinity.
func nearCompanions(c *rule.Cycle, query cluster.PodQuery) nodeset.Set {
	hosts := c.Cluster.PodCounts(query).IDs()
	labelled, near := c.All(), c.All()
	found := false
	for _, term := range c.Pod.Terms {
		if term.Role == cluster.RequiredAffinity && !c.Cancelled() {
			topology := c.Cluster.Topology(term.TopologyKey)
			around := topology.Around(&c.Scratch, hosts)
			labelled.Intersect(topology.Nodes)
			near.Intersect(around)
			found = found || !around.Empty()
		}
	}
	if !found && c.Cluster.Answers(query, c.Pod.Pod) {
		return labelled // the first pod of a group with affinity to itself
	}
	return near
}
