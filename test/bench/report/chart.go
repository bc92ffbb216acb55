package report

import (
	"fmt"
	"html"
	"math"
	"strings"
)

// Bar is one ratio in a chart.
type Bar struct {
	Label string
	Ratio float64
	// Target is marked on the bar, unless it is zero.
	Target float64
}

const (
	chartWidth = 760
	plotLeft   = 150
	plotRight  = 670
	plotTop    = 56
	rowHeight  = 24
)

// Chart draws ratios as horizontal bars on a logarithmic axis. Bars start at
// 1×, so a slowdown points left.
func Chart(title string, bars []Bar) []byte {
	low, high := 0.0, 1.0
	for _, bar := range bars {
		low = min(low, math.Floor(math.Log10(bar.Ratio)))
		high = max(high, math.Ceil(math.Log10(max(bar.Ratio, bar.Target))))
	}
	x := func(ratio float64) float64 {
		return plotLeft + (math.Log10(ratio)-low)/(high-low)*(plotRight-plotLeft)
	}
	bottom := plotTop + rowHeight*len(bars)

	var svg strings.Builder
	line := func(format string, args ...any) { fmt.Fprintf(&svg, format+"\n", args...) }
	line(`<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" role="img" font-family="sans-serif" font-size="13" fill="#1f2328">`, chartWidth, bottom+32)
	line(`<title>%s</title>`, html.EscapeString(title))
	line(`<rect width="100%%" height="100%%" fill="#fff"/>`)
	line(`<text x="16" y="24" font-size="15" font-weight="bold">%s</text>`, html.EscapeString(title))
	line(`<text x="16" y="43" fill="#59636e">Logarithmic scale. A black tick marks the target.</text>`)
	for decade := low; decade <= high; decade++ {
		ratio := math.Pow(10, decade)
		line(`<path d="M%.1f %dV%d" stroke="#d1d9e0"/>`, x(ratio), plotTop, bottom)
		line(`<text x="%.1f" y="%d" text-anchor="middle" fill="#59636e">%s</text>`, x(ratio), bottom+18, Times(ratio))
	}
	for i, bar := range bars {
		y := plotTop + rowHeight*i
		colour := "#2f6fbd"
		if bar.Ratio < 1 {
			colour = "#c9622b"
		}
		start, end := x(min(bar.Ratio, 1)), x(max(bar.Ratio, 1))
		line(`<text x="%d" y="%d" text-anchor="end">%s</text>`, plotLeft-10, y+16, html.EscapeString(bar.Label))
		line(`<rect x="%.1f" y="%d" width="%.1f" height="16" fill="%s"/>`, start, y+4, end-start, colour)
		if bar.Target > 0 {
			line(`<path d="M%.1f %dv20" stroke="#000" stroke-width="2"/>`, x(bar.Target), y+2)
			end = max(end, x(bar.Target))
		}
		line(`<text x="%.1f" y="%d">%s</text>`, end+6, y+16, Times(bar.Ratio))
	}
	line(`</svg>`)
	return []byte(svg.String())
}
