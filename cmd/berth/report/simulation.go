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

// Simulation writes how many pods fit, where, and what stops the rest.
func Simulation(s *berthv1.Simulation, options Options) string {
	p := &page{Options: options}
	if drained := s.GetDrainedNodes(); len(drained) > 0 {
		p.line(plain.of("Drained %s: %s.", count(len(drained), "node"), prose.List(drained)))
	}
	if added := s.GetAddedNodes(); len(added) > 0 {
		p.line(plain.of("Added %s: %s.", count(len(added), "node"), prose.List(added)))
	}
	total := s.GetPlaced() + s.GetUnplaced()
	if total == 0 {
		p.line(green.of("There are no pods to place."))
		return p.String()
	}
	verdict := green
	if s.GetUnplaced() > 0 {
		verdict = red
	}
	p.line(verdict.of("Placed %d of %s", s.GetPlaced(), count(total, "pod")),
		faint.of(" (profile %s)", strings.Join(s.GetProfiles(), ", ")), plain.of("."))

	workloads := slices.Clone(s.GetWorkloads())
	slices.SortStableFunc(workloads, func(a, b *berthv1.Workload) int {
		return cmp.Compare(b.GetUnplaced(), a.GetUnplaced())
	})
	p.workloads(workloads)
	if p.Wide {
		p.placements(workloads)
	}
	p.refusals(workloads)
	return p.String()
}

func (p *page) workloads(workloads []*berthv1.Workload) {
	rows := [][]cell{headings("NAMESPACE", "WORKLOAD", "PLACED", "UNPLACED", "NODES")}
	shown, hidden := shorten(p, workloads, shownWorkloads)
	for _, w := range shown {
		object := w.GetObject()
		rows = append(rows, []cell{
			text(object.GetNamespace()), text(strings.ToLower(object.GetKind()) + "/" + object.GetName()),
			number(w.GetPlaced()), number(w.GetUnplaced()), text(where(w.GetPlacements())),
		})
	}
	if hidden > 0 {
		rows = append(rows, []cell{more(hidden)})
	}
	p.line()
	p.table("", rows)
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

// refusals lists the unplaced pods, the pinned ones first, and details one of the others.
func (p *page) refusals(workloads []*berthv1.Workload) {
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
	if detailed != nil {
		if len(others) > 1 {
			p.line()
			p.line(plain.of("For %s:", detailed.GetPod()))
		}
		p.smallestChange(detailed)
		p.obstacles(detailed.GetObstacles())
	}
}

func (p *page) list(title string, rows [][]cell) {
	if len(rows) == 0 {
		return
	}
	shown, hidden := shorten(p, rows, shownRefusals)
	if hidden > 0 {
		shown = append(shown, []cell{more(hidden)})
	}
	p.section(title)
	p.table("  ", shown)
}
