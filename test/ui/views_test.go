package ui

import (
	"strings"
	"syscall"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/berth-sched/berth/engine"
	"github.com/berth-sched/berth/internal/kinds"
)

func TestNodes(t *testing.T) {
	t.Parallel()
	b := openTab(t, startSite(t, "--from", exampleCluster))
	b.see(".room", "CPU", "37%", "free 20 CPU", "largest pod 7.5 CPU")
	b.see(".group", "zone-c", "2 nodes", "15.5 CPU free", "largest pod 7.5 CPU")
	b.see(tile("n1"), "75%", "3 of 4 CPU")
	b.see(tile("gpu1"), "tainted")

	b.click(`.room[data-key="nvidia.com/gpu"]`)
	b.see(tile("gpu1"), "1 of 2 devices")
	b.see(tile("n1"), "has none")
	b.click(`.room[data-key="class:local-ssd"]`)
	b.see(tile("n1"), "100Gi of 100Gi")
	b.enter("group", "kubernetes.io/hostname")
	b.see(".group h3", "n3", "1 node")
	b.click(tile("n1"))
	b.see(".panel", "n1", "reports", "4Gi")

	b.visit(b.address())
	b.see(tile("n1")+`[aria-selected="true"]`, "100Gi of 100Gi")
	b.see(".group h3", "n3", "1 node")
	b.see(".panel", "reports")
	b.do(chromedp.Evaluate[chromedp.Void](`location.hash = '#/nodes?node=absent'`))
	b.see(".panel", `node "absent": not found`)
}

func TestNodesForAPod(t *testing.T) {
	t.Parallel()
	b := openTab(t, startSite(t, "--from", exampleCluster))
	b.enter("pod", "default/search")
	b.press(kb.Enter)
	b.see(".legend", "For default/search", "fits 2 nodes", "T TaintToleration refuses 1", "V VolumeBinding refuses 1")
	b.see(tile("n2"), "fits, with score")
	b.see(tile("n1"), "V", "VolumeBinding")
	b.click(tile("gpu1"))
	b.see(".panel", "Refuses default/search", "nvidia.com/gpu", "Fits 2 of 4 nodes")

	b.visit("#/nodes?pod=default/reports")
	b.see(".panel", "Has a node: n1")
	b.visit("#/nodes?pod=default/absent")
	b.see(".panel", "not found")
	b.see(tile("n1"), "75%")
}

func TestPendingKeepsUpToDate(t *testing.T) {
	t.Parallel()
	cluster, s := serveObjects(t, loadExample(t))
	b := openTab(t, s)
	b.click(`nav [data-view="pending"]`)
	b.see(".summary", "3 pods")
	b.click(`a.workload[href$="default/ledger"]`)
	b.see(".panel", "Fits 0 of 4 nodes", "lacks 500m CPU", "Fix")
	b.click(".panel .button")
	b.see(".legend", "For default/ledger")
	b.do(chromedp.Evaluate[chromedp.Void](`history.back()`))

	cluster.Put(engine.NewRecord(newPod("shop", "giant", 0, amounts(64_000, 1))))
	b.see(".cause", "replicaset/giant", "shop", "1 pod")
	b.enter("namespace", "shop")
	b.press(kb.Enter)
	b.see(".summary", "1 pod, for 1 cause")
	cluster.Delete(cluster.Store().Lookup(kinds.Pod, kinds.Key{Namespace: "shop", Name: "giant-0"}))
	b.see(".empty", "No pending pod matches")
	b.visit("#/pending?selector=a+b+c")
	b.see(".error", "label_selector")
}

const release = `
apiVersion: v1
kind: Secret
metadata: {name: web}
stringData: {password: hunter2}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: shop}
spec:
  replicas: 2
  selector: {matchLabels: {app: shop}}
  template:
    metadata: {labels: {app: shop}}
    spec:
      containers:
      - {name: app, image: app, resources: {requests: {cpu: "3"}}}
`

func TestWhatIf(t *testing.T) {
	t.Parallel()
	b := openTab(t, startSite(t, "--from", exampleCluster))
	b.click(`nav [data-view="what-if"]`)
	b.see(".empty", "Ask a question")
	b.enter("manifests", strings.Replace(release, "replicas", "replicaz", 1))
	b.click(".question .primary")
	b.see(".form-notes", "line 7", "replicaz")

	b.enter("manifests", release)
	b.enter("replicas", "4")
	b.click(".question .primary")
	b.see(".verdict", "Does not fit", "Placed 3 of 4 pods")
	b.see(tile("n3"), "6.5 of 8 CPU", "gets pods")
	b.see(".outcome", "deployment/shop", "3 of 4")
	if address := b.address(); strings.Contains(address, "hunter2") || !strings.Contains(address, "Deployment") {
		t.Errorf("the address should hold the Deployment and not the Secret: %s", address)
	}

	b.enter("addNodes", "1")
	b.enter("like", "n2")
	b.press(kb.Enter)
	b.see(".verdict", "Placed 4 of 4 pods", "Added 1 node")
	b.visit(b.address())
	b.see(".map .tile", "+", "3 of 4 CPU", "added")
	b.await(`document.querySelector('[name=manifests]').value.includes('kind: Deployment')`)
	b.click(tile("n3"))
	b.see(".panel", "Arrive", "shop-")
}

func TestWhatIfNodesGo(t *testing.T) {
	t.Parallel()
	_, s := serveObjects(t, fleet(24))
	b := openTab(t, s)
	b.click(tile("general-0000"))
	b.click(`.panel [href*="drain="]`)
	b.see(".verdict", "Drained 1 node")
	b.see(tile("general-0000"), "0 of 16 CPU", "cordoned", "drained")

	b.enter("drain", "")
	b.enter("remove", "pool=memory")
	b.press(kb.Enter)
	b.see(".group", "Removed", "6 nodes")
	b.enter("remove", "absent")
	b.press(kb.Enter)
	b.see(".verdict .error", `node "absent": not found`)
	b.seeNo(".map")
}

func TestWhatIfSearches(t *testing.T) {
	t.Parallel()
	b := openTab(t, startSite(t, "--from", exampleCluster))
	b.click(`nav [data-view="what-if"]`)
	b.enter("manifests", release)
	b.enter("replicas", "max")
	b.click(".question .primary")
	b.see(".verdict", "Room for 3 replicas")
	b.enter("replicas", "5")
	b.enter("addNodes", "auto")
	b.enter("like", "n2")
	b.press(kb.Enter)
	b.see(".verdict", "Add 2 like n2")

	_, s := serveObjects(t, fleet(24))
	b = openTab(t, s)
	b.visit("#/what-if?search=shrink")
	b.see(".outcome", "Must stay", "gpu-0021")
	b.enter("search", "remove-each=zone")
	b.click(".question .primary")
	b.see(".verdict", "0 of 3 are safe to lose")
	b.see(tile("general-0000"), "×", "blocked")
	b.click(".outcome a.name")
	b.see(".group", "Removed", "8 nodes")
}

// TestKeyboard runs alone, since only one window can have the focus.
func TestKeyboard(t *testing.T) {
	b := openTab(t, startSite(t, "--from", exampleCluster))
	focusIs := func(selector string) {
		t.Helper()
		b.await(`document.activeElement.matches(%q)`, selector)
	}
	b.see(tile("n1"))
	for presses := 0; !evaluate[bool](b, `document.activeElement.matches('.tile')`); presses++ {
		if presses > 30 {
			t.Fatal("Tab does not reach the map")
		}
		b.press(kb.Tab)
	}
	for _, step := range [][2]string{
		{kb.ArrowRight, "n2"}, {kb.PageDown, "gpu1"}, {kb.End, "n3"}, {kb.Home, "gpu1"}, {kb.ArrowUp, "n2"}, {kb.ArrowLeft, "n1"},
	} {
		b.press(step[0])
		focusIs(tile(step[1]))
	}
	b.press(kb.Enter)
	b.see(".panel", "reports")
	b.press(kb.Tab)
	focusIs(".panel *")
	b.press(kb.Escape)
	b.seeNo(".panel")
	focusIs(tile("n1"))

	b.enter("find", "gpu")
	b.press(kb.Enter)
	b.see(".panel", "trainer")
	focusIs(tile("gpu1"))
}

func TestThemes(t *testing.T) {
	t.Parallel()
	b := openTab(t, startSite(t, "--from", exampleCluster))
	const isDark = `getComputedStyle(document.body).backgroundColor.match(/\d+/)[0] < 128`
	b.preferTheme("dark")
	b.await(isDark)
	b.preferTheme("light")
	b.await("!(%s)", isDark)
	b.enter("theme", "dark")
	b.visit(b.address())
	b.await(isDark)
}

func TestOutages(t *testing.T) {
	t.Parallel()
	cluster, s := serveObjects(t, nil)
	b := openTab(t, s)
	b.see(".empty", "No nodes")
	b.click(`nav [data-view="pending"]`)
	b.see(".empty", "No pod is pending")
	b.click(`nav [data-view="nodes"]`)

	cluster.stop()
	b.see("#outage", "no current view of the cluster", "The last answer came at")
	startService(t, cluster.address, loadExample(t))
	b.see(tile("n1"))
	b.seeNo("#outage")

	func() {
		check(t, s.process.Signal(syscall.SIGSTOP))
		defer func() { check(t, s.process.Signal(syscall.SIGCONT)) }()
		b.see("#freshness", "Waiting for an answer since")
	}()
	s.stop()
	b.see("#outage", "connection to berth ui is lost")
	b.see("#freshness", "Not up to date")
	b.see(tile("n1"))
	b.click(`nav [data-view="pending"]`)
	b.see(".loading", "Nothing to show")
	b.seeNo(".empty")
}

func TestFiveThousandNodes(t *testing.T) {
	t.Parallel()
	cluster, s := serveObjects(t, fleet(5000))
	b := openTab(t, s)
	b.await(`document.querySelectorAll('.map .tile').length === 5000`)

	// What keeps it quick: a click or an event touches only the tiles concerned.
	b.do(chromedp.Evaluate[chromedp.Void](`
		window.touched = new Set();
		const note = (changes) => changes.forEach(({target}) => target.matches('.tile, .tiles, .map') && touched.add(target));
		new MutationObserver(note).observe(document.querySelector('.map'), {subtree: true, attributes: true, childList: true});`))
	b.click(tile("memory-4985"))
	b.see(".panel", "memory-4985", "of 110 slots")
	node := fleetNode(1)
	node.Spec.Unschedulable = true
	cluster.Put(engine.NewRecord(node))
	b.see(tile(node.Name) + ".cordoned")
	if touched := evaluate[int](b, "touched.size"); touched > 10 {
		t.Errorf("%d tiles were touched, want little more than the chosen and the changed one", touched)
	}

	b.enter("group", "kubernetes.io/hostname")
	b.see(".more", "4,900 left")
	b.enter("find", "4998")
	b.press(kb.Enter)
	b.see(".panel", "general-4998")
}
