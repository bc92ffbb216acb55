package engine

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/nodeset"
	"github.com/berth-sched/berth/engine/internal/rule"
)

// Explanation says why a pod fits where it does, and what keeps it from the rest.
type Explanation struct {
	// Headline is the answer in one sentence.
	Headline string
	// Node is where the pod is bound or being bound. It would count against
	// itself there, so only Headline and Waits come with it.
	Node string
	// Summary is kube-scheduler's line, which has only each node's first failure.
	Summary         string
	Nodes, Feasible int
	// Waits are what holds the pod back even if it fits.
	Waits []Wait
	Best  []NodeScore
	// Misses are the refused nodes that come closest, nearest first.
	Misses []Miss
	// Obstacles has every rule that refuses any node, the widest first.
	Obstacles []Obstacle
	// Pin is the narrowest tie to some nodes, if there is one.
	Pin *Pin
}

// Miss is all that keeps the pod off one node.
type Miss struct {
	Node     string
	Findings []Finding
}

// Finding is what one rule holds against a node.
type Finding struct {
	Rule string
	rule.Finding
}

// Obstacle is one rule's verdict on all nodes, whatever other rules say.
type Obstacle struct {
	Rule string
	// Count is how many nodes it refuses, and Alone how many of them no other rule does.
	Count, Alone int
	Reasons      []string
	// Example is this rule's share of the nearest miss that it refuses.
	Example Miss
}

// Pin is a rule.Pin that outlives its cycle.
type Pin struct {
	By      string
	Nodes   []string
	Storage bool
}

// How far a node is from fitting for being outside a pin, where a refusal counts
// as one: editing a selector undoes its author's intent, and data is harder to move still.
const (
	outsidePin        = 10
	outsideStoragePin = 100
)

// Explain gives every rule its say on every node, and details the limit best
// and the limit nearest nodes.
func (e *Engine) Explain(ctx context.Context, q Query, limit int) (Explanation, error) {
	return decide(ctx, e, q, func(c *cycle) Explanation { return c.explain(max(limit, 1)) })
}

func (c *cycle) explain(limit int) Explanation {
	if settled, ok := c.explainSettled(); ok {
		return settled
	}
	x := Explanation{Summary: c.summary(), Nodes: c.asked.Len(), Feasible: c.Feasible.Len(), Waits: c.waits(), Best: c.rank(limit, true)}
	refused := c.Copy(c.asked).Subtract(c.Feasible)
	objections := c.objections(refused)
	pins := c.pins()
	nearest := c.byDistance(refused, objections, pins)

	for _, id := range nearest[:min(limit, len(nearest))] {
		x.Misses = append(x.Misses, c.miss(id, objections))
	}
	for i := range objections {
		x.Obstacles = append(x.Obstacles, c.obstacle(objections, i, nearest))
	}
	slices.SortStableFunc(x.Obstacles, func(a, b Obstacle) int { return b.Count - a.Count })
	if len(pins) > 0 {
		x.Pin = &Pin{pins[0].By, c.Cluster.Names(pins[0].Nodes), pins[0].Storage}
	}
	x.Headline = x.headline()
	return x
}

// objection is what one rule says when it is the only one asked.
type objection struct {
	rule     rule.Rule
	refusals []rule.Rejection
	nodes    nodeset.Set
}

// objections decides on the refused nodes again with each rule by itself.
func (c *cycle) objections(refused nodeset.Set) []objection {
	whole, asked := c.profile, c.asked
	defer func() { c.profile, c.asked = whole, asked }()
	c.asked = refused

	var objections []objection
	names := whole.Filters()
	for _, name := range whole.PreFilters() {
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	for _, name := range names {
		c.profile = &Profile{siblings: whole.siblings, preFilters: only(whole.preFilters, name), filters: only(whole.filters, name)}
		c.statuses = c.NewStatuses(c.asked)
		c.filter()
		c.rejectSteered(name)
		if len(c.statuses.Rejections) > 0 {
			objections = append(objections, objection{whole.rules[name], c.statuses.Rejections, c.Copy(refused).Subtract(c.Feasible)})
		}
	}
	return objections
}

func only[T rule.Rule](rules []T, name string) []T {
	return slices.DeleteFunc(slices.Clone(rules), func(r T) bool { return r.Name() != name })
}

// pins returns the ties that leave out some node, those of storage and then the narrowest first.
func (c *cycle) pins() []rule.Pin {
	var pins []rule.Pin
	for _, filter := range c.profile.filters {
		if pinner, ok := filter.(rule.Pinner); ok {
			pins = append(pins, pinner.Pins(&c.Cycle)...)
		}
	}
	all := c.Cluster.Nodes().Len()
	pins = slices.DeleteFunc(pins, func(p rule.Pin) bool { return p.Nodes.Len() == all || p.Nodes.Empty() })
	slices.SortStableFunc(pins, func(a, b rule.Pin) int {
		return cmp.Or(cmp.Compare(pinDistance(b), pinDistance(a)), a.Nodes.Len()-b.Nodes.Len())
	})
	return pins
}

func pinDistance(pin rule.Pin) float64 {
	if pin.Storage {
		return outsideStoragePin
	}
	return outsidePin
}

// byDistance orders the refused nodes by how much would have to change.
func (c *cycle) byDistance(refused nodeset.Set, objections []objection, pins []rule.Pin) []nodeset.ID {
	distances := make([]float64, c.Cluster.Capacity())
	for _, o := range objections {
		distance := func(nodeset.ID) float64 { return 1 }
		if rater, ok := o.rule.(rule.DistanceRater); ok {
			distance = rater.Distance(&c.Cycle)
		}
		for id := range o.nodes.All() {
			distances[id] += distance(id)
		}
	}
	for _, pin := range pins {
		for id := range c.Copy(refused).Subtract(pin.Nodes).All() {
			distances[id] += pinDistance(pin)
		}
	}
	ids := slices.Collect(refused.All())
	slices.SortFunc(ids, func(a, b nodeset.ID) int {
		if distances[a] != distances[b] {
			return cmp.Compare(distances[a], distances[b])
		}
		return strings.Compare(c.Cluster.Node(a).Name, c.Cluster.Node(b).Name)
	})
	return ids
}

func (c *cycle) miss(id nodeset.ID, objections []objection) Miss {
	node := c.Cluster.Node(id)
	miss := Miss{Node: node.Name}
	for _, o := range objections {
		if !o.nodes.Has(id) {
			continue
		}
		for _, finding := range c.findings(o, node) {
			// Several rules stumble over one missing claim.
			if !slices.ContainsFunc(miss.Findings, func(f Finding) bool { return f.Text == finding.Text }) {
				miss.Findings = append(miss.Findings, Finding{o.rule.Name(), finding})
			}
		}
	}
	return miss
}

// findings falls back on the refusal's own words, so that none goes unreported.
func (c *cycle) findings(o objection, node *cluster.Node) []rule.Finding {
	if explainer, ok := o.rule.(rule.Explainer); ok {
		if findings := explainer.Explain(&c.Cycle, node); len(findings) > 0 {
			return findings
		}
	}
	refusal := o.refusals[slices.IndexFunc(o.refusals, func(r rule.Rejection) bool { return r.Nodes.Has(node.ID) })]
	return []rule.Finding{{Text: "is refused by " + o.rule.Name(), Detail: strings.Join(refusal.Reasons, ", ")}}
}

func (c *cycle) obstacle(objections []objection, at int, nearest []nodeset.ID) Obstacle {
	o := objections[at]
	alone := c.Copy(o.nodes)
	for i, other := range objections {
		if i != at {
			alone.Subtract(other.nodes)
		}
	}
	var reasons []string
	for _, refusal := range o.refusals {
		reasons = append(reasons, refusal.Reasons...)
	}
	slices.Sort(reasons)
	return Obstacle{
		Rule: o.rule.Name(), Count: o.nodes.Len(), Alone: alone.Len(), Reasons: slices.Compact(reasons),
		Example: c.miss(nearest[slices.IndexFunc(nearest, o.nodes.Has)], objections[at:at+1]),
	}
}
