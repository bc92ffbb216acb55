package cluster

import (
	"iter"

	"github.com/berth-sched/berth/engine/internal/nodeset"
	"github.com/berth-sched/berth/engine/internal/object"
)

// PlacedTerm is a term that placed pods carry. Replicas share one.
type PlacedTerm struct {
	*object.Term
	// Holders counts the copies of the term on each node.
	Holders nodeset.Counts
}

type termKey struct {
	pods, topology string
	role           object.Role
	weight         int32
}

// TermsMatching yields the placed pods' terms that match pod, in no order.
func (c *Cluster) TermsMatching(pod *object.Pod) iter.Seq[*PlacedTerm] {
	return func(yield func(*PlacedTerm) bool) {
		for placed := range c.CandidateTerms(pod) {
			if c.MatchesIncoming(placed.Pods, pod) && !yield(placed) {
				return
			}
		}
	}
}

// CandidateTerms yields the placed pods' terms that could match pod, whatever the
// labels of its namespace, and some that could not.
func (c *Cluster) CandidateTerms(pod *object.Pod) iter.Seq[*PlacedTerm] {
	return c.termsByPod.Candidates(pod.Namespace, pod.Labels)
}

func (c *Cluster) indexTerm(term *object.Term, node nodeset.ID, add bool) {
	key := termKey{term.Pods.Key(), term.TopologyKey, term.Role, term.Weight}
	placed := c.placedTerms[key]
	if placed == nil {
		placed = &PlacedTerm{Term: term}
		c.placedTerms[key] = placed
		c.termsByPod.Add(placed, term.Pods)
	}
	placed.Holders.Add(node, sign(add))
	if len(placed.Holders.IDs()) == 0 {
		delete(c.placedTerms, key)
		c.termsByPod.Remove(placed)
	}
}
