package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"sigs.k8s.io/yaml"
)

// definitionsDir is where the Kubernetes module keeps a topic's workloads.
func definitionsDir(ctx context.Context, topic string) (string, error) {
	cmd := exec.CommandContext(ctx, "go", "list", "-m", "-f", "{{.Dir}}", "k8s.io/kubernetes")
	cmd.Stderr = os.Stderr
	module, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("finding k8s.io/kubernetes (run this inside clientshim): %w", err)
	}
	return filepath.Join(strings.TrimSpace(string(module)), "test", "integration", "scheduler_perf", topic), nil
}

// definition is a test case in scheduler_perf's format, whose own type is private.
// Decoding is strict, so a field that a later version adds cannot be dropped unseen.
type definition struct {
	Name                   string           `json:"name"`
	Labels                 []string         `json:"labels,omitempty"`
	FeatureGates           map[string]bool  `json:"featureGates,omitempty"`
	SchedulerConfigPath    string           `json:"schedulerConfigPath,omitempty"`
	DefaultPodTemplatePath string           `json:"defaultPodTemplatePath,omitempty"`
	WorkloadTemplate       []map[string]any `json:"workloadTemplate"`
	Workloads              []sizing         `json:"workloads"`
}

type sizing struct {
	Name         string          `json:"name"`
	Labels       []string        `json:"labels,omitempty"`
	FeatureGates map[string]bool `json:"featureGates,omitempty"`
	// Threshold is a number, or one for each topic.
	Threshold json.RawMessage `json:"threshold,omitempty"`
	// Params are counts, durations, flags and pieces of templates.
	Params map[string]json.RawMessage `json:"params"`
}

// count returns a parameter that is a number, or else zero.
func (s sizing) count(param string) int {
	count, _ := strconv.Atoi(string(s.Params[param]))
	return count
}

// readDefinition returns the named test case, cut down to one size.
func readDefinition(dir, name, size string) (definition, error) {
	var d definition
	file, err := os.ReadFile(filepath.Join(dir, "performance-config.yaml"))
	if err != nil {
		return d, err
	}
	var all []map[string]any
	if err := yaml.Unmarshal(file, &all); err != nil {
		return d, err
	}
	i := slices.IndexFunc(all, func(c map[string]any) bool { return c["name"] == name })
	if i < 0 {
		return d, fmt.Errorf("%s defines no test case %s", dir, name)
	}
	one, err := yaml.Marshal(all[i])
	if err != nil {
		return d, err
	}
	if err := yaml.UnmarshalStrict(one, &d); err != nil {
		return d, err
	}
	d.Workloads = slices.DeleteFunc(d.Workloads, func(s sizing) bool { return s.Name != size })
	if len(d.Workloads) != 1 {
		return d, fmt.Errorf("%s has no size %q", name, size)
	}
	// Thresholds are for the Kubernetes project's machines, and the label is what its runner selects.
	d.Workloads[0].Threshold, d.Workloads[0].Labels = nil, []string{"performance"}
	return d, nil
}

// pods counts those that the scheduler has to place, measured or not.
func (d definition) pods() int {
	size := d.Workloads[0]
	return size.count("initPods") + size.count("measurePods")
}
