package serviceaffinity

import (
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/engine/internal/rule"
)

// NewProbe implements rule.Prober.
func (r *Rule) NewProbe(c *rule.Cycle) rule.Probe {
	if !r.followsPeers(c.Cluster, c.Pod) {
		return nil
	}
	p := &probe{rule: r, cycle: c, peers: peersOf(c.Pod.Namespace, c.Pod.Labels, false)}
	p.oldest = oldestPeer(c.Cluster, c.Pod, "")
	if p.oldest != nil {
		p.runnerUp = oldestPeer(c.Cluster, c.Pod, p.oldest.NodeName)
	}
	return p
}

type probe struct {
	rule  *Rule
	cycle *rule.Cycle
	peers cluster.PodQuery
	// runnerUp is the oldest peer that is not on the node of the oldest. Either may be nil.
	oldest, runnerUp *object.Pod

	node *cluster.Node
	// elsewhere is the oldest peer on any other node, and older counts node's peers that are older still.
	elsewhere *object.Pod
	older     int32
}

func (p *probe) Reset(node *cluster.Node) {
	p.node = node
	p.elsewhere = p.oldest
	if p.oldest != nil && p.oldest.NodeName == node.Name {
		p.elsewhere = p.runnerUp
	}
	p.older = 0
	for _, pod := range node.Pods {
		p.Update(pod, 1)
	}
}

// Update ignores nominees: only a placed pod anchors its Service.
func (p *probe) Update(pod *object.Pod, delta int32) {
	if pod.NodeName != "" && p.elsewhere != nil && isOlder(pod, p.elsewhere) && p.cycle.Cluster.MatchesQuery(p.peers, pod) {
		p.older += delta
	}
}

func (p *probe) Status() rule.Status {
	// If the oldest peer is on the node itself, the labels that it gives match.
	var anchor labels.Set
	if p.elsewhere != nil && p.older == 0 {
		anchor = p.cycle.Cluster.NodeNamed(p.elsewhere.NodeName).Labels
	}
	if !labels.ValidatedSetSelector(p.rule.wanted(p.cycle.Pod, anchor)).Matches(labels.Set(p.node.Labels)) {
		return labelsDiffer
	}
	return rule.Status{}
}
