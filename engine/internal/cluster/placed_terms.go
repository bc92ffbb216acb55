package cluster

import (
	"iter"

	"github.com/berth-sched/berth/engine/internal/nodeset"
)

// HeldTerm is a term that placed pods carry. Replicas share one.
type HeldTerm struct {
	*Term
	// Holders counts the copies of the term on each node.
	Holders nodeset.Counts
}

type termKey struct {
	pods, topology string
	role           Role
	weight         int32
}

// TermsAbout yields the placed pods' terms that match pod, in no order.
func (c *Cluster) TermsAbout(pod *Pod) iter.Seq[*HeldTerm] {
	return func(yield func(*HeldTerm) bool) {
		for held := range c.TermsNear(pod) {
			if c.PicksIncoming(held.Pods, pod) && !yield(held) {
				return
			}
		}
	}
}

// TermsNear yields the placed pods' terms that could match pod, whatever the
// labels of its namespace, and some that could not.
func (c *Cluster) TermsNear(pod *Pod) iter.Seq[*HeldTerm] {
	return c.termsByPod.Candidates(pod.Namespace, pod.Labels)
}

func (c *Cluster) indexTerm(term *Term, node nodeset.ID, add bool) {
	key := termKey{term.Pods.Key(), term.TopologyKey, term.Role, term.Weight}
	held := c.heldTerms[key]
	if held == nil {
		held = &HeldTerm{Term: term}
		c.heldTerms[key] = held
		c.termsByPod.Add(held, term.Pods)
	}
	held.Holders.Add(node, sign(add))
	if len(held.Holders.IDs()) == 0 {
		delete(c.heldTerms, key)
		c.termsByPod.Remove(held)
	}
}
