package parity

import (
	"errors"
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/version"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	cliflag "k8s.io/component-base/cli/flag"
	"k8s.io/component-base/featuregate"
	configv1 "k8s.io/kube-scheduler/config/v1"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"

	"github.com/berth-sched/berth/engine"
	"github.com/berth-sched/berth/test/oracles/wire"
)

var (
	oracleFlag = flag.String("parity.oracle", "", "compare with an older kube-scheduler: a program from test/oracles")
	gatesFlag  = flag.String("parity.feature-gates", "", "set these feature gates in stock and in the engine")
)

// These describe the kube-scheduler that trials compare with.
var (
	// older is nil for the one that this module imports.
	older    *olderProcess
	setGates map[string]bool
	matched  engine.Features
)

// chooseStock follows the flags.
func chooseStock() (err error) {
	if err := cliflag.NewMapStringBool(&setGates).Set(*gatesFlag); err != nil {
		return err
	}
	if *oracleFlag == "" {
		matched, err = engine.NewFeatures(engine.KubernetesVersion, setGates)
		return errors.Join(err, utilfeature.DefaultMutableFeatureGate.SetFromMap(setGates))
	}
	older, err = startOlderProcess(*oracleFlag, *gatesFlag)
	if err != nil {
		return err
	}
	identity := call[wire.Identity](older, "Identify", wire.None{})
	matched, err = engine.NewFeatures(identity.Version, setGates)
	for name, on := range matched.Values() {
		if on != identity.Gates[name] {
			err = errors.Join(err, fmt.Errorf("in %s, %s is %t and the engine has %t", identity.Version, name, !on, on))
		}
	}
	return err
}

// With -parity.oracle, chooseStock compares with the version itself.
func TestDefaultGatesEqualEmulatedOnes(t *testing.T) {
	for _, minor := range engine.KubernetesVersions() {
		gates := utilfeature.DefaultMutableFeatureGate.DeepCopyAndReset()
		emulated := version.MustParse(minor)
		if err := gates.SetEmulationVersionAndMinCompatibilityVersion(emulated, emulated.SubtractMinor(1)); err != nil {
			t.Fatal(err)
		}
		for name, on := range must(engine.NewFeatures(minor, nil)).Values() {
			if want := gates.Enabled(featuregate.Feature(name)); on != want {
				t.Errorf("in %s, %s is %t, want %t", minor, name, on, want)
			}
			_, err := engine.NewFeatures(minor, map[string]bool{name: true})
			exists := !emulated.LessThan(gates.GetAllVersioned()[featuregate.Feature(name)][0].Version)
			if exists != (err == nil) {
				t.Errorf("turning on %s in %s gives the error %v", name, minor, err)
			}
		}
	}
}

// acceptable takes out of cfg what stock refuses under the matched features.
func acceptable(cfg *configv1.KubeSchedulerConfiguration) *configv1.KubeSchedulerConfiguration {
	cfg = cfg.DeepCopy()
	for i := range cfg.Profiles {
		profile := &cfg.Profiles[i]
		profile.PluginConfig = slices.DeleteFunc(profile.PluginConfig, func(c configv1.PluginConfig) bool {
			return c.Name == names.VolumeBinding && !matched.StorageCapacityScoring
		})
		filters := &profile.Plugins.Filter
		filters.Enabled = slices.DeleteFunc(filters.Enabled, func(p configv1.Plugin) bool {
			return p.Name == names.NodeDeclaredFeatures && !matched.NodeDeclaredFeatures
		})
	}
	return cfg
}

// reachable leaves out of required what cannot happen under the matched features.
func reachable(required []string) []string {
	possible := map[string]bool{
		names.NodeDeclaredFeatures:     matched.NodeDeclaredFeatures,
		"required features":            !matched.NamesMissingFeatures,
		scoredBy + names.VolumeBinding: matched.StorageCapacityScoring,
		driverMissing:                  matched.VolumeLimitScaling,
		"[NodeName]":                   matched.NodeNameFirst,
		"simultaneously":               matched.NodeNameFirst,
	}
	return slices.DeleteFunc(slices.Clone(required), func(what string) bool {
		for part, can := range possible {
			if !can && strings.Contains(what, part) {
				return true
			}
		}
		return false
	})
}
