// Package podaffinity draws pods towards some pods and away from others.
package podaffinity

import (
	"errors"
	"slices"

	configv1 "k8s.io/kube-scheduler/config/v1"
	"k8s.io/utils/ptr"

	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/nodeset"
	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/engine/internal/rule"
	"github.com/berth-sched/berth/engine/internal/selector"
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
func (*Rule) SelectorField() object.SelectorField { return object.PodAffinityField }

func hasTerm(pod *object.Pod, role object.Role, test func(*object.Term) bool) bool {
	return slices.ContainsFunc(pod.Terms, func(t *object.Term) bool { return t.Role == role && test(t) })
}

func every(*object.Term) bool { return true }

func queryOf(term *object.Term) cluster.PodQuery {
	return cluster.PodQuery{Selectors: []*selector.Pod{term.Pods}}
}

// companions describes the pods that satisfy pod's required affinity. One and
// the same pod must match all of its terms.
func companions(pod *object.Pod) (query cluster.PodQuery, required bool) {
	for _, term := range pod.Terms {
		if term.Role == object.RequiredAffinity {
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
		if term.Role == object.RequiredAntiAffinity && !c.Cancelled() {
			near := c.Cluster.Topology(term.TopologyKey).SameDomain(&c.Scratch, c.Cluster.PodCounts(queryOf(term)).IDs())
			statuses.Reject(near, antiAffinityUnmet.Code, antiAffinityUnmet.Reasons...)
		}
	}

	repelled := c.Set()
	for held := range c.Cluster.TermsMatching(c.Pod.Pod) {
		if held.Role == object.RequiredAntiAffinity && !c.Cancelled() {
			repelled.Union(c.Cluster.Topology(held.TopologyKey).SameDomain(&c.Scratch, held.Holders.IDs()))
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
		if term.Role == object.RequiredAffinity && !c.Cancelled() {
			topology := c.Cluster.Topology(term.TopologyKey)
			around := topology.SameDomain(&c.Scratch, hosts)
			labelled.Intersect(topology.Nodes)
			near.Intersect(around)
			found = found || !around.Empty()
		}
	}
	if !found && c.Cluster.MatchesQuery(query, c.Pod.Pod) {
		return labelled // the first pod of a group with affinity to itself
	}
	return near
}
