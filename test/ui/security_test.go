package ui

import (
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	corev1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/engine"
)

func TestThePageNeedsItsToken(t *testing.T) {
	t.Parallel()
	s := startSite(t, "--from", exampleCluster)
	b := newTab(t, s)
	for _, address := range []string{"#/nodes?node=n1", "#token=WRONG"} {
		b.visit(address)
		b.see("#outage", "needs its token")
		b.seeNo(".tile, .room, .usage")
	}

	b.visit(s.printed)
	b.see(tile("n1"))
	_, token, _ := strings.Cut(s.printed, "token=")
	if len(token) < 26 || strings.Contains(b.address(), token) {
		t.Errorf("the token %q is short, or stays in the address %s", token, b.address())
	}
	if cookie := evaluate[string](b, "document.cookie"); cookie != "" {
		t.Errorf("the cookie %q would go to every port", cookie)
	}
}

func TestClusterTextStaysText(t *testing.T) {
	t.Parallel()
	const markup = `<img src=x onerror="window.ran=true">`
	node := fleetNode(0)
	node.Name = markup
	node.Labels = map[string]string{corev1.LabelTopologyZone: markup + "\u202e", markup: markup}
	node.Spec.Taints = []corev1.Taint{{Key: markup, Effect: corev1.TaintEffectNoSchedule}}
	node.Status.Allocatable["a/"+markup] = *node.Status.Allocatable.Pods()
	running := newPod(markup, markup, 0, amounts(100, 1))
	running.Spec.NodeName = node.Name
	_, s := serveObjects(t, []engine.Object{node, running, newPod(markup, markup, 1, amounts(100, 1))})
	b := openTab(t, s)
	seeAsText := func(selectors ...string) {
		t.Helper()
		for _, selector := range selectors {
			b.see(selector, markup)
		}
		if evaluate[bool](b, `Boolean(window.ran || document.querySelector('main img, .tooltip img'))`) {
			t.Fatalf("text became markup at %s", b.address())
		}
	}

	b.see(".group h3", `\u202e`)
	b.click(".map .tile")
	seeAsText(".room", ".map .tile", ".panel h2", ".panel .tag", ".panel td")
	b.click(`nav [data-view="pending"]`)
	seeAsText(".cause h2", ".workload", ".panel .miss")
	b.click(".panel .button")
	seeAsText(".legend")
	b.click(`nav [data-view="what-if"]`)
	b.enter("pending", "true")
	b.click(".question .primary")
	seeAsText(".verdict", ".outcome")
}

func TestThePolicyHolds(t *testing.T) {
	t.Parallel()
	other := startSite(t, "--from", exampleCluster)
	ctx, cancel := chromedp.NewContext(browser, chromedp.WithNewBrowserContext())
	defer cancel()
	b := &tab{t: t, ctx: ctx, site: startSite(t, "--from", exampleCluster)} // it expects complaints
	b.visit(b.printed)
	b.see(tile("n1"))
	b.await(`performance.getEntriesByType('resource').every((entry) => entry.name.startsWith(location.origin + '/'))`)

	b.do(chromedp.Evaluate[chromedp.Void](`
		window.refused = new Set();
		document.addEventListener('securitypolicyviolation', (event) => refused.add(event.effectiveDirective));`))
	for directive, attempt := range map[string]string{
		"require-trusted-types-for": `document.createElement('p').innerHTML = '<b>text</b>'`,
		"style-src-attr":            `document.body.setAttribute('style', 'color: red')`,
		"connect-src":               `await fetch('` + other.origin + `/', {mode: 'no-cors'})`,
		"img-src":                   `new Image().src = '` + other.origin + `/icon.svg'`,
	} {
		evaluate[bool](b, `(async () => { %s; })().then(() => true, () => false)`, attempt)
		b.await("refused.has(%q)", directive)
	}
}
