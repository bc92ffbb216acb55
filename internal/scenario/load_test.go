package scenario_test

import (
	"strings"
	"testing"
	"testing/fstest"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/scenario"
)

func load(text string) ([]scenario.Scenario, error) {
	return scenario.Load(fstest.MapFS{"topic/file.yaml": {Data: []byte(text)}})
}

func TestLayersPatchOneAnother(t *testing.T) {
	scenarios, err := load(`
variants: {small: {size: s}, large: {size: l}}
cluster: {Node/alder: {metadata: {labels: {size: $size, rack: r1}}}, Pod/web: {}}
cases:
- name: moved
  cluster: {Node/alder: {metadata: {labels: {rack: r2}}}}
  parked: {web: [NodeAffinity]}
  events: [{update: Node/alder, with: {metadata: {labels: {size: null}}}, wakes: []}]
`)
	if err != nil || len(scenarios) != 2 {
		t.Fatalf("Got %d scenarios, %v; want 2", len(scenarios), err)
	}
	s := scenarios[0]
	if s.Name != "topic/file/large/moved" {
		t.Errorf("Got the name %q", s.Name)
	}
	before, after := s.Events[0].Old.GetLabels(), s.Events[0].New.GetLabels()
	if len(before) != 3 || before[corev1.LabelHostname] != "alder" || before["size"] != "l" || before["rack"] != "r2" {
		t.Errorf("Before the event the labels are %v", before)
	}
	if len(after) != 2 || after["rack"] != "r2" {
		t.Errorf("After the event the labels are %v", after)
	}
}

func TestMistakesAreRefused(t *testing.T) {
	const parked = "cluster: {Pod/web: {}}\ncases:\n- parked: {web: [NodePorts]}\n  events: "
	for text, want := range map[string]string{
		"cluster: {}":        "no cases",
		"cases: [{pod: {}}]": "either pod and answer",
		"cases: [{pod: {}, answer: {fesible: []}}]":              "fesible",
		"cases: [{pod: {spec: {nodeSelecter: {}}}, answer: {}}]": "nodeSelecter",
		"cases: [{cluster: {Nod/a: {}}, pod: {}, answer: {}}]":   "Nod/a",
		"variants: {a: {}}\nonly: [$rule]":                       "does not set [rule]",
		parked + "[{add: Node/a}]":                               "needs wakes",
		parked + "[{add: Node/a, wakes: [], fits: [web]}]":       "must be woken",
		parked + "[{add: Pod/web, wakes: []}]":                   "exists already",
		parked + "[{update: Node/a, wakes: []}]":                 "does not exist",
		parked + "[{add: Node/a, delete: Pod/web, wakes: []}]":   "exactly one",
	} {
		if _, err := load(text); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "topic/file") {
			t.Errorf("%q: got %v, want an error with the file's name and %q", text, err, want)
		}
	}
}
