package engine

import (
	"cmp"
	"context"
	"iter"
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
	// Misses are the rejected nodes that come closest, nearest first.
	Misses []Miss
	// Obstacles has every rule that rejects any node, the widest first.
	Obstacles []Obstacle
	// Pin is the narrowest tie to some nodes, if there is one.
	Pin *Pin
	// Preemption is set if the scheduler will make room for the pod, or waits for earlier victims
	// to terminate. It covers all nodes, whichever the query names. No Change then moves a pod.
	Preemption Preemption
	// Diagnosis is zero if nothing keeps the pod from starting.
	Diagnosis Diagnosis
}

// Diagnosis is the Headline as data, and what to do about it.
type Diagnosis struct {
	Cause
	// Objects are what is responsible, besides the pod.
	Objects []Ref
	// Fixes are alternatives, the best first. There is at least one.
	Fixes []Change
}

// Cause is equal for pods that are pending for the same reason.
type Cause struct {
	// Rule is empty for a Wait.
	Rule   string
	Reason Reason
	// Subject is what the reason is about, such as a resource, a taint's key or a driver.
	Subject string
}

// Miss is all that keeps the pod off one node.
type Miss struct {
	Node     string
	Findings []Finding
}

// Finding is one thing that a rule holds against a node.
type Finding struct {
	Cause
	// Text follows the node's name: "lacks 500m CPU". With WholePod it holds for
	// every node, and stands alone.
	Text     string
	WholePod bool
	// Detail gives the figures, if there are any.
	Detail string
	// Objects are what is responsible, besides the pod and the node.
	Objects []Ref
	// Changes are alternatives that each lift the finding, the smallest first.
	Changes []Change
}

// Obstacle is one rule's answer on all nodes, whatever other rules say.
type Obstacle struct {
	Rule string
	// Count is how many nodes it rejects, and Alone how many of them no other rule does.
	Count, Alone int
	Reasons      []string
	// Example is this rule's share of the nearest miss that it rejects.
	Example Miss
}

// Pin is something that allows the pod only on Nodes.
type Pin struct {
	// By is its name in a sentence, such as "claim ledger".
	By    string
	Nodes []string
	// Storage marks a pin that no edit of the pod's constraints can lift.
	Storage bool
}

// How far a node is from fitting for being outside a pin, where a rejection counts
// as one: editing a selector undoes its author's intent, and data is harder to move still.
const (
	outsidePin        = 10
	outsideStoragePin = 100
)

// Explain runs every rule on every node, where a scheduler stops at the first
// rejection. It details the limit best nodes, and the limit nearest misses.
//
// It then tries each change that it suggests. A trial of more than an edit to the pod is a
// short write that undoes itself, so use a fork of an engine that serves a scheduler.
func (e *Engine) Explain(ctx context.Context, q Query, limit int) (Explanation, error) {
	x, crowded, err := e.describe(ctx, q, limit)
	if err != nil {
		return x, err
	}
	a := advisor{ctx: ctx, engine: e, query: q}
	a.advise(&x, crowded)
	return x, ctx.Err()
}

// Describe is Explain without a Diagnosis or any Change. It tries nothing, and so is quicker.
func (e *Engine) Describe(ctx context.Context, q Query, limit int) (Explanation, error) {
	x, _, err := e.describe(ctx, q, limit)
	x.Diagnosis = Diagnosis{}
	for finding := range x.findings() {
		finding.Changes = nil
	}
	return x, err
}

// describe also names the nearest nodes that only lack room.
func (e *Engine) describe(ctx context.Context, q Query, limit int) (x Explanation, crowded []string, err error) {
	if q.Pod != nil && q.Pod.Group != "" {
		return e.describeMember(ctx, q, limit)
	}
	err = e.readInAttempts(ctx, func(ctx context.Context) (err error) {
		x, crowded, err = e.describeLocked(ctx, q, limit)
		return err
	})
	return x, crowded, err
}

func (e *Engine) describeLocked(ctx context.Context, q Query, limit int) (x Explanation, crowded []string, err error) {
	x, err = decideLocked(ctx, e, q, func(c *cycle) (x Explanation) {
		x, crowded = c.explain(max(limit, 1))
		return x
	})
	if err != nil || x.Node != "" || x.Feasible > 0 {
		return x, crowded, err
	}
	q.Nodes = nil // the scheduler preempts only if no node at all fits
	preemption, err := decideLocked(ctx, e, q, (*cycle).preemptIfRejected)
	x.leadWithPreemption(preemption, q.Pod.Namespace)
	return x, crowded, err
}

// findings yields those of the misses, and then those of the obstacles' examples.
func (x *Explanation) findings() iter.Seq[*Finding] {
	misses := slices.Clone(x.Misses)
	for _, obstacle := range x.Obstacles {
		misses = append(misses, obstacle.Example)
	}
	return func(yield func(*Finding) bool) {
		for _, miss := range misses {
			for i := range miss.Findings {
				if !yield(&miss.Findings[i]) {
					return
				}
			}
		}
	}
}

func (c *cycle) explain(limit int) (Explanation, []string) {
	if placed, ok := c.explainPlaced(); ok {
		return placed, nil
	}
	rejected := c.Copy(c.asked).Subtract(c.Feasible)
	results := c.runEachRule(rejected)
	pins := c.pins()
	distances := c.distances(rejected, results, pins)

	x := Explanation{
		Summary:  c.summary(),
		Nodes:    c.asked.Len(),
		Feasible: c.Feasible.Len(),
		Waits:    c.waits(),
		Best:     c.rank(limit, true),
	}
	for _, id := range c.nearest(rejected, distances, limit) {
		x.Misses = append(x.Misses, c.miss(id, results))
	}
	for i := range results {
		x.Obstacles = append(x.Obstacles, c.obstacle(results, i, distances))
	}
	slices.SortStableFunc(x.Obstacles, func(a, b Obstacle) int { return b.Count - a.Count })
	if len(pins) > 0 {
		x.Pin = &Pin{By: pins[0].By, Nodes: c.Cluster.Names(pins[0].Nodes), Storage: pins[0].Storage}
	}
	x.Headline = x.headline()
	return x, c.crowded(rejected, results, distances)
}

// ruleResult is what one rule says when it is the only one asked.
type ruleResult struct {
	rule     rule.Rule
	statuses rule.NodeStatuses
	rejected nodeset.Set
}

// runEachRule filters nodes again with each rule by itself, and returns the results that reject any.
func (c *cycle) runEachRule(nodes nodeset.Set) []ruleResult {
	var results []ruleResult
	for _, name := range c.profile.Rejecters() {
		statuses := c.NewStatuses(nodes)
		c.runPreFilters(only(c.profile.PreFilters, name), &statuses)
		c.RunFilters(only(c.profile.Filters, name), &statuses)
		c.rejectSteered(name, &statuses)
		if len(statuses.Rejections) > 0 {
			results = append(results, ruleResult{c.profile.Rule(name), statuses, c.Copy(nodes).Subtract(statuses.Open)})
		}
	}
	return results
}

func only[T rule.Rule](rules []T, name string) []T {
	return slices.DeleteFunc(slices.Clone(rules), func(r T) bool { return r.Name() != name })
}

// pins returns the ties that leave out some node, those of storage and then the narrowest first.
func (c *cycle) pins() []rule.Pin {
	var pins []rule.Pin
	for _, filter := range c.profile.Filters {
		if pinner, ok := filter.(rule.Pinner); ok && !c.Cancelled() {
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

// distances is a column of how much would have to change for each rejected node.
func (c *cycle) distances(rejected nodeset.Set, results []ruleResult, pins []rule.Pin) []float64 {
	distances := make([]float64, c.Cluster.Capacity())
	for _, result := range results {
		distance := func(nodeset.ID) float64 { return 1 }
		if rater, ok := result.rule.(rule.DistanceRater); ok {
			distance = rater.Distance(&c.Cycle)
		}
		for id := range result.rejected.All() {
			if c.Cancelled() {
				break
			}
			distances[id] += distance(id)
		}
	}
	for _, pin := range pins {
		for id := range c.Copy(rejected).Subtract(pin.Nodes).All() {
			distances[id] += pinDistance(pin)
		}
	}
	return distances
}

// nearest returns up to limit of nodes, by distance and then name. Sorting them all would be most of an explanation's work.
func (c *cycle) nearest(nodes nodeset.Set, distances []float64, limit int) []nodeset.ID {
	compare := func(a, b nodeset.ID) int {
		if distances[a] != distances[b] {
			return cmp.Compare(distances[a], distances[b])
		}
		return strings.Compare(c.Cluster.Node(a).Name, c.Cluster.Node(b).Name)
	}
	var ids []nodeset.ID
	for id := range nodes.All() {
		if len(ids) == limit && compare(id, ids[limit-1]) > 0 {
			continue
		}
		at, _ := slices.BinarySearchFunc(ids, id, compare)
		ids = slices.Insert(ids, at, id)
		ids = ids[:min(len(ids), limit)]
	}
	return ids
}

// miss gathers the findings of those of results that reject a node.
func (c *cycle) miss(id nodeset.ID, results []ruleResult) Miss {
	node := c.Cluster.Node(id)
	miss := Miss{Node: node.Name}
	for _, result := range results {
		if !result.rejected.Has(id) || c.Cancelled() {
			continue
		}
		for _, f := range c.findings(result, node) {
			// Several rules report one missing claim.
			if slices.ContainsFunc(miss.Findings, func(earlier Finding) bool { return earlier.Text == f.Text }) {
				continue
			}
			miss.Findings = append(miss.Findings, Finding{
				Cause: Cause{Rule: result.rule.Name(), Reason: cmp.Or(f.Cause, rule.Rejected), Subject: f.Subject},
				Text:  f.Text, WholePod: f.WholePod, Detail: f.Detail, Objects: f.Objects, Changes: f.Changes,
			})
		}
	}
	return miss
}

// findings falls back on the rejection's own words, so that none goes unreported.
func (c *cycle) findings(result ruleResult, node *cluster.Node) []rule.Finding {
	if explainer, ok := result.rule.(rule.Explainer); ok {
		if findings := explainer.Explain(&c.Cycle, node); len(findings) > 0 {
			return findings
		}
	}
	reasons := result.statuses.Of(node.ID).Reasons
	return []rule.Finding{{Text: "is refused by " + result.rule.Name(), Detail: strings.Join(reasons, ", ")}}
}

// obstacle sums up results[at].
func (c *cycle) obstacle(results []ruleResult, at int, distances []float64) Obstacle {
	result := results[at]
	alone := c.Copy(result.rejected)
	for i, other := range results {
		if i != at {
			alone.Subtract(other.rejected)
		}
	}
	var reasons []string
	for _, rejection := range result.statuses.Rejections {
		reasons = append(reasons, rejection.Reasons...)
	}
	slices.Sort(reasons)
	example := c.nearest(result.rejected, distances, 1)[0]
	return Obstacle{
		Rule:    result.rule.Name(),
		Count:   result.rejected.Len(),
		Alone:   alone.Len(),
		Reasons: slices.Compact(reasons),
		Example: c.miss(example, results[at:at+1]),
	}
}
