package report

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/berth-sched/berth/internal/prose"
	berthv1 "github.com/berth-sched/berth/proto/berth/v1"
)

// shownValues is how many values of a label, or nodes, a page that is not wide shows.
const shownValues = 20

// Progress says in one line how far a simulation has come.
func Progress(p *berthv1.Progress) string {
	switch {
	case p.GetTotalTrials() > 0:
		return fmt.Sprintf("Tried %d of %d...", p.GetTrials(), p.GetTotalTrials())
	case p.GetTrials() > 0:
		return fmt.Sprintf("Trial %d: placed %d of %d pods...", p.GetTrials()+1, p.GetPlaced(), p.GetTotal())
	}
	return fmt.Sprintf("Placed %d of %d pods...", p.GetPlaced(), p.GetTotal())
}

var verdictStyles = map[berthv1.Simulation_Verdict]style{
	berthv1.Simulation_VERDICT_FITS:         green,
	berthv1.Simulation_VERDICT_DOES_NOT_FIT: red,
	berthv1.Simulation_VERDICT_NOT_JUDGED:   yellow,
}

// verdictOfSearch holds no text from the cluster, so that it can be a heading in Markdown.
func verdictOfSearch(s *berthv1.Simulation) (_ span, searched bool) {
	var answer string
	switch {
	case s.GetFewestNodes() != nil:
		answer = fewestNodesAnswer(s.GetFewestNodes())
	case s.GetMaxReplicas() != nil:
		answer = maxReplicasAnswer(s)
	case s.GetShrink() != nil && len(s.GetShrink().GetNodes()) == 0:
		answer = "No node can go"
	case s.GetShrink() != nil:
		gone := len(s.GetShrink().GetNodes())
		answer = fmt.Sprintf("%d of %s can go", gone, count(gone+len(s.GetShrink().GetKept()), "node"))
	case s.GetEachValue() != nil:
		answer = eachValueAnswer(s.GetEachValue())
	}
	doubt := prose.If(s.GetVerdict() == berthv1.Simulation_VERDICT_NOT_JUDGED, ", as far as could be judged")
	return verdictStyles[s.GetVerdict()].of("%s%s.", answer, doubt), answer != ""
}

func addedBy(answer *berthv1.FewestNodes) (total int32) {
	for _, model := range answer.GetModels() {
		total += model.GetCount()
	}
	return total
}

func fewestNodesAnswer(answer *berthv1.FewestNodes) string {
	switch {
	case !answer.GetFound():
		return "No number of these nodes makes everything fit"
	case addedBy(answer) == 0:
		return "Fits with no more nodes"
	}
	return "Fits with " + count(addedBy(answer), "more node")
}

// maxReplicasAnswer is empty if the replicas could not be counted.
func maxReplicasAnswer(s *berthv1.Simulation) string {
	switch replicas := s.GetMaxReplicas().GetReplicas(); {
	case replicas == 1:
		return "1 replica fits"
	case replicas > 1:
		return fmt.Sprintf("%d replicas fit", replicas)
	case s.GetVerdict() == berthv1.Simulation_VERDICT_DOES_NOT_FIT:
		return "No replica fits"
	}
	return ""
}

func countValues(each *berthv1.EachValue, verdict berthv1.Simulation_Verdict) (found int) {
	for _, value := range each.GetValues() {
		if value.GetVerdict() == verdict {
			found++
		}
	}
	return found
}

func eachValueAnswer(each *berthv1.EachValue) string {
	verb := "drained"
	if each.GetRemoved() {
		verb = "removed"
	}
	if blocked := countValues(each, berthv1.Simulation_VERDICT_DOES_NOT_FIT); blocked > 0 {
		return fmt.Sprintf("%d of %d cannot be %s", blocked, len(each.GetValues()), verb)
	}
	return "Any one can be " + verb
}

func tallyOfValues(each *berthv1.EachValue, kubernetesVersion string) span {
	return plain.of("By %s: %d safe, %d blocked, %d not judged%s.", each.GetKey(),
		countValues(each, berthv1.Simulation_VERDICT_FITS),
		countValues(each, berthv1.Simulation_VERDICT_DOES_NOT_FIT),
		countValues(each, berthv1.Simulation_VERDICT_NOT_JUDGED),
		basis(kubernetesVersion))
}

// answer writes what a search for a number has to add to the verdict.
func (p *page) answer(s *berthv1.Simulation) {
	if most := s.GetMaxReplicas(); most.GetReplicas() > 0 {
		p.line(plain.of("What stops one more: %s.", most.GetReason()))
	}
	fewest := s.GetFewestNodes()
	var rows [][]cell
	for _, model := range fewest.GetModels() {
		name := cell{cyan.of("like %s", model.GetLike())}
		if fewest.GetFound() && addedBy(fewest) > 0 {
			rows = append(rows, []cell{name, number(model.GetCount())})
		} else if model.GetReason() != "" {
			rows = append(rows, []cell{name, text(model.GetReason())})
		}
	}
	switch {
	case fewest == nil:
	case !fewest.GetFound():
		p.line(plain.of("What stops it: %s.", fewest.GetReason()))
		p.listUpTo(shownValues, "With another node:", rows)
	case fewest.GetExhaustive():
		p.listUpTo(len(rows), "Nodes to add (no mix of fewer fits):", rows)
	default:
		p.listUpTo(len(rows), "Nodes to add (none can be left out):", rows)
	}
}

// valueRows is a table with its headings. The blocked values come first, and the safe ones last.
func valueRows(each *berthv1.EachValue) [][]cell {
	rows := [][]cell{headings("VALUE", "NODES", "MOVED", "STUCK", "RESULT", "REASON")}
	for _, result := range []struct {
		verdict berthv1.Simulation_Verdict
		word    string
	}{
		{berthv1.Simulation_VERDICT_DOES_NOT_FIT, "blocked"},
		{berthv1.Simulation_VERDICT_NOT_JUDGED, "not judged"},
		{berthv1.Simulation_VERDICT_FITS, "safe"},
	} {
		for _, value := range each.GetValues() {
			if value.GetVerdict() != result.verdict {
				continue
			}
			rows = append(rows, []cell{
				text(cmp.Or(value.GetValue(), `""`)), number(int32(len(value.GetNodes()))), number(value.GetPlaced()),
				number(value.GetUnplaced() + value.GetBlockedEvictions()),
				{verdictStyles[result.verdict].of("%s", result.word)}, text(value.GetReason()),
			})
		}
	}
	return rows
}

func (p *page) values(each *berthv1.EachValue) {
	rows, hidden := shorten(p, valueRows(each), 1+shownValues)
	if hidden > 0 {
		rows = append(slices.Clip(rows), []cell{more(hidden)})
	}
	p.line()
	p.table("", rows)
}

func (p *page) shrink(answer *berthv1.Shrink, workloads []*berthv1.Workload) {
	var moves, kept [][]cell
	for _, w := range workloads {
		for _, placed := range w.GetPlacements() {
			if placed.GetFrom() != "" {
				pod := cell{cyan.of("%s/%s", w.GetObject().GetNamespace(), placed.GetPod())}
				moves = append(moves, []cell{pod, text("from " + placed.GetFrom()), text("to " + placed.GetNode())})
			}
		}
	}
	for _, node := range answer.GetKept() {
		kept = append(kept, []cell{{cyan.of("%s", node.GetNode())}, text(node.GetReason())})
	}
	if !p.Wide { // which lists every placement already
		p.listUpTo(shownValues, "Moves:", moves)
	}
	p.listUpTo(shownValues, "Must stay:", kept)
}
