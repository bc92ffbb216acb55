package report

import (
	"fmt"
	"strings"

	berthv1 "github.com/berth-sched/berth/proto/berth/v1"
)

// markdownRows keeps a report within the size of a comment on a pull request.
const markdownRows = 50

// SimulationMarkdown writes a report for a pull request. Text from the cluster or the
// manifests appears only as code, where it cannot link, mention anyone or hold HTML.
func SimulationMarkdown(s *berthv1.Simulation) string {
	var out strings.Builder
	fmt.Fprintf(&out, "### Berth: %s\n", strings.TrimSuffix(verdictOf(s).text, "."))

	workloads := troubledFirst(s.GetWorkloads())
	rows := workloadRows(s, workloads)
	if each := s.GetEachValue(); each != nil {
		rows = valueRows(each)
	}
	if len(rows) > 1 {
		out.WriteString("\n" + markdownTable(rows[:min(len(rows), 1+markdownRows)]))
	}
	if hidden := len(rows) - 1 - markdownRows; hidden > 0 {
		fmt.Fprintf(&out, "\nAnd %d more; `-o wide` shows all.\n", hidden)
	}

	p := &page{}
	p.line(tally(s))
	p.nodes(s)
	p.answer(s)
	p.details(s, workloads)
	var warnings [][]cell
	for _, warning := range s.GetWarnings() {
		warnings = append(warnings, []cell{text("- " + warning)})
	}
	p.list("Warnings:", warnings)
	fence := fenceFor(p.String(), 3)
	fmt.Fprintf(&out, "\n%stext\n%s%[1]s\n", fence, p.String())
	return out.String()
}

// markdownTable takes the headings in the first row.
func markdownTable(rows [][]cell) string {
	var out strings.Builder
	for _, heading := range rows[0] {
		title := heading[0].text
		fmt.Fprintf(&out, "| %s%s ", title[:1], strings.ToLower(title[1:]))
	}
	out.WriteString("|\n" + strings.Repeat("|---", len(rows[0])) + "|\n")
	for _, row := range rows[1:] {
		for _, c := range row {
			fmt.Fprintf(&out, "| %s ", markdownCell(c))
		}
		out.WriteString("|\n")
	}
	return out.String()
}

func markdownCell(c cell) string {
	var content string
	for _, s := range c {
		content += s.text
	}
	if strings.Trim(content, "0123456789/") == "" {
		return content
	}
	// A bar ends a cell even within code. Some renderers take a backslash before it
	// as escaping the escape, so that too is spelt out.
	content = strings.NewReplacer(`\|`, `\x5c\|`, "|", `\|`).Replace(content)
	if strings.Contains(content, "`") {
		content = " " + content + " "
	}
	fence := fenceFor(content, 1)
	return fence + content + fence
}

// fenceFor returns a run of backticks that content does not hold.
func fenceFor(content string, shortest int) string {
	length, run := shortest, 0
	for _, r := range content {
		run++
		if r != '`' {
			run = 0
		}
		length = max(length, run+1)
	}
	return strings.Repeat("`", length)
}
