package main

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/berth-sched/berth/test/bench/contestant"
)

func TestKubernetesDefinesEveryCase(t *testing.T) {
	for _, c := range testCases {
		dir, err := definitionsDir(t.Context(), c.topic)
		if err != nil {
			t.Fatal(err)
		}
		d, err := readDefinition(dir, c.name, c.size)
		if err != nil {
			t.Fatal(err)
		}
		size := d.Workloads[0]
		fullSize := size.count("initNodes") == 5000 || size.count("nodesWithDRA") == 500
		if !fullSize || size.count("measurePods") == 0 {
			t.Errorf("%s has parameters %s, want 5,000 nodes, or 500 with devices, and pods to measure", c.name, size.Params)
		}
	}
}

func TestThroughputCountsSecondsWithoutASample(t *testing.T) {
	dir := t.TempDir()
	samples := "1.0s 110 110 110 100.000000 5 0 0 0\n4.0s 170 170 170 20.000000 0 0 0 0\n"
	if err := os.WriteFile(filepath.Join(dir, "run.dat"), []byte(samples), 0o600); err != nil {
		t.Fatal(err)
	}
	if rate, err := readThroughput(dir); err != nil || rate != 40 {
		t.Errorf("readThroughput() = %v, %v; want 40", rate, err)
	}
}

func TestStockRunsOnlyIfTheTargetIsStillOpen(t *testing.T) {
	for _, tc := range []struct {
		berth, ofNoRules float64
		runs             int
		met              bool
	}{
		{berth: 300, ofNoRules: 0.75, runs: 2, met: true},
		{berth: 200, ofNoRules: 0.75, runs: 4, met: true},
		{berth: 150, ofNoRules: 0.75, runs: 4, met: false},
		{berth: 200, runs: 3, met: true},
		{berth: 150, runs: 4, met: false},
	} {
		rates := map[contestant.Contestant]float64{
			contestant.Berth: tc.berth, contestant.NoRules: 400, contestant.Default: 50, contestant.Tuned: 100,
		}
		r := row{testCase: testCase{ofStock: 2, ofNoRules: tc.ofNoRules}, rates: map[contestant.Contestant]float64{}}
		if err := r.measure(nil, func(c contestant.Contestant) (float64, error) { return rates[c], nil }); err != nil {
			t.Fatal(err)
		}
		if len(r.rates) != tc.runs || r.met() != tc.met {
			t.Errorf("at %v pods/s: ran %v, met = %t; want %d runs, met = %t", tc.berth, slices.Sorted(maps.Keys(r.rates)), r.met(), tc.runs, tc.met)
		}
	}
}
