package engine

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth-sched/berth/internal/stockanswers"
)

// A switch that no recorded answer depends on could be wrong without a test failing.
func TestRecordedAnswersDependOnEverySwitch(t *testing.T) {
	deciding := sets.New[string]()
	for _, c := range must(recorded()) {
		features := must(NewFeatures(c.Version, c.Gates))
		for name, without := range stockanswers.WithoutEachSwitch(features, *DefaultProfile().Features()) {
			if deciding.Has(name) || strings.HasPrefix(name, "DRA") {
				continue
			}
			e := engineWith(c.Objects)
			profiles, err := NewProfiles(c.Config, ProfileOptions{Features: without})
			differs := func(stock stockanswers.Cycle) bool {
				got := answerTo(t, e, Query{Pod: NewPendingPod(stock.Pod), Profile: profiles[stock.Profile]})
				return !cmp.Equal(stock.Statuses, got.Statuses) || !cmp.Equal(stock.Scores, got.Scores)
			}
			if err == nil && slices.ContainsFunc(c.Cycles, differs) {
				deciding.Insert(name)
			}
		}
	}
	want := sets.New(
		"NodeNameFirst", "BalanceScoresChange", "ImageVolumesScore", "ImageVolumesRaiseThreshold",
		"PortworxAlwaysMigrated", "DriversOptIn", "ResizeBySums", "NamespaceSelectorsTryNoLabels",
		"NamesMissingFeatures", "InfersHostNetworkUserNamespaces", "InfersBindMountOptions",
		"InPlacePodLevelResourcesVerticalScaling", "InPlacePodVerticalScaling", "MatchLabelKeysInPodTopologySpread",
		"NodeDeclaredFeatures", "PodLevelResources", "StorageCapacityScoring", "TaintTolerationComparisonOperators",
		"VolumeLimitScaling",
	)
	if missing := want.Difference(deciding); len(missing) > 0 {
		t.Errorf("no recorded answer depends on %v", sets.List(missing))
	}
}

func TestNearestVersion(t *testing.T) {
	for version, want := range map[string]struct {
		nearest string
		exact   bool
	}{
		"1.35":             {"1.35", true},
		"v1.34.2-eks-4f2d": {"1.34", true},
		"1.37.9":           {"1.37", true},
		"1.9":              {"1.34", false},
		"1.38":             {"1.37", false},
		"2.0":              {"1.37", false},
		"latest":           {},
		"1":                {},
	} {
		nearest, exact, err := NearestVersion(version)
		if nearest != want.nearest || exact != want.exact || (err != nil) != (nearest == "") {
			t.Errorf("%s: got %q, %t, %v; want %+v", version, nearest, exact, err, want)
		}
	}
}

func TestOnlyAffectedPodsAreRefusedForAGate(t *testing.T) {
	features := must(NewFeatures("1.34", map[string]bool{"VolumeAttributesClass": false, "ContextualLogging": false}))
	profile := must(NewProfiles(nil, ProfileOptions{Features: features}))[corev1.DefaultSchedulerName]
	pod := &corev1.Pod{}
	if _, err := New().Filter(t.Context(), Query{Pod: NewPendingPod(pod), Profile: profile}); err != nil {
		t.Errorf("a pod without volumes: %v", err)
	}
	claim := corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data"}}
	pod = &corev1.Pod{Spec: corev1.PodSpec{Volumes: []corev1.Volume{{Name: "data", VolumeSource: claim}}}}
	_, err := New().Filter(t.Context(), Query{Pod: NewPendingPod(pod), Profile: profile})
	if !errors.Is(err, ErrNotModelled) || !strings.Contains(err.Error(), "VolumeAttributesClass") {
		t.Errorf("a pod with a claim: got %v, want an error that names the gate", err)
	}
}

// Views are shared, so one profile's way of counting a resize must not reach another's answers.
func TestProfilesOfDifferentVersionsShareAnEngine(t *testing.T) {
	for _, c := range must(recorded()) {
		if c.Version == "" {
			continue
		}
		e := engineWith(c.Objects)
		newest := must(NewProfiles(c.Config, ProfileOptions{}))
		older := must(NewProfiles(c.Config, ProfileOptions{Features: must(NewFeatures(c.Version, c.Gates))}))
		for _, stock := range c.Cycles {
			pod := NewPendingPod(stock.Pod)
			answerTo(t, e, Query{Pod: pod, Profile: newest[stock.Profile]})
			got := answerTo(t, e, Query{Pod: pod, Profile: older[stock.Profile]})
			if !cmp.Equal(stock.Statuses, got.Statuses) || !cmp.Equal(stock.Scores, got.Scores) {
				t.Fatalf("%s, seed %d, pod %s: the answer differs from stock's after another profile's", c.Version, c.Seed, pod.Key)
			}
		}
	}
}
