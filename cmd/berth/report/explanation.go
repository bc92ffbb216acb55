package report

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	berthv1 "github.com/berth-sched/berth/proto/berth/v1"
)

// Explanation writes the answer first, then what supports it. If the pod fits
// somewhere, the nearest misses are left out unless the page is wide.
func Explanation(x *berthv1.Explanation, options Options) string {
	p := &page{Options: options}
	p.verdict(x)
	if x.GetPreemption() != nil {
		p.victims(x.GetPreemption())
	} else {
		p.smallestChange(x)
	}
	p.scores(x.GetBest())
	if x.GetFeasible() == 0 || p.Wide {
		p.misses(x.GetMisses())
	}
	p.obstacles(x.GetObstacles())
	return p.String()
}

func (p *page) verdict(x *berthv1.Explanation) {
	var verdict span
	switch {
	case x.GetNode() != "":
		verdict = green.of("has a node")
	case x.GetPreemption() != nil:
		verdict = yellow.of("fits 0 of %s without preemption", count(x.GetNodes(), "node"))
	case x.GetFeasible() == 0:
		verdict = red.of("fits 0 of %s", count(x.GetNodes(), "node"))
	case len(x.GetWaits()) > 0:
		verdict = yellow.of("fits %d of %s, but waits", x.GetFeasible(), count(x.GetNodes(), "node"))
	default:
		verdict = green.of("fits %d of %s", x.GetFeasible(), count(x.GetNodes(), "node"))
	}
	p.line(plain.of("%s ", x.GetPod()), verdict, faint.of("%s", basis(x.GetKubernetesVersion(), x.GetProfile())), plain.of(":"))
	p.line(bold.of("%s.", x.GetHeadline()))
	for _, wait := range x.GetWaits() {
		if wait.GetText() != x.GetHeadline() {
			p.line(yellow.of("Also, %s.", wait.GetText()))
		}
	}
}

func (p *page) victims(preemption *berthv1.ExpectedPreemption) {
	victims, hidden := shorten(p, preemption.GetVictims(), 10)
	if len(victims) == 0 {
		return
	}
	rows := [][]cell{headings("VICTIM", "PRIORITY", "BREAKS A BUDGET")}
	for _, victim := range victims {
		breaks := text("no")
		if victim.GetViolatesBudget() {
			breaks = cell{red.of("yes")}
		}
		rows = append(rows, []cell{text(victim.GetNamespace() + "/" + victim.GetName()), number(victim.GetPriority()), breaks})
	}
	p.line()
	p.table("", rows)
	if hidden > 0 {
		p.line(more(hidden)...)
	}
}

// smallestChange lists the fixes, each with the commands that make it if there are such.
func (p *page) smallestChange(x *berthv1.Explanation) {
	fixes, hidden := shorten(p, x.GetDiagnosis().GetFixes(), 3)
	if len(fixes) == 0 {
		return
	}
	switch first := fixes[0]; {
	case first.GetNode() != "":
		p.section("Smallest change, to fit " + first.GetNode() + ":")
	case first.GetChecked():
		p.section("Smallest change:")
	default:
		p.section("Next step:")
	}
	for i, fix := range fixes {
		bullet := "  - or "
		if i == 0 {
			bullet = "  - "
		}
		p.line(plain.of("%s", bullet), green.of("%s", fix.GetText()))
		if p.Hypothetical || i > 0 && !p.Wide {
			continue
		}
		for _, command := range commands(fix) {
			p.line(faint.of("      %s", command))
		}
	}
	if hidden > 0 {
		p.line(append(text("  "), more(hidden)...)...)
	}
}

func describe(finding *berthv1.Finding) cell {
	if finding.GetDetail() == "" {
		return text(finding.GetText())
	}
	return append(text(finding.GetText()), faint.of(" (%s)", finding.GetDetail()))
}

// misses shows once what holds for every node.
func (p *page) misses(misses []*berthv1.Miss) {
	var rows [][]cell
	for i, miss := range misses {
		var own []*berthv1.Finding
		for _, finding := range miss.GetFindings() {
			if !finding.GetWholePod() {
				own = append(own, finding)
			} else if i == 0 {
				rows = append(rows, []cell{{cyan.of("all")}, describe(finding)})
			}
		}
		hidden := 0
		if i > 0 {
			own, hidden = shorten(p, own, 2)
		}
		name := cell{cyan.of("%s", miss.GetNode())}
		for _, finding := range own {
			rows = append(rows, []cell{name, describe(finding)})
			name = nil // only the first row names the node
		}
		if hidden > 0 {
			last := &rows[len(rows)-1][1]
			*last = append(*last, faint.of(", and %d more", hidden))
		}
	}
	if len(rows) > 0 {
		p.section("Nearest misses:")
		p.table("  ", rows)
	}
}

func (p *page) obstacles(obstacles []*berthv1.Obstacle) {
	if len(obstacles) == 0 {
		return
	}
	rows := [][]cell{headings("FAILING RULE", "NODES", "ALONE", "FOR EXAMPLE")}
	for _, o := range obstacles {
		first := o.GetExample().GetFindings()[0]
		example := text(first.GetText())
		if !first.GetWholePod() {
			example = append(cell{cyan.of("%s", o.GetExample().GetNode()), plain.of(" ")}, example...)
		}
		rows = append(rows, []cell{text(o.GetRule()), number(o.GetCount()), number(o.GetAlone()), example})
	}
	p.line()
	p.table("", rows)
}

const (
	barWidth     = 10
	scoreColumns = 3
	// longName is the length past which a node's name would stretch its column.
	longName = barWidth + 4
)

// scores has a column for each node and a bar for each rule, all to one scale.
func (p *page) scores(best []*berthv1.NodeScore) {
	highest := map[string]int64{} // by rule
	top := int64(1)
	for _, score := range best {
		for name, share := range score.GetRules() {
			highest[name] = max(highest[name], share)
			top = max(top, share)
		}
	}
	maps.DeleteFunc(highest, func(_ string, share int64) bool { return share == 0 })
	rules := slices.SortedFunc(maps.Keys(highest), func(a, b string) int {
		return cmp.Or(cmp.Compare(highest[b], highest[a]), cmp.Compare(a, b))
	})

	rank := 0
	for nodes := range slices.Chunk(best, scoreColumns) {
		p.line()
		numbered := slices.ContainsFunc(nodes, func(s *berthv1.NodeScore) bool { return len(s.GetNode()) > longName })
		rows := [][]cell{headings("BEST NODES"), {text("Total score")}}
		for _, name := range rules {
			rows = append(rows, []cell{text(name)})
		}
		for _, score := range nodes {
			rank++
			title := score.GetNode()
			if numbered {
				title = "#" + strconv.Itoa(rank)
				p.line(cyan.of("%s ", title), plain.of("%s", score.GetNode()))
			}
			rows[0] = append(rows[0], cell{cyan.of("%s", title)})
			rows[1] = append(rows[1], cell{bold.of("%3d", score.GetTotal())})
			for i, name := range rules {
				share := score.GetRules()[name]
				bar := strings.Repeat("█", int((max(share, 0)*barWidth+top-1)/top))
				rows[i+2] = append(rows[i+2], cell{plain.of("%3d ", share), green.of("%s", bar)})
			}
		}
		p.table("", rows)
	}
}
