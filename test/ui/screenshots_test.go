package ui

import (
	"context"
	"flag"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
)

var (
	screenshots = flag.String("ui.screenshots", "", "Folder in which to save a picture of every view.")
	demoAddress = flag.String("ui.demo", "", "Address that make demo-stay printed, to take pictures of that page too.")
)

func (b *tab) preferTheme(theme string) {
	b.t.Helper()
	b.do(chromedp.Func(func(ctx context.Context, _ *chromedp.Target) error {
		features := []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: theme}}
		_, err := chromedp.Call(ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: features})
		return err
	}))
}

// TestScreenshots is for a person to look at. docs/ui.png is the top of 240-node-light.png.
func TestScreenshots(t *testing.T) {
	if *screenshots == "" {
		t.Skip("needs -ui.screenshots")
	}
	needChromium(t)
	t.Run("example", func(t *testing.T) {
		saveViews(t, startSite(t, "--from", exampleCluster), "example", "default/search", "n1", "n2")
	})
	if *demoAddress != "" {
		t.Run("demo", func(t *testing.T) {
			origin, _, _ := strings.Cut(*demoAddress, "/#")
			saveViews(t, site{printed: *demoAddress, origin: origin}, "demo", "default/backup", "n1", "n2")
		})
	}
	for _, nodes := range []int{240, 5000} {
		name := fmt.Sprint(nodes)
		t.Run(name, func(t *testing.T) {
			_, s := serveObjects(t, fleet(nodes))
			saveViews(t, s, name, "shop/reports-0", "general-0006", "memory-0015")
		})
	}
}

func saveViews(t *testing.T, s site, prefix, pod, node, model string) {
	b := openTab(t, s)
	question := url.Values{"manifests": {release}, "replicas": {"12"}, "drain": {node}, "addNodes": {"2"}, "like": {model}}
	for _, view := range []struct{ name, address, awaited string }{
		{"nodes", "#/nodes", ".map .tile"},
		{"node", "#/nodes?node=" + node, ".usage"},
		{"pod", "#/nodes?pod=" + pod, `.map [data-tone^="rule"]`},
		{"pending", "#/pending", ".panel .notice"},
		{"what-if", "#/what-if?" + question.Encode(), ".map .changed"},
	} {
		b.visit(view.address)
		b.see(view.awaited)
		for _, theme := range []string{"light", "dark"} {
			b.preferTheme(theme)
			picture, err := chromedp.Run(b.ctx, chromedp.CaptureScreenshot())
			check(t, err)
			name := fmt.Sprintf("%s-%s-%s.png", prefix, view.name, theme)
			check(t, os.WriteFile(filepath.Join(*screenshots, name), picture, 0o600))
		}
	}
}
