package main

import (
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/berth-sched/berth/internal/scenario"
	"github.com/berth-sched/berth/server/files"
)

func TestASnapshotGivesTheSameAnswers(t *testing.T) {
	scenarios, err := scenario.Load(os.DirFS("../../server/testdata/scenarios"))
	if err != nil {
		t.Fatal(err)
	}
	for i, s := range scenarios {
		if s.Pod == nil {
			continue
		}
		var state strings.Builder
		for _, object := range append(s.Cluster, s.Pod) {
			if err := json.NewEncoder(&state).Encode(object); err != nil {
				t.Fatal(err)
			}
		}
		snapshot := berth(t, state.String(), "snapshot", "--from", "-", "-o", []string{"yaml", "json"}[i%2])
		ask := []string{"explain", s.Pod.Namespace + "/" + s.Pod.Name, "--from", "-", "-o", "json", "--limit", "100"}
		want, got := berth(t, state.String(), ask...), berth(t, snapshot.stdout, ask...)
		if diff := cmp.Diff(want.stdout, got.stdout); diff != "" || got.status != 0 {
			t.Errorf("%s: %s\n%s", s.Name, got.stderr, diff)
		}
	}
}

func TestASnapshotHoldsOnlyWhatDecisionsRead(t *testing.T) {
	got := berth(t, "", "snapshot", "--from", "testdata/private.yaml")
	if got.status != 0 || !strings.HasSuffix(got.stderr, "does not read: Secret (1)\n") || strings.Count(got.stdout, "name: kept") < 9 {
		t.Fatalf("got %+v", got)
	}
	if leaks := regexp.MustCompile("(?i).*private.*").FindAllString(got.stdout, -1); leaks != nil {
		t.Errorf("the snapshot leaks %q", leaks)
	}
}

const released = "testdata/released/"

var snapshotFormats = []string{"yaml", "json"}

func readFile(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func snapshotOf(t *testing.T, state, format string) string {
	t.Helper()
	got := berth(t, state, "snapshot", "--from", "-", "-o", format)
	if got.status != 0 {
		t.Fatalf("berth snapshot -o %s: %.500s", format, got.stderr)
	}
	return got.stdout
}

func TestASnapshotCutShortIsRefused(t *testing.T) {
	const state = `--- {apiVersion: v1, kind: Node, metadata: {name: n1}, status: {allocatable: {cpu: 16}}}
--- {apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [{name: c, image: "a\nkind: List\n"}]}}`
	for _, format := range snapshotFormats {
		for name, whole := range map[string]string{
			"new":      snapshotOf(t, state, format),
			"empty":    snapshotOf(t, "{apiVersion: v1, kind: List, items: []}", format),
			"released": readFile(t, released+"snapshot."+format),
		} {
			if _, err := files.Load(files.Stdin, strings.NewReader(whole)); err != nil {
				t.Fatalf("%s %s, whole: %v", name, format, err)
			}
			// Nothing is lost with the last line break.
			for length := range len(whole) - 1 {
				if _, err := files.Load(files.Stdin, strings.NewReader(whole[:length])); err == nil {
					t.Fatalf("%s %s was accepted as\n%s", name, format, whole[:length])
				}
			}
		}
	}
	whole := snapshotOf(t, state, "yaml")
	got := berth(t, whole[:len(whole)/2], "explain", "p", "--from", "-")
	if got.status != 1 || !strings.Contains(got.stderr, "cut short") {
		t.Errorf("got %+v", got)
	}
}

// The summaries are those that the first release gave.
func TestReleasedSnapshotsGiveTheSameAnswers(t *testing.T) {
	const (
		fits      = "2/2 nodes are available."
		portTaken = "1/2 nodes are available: 1 node(s) didn't have free ports for the requested pod ports."
	)
	summaries := map[string]string{
		"same-ip":    portTaken,
		"any-ip":     portTaken,
		"other-ip":   fits,
		"same-image": "1/2 nodes are available: 1 node(s) had no available disk.",
		"same-disk":  fits,
		"other-disk": "1/2 nodes are available: 1 node(s) exceed max volume count.",
	}
	current := snapshotOf(t, readFile(t, released+"source.yaml"), "yaml")
	for _, format := range snapshotFormats {
		old := readFile(t, released+"snapshot."+format)
		if diff := cmp.Diff(current, snapshotOf(t, old, "yaml")); diff != "" {
			t.Errorf("%s (-of the source +of the released snapshot):\n%s", format, diff)
		}
		for pod, want := range summaries {
			for _, state := range []string{old, current} {
				got := berth(t, state, "explain", pod, "--from", "-", "-o", "json")
				var explanation struct{ Summary string }
				err := json.Unmarshal([]byte(got.stdout), &explanation)
				if err != nil || explanation.Summary != want {
					t.Errorf("%s, %s: got %+v, want %q", format, pod, got, want)
				}
			}
		}
	}
}

func TestAManifestConflictsWithTheDigestsInASnapshot(t *testing.T) {
	snapshot := snapshotOf(t, readFile(t, released+"source.yaml"), "yaml")
	pod := writeFile(t, `{apiVersion: v1, kind: Pod, metadata: {name: new},
  spec: {containers: [{name: c, ports: [{containerPort: 80, hostPort: 80, hostIP: 192.0.2.1}]}]}}`)
	got := berth(t, snapshot, "explain", "-f", pod, "--from", "-")
	if strings.Contains(snapshot, "192.0.2") || !strings.Contains(got.stdout, "only n2 can take the pod") {
		t.Errorf("got %+v from\n%s", got, snapshot)
	}
}

// oddSpecs are pod specs that an API server stores, each with a text that its snapshot must keep.
func oddSpecs() map[string]struct{ spec, kept string } {
	requests := func(memory string) string {
		return `"containers": [{"name": "c", "resources": {"requests": {"memory": "` + memory + `"}}}]`
	}
	const container = `"containers": [{"name": "c"}], `
	repeat := func(item string, n int) string { return strings.Repeat(item+",", n-1) + item }
	preferred := func(requirement string) string {
		return container + `"affinity": {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [
			{"weight": 1, "preference": {"matchExpressions": [` + requirement + `]}}]}}`
	}
	const spread = `{"maxSkew": 1, "topologyKey": "zone", "whenUnsatisfiable": "DoNotSchedule"`
	return map[string]struct{ spec, kept string }{
		"10E":             {requests("10E"), "10E"},
		"1e102":           {requests("1e102"), "1e102"},
		"a huge exponent": {requests("1e999999999"), "1e000000999"},
		"a tiny exponent": {requests("1e-999999999"), "1e-3"},
		"many digits":     {requests(strings.Repeat("7", 5000)), "7777"},
		"many zeros":      {requests(strings.Repeat("0", 5000) + "1"), "1"},
		"a size limit":    {container + `"volumes": [{"name": "v", "emptyDir": {"sizeLimit": "1e10002"}}]`, "odd"},
		"501 containers":  {`"containers": [` + repeat(`{"name": "c"}`, 500) + `, {"name": "last"}]`, "last"},
		"501 constraints": {container + `"topologySpreadConstraints": [` + repeat(spread+"}", 501) + `]`, "zone"},
		"not an integer":  {preferred(`{"key": "k", "operator": "Gt", "values": ["1.5"]}`), `"1.5"`},
		"not a value":     {preferred(`{"key": "k", "operator": "In", "values": ["not valid!"]}`), "not valid!"},
		"not a selector": {container + `"topologySpreadConstraints": [` + spread +
			`, "labelSelector": {"matchExpressions": [{"key": "?", "operator": "Odd"}]}}]`, "Odd"},
		"not numbers": {container + `"nodeSelector": {"y": "no", "1": "1e3", "null": "0x1f", "a": "2001-01-01"}`, `"0x1f"`},
		"control characters": {
			`"containers": [{"name": "c", "image": "a\u0000\u001b\u007f\u0085\u009b\u2028\ufeff\ufffe\r\nz"}]`, "z"},
		"line breaks":   {`"containers": [{"name": "c", "image": "a\n---\n...\nitems:\n- z\n\n"}]`, "- z"},
		"invalid UTF-8": {`"containers": [{"name": "c", "image": "a` + "\xff" + `z"}]`, "z"},
		"a merge key": {container + `"volumes": [{"name": "v", "ephemeral": {"volumeClaimTemplate": {"spec":
			{"resources": {"requests": {"storage": "1", "<<": "1"}}}}}}]`, "storage"},
	}
}

func TestWhateverAClusterHoldsSurvivesASnapshot(t *testing.T) {
	const state = `{"apiVersion": "v1", "kind": "Node", "metadata": {"name": "n1", "resourceVersion": "1"},
  "status": {"allocatable": {"memory": "1Gi", "pods": "9", "ephemeral-storage": "100E"}}}
{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "plain"},
  "spec": {"containers": [{"name": "c", "resources": {"requests": {"memory": "1Mi"}}}]}}
{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "odd", "uid": "u", "resourceVersion": "2"},
  "spec": {"nodeName": "n1", %s}}`
	ask := []string{"explain", "plain", "--from", "-", "-o", "yaml"}
	for name, c := range oddSpecs() {
		t.Run(name, func(t *testing.T) {
			dump := fmt.Sprintf(state, c.spec)
			objects := snapshotOf(t, dump, "json")
			want := berth(t, dump, ask...)
			for _, format := range snapshotFormats {
				snapshot := snapshotOf(t, dump, format)
				if !strings.Contains(snapshot, c.kept) {
					t.Errorf("%s lacks %q:\n%.2000s", format, c.kept, snapshot)
				}
				if diff := cmp.Diff(objects, snapshotOf(t, snapshot, "json")); diff != "" {
					t.Errorf("%s (-written +read back):\n%s", format, diff)
				}
				if got := berth(t, snapshot, ask...); got != want || got.status != 0 {
					t.Errorf("%s: got %+v, want %+v", format, got, want)
				}
			}
		})
	}
}
