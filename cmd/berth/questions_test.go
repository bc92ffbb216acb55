package main

import (
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

type outcome struct {
	stdout, stderr string
	status         int
}

func berth(t *testing.T, stdin string, args ...string) outcome {
	t.Helper()
	return program(t, "berth", stdin, args...)
}

func program(t *testing.T, name, stdin string, args ...string) outcome {
	t.Helper()
	var stdout, stderr strings.Builder
	root := newRootCommand()
	runAs(root, name, args)
	root.SetIn(strings.NewReader(stdin))
	root.SetOut(&stdout)
	root.SetErr(&stderr)
	status := exitStatus(root.ExecuteContext(t.Context()))
	return outcome{stdout.String(), stderr.String(), status}
}

// The manual's transcripts are tests.
func TestTheManualShowsRealOutput(t *testing.T) {
	t.Chdir("../..")
	var transcripts [][]string
	pattern := regexp.MustCompile("(?s)```console\n[$] berth ([^\n]*)\n(.*?)```")
	for _, page := range []string{"docs/cli.md", "docs/capacity.md"} {
		text, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		transcripts = append(transcripts, pattern.FindAllStringSubmatch(string(text), -1)...)
	}
	if len(transcripts) == 0 {
		t.Fatal("found no transcripts")
	}
	for _, transcript := range transcripts {
		if diff := cmp.Diff(transcript[2], berth(t, "", strings.Fields(transcript[1])...).stdout); diff != "" {
			t.Errorf("berth %s (-manual +now):\n%s", transcript[1], diff)
		}
	}
}

func TestSimulateTellsNotFittingFromFailing(t *testing.T) {
	const pod = "{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [{name: c, resources: {requests: {cpu: 3}}}]}}"
	for replicas, want := range map[string]struct{ Placed, Unplaced, status int }{"3": {3, 0, 0}, "5": {3, 2, 3}} {
		got := berth(t, pod, "simulate", "--from", exampleCluster, "-f", "-", "--replicas", replicas, "-o", "json")
		var counts struct{ Placed, Unplaced *int }
		if err := json.Unmarshal([]byte(got.stdout), &counts); err != nil || counts.Placed == nil || counts.Unplaced == nil {
			t.Fatalf("%v in %+v", err, got)
		}
		if *counts.Placed != want.Placed || *counts.Unplaced != want.Unplaced || got.status != want.status || strings.Contains(got.stderr, "Error") {
			t.Errorf("%s replicas: got %+v, want %+v", replicas, got, want)
		}
	}
}

func TestMistakesAreNamed(t *testing.T) {
	const typo = "---\napiVersion: apps/v1\nkind: Deployment\nmetadata: {name: web}\nspec: {replica: 2}"
	for args, want := range map[string]string{
		"explain --node n1":                   "name a pod",
		"explain a/b/c":                       "not POD or NAMESPACE/POD",
		"explain a/b -n c":                    "another namespace",
		"explain nobody":                      `pod "default/nobody": not found`,
		"explain api --node n9":               `node "n9"`,
		"explain api --profile other":         "default-scheduler",
		"explain api -o xml":                  "json, yaml, wide",
		"explain -f " + exampleCluster:        "name one of the workloads pod/reports",
		"explain api --server 127.0.0.1:0":    "none of the others",
		"simulate":                            "say what to try",
		"simulate --drain n1 --replicas 2":    "--replicas needs -f",
		"simulate --add-nodes 2":              "like",
		"simulate --drain a=b --drain c=d":    "one selector",
		"simulate --drain=":                   `node ""`,
		"simulate -f -":                       "<stdin>:2: Deployment: spec.replica",
		"simulate -f " + writeFile(t, "# no"): "found no pod",
	} {
		got := berth(t, typo, append(strings.Fields(args), "--from", exampleCluster)...)
		if got.status != 1 || !strings.Contains(got.stderr, want) || got.stdout != "" {
			t.Errorf("berth %s: got %+v, want a failure that says %q", args, got, want)
		}
	}
}

func TestTextFromObjectsStaysText(t *testing.T) {
	const state = `{apiVersion: v1, kind: Node, metadata: {name: "n\e[2J"}, spec: {taints: [{key: "a\e]0;x\a", effect: NoSchedule}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {schedulerName: "\e[1m", containers: [{name: c}]}}`
	for _, args := range []string{"explain p", "simulate --pending -o wide", "snapshot"} {
		got := berth(t, state, append(strings.Fields(args), "--from", "-")...)
		if !strings.Contains(got.stdout, "[2J") || strings.ContainsAny(got.stdout+got.stderr, "\x1b\a") {
			t.Errorf("berth %s: got %q", args, got.stdout+got.stderr)
		}
	}
}

func TestExplainFitsAScreenAt5000Nodes(t *testing.T) {
	var state strings.Builder
	for i := range 5000 {
		fmt.Fprintf(&state, `{"apiVersion": "v1", "kind": "Node", "metadata": {"name": "n%d", "labels": {"disk": "d%d"}},
			"spec": {"unschedulable": %t, "taints": [{"key": "t%d", "effect": "NoSchedule"}]}, "status": {"allocatable": {"cpu": "%dm", "pods": "9"}}}`,
			i, i%2, i%3 == 0, i, i)
	}
	pod := writeFile(t, `{apiVersion: v1, kind: Pod, metadata: {name: p},
  spec: {nodeSelector: {disk: d1}, containers: [{name: c, resources: {requests: {cpu: 6}}}]}}`)
	got := berth(t, state.String(), "explain", "-f", pod, "--from", "-")
	if strings.Count(got.stdout, "\n") > 24 || !strings.Contains(got.stdout, "the nearest miss, n4999, has the taint t4999:NoSchedule and lacks 1001m CPU") {
		t.Errorf("got %+v", got)
	}
}

func TestKubectlPluginAndCompletion(t *testing.T) {
	if got := program(t, "/bin/kubectl-berth", "", "explain", "--help"); !strings.Contains(got.stdout, "kubectl berth explain ([NAMESPACE/]POD") {
		t.Errorf("the help does not name the plugin: %+v", got)
	}
	for args, want := range map[string]string{
		"explain a":          "api search ledger :4",
		"explain default/":   "default/api default/search default/ledger :4",
		"simulate --drain n": "n1 n2 n3 gpu1 :4",
	} {
		words := strings.Fields(args)
		got := program(t, "kubectl_complete-berth", "", append([]string{words[0], "--from", exampleCluster}, words[1:]...)...)
		if offered := strings.Join(strings.Fields(got.stdout), " "); offered != want {
			t.Errorf("%s: got %q, want %q", args, offered, want)
		}
	}
}

func TestAliasesToALongStringAreRefused(t *testing.T) {
	aliases := func(length, count int) string {
		return "a: &a " + strings.Repeat("x", length) + "\nb: [" + strings.Repeat("*a,", count) + "]\n"
	}
	one := writeFile(t, aliases(500_000, 170_000))
	for name, args := range map[string][]string{
		"--from":         {"explain", "api", "--from", one},
		"-f":             {"simulate", "-f", one, "--from", exampleCluster},
		"--config":       {"explain", "api", "--config", one, "--from", exampleCluster},
		"many documents": {"snapshot", "--from", writeFile(t, strings.Repeat("---\n"+aliases(3000, 1000), 150))},
	} {
		got := berth(t, "", args...)
		if got.status != 1 || !strings.Contains(got.stderr, "aliases may expand to at most 16 MiB") {
			t.Errorf("%s: got %.300q", name, got.stderr)
		}
	}
}
