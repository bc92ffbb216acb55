// Package report formats benchmark results as Markdown tables and SVG charts.
package report

import (
	"fmt"
	"math"
	"runtime"
	"strings"
	"time"

	"golang.org/x/text/language"
	"golang.org/x/text/message"
)

// Absent fills the cell of a figure that was not measured.
const Absent = "–"

// Failed is the result of a row whose run was invalid.
const Failed = "FAILED"

// Header prints the first two lines of a Markdown table. Rows follow one by one
// as they are measured.
func Header(columns ...string) {
	Row(columns...)
	fmt.Println(strings.Repeat("|---", len(columns)) + "|")
}

// Row prints one line of a Markdown table.
func Row(cells ...string) { fmt.Println("| " + strings.Join(cells, " | ") + " |") }

// Machine prints what the figures were taken on.
func Machine() {
	fmt.Printf("%s/%s, %d CPUs, %s\n\n", runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), runtime.Version())
}

// Verdict words the comparison with a target.
func Verdict(met bool) string {
	if met {
		return "met"
	}
	return "**missed**"
}

// Number shows at least three significant digits, with the thousands grouped.
func Number(x float64) string {
	if math.Abs(x) < 100 {
		return fmt.Sprintf("%.3g", x)
	}
	return message.NewPrinter(language.English).Sprintf("%.0f", x)
}

// Times shows a ratio.
func Times(ratio float64) string { return Number(ratio) + "×" }

// Duration shows a time in seconds or milliseconds, and zero as Absent.
func Duration(d time.Duration) string {
	switch {
	case d == 0:
		return Absent
	case d >= time.Second:
		return Number(d.Seconds()) + " s"
	default:
		return Number(d.Seconds()*1000) + " ms"
	}
}
