package report

import (
	"maps"
	"slices"
	"time"

	"github.com/berth-sched/berth/server/observe"
)

const maxObservedFindings = 10

var outcomeMeanings = map[observe.Outcome]string{
	observe.Agreed:      "Berth could have decided the same",
	observe.Barred:      "one of Berth's own rules would have avoided the node",
	observe.Raced:       "right just before or after a change in the cluster",
	observe.NotModelled: "Berth cannot judge the pod",
	observe.Unanswered:  "too close to the start or the end to judge",
	observe.Disagreed:   "one of the two is wrong, or --config is not the scheduler's",
}

// Observation writes what berth observe has found.
func Observation(s observe.Summary, options Options) string {
	p := &page{Options: options}
	var bindings, refusals int
	rows := [][]cell{headings("OUTCOME", "BINDINGS", "REFUSALS", "MEANING")}
	for _, outcome := range observe.Outcomes {
		bound := s.Bindings[outcome]
		refused := s.Refusals[outcome]
		bindings += bound
		refusals += refused
		if bound+refused > 0 || outcome == observe.Disagreed {
			meaning := cell{faint.of("%s", outcomeMeanings[outcome])}
			rows = append(rows, []cell{text(string(outcome)), number(int32(bound)), number(int32(refused)), meaning})
		}
	}
	length := time.Duration(s.Seconds * float64(time.Second)).Round(time.Second)
	p.line(bold.of("Reviewed %s and %s in %v (Kubernetes %s).",
		count(bindings, "binding"), count(refusals, "refusal"), length, s.KubernetesVersion))
	p.line()
	p.table("  ", rows)

	p.findings("Disagreements", s.Disagreed, s.Bindings[observe.Disagreed]+s.Refusals[observe.Disagreed])
	p.findings("Placements that Berth's own rules would have avoided", s.Barred, s.Bindings[observe.Barred])
	p.findings("Pods that stayed parked after they fitted", s.Parked, s.ParkedPods)
	if len(s.OtherSchedulers) > 0 {
		p.section("Not reviewed, since --config has no profile for their scheduler")
		for _, name := range slices.Sorted(maps.Keys(s.OtherSchedulers)) {
			p.line(plain.of("  %s: %s", name, count(s.OtherSchedulers[name], "binding")))
		}
	}
	return p.String()
}

func (p *page) findings(title string, findings []observe.Finding, total int) {
	if total == 0 {
		return
	}
	p.section(title)
	shown, _ := shorten(p, findings, maxObservedFindings)
	var rows [][]cell
	for _, f := range shown {
		when := cell{faint.of("%s", f.Time.Format(time.DateTime))}
		rows = append(rows, []cell{when, text(f.Namespace + "/" + f.Name), text(f.Objection)})
	}
	if total > len(shown) {
		rows = append(rows, []cell{{faint.of("and %d more, which the log has", total-len(shown))}})
	}
	p.table("  ", rows)
}
