// Package report writes explanations and simulations for people to read.
package report

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/berth-sched/berth/engine/manifest"
)

// Options say how to write a report.
type Options struct {
	Colour bool
	// Wide leaves nothing out to fit a screen.
	Wide bool
	// Hypothetical leaves out commands, since the report is about objects that the cluster may not have.
	Hypothetical bool
}

// style is the parameter of an ANSI escape sequence.
type style string

const (
	plain  style = ""
	bold   style = "1"
	faint  style = "2"
	red    style = "31"
	green  style = "32"
	yellow style = "33"
	cyan   style = "36"
)

// span is text in one style. It is the only way onto a page, so that no text
// from a cluster can steer the terminal.
type span struct {
	style style
	text  string
}

func (s style) of(format string, args ...any) span {
	return span{s, manifest.Printable(fmt.Sprintf(format, args...))}
}

// cell is one table entry.
type cell []span

func text(s string) cell { return cell{plain.of("%s", s)} }

func number(n int32) cell { return cell{plain.of("%d", n)} }

func headings(titles ...string) (row []cell) {
	for _, title := range titles {
		row = append(row, cell{bold.of("%s", title)})
	}
	return row
}

func (c cell) width() (width int) {
	for _, s := range c {
		width += utf8.RuneCountInString(s.text)
	}
	return width
}

type page struct {
	Options
	strings.Builder
}

func (p *page) line(spans ...span) {
	var line strings.Builder
	for _, s := range spans {
		if p.Colour && s.style != plain && s.text != "" {
			s.text = "\x1b[" + string(s.style) + "m" + s.text + "\x1b[0m"
		}
		line.WriteString(s.text)
	}
	p.WriteString(strings.TrimRight(line.String(), " ") + "\n")
}

func (p *page) section(title string) {
	p.line()
	p.line(bold.of("%s", title))
}

// table aligns columns by what is visible, which text/tabwriter cannot with colour.
func (p *page) table(indent string, rows [][]cell) {
	widths := map[int]int{}
	for _, row := range rows {
		for i, c := range row[:len(row)-1] {
			widths[i] = max(widths[i], c.width())
		}
	}
	for _, row := range rows {
		spans := []span{{text: indent}}
		for i, c := range row {
			spans = append(append(spans, c...), span{text: strings.Repeat(" ", max(widths[i]-c.width(), 0)+2)})
		}
		p.line(spans...)
	}
}

// shorten keeps the first limit of items unless the page is wide, and counts the rest.
func shorten[T any](p *page, items []T, limit int) (shown []T, hidden int) {
	if p.Wide || len(items) <= limit {
		return items, 0
	}
	return items[:limit], len(items) - limit
}

func more(hidden int) cell { return cell{faint.of("and %d more; -o wide shows all", hidden)} }

func count[N int | int32](n N, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
