package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/berth-sched/berth/internal/prose"
	berthv1 "github.com/berth-sched/berth/proto/berth/v1"
)

// What a page that is not wide shows.
const (
	shownWorkloads = 10
	shownRefusals  = 6
	shownNodes     = 3
)

// Simulation writes the verdict, what becomes of each workload, and what stops the rest.
func Simulation(s *berthv1.Simulation, options Options) string {
	p := &page{Options: options}
	p.line(verdictOf(s), plain.of(" "), tally(s))
	p.nodes(s)
	p.answer(s)
	if each := s.GetEachValue(); each != nil {
		p.values(each)
	}
	workloads := troubledFirst(s.GetWorkloads())
	if len(workloads) > 0 {
		shown, hidden := shorten(p, workloads, shownWorkloads)
		rows := workloadRows(s, shown)
		if hidden > 0 {
			rows = append(rows, []cell{more(hidden)})
		}
		p.line()
		p.table("", rows)
	}
	if p.Wide {
		p.placements(workloads)
	}
	p.details(s, workloads)
	return p.String()
}

func verdictOf(s *berthv1.Simulation) span {
	if verdict, searched := verdictOfSearch(s); searched {
		return verdict
	}
	stuck := func(w *berthv1.Workload) bool { return w.GetRollout() != nil && !w.GetRollout().GetComplete() }
	switch verdict := s.GetVerdict(); {
	case verdict == berthv1.Simulation_VERDICT_FITS:
		return green.of("Fits.")
	case verdict == berthv1.Simulation_VERDICT_DOES_NOT_FIT && len(s.GetBlockedEvictions()) > 0:
		return red.of("The drain would hang.")
	case verdict == berthv1.Simulation_VERDICT_DOES_NOT_FIT && slices.ContainsFunc(s.GetWorkloads(), stuck):
		return red.of("A rollout would get stuck.")
	case verdict == berthv1.Simulation_VERDICT_DOES_NOT_FIT:
		return red.of("Does not fit.")
	case s.GetUnplaced() > 0 || len(s.GetBlockedEvictions()) > 0:
		return yellow.of("Could not be judged.")
	default:
		return yellow.of("Fits as far as could be judged.")
	}
}

func tally(s *berthv1.Simulation) span {
	if each := s.GetEachValue(); each != nil {
		return tallyOfValues(each, s.GetKubernetesVersion())
	}
	total := s.GetPlaced() + s.GetUnplaced()
	if blocked := len(s.GetBlockedEvictions()); total == 0 && blocked > 0 {
		return plain.of("%s cannot be evicted%s.", count(blocked, "pod"), basis(s.GetKubernetesVersion()))
	}
	if total == 0 {
		return plain.of("No pod needs a node%s.", basis(s.GetKubernetesVersion()))
	}
	profiles := basis(s.GetKubernetesVersion(), s.GetProfiles()...)
	return plain.of("Placed %d of %s%s.", s.GetPlaced(), count(total, "pod"), profiles)
}

func (p *page) nodes(s *berthv1.Simulation) {
	write := func(verb string, nodes []string) {
		names := prose.List(nodes)
		// The nodes that can go are the answer, and so are shown in full unless they are very many.
		if p.Wide || s.GetShrink() != nil && len(nodes) <= shownValues {
			names = strings.Join(nodes, ", ")
		}
		if len(nodes) > 0 {
			p.line(plain.of("%s %s: %s.", verb, count(len(nodes), "node"), names))
		}
	}
	write("Added", s.GetAddedNodes())
	write("Removed", s.GetRemovedNodes())
	write("Drained", s.GetDrainedNodes())
}

// troubledFirst orders workloads by the pods that they lack, and puts the unchanged ones last.
func troubledFirst(workloads []*berthv1.Workload) []*berthv1.Workload {
	trouble := func(w *berthv1.Workload) int32 {
		if w.GetAction() == berthv1.Workload_ACTION_UNCHANGED && w.GetPlaced()+w.GetUnplaced() == 0 {
			return -1
		}
		return max(w.GetUnplaced(), w.GetDesired()-w.GetAfter())
	}
	return slices.SortedStableFunc(slices.Values(workloads), func(a, b *berthv1.Workload) int {
		return cmp.Compare(trouble(b), trouble(a))
	})
}

func nameOf(object *berthv1.ObjectRef) string {
	return strings.ToLower(object.GetKind()) + "/" + object.GetName()
}

func keyOf(object *berthv1.ObjectRef) string { return object.GetNamespace() + "/" + object.GetName() }

// workloadRows is a table with its headings, and only the columns that the question calls for.
func workloadRows(s *berthv1.Simulation, workloads []*berthv1.Workload) [][]cell {
	applies := slices.ContainsFunc(workloads, func(w *berthv1.Workload) bool { return actionOf(w) != "" })
	takesNodes := len(s.GetDrainedNodes())+len(s.GetRemovedNodes()) > 0
	columns := []struct {
		title string
		shown bool
		of    func(*berthv1.Workload) cell
	}{
		{"NAMESPACE", true, func(w *berthv1.Workload) cell { return text(w.GetObject().GetNamespace()) }},
		{"WORKLOAD", true, func(w *berthv1.Workload) cell { return text(nameOf(w.GetObject())) }},
		{"CHANGE", applies, func(w *berthv1.Workload) cell { return text(cmp.Or(actionOf(w), "<none>")) }},
		{"BEFORE", true, func(w *berthv1.Workload) cell { return number(w.GetBefore()) }},
		{"SURVIVING", takesNodes, func(w *berthv1.Workload) cell { return number(w.GetSurvivors()) }},
		{"AFTER", true, func(w *berthv1.Workload) cell { return cell{plain.of("%d/%d", w.GetAfter(), w.GetDesired())} }},
		{"NEW PODS ON", true, func(w *berthv1.Workload) cell { return text(where(w.GetPlacements())) }},
	}
	rows := make([][]cell, 1+len(workloads))
	for _, column := range columns {
		if !column.shown {
			continue
		}
		rows[0] = append(rows[0], headings(column.title)...)
		for i, w := range workloads {
			rows[1+i] = append(rows[1+i], column.of(w))
		}
	}
	return rows
}

func actionOf(w *berthv1.Workload) string {
	if w.GetAction() == berthv1.Workload_ACTION_UNSPECIFIED {
		return ""
	}
	return strings.ToLower(strings.TrimPrefix(w.GetAction().String(), "ACTION_"))
}

// details are the sections that follow the table of workloads.
func (p *page) details(s *berthv1.Simulation, workloads []*berthv1.Workload) {
	p.rollouts(workloads)
	if s.GetShrink() != nil {
		p.shrink(s.GetShrink(), workloads)
	}
	var blocked, victims [][]cell
	for _, eviction := range s.GetBlockedEvictions() {
		pod := cell{cyan.of("%s", keyOf(eviction.GetPod()))}
		blocked = append(blocked, []cell{pod, text("on " + eviction.GetNode()), text(eviction.GetReason())})
	}
	for _, victim := range s.GetVictims() {
		pod := cell{cyan.of("%s", keyOf(victim.GetPod()))}
		victims = append(victims, []cell{pod, text("on " + victim.GetNode()), text("by " + keyOf(victim.GetPreemptor()))})
	}
	p.list("Cannot be evicted:", blocked)
	p.list("Preempted:", victims)
	// Advice on a failure that may not be real would mislead.
	p.refusals(workloads, s.GetVerdict() == berthv1.Simulation_VERDICT_DOES_NOT_FIT)
	p.unjudged(s.GetUnjudged())
}

func (p *page) rollouts(workloads []*berthv1.Workload) {
	var rows [][]cell
	for _, w := range workloads {
		rollout := w.GetRollout()
		if rollout == nil {
			continue
		}
		outcome := green.of("completes with %d of %d updated", rollout.GetUpdated(), w.GetDesired())
		if !rollout.GetComplete() {
			outcome = red.of("sticks")
		}
		course := plain.of("; at worst %d available", rollout.GetLowestAvailable())
		name := cyan.of("%s", keyOf(w.GetObject()))
		rows = append(rows, []cell{{name}, {plain.of("%s ", rollout.GetStrategy()), outcome, course}})
		if rollout.GetStuck() != "" {
			rows = append(rows, []cell{{}, text(rollout.GetStuck())})
		}
	}
	p.list("Rollouts:", rows)
}

func (p *page) unjudged(all []*berthv1.Unjudged) {
	var rows [][]cell
	var unknownKinds []string
	for _, unjudged := range all {
		rows = append(rows, []cell{text("- " + unjudged.GetReason())})
		kind := unjudged.GetObject().GetKind()
		if unjudged.GetCause() == berthv1.Unjudged_CAUSE_UNKNOWN_KIND && !slices.Contains(unknownKinds, kind) {
			unknownKinds = append(unknownKinds, kind)
		}
	}
	p.list("Not judged:", rows)
	if len(unknownKinds) > 0 {
		p.line(faint.of("  To do without these kinds, add --ignore-kind %s", strings.Join(unknownKinds, ",")))
	}
}

// where names the nodes that take the most pods.
func where(placements []*berthv1.PlacedPod) string {
	pods := map[string]int{}
	for _, placement := range placements {
		pods[placement.GetNode()]++
	}
	nodes := slices.SortedFunc(maps.Keys(pods), func(a, b string) int {
		return cmp.Or(pods[b]-pods[a], cmp.Compare(a, b))
	})
	var parts []string
	for _, node := range nodes[:min(len(nodes), shownNodes)] {
		parts = append(parts, node+prose.If(len(placements) > 1, fmt.Sprintf(" (%d)", pods[node])))
	}
	list := cmp.Or(strings.Join(parts, ", "), "<none>")
	if len(nodes) > shownNodes {
		list += fmt.Sprintf(" and %d more", len(nodes)-shownNodes)
	}
	return list
}

func (p *page) placements(workloads []*berthv1.Workload) {
	rows := [][]cell{headings("NAMESPACE", "POD", "NODE", "FROM")}
	for _, w := range workloads {
		for _, placed := range w.GetPlacements() {
			rows = append(rows, []cell{
				text(w.GetObject().GetNamespace()), text(placed.GetPod()),
				text(placed.GetNode()), text(cmp.Or(placed.GetFrom(), "<none>")),
			})
		}
	}
	if len(rows) > 1 {
		p.line()
		p.table("", rows)
	}
}

// refusals lists the unplaced pods, the pinned ones first, and can advise on one of the others.
func (p *page) refusals(workloads []*berthv1.Workload, advise bool) {
	var pinned, others [][]cell
	var detailed *berthv1.Explanation
	for _, w := range workloads {
		for _, refusal := range w.GetRefusals() {
			row := []cell{{cyan.of("%s/%s", w.GetObject().GetNamespace(), refusal.GetPod())}, text(refusal.GetReason())}
			if refusal.GetPinned() {
				pinned = append(pinned, row)
			} else {
				others = append(others, row)
				detailed = cmp.Or(detailed, refusal.GetExplanation())
			}
		}
	}
	p.list("Pinned by their volumes:", pinned)
	p.list("What stops the next:", others)
	if advise && detailed != nil {
		if len(others) > 1 {
			p.line()
			p.line(plain.of("For %s:", detailed.GetPod()))
		}
		p.Hypothetical = true
		p.smallestChange(detailed)
		p.obstacles(detailed.GetObstacles())
	}
}

func (p *page) list(title string, rows [][]cell) { p.listUpTo(shownRefusals, title, rows) }

func (p *page) listUpTo(limit int, title string, rows [][]cell) {
	if len(rows) == 0 {
		return
	}
	shown, hidden := shorten(p, rows, limit)
	if hidden > 0 {
		shown = append(shown, []cell{more(hidden)})
	}
	p.section(title)
	p.table("  ", shown)
}
