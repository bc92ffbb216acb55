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
		return "", fmt.Errorf("finding k8s.io/kubernetes (run this inside the test module): %w", err)
	}
	return filepath.Join(strings.TrimSpace(string(module)), "test", "integration", "scheduler_perf", topic), nil
}

// definition is a test case in scheduler_perf's format, whose own type is private.
// Decoding is strict, so a field that a later version adds cannot be dropped unseen.
type definition struct {
	Name                   string          `json:"name"`
	Labels                 []string        `json:"labels,omitempty"`
	FeatureGates           map[string]bool `json:"featureGates,omitempty"`
	SchedulerConfigPath    string          `json:"schedulerConfigPath,omitempty"`
	DefaultPodTemplatePath string          `json:"defaultPodTemplatePath,omitempty"`
	WorkloadTemplate       []operation     `json:"workloadTemplate"`
	Workloads              []sizing        `json:"workloads"`
}

// operation is one step of a test case. Its fields depend on its opcode.
type operation map[string]any

// text returns a field that is a string, or else "".
func (o operation) text(field string) string {
	text, _ := o[field].(string)
	return text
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

func (s sizing) setCount(param string, count int) { s.Params[param] = []byte(strconv.Itoa(count)) }

// scale multiplies every count.
func (s sizing) scale(factor float64) {
	for param := range s.Params {
		if count := s.count(param); count > 0 {
			s.setCount(param, max(1, int(float64(count)*factor)))
		}
	}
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
