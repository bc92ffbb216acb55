package ui

import (
	"testing"
	"time"
)

// BenchmarkPage times changes of view on 5,000 nodes by the browser's clock, up to the frame that shows the outcome.
func BenchmarkPage(bench *testing.B) {
	_, s := serveObjects(bench, fleet(5000))
	b := openTab(bench, s)
	const lastTile = `document.querySelector('[data-key="memory-4985"]')`
	for _, step := range []struct{ name, address, outcome string }{
		{"open a node", "#/nodes?node=memory-4985", `document.querySelector('.usage')`},
		{"colour by memory", "#/nodes?resource=memory", lastTile + `.ariaLabel.includes('Gi')`},
		{"colour for a pod", "#/nodes?pod=shop/indexer-0", lastTile + `.dataset.tone.startsWith('rule')`},
		{"group by pool", "#/nodes?group=pool", `document.querySelector('.group[aria-label="gpu"]')`},
	} {
		var total time.Duration
		const rounds = 3
		for range rounds {
			b.visit("#/nodes")
			b.await("%s", lastTile)
			total += b.timeChange(step.address, step.outcome)
		}
		bench.Logf("%s: %v", step.name, (total / rounds).Round(time.Millisecond))
	}
}

func (b *tab) timeChange(address, outcome string) time.Duration {
	milliseconds := evaluate[float64](b, `(async () => {
		const frame = () => new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
		await frame();
		const start = performance.now();
		location.hash = %q;
		while (!(%s)) {
			await frame();
		}
		await frame();
		return performance.now() - start;
	})()`, address, outcome)
	return time.Duration(milliseconds * float64(time.Millisecond))
}
