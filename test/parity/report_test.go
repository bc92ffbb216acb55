package parity

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	configv1 "k8s.io/kube-scheduler/config/v1"
	"sigs.k8s.io/yaml"

	"github.com/berth-sched/berth/internal/kinds"
	"github.com/berth-sched/berth/server/files"
)

func TestReproductionsCanBeServed(t *testing.T) {
	for seed := range uint64(10) {
		g := newGenerator(seed, &world{})
		played := newTrial(t.Context(), g.configuration(), g.world)
		if err := g.population(g.families(), played.do); err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
		loaded, err := files.Load("-", strings.NewReader(played.reproduction(errors.New("a failure\nof two lines"))))
		if err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
		served := &world{objects: loaded.Objects}
		for _, object := range g.world.objects {
			if served.get(object) == nil {
				t.Errorf("seed %d: %s %s was not loaded", seed, kindOf(object), kinds.KeyOf(object))
			}
		}
	}
}

// replay returns the trial as it stands at its first failure.
func replay(ctx context.Context, cfg *configv1.KubeSchedulerConfiguration, steps []step) (*trial, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	t := newTrial(ctx, cfg, &world{})
	for _, s := range steps {
		if err := t.do(s); err != nil {
			return t, err
		}
	}
	return t, nil
}

// shrink drops ever shorter runs of steps for as long as the rest still fails.
func shrink(ctx context.Context, failed *trial, failure error) (*trial, error) {
	for run := len(failed.steps) / 2; run > 0; run /= 2 {
		for end := len(failed.steps) - 1; end > 0; end = min(end-run, len(failed.steps)-1) {
			fewer := slices.Delete(slices.Clone(failed.steps), max(0, end-run), end)
			if t, err := replay(ctx, failed.config, fewer); err != nil {
				failed, failure = t, err
			}
		}
	}
	return failed, failure
}

// reproduction is YAML of the cluster at the failure. The configuration and
// the way there, which matters if an index went stale, are in comments.
func (t *trial) reproduction(failure error) string {
	notes := fmt.Sprintf("%v\n\nSteps:\n", failure)
	profiles := map[string]bool{}
	var others []kinds.Object
	for _, s := range t.steps {
		notes += fmt.Sprintf("  %v\n", s)
		profiles[s.profile] = true
		if s.object != nil && s.verb != remove && t.world.get(s.object) != s.object && !slices.Contains(others, s.object) {
			others = append(others, s.object)
		}
	}
	cfg := configuration(
		slices.DeleteFunc(slices.Clone(t.config.Profiles), func(p configv1.KubeSchedulerProfile) bool {
			return !profiles[*p.SchedulerName]
		})...)
	notes += fmt.Sprintf("\nConfiguration:\n%s", must(yaml.Marshal(cfg)))
	for _, object := range others {
		notes += "\nNot, or no longer, in the cluster:\n" + manifestOf(object)
	}

	text := "# " + strings.ReplaceAll(strings.TrimSpace(notes), "\n", "\n# ") + "\n"
	for _, object := range t.world.objects {
		text += "---\n" + manifestOf(object)
	}
	return text
}

func manifestOf(object kinds.Object) string {
	info, _ := kinds.Lookup(kindOf(object))
	typed := object.DeepCopyObject()
	typed.GetObjectKind().SetGroupVersionKind(info.Resource.GroupVersion().WithKind(string(info.Kind)))
	return string(must(yaml.Marshal(typed)))
}
