// Package contestant defines the schedulers that the benchmarks compare.
package contestant

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/kubernetes/pkg/features"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/apis/config/scheme"

	"github.com/berth-sched/berth/clientshim"
)

// Contestant names one way of running kube-scheduler.
type Contestant string

const (
	// Default is kube-scheduler as it ships.
	Default Contestant = "default"
	// Tuned gives up default spreading, which lets batching work, and turns on
	// the hostname fast path of inter-pod affinity.
	Tuned Contestant = "tuned"
	// Berth is the default configuration, run through the shim.
	Berth Contestant = "berth"
	// NoRules binds each pod to the next node unchecked. It shows how fast the
	// API server lets any scheduler be.
	NoRules Contestant = "no-rules"
)

// Parse reads a comma-separated list of contestants, each one of allowed.
func Parse(list string, allowed ...Contestant) ([]Contestant, error) {
	var parsed []Contestant
	for name := range strings.SplitSeq(list, ",") {
		if !slices.Contains(allowed, Contestant(name)) {
			return nil, fmt.Errorf("unknown contestant %q: choose from %v", name, allowed)
		}
		parsed = append(parsed, Contestant(name))
	}
	return parsed, nil
}

const header = `
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
`

var profiles = map[Contestant]string{
	Tuned: `
profiles:
- pluginConfig:
  - name: PodTopologySpread
    args: {defaultingType: List}
`,
	NoRules: `
profiles:
- plugins:
    multiPoint:
      disabled: [{name: '*'}]
      enabled: [{name: PrioritySort}, {name: DefaultBinder}]
`,
}

// Configuration returns the contestant's defaulted configuration. Berth's is
// the one before the shim rewrites it.
func (c Contestant) Configuration() (*config.KubeSchedulerConfiguration, error) {
	var cfg config.KubeSchedulerConfiguration
	_, _, err := scheme.Codecs.UniversalDecoder().Decode([]byte(header+profiles[c]), nil, &cfg)
	return &cfg, err
}

// FeatureGates returns the gates that the contestant changes.
func (c Contestant) FeatureGates() map[string]bool {
	if c == Tuned {
		return map[string]bool{string(features.InterPodAffinityHostnameFastPath): true}
	}
	return nil
}

// CheckDecider fails unless the service decided every cycle and chose every victim, and
// there were at least as many cycles as wanted. The standby would otherwise hide a broken service.
func CheckDecider(cycles clientshim.Cycles, want int) error {
	var errs []error
	for reason, n := range cycles.Standby {
		if n > 0 {
			errs = append(errs, fmt.Errorf("the standby decided %d cycles (%s)", n, reason))
		}
	}
	if n := cycles.Preemptions.Standby; n > 0 {
		errs = append(errs, fmt.Errorf("the standby chose the victims of %d pods", n))
	}
	if cycles.Service < int64(want) {
		errs = append(errs, fmt.Errorf("the service decided %d cycles, want %d", cycles.Service, want))
	}
	return errors.Join(errs...)
}
