package main

import (
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-sched/berth/test/bench/contestant"
	"github.com/berth-sched/berth/test/bench/report"
)

func TestKubernetesDefinesEveryCase(t *testing.T) {
	for _, c := range testCases {
		if c.topic == "" {
			continue
		}
		dir, err := definitionsDir(t.Context(), c.topic)
		if err != nil {
			t.Fatal(err)
		}
		d, err := readDefinition(dir, c.name, c.size)
		if err != nil {
			t.Fatal(err)
		}
		size := d.Workloads[0]
		fullSize := size.count("initNodes") >= 1000 || size.count("nodesWithDRA") == 500
		if !fullSize || size.count("measurePods") == 0 {
			t.Errorf("%s has parameters %s, want 1,000 nodes, or 500 with devices, and pods to measure", c.name, size.Params)
		}
		if err := d.adaptSetUp(dir, t.TempDir()); err != nil {
			t.Fatal(err)
		}
		for _, op := range d.WorkloadTemplate {
			if op.text("opcode") != "createNodes" {
				continue
			}
			template, err := os.ReadFile(op.text("nodeTemplatePath"))
			if err != nil || !strings.Contains(string(template), corev1.LabelTopologyZone) {
				t.Errorf("%s has nodes without a zone: %v\n%s", c.name, err, template)
			}
		}
	}
}

func TestRateCountsFromTheFirstPendingPod(t *testing.T) {
	b := newBindings()
	start := time.Now().Add(-time.Hour)
	see := func(second int, name, node string) {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.PodSpec{NodeName: node}}
		b.observe(pod, start.Add(time.Duration(second)*time.Second))
	}
	see(0, "running", "n")
	see(10, "a", "")
	see(11, "b", "")
	see(11, "late", "")
	see(12, "a", "")
	see(13, "a", "n")
	see(14, "b", "n")
	see(20, "b", "n")
	if rate, err := b.rate(t.Context(), 2, 0); err != nil || rate != 0.5 {
		t.Errorf("with every pod bound, rate() = %v, %v; want 0.5", rate, err)
	}
	if rate, err := b.rate(t.Context(), 3, time.Minute); err != nil || rate != 0.5 {
		t.Errorf("at the limit, rate() = %v, %v; want 0.5", rate, err)
	}
	if took := b.waits["a"]; took != 3*time.Second {
		t.Errorf("pod a took %v, want 3s", took)
	}
}

func TestEitherRatioMeetsATarget(t *testing.T) {
	c := testCase{ofStock: 2, ofNoRules: 0.9}
	for _, tc := range []struct {
		rates figures
		want  string
	}{
		{figures{contestant.Berth: 200, contestant.Default: 50, contestant.Tuned: 100}, report.Verdict(true)},
		{figures{contestant.Berth: 190, contestant.NoRules: 200, contestant.Tuned: 100}, report.Verdict(true)},
		{figures{contestant.Berth: 190, contestant.NoRules: 400, contestant.Default: 50, contestant.Tuned: 100}, report.Verdict(false)},
		{figures{contestant.Berth: 190, contestant.NoRules: 400}, report.Absent},
	} {
		if cells := c.cells(tc.rates, true); cells[len(cells)-1] != tc.want {
			t.Errorf("with %v the row is %q, want the result %q", tc.rates, cells, tc.want)
		}
		if cells := c.cells(tc.rates, false); !slices.Contains(cells, report.Failed) {
			t.Errorf("an invalid run has the row %q", cells)
		}
	}
}
