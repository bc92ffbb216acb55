package dynamicresources

import (
	"fmt"
	"slices"
	"strings"

	resourcev1 "k8s.io/api/resource/v1"

	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/devices"
	"github.com/berth-sched/berth/engine/internal/nodeset"
	"github.com/berth-sched/berth/engine/internal/rule"
	"github.com/berth-sched/berth/internal/kinds"
	"github.com/berth-sched/berth/internal/prose"
)

// demandCount is a census of every alternative of a group's demand, on all of the group's nodes.
type demandCount struct {
	// requests has a count for each alternative of each request.
	requests [][]*requestCount
	// unconstrained is the demand without its constraints, if it has any.
	unconstrained *devices.Demand
}

// requestCount is one alternative's part of a demandCount.
type requestCount struct {
	*devices.Counter
	all    *devices.Census
	byNode map[nodeset.ID]*devices.Census
}

type countersKey struct{ demand *devices.Demand }

// counters keeps what counting has had solved, for the decision's next attempt.
type counters struct {
	demand        *devices.Demand
	byAlternative map[*devices.Alternative]*devices.Counter
	unconstrained *devices.Demand
}

func (*counters) CatchUp(cluster.Revision) {}

func (c *counters) Bytes() int { return 3 * c.demand.Bytes() }

// countDemand returns nil if the cycle is cancelled.
func (r *Rule) countDemand(c *rule.Cycle, g *group) *demandCount {
	if g.counted != nil || c.Cancelled() {
		return g.counted
	}
	demand := r.outcomesOf(c, g).demand
	kept := cluster.Derive(c.Cluster, countersKey{demand}, 0, func() *counters {
		unconstrained := demand.WithoutConstraints(c.Cluster.DeviceClass)
		kept := &counters{demand, map[*devices.Alternative]*devices.Counter{}, unconstrained}
		for _, request := range demand.Requests {
			for _, a := range request.Alternatives {
				kept.byAlternative[a] = demand.CounterOf(a)
			}
		}
		return kept
	})
	supplies := map[nodeset.ID]devices.Supply{}
	for id := range g.nodes.All() {
		supplies[id] = c.Cluster.DeviceSupply(c.Cluster.Node(id))
	}
	ids := slices.Collect(g.nodes.All())
	ctx := c.Context
	var s *demandCount
	done := c.WithBudget(func(budget *devices.Budget) error {
		s = &demandCount{requests: make([][]*requestCount, len(demand.Requests)), unconstrained: kept.unconstrained}
		for i, request := range demand.Requests {
			for _, a := range request.Alternatives {
				t := &requestCount{kept.byAlternative[a], &devices.Census{}, map[nodeset.ID]*devices.Census{}}
				s.requests[i] = append(s.requests[i], t)
				for _, id := range ids {
					if budget == nil && ctx.Err() != nil {
						return ctx.Err()
					}
					t.byNode[id] = &devices.Census{}
					if err := t.Add(supplies[id], budget, t.all, t.byNode[id]); err != nil {
						return err
					}
				}
			}
		}
		return nil
	})
	if done {
		g.counted = s
	}
	return g.counted
}

// needed says how many devices the alternative must have of one node's.
func (t *requestCount) needed(on *devices.Census) int {
	if t.WantsAll() {
		return max(on.Left[devices.Selected], 1)
	}
	return int(t.Count)
}

func (t *requestCount) missing(id nodeset.ID) int {
	return max(t.needed(t.byNode[id])-t.byNode[id].Available(), 0)
}

func (t *requestCount) shortEverywhere() bool {
	for id := range t.byNode {
		if t.missing(id) == 0 {
			return false
		}
	}
	return true
}

// Distance implements rule.DistanceRater: half the share of each request that is missing,
// and more for a node that would lack devices even if all were free.
func (r *Rule) Distance(c *rule.Cycle) func(nodeset.ID) float64 {
	claims := r.claimsOf(c)
	return func(id nodeset.ID) float64 {
		g := claims.groupOf(id)
		if g == nil || c.Failure != nil || r.countDemand(c, g) == nil {
			return 1
		}
		distance := 0.25
		for _, request := range g.counted.requests {
			nearest := 2.0
			for _, t := range request {
				on := t.byNode[id]
				far := float64(t.missing(id)) / float64(max(t.needed(on), 1)) / 2
				if on.Left[devices.Selected] < t.needed(on) && len(on.Faults) == 0 {
					far++
				}
				if on.Total+len(on.Faults) == 0 {
					far += 0.5
				}
				nearest = min(nearest, far)
			}
			distance += nearest
		}
		return distance
	}
}

func (r *Rule) explainUnallocated(c *rule.Cycle, claims *podClaims, g *group, node *cluster.Node) []rule.Finding {
	demand := r.outcomesOf(c, g).demand
	outcome, known := solve(c, demand, node)
	switch {
	case !known || outcome.Fits:
		return nil
	case outcome.Failure != nil:
		finding := explainFailure(outcome.Failure)
		finding.Text = "cannot be judged: " + finding.Text
		return []rule.Finding{finding}
	}
	s := r.countDemand(c, g)
	if s == nil {
		return nil
	}
	x := requestExplainer{c, claims, g, demand, node}
	var findings []rule.Finding
	for _, request := range s.requests {
		if !slices.ContainsFunc(request, func(t *requestCount) bool { return t.missing(node.ID) == 0 }) {
			findings = append(findings, x.shortage(request))
		}
	}
	if len(findings) > 0 {
		return findings
	}
	return []rule.Finding{x.conflict(s)}
}

// requestExplainer says why a group's requests cannot be satisfied on one of its nodes.
type requestExplainer struct {
	cycle  *rule.Cycle
	claims *podClaims
	group  *group
	demand *devices.Demand
	node   *cluster.Node
}

// shortage is for a request of which the node can satisfy no alternative. It tells of the one that comes nearest.
func (x requestExplainer) shortage(request []*requestCount) rule.Finding {
	id := x.node.ID
	everywhere := len(x.claims.groups) == 1 &&
		!slices.ContainsFunc(request, func(t *requestCount) bool { return !t.shortEverywhere() })
	censusOf := func(t *requestCount) *devices.Census {
		if everywhere {
			return t.all
		}
		return t.byNode[id]
	}
	t := slices.MaxFunc(request, func(a, b *requestCount) int {
		return min(censusOf(a).Left[devices.Selected], 1) - min(censusOf(b).Left[devices.Selected], 1)
	})
	s := shortage{requestCount: t, census: censusOf(t), needs: t.needed(t.byNode[id]), everywhere: everywhere}
	holders := x.holders(s.census.Holds)
	f := s.finding(holders)
	f.Changes = append(x.deletions(t), f.Changes...)

	var details []string
	for _, each := range request {
		details = append(details, x.funnel(each, censusOf(each)))
	}
	if holders.text != "" {
		details = append(details, "in use by "+holders.text)
	}
	f.Detail = strings.Join(details, "; ")
	f.Objects = slices.Concat(x.claimRefs(t), f.Objects, holders.refs)
	return f
}

// deletions offers to delete the DeviceTaintRules and idle claims that take devices of the node, if nothing else does.
func (x requestExplainer) deletions(t *requestCount) []rule.Change {
	census := t.byNode[x.node.ID]
	var change rule.Change
	var names []string
	remove := func(object kinds.Object) {
		ref := rule.RefTo(object)
		name := string(ref.Kind) + " " + ref.Name
		if !slices.Contains(names, name) {
			names = append(names, name)
			change.Edits = append(change.Edits, rule.Edit{Old: object})
		}
	}
	for _, taint := range census.Taints {
		if taint.Rule == nil {
			return nil
		}
		remove(taint.Rule)
	}
	idle := x.holders(census.Holds).idle
	for _, hold := range census.Holds {
		at := slices.IndexFunc(idle, func(claim *resourcev1.ResourceClaim) bool { return kinds.KeyOf(claim) == hold.Claim })
		if at < 0 {
			return nil
		}
		remove(idle[at])
	}
	if len(names) == 0 || census.Left[devices.Published] < t.needed(census) {
		return nil
	}
	change.Text = "delete " + prose.List(names) + prose.If(len(census.Taints) == 0, ", which no pod has reserved")
	return []rule.Change{change}
}

// conflict is for a node that has enough devices for each request by itself.
func (x requestExplainer) conflict(s *demandCount) rule.Finding {
	var details []string
	for _, request := range s.requests {
		for _, t := range request {
			details = append(details, x.funnel(t, t.byNode[x.node.ID]))
		}
	}
	first := s.requests[0][0]
	f := rule.Finding{
		Cause:   causeRequestsConflict,
		Subject: first.DeviceClassName,
		Text:    "has free devices that the pod cannot have together, since they overlap",
		Detail:  strings.Join(details, "; "),
		Objects: x.claimRefs(first),
		Changes: rule.Advise("request fewer or smaller devices, or add a node with more"),
	}
	if s.unconstrained == nil {
		return f
	}
	if outcome, _ := solve(x.cycle, s.unconstrained, x.node); !outcome.Fits {
		return f
	}
	var wanted []string
	for _, constraint := range x.demand.Constraints() {
		wanted = append(wanted, describeConstraint(&constraint))
	}
	f.Cause = causeConstraint
	f.Subject = x.demand.Constraints()[0].Attribute()
	f.Text = "has enough free devices, but not with " + prose.List(wanted)
	f.Changes = rule.Advise("relax the claim's constraints, or wait for more devices to be free")
	return f
}

func describeConstraint(constraint *devices.Constraint) string {
	if constraint.MatchAttribute != nil {
		return "the same " + constraint.Attribute()
	}
	return "distinct " + constraint.Attribute()
}

// claimRefs names the alternative's claim, unless that is the one for extended resources.
func (x requestExplainer) claimRefs(t *requestCount) []rule.Ref {
	if t.Claim == len(x.claims.unallocated) {
		return nil
	}
	return []rule.Ref{refTo(kinds.ResourceClaim, x.cycle.Pod.Namespace, x.claims.unallocated[t.Claim].Name)}
}

// funnel lists how many devices are left after the class and each selector, and after each later stage that takes any.
func (x requestExplainer) funnel(t *requestCount, census *devices.Census) string {
	left := census.Total
	if t.ClassSelectors > 0 {
		left = census.BySelector[t.ClassSelectors-1]
	}
	steps := []string{countDevices(census.Total), fmt.Sprintf("%d of class %s", left, t.DeviceClassName)}
	for i := t.ClassSelectors; i < len(t.AllSelectors) && left > 0; i++ {
		left = census.BySelector[i]
		steps = append(steps, fmt.Sprintf("%d after selector %s", left, quote(t.AllSelectors[i])))
	}
	for stage, passed := range stageNames {
		if count := census.Left[stage]; count < left {
			steps = append(steps, fmt.Sprintf("%d %s", count, passed))
			left = count
		}
	}
	// Constraints hold within one node.
	for _, constraint := range x.demand.Constraints() {
		count, applies := t.AfterConstraint(census, &constraint)
		if applies && left > 0 && census != t.all {
			steps = append(steps, fmt.Sprintf("%d with %s", count, describeConstraint(&constraint)))
		}
	}
	who := "extended resources need"
	if refs := x.claimRefs(t); len(refs) > 0 {
		who = fmt.Sprintf("request %s of claim %s needs", t.Name, refs[0].Name)
	}
	amount := fmt.Sprint(t.Count)
	if t.WantsAll() {
		amount = "all that match"
	}
	return fmt.Sprintf("%s %s: %s", who, amount, strings.Join(steps, ", "))
}

var stageNames = [...]string{
	devices.Selected:       "selected",
	devices.Published:      "in usable pools",
	devices.Tolerated:      "without an untolerated taint",
	devices.Free:           "not allocated",
	devices.WithinCounters: "with their shared counters free",
	devices.WithinCapacity: "with enough capacity",
}

func countDevices(count int) string {
	if count == 1 {
		return "1 device"
	}
	return fmt.Sprintf("%d devices", count)
}

// quote writes a selector on one line, and cuts a long one short.
func quote(selector *devices.Selector) string {
	const longest = 160
	text := []rune(strings.Join(strings.Fields(selector.String()), " "))
	if len(text) > longest {
		text = append(text[:longest], '…')
	}
	return "(" + string(text) + ")"
}
