package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/berth-sched/berth/internal/kinds"
	"github.com/berth-sched/berth/internal/prose"
	berthv1 "github.com/berth-sched/berth/proto/berth/v1"
)

// A cause takes three lines, so these fit a screen of 24 with the prompt.
const (
	causesShown    = 6
	workloadsShown = 3
)

// Pending writes the answer to req: each cause with its workloads and its fix. Ages are as of now.
// For one workload, the first cause's example follows in full.
func Pending(req *berthv1.ListPendingRequest, resp *berthv1.ListPendingResponse, now time.Time, options Options) string {
	p := &page{Options: options}
	if resp.GetTotalPods() == 0 {
		p.line(green.of("No pods are pending"), plain.of("%s.", scope(req)))
		return p.String()
	}
	p.line(red.of("%s pending", count(resp.GetTotalPods(), "pod")),
		plain.of("%s, for %s%s.", scope(req), count(resp.GetTotalCauses(), "cause"), basis(resp.GetKubernetesVersion())))
	p.line()

	causes, _ := shorten(p, resp.GetCauses(), causesShown)
	dated := slices.ContainsFunc(causes, func(cause *berthv1.Cause) bool { return cause.GetSince() != nil })
	rows := [][]cell{headings("PODS", "WAITED", "CAUSE")}
	rest := resp.GetTotalPods()
	for _, cause := range causes {
		rest -= cause.GetPods()
		waited := "-"
		if cause.GetSince() != nil {
			waited = duration.HumanDuration(max(now.Sub(cause.GetSince().AsTime()), 0))
		}
		title := cell{bold.of("%s: ", cmp.Or(cause.GetRule(), cause.GetCause())), plain.of("%s", cause.GetText())}
		rows = append(rows,
			[]cell{number(cause.GetPods()), text(waited), title},
			[]cell{nil, nil, p.pendingWorkloads(cause, req.GetNamespace() == "")},
			[]cell{nil, nil, {plain.of("Fix: "), green.of("%s", cause.GetFix().GetText())}})
	}
	if !dated {
		for i := range rows {
			rows[i] = slices.Delete(rows[i], 1, 2)
		}
	}
	p.table("", rows)
	if hidden := int(resp.GetTotalCauses()) - len(causes); hidden > 0 {
		hint := prose.If(len(causes) < len(resp.GetCauses()), "; -o wide shows all")
		p.line(faint.of("and %s with %s%s", count(hidden, "more cause"), count(rest, "pod"), hint))
	}

	if example := causes[0].GetExample(); example != nil && req.GetWorkload() != "" {
		p.line()
		p.WriteString(Explanation(example, options))
	}
	return p.String()
}

func scope(req *berthv1.ListPendingRequest) string {
	text := prose.If(req.GetWorkload() != "", " for "+req.GetWorkload()) +
		prose.If(req.GetLabelSelector() != "", " with "+req.GetLabelSelector())
	if req.GetNamespace() == "" {
		return text + " in the cluster"
	}
	return text + " in namespace " + req.GetNamespace()
}

// pendingWorkloads names them as the command line takes them.
func (p *page) pendingWorkloads(cause *berthv1.Cause, withNamespace bool) cell {
	workloads, _ := shorten(p, cause.GetWorkloads(), workloadsShown)
	var names []string
	for _, w := range workloads {
		ref := w.GetWorkload()
		name := kinds.Kind(ref.GetKind()).ShortName() + "/" + ref.GetName()
		if withNamespace {
			name += " -n " + ref.GetNamespace()
		}
		if ref.GetKind() != string(kinds.Pod) {
			name += fmt.Sprintf(" (%d%s)", w.GetPods(), prose.If(w.GetUncreated() > 0, " not created"))
		}
		names = append(names, name)
	}
	line := cell{cyan.of("%s", strings.Join(names, ", "))}
	if hidden := int(cause.GetTotalWorkloads()) - len(workloads); hidden > 0 {
		line = append(line, faint.of(" and %d more", hidden))
	}
	return line
}
