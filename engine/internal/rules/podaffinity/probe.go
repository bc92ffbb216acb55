package podaffinity

import (
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/nodeset"
	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/engine/internal/rule"
)

// NewProbe implements rule.Prober.
func (*Rule) NewProbe(c *rule.Cycle) rule.Probe {
	p := &probe{cycle: c}
	p.affinity, p.hasAffinity = companions(c.Pod.Pod)
	for _, term := range c.Pod.Terms {
		if c.Cancelled() {
			return nil
		}
		switch {
		case term.Role == object.RequiredAffinity && p.companions.find(term.TopologyKey) == nil:
			p.companions.add(c, term.TopologyKey, c.Cluster.PodCounts(p.affinity))
		case term.Role == object.RequiredAntiAffinity:
			p.avoided.add(c, term.TopologyKey, c.Cluster.PodCounts(queryOf(term)))
		}
	}
	for held := range c.Cluster.TermsMatching(c.Pod.Pod) {
		if held.Role == object.RequiredAntiAffinity {
			p.repellers.add(c, held.TopologyKey, held.Holders)
		}
	}
	// kube-scheduler skips the rule, nominees and all, if nothing else calls for it.
	if len(p.companions)+len(p.avoided) == 0 && p.repellers.total() == 0 {
		return nil
	}
	p.ownCompanion = p.hasAffinity && c.Cluster.MatchesQuery(p.affinity, c.Pod.Pod)
	return p
}

type probe struct {
	cycle *rule.Cycle
	// affinity describes the pod's companions, and ownCompanion says that it describes the pod too.
	affinity                  cluster.PodQuery
	hasAffinity, ownCompanion bool

	// These count, over the cluster as it is, the pod's companions, the matches
	// of its anti-affinity terms, and other pods' anti-affinity terms that match it.
	companions, avoided, repellers topologyCounts

	node *cluster.Node
	// added counts the same three for the pods added to node, less those removed.
	added struct{ companions, avoided, repellers int32 }
}

func (p *probe) Reset(node *cluster.Node) {
	p.node = node
	p.added.companions, p.added.avoided, p.added.repellers = 0, 0, 0
}

func (p *probe) Update(pod *object.Pod, delta int32) {
	state, incoming := p.cycle.Cluster, p.cycle.Pod.Pod
	if p.hasAffinity && state.MatchesQuery(p.affinity, pod) {
		p.added.companions += delta
	}
	for _, term := range incoming.Terms {
		if p.repelsHere(term) && state.Matches(term.Pods, pod) {
			p.added.avoided += delta
		}
	}
	for _, term := range pod.Terms {
		if p.repelsHere(term) && state.MatchesIncoming(term.Pods, incoming) {
			p.added.repellers += delta
		}
	}
}

// repelsHere reports whether term is required anti-affinity over a label that the node has.
func (p *probe) repelsHere(term *object.Term) bool {
	return term.Role == object.RequiredAntiAffinity && labels.Set(p.node.Labels).Has(term.TopologyKey)
}

func (p *probe) Status() rule.Status {
	switch {
	case !p.satisfiesAffinity():
		return affinityUnmet
	case p.avoided.around(p.node)+p.added.avoided > 0:
		return antiAffinityUnmet
	case p.repellers.around(p.node)+p.added.repellers > 0:
		return existingAntiAffinityUnmet
	default:
		return rule.Status{}
	}
}

func (p *probe) satisfiesAffinity() bool {
	near, anywhere := true, false
	for _, counts := range p.companions {
		domain := counts.topology.Domain[p.node.ID]
		if domain == cluster.NoDomain {
			return false
		}
		near = near && counts.byDomain[domain]+p.added.companions > 0
		anywhere = anywhere || counts.total+p.added.companions > 0
	}
	return near || !anywhere && p.ownCompanion
}

// Narrow implements rule.Narrower. It takes out the nodes that only share a domain with a pod that is in the way.
func (p *probe) Narrow(nodes nodeset.Set) {
	for _, counts := range slices.Concat(p.avoided, p.repellers) {
		if counts.topology.OneNodePerDomain || p.cycle.Cancelled() {
			continue
		}
		neighbours := counts.topology.SameDomain(&p.cycle.Scratch, slices.Collect(counts.holders.All()))
		nodes.Subtract(neighbours.Subtract(counts.holders))
	}
}

// topologyCounts counts pods by domain, for each of a few topology keys.
type topologyCounts []*domainCounts

type domainCounts struct {
	key      string
	topology *cluster.Topology
	byDomain []int32
	total    int32
	// holders are the nodes with any of the pods.
	holders nodeset.Set
}

func (t topologyCounts) find(key string) *domainCounts {
	for _, counts := range t {
		if counts.key == key {
			return counts
		}
	}
	return nil
}

func (t *topologyCounts) add(c *rule.Cycle, key string, pods nodeset.Counts) {
	counts := t.find(key)
	if counts == nil {
		topology := c.Cluster.Topology(key)
		counts = &domainCounts{key: key, topology: topology, holders: c.Set()}
		counts.byDomain = make([]int32, len(topology.Members))
		*t = append(*t, counts)
	}
	counts.holders.AddAll(pods.IDs())
	for id, count := range pods.All() {
		if domain := counts.topology.Domain[id]; domain != cluster.NoDomain {
			counts.byDomain[domain] += count
			counts.total += count
		}
	}
}

// around adds up the counts of node's domains.
func (t topologyCounts) around(node *cluster.Node) (sum int32) {
	for _, counts := range t {
		if domain := counts.topology.Domain[node.ID]; domain != cluster.NoDomain {
			sum += counts.byDomain[domain]
		}
	}
	return sum
}

func (t topologyCounts) total() (sum int32) {
	for _, counts := range t {
		sum += counts.total
	}
	return sum
}
