package engine

import (
	"maps"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/clock"

	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/profile"
	"github.com/berth-sched/berth/engine/internal/rule"
	"github.com/berth-sched/berth/internal/kinds"
	"github.com/berth-sched/berth/internal/stockanswers"
)

// recorded holds kube-scheduler's own answers. `make record` and `make record-versions` write the files.
var recorded = sync.OnceValues(func() ([]stockanswers.Cluster, error) {
	var all []stockanswers.Cluster
	for _, path := range append(must(filepath.Glob("testdata/versions/*.json.gz")), "testdata/stock_answers.json.gz") {
		clusters, err := stockanswers.Read(path)
		if err != nil {
			return nil, err
		}
		all = append(all, clusters...)
	}
	return all, nil
})

// eachRecordedCluster loads each cluster into an engine of its own.
func eachRecordedCluster(t *testing.T, use func(stockanswers.Cluster, *Engine, map[string]*Profile)) {
	t.Helper()
	for _, c := range must(recorded()) {
		options := ProfileOptions{Features: must(NewFeatures(c.Version, c.Gates)), Clock: clock.RealClock{}}
		use(c, engineWith(c.Objects), must(NewProfiles(c.Config, options)))
		if t.Failed() {
			t.Fatalf("in the cluster of seed %d, for Kubernetes %q with the gates %v", c.Seed, c.Version, c.Gates)
		}
	}
}

func engineWith(objects []Object) *Engine {
	e := New()
	for _, object := range objects {
		e.Put(NewRecord(object))
	}
	return e
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func statusOf(name string, status rule.Status) stockanswers.Status {
	reasons := strings.Join(status.Reasons, "; ")
	return stockanswers.Status{Rule: name, Unresolvable: status.Code == Unresolvable, Reasons: reasons}
}

// answerTo gives the engine's answer in the form of a recorded one.
func answerTo(t *testing.T, e *Engine, q Query) stockanswers.Cycle {
	got := stockanswers.Cycle{Statuses: map[string]stockanswers.Status{}}
	filtered := must(e.Filter(t.Context(), q))
	for _, node := range filtered.Feasible {
		got.Statuses[node] = stockanswers.Status{}
	}
	for _, rejection := range filtered.Rejections {
		for _, node := range rejection.Nodes {
			got.Statuses[node] = statusOf(rejection.Rule, rule.NewStatus(rejection.Code, rejection.Reasons...))
		}
	}
	if len(filtered.Feasible) == 0 {
		got.Summary = filtered.Summary
	} else {
		got.Scores = map[string]map[string]int64{}
	}
	for _, score := range must(e.Score(t.Context(), q, 0, true)).Scores {
		maps.DeleteFunc(score.Rules, func(_ string, score int64) bool { return score == 0 })
		got.Scores[score.Node] = score.Rules
	}
	return got
}

func TestAnswersEqualRecordedOnes(t *testing.T) {
	rejecting, scoring := sets.New[string](), sets.New[string]()
	eachRecordedCluster(t, func(c stockanswers.Cluster, e *Engine, profiles map[string]*Profile) {
		for _, want := range c.Cycles {
			q := Query{Pod: NewPendingPod(want.Pod), Profile: profiles[want.Profile]}
			got := answerTo(t, e, q)
			for _, status := range got.Statuses {
				rejecting.Insert(status.Rule)
			}
			for _, scores := range got.Scores {
				scoring = scoring.Union(sets.KeySet(scores))
			}
			stock := stockanswers.Cycle{Statuses: want.Statuses, Summary: want.Summary, Scores: want.Scores}
			if diff := cmp.Diff(stock, got); diff != "" {
				t.Errorf("pod %s, profile %s (-stock +Berth):\n%s", q.Pod.Key, want.Profile, diff)
			}
		}
	})

	for _, name := range defaultRules().Rejecters() {
		if !IsOwnRule(name) && !rejecting.Has(name) {
			t.Errorf("%s rejects no node in the recording", name)
		}
	}
	for _, name := range profile.Names(defaultRules().Scorers) {
		if !IsOwnRule(name) && !scoring.Has(name) {
			t.Errorf("%s scores no node in the recording", name)
		}
	}
}

func TestDryRunsEqualRecordedOnes(t *testing.T) {
	swayed := sets.New[string]()
	eachRecordedCluster(t, func(c stockanswers.Cluster, e *Engine, profiles map[string]*Profile) {
		for _, stock := range c.Cycles {
			q := Query{Pod: NewPendingPod(stock.Pod), Profile: profiles[stock.Profile]}
			inCycle(t, e, q, func(c *cycle) {
				dryRun := c.NewDryRun(c.profile.Filters, c.asked)
				for _, want := range stock.DryRuns {
					got := replayDryRun(c.Cluster, dryRun, want)
					if diff := cmp.Diff(want.Statuses, got); diff != "" {
						t.Errorf("pod %s, as %v return to %s (-stock +Berth):\n%s", q.Pod.Key, want.Pods, want.Node, diff)
					}
					if last := got[len(got)-1]; last != got[0] {
						swayed.Insert(last.Rule)
					}
				}
			})
		}
	})
	for _, filter := range defaultRules().Filters {
		if _, ok := filter.(rule.Prober); ok && !IsOwnRule(filter.Name()) && !swayed.Has(filter.Name()) {
			t.Errorf("no pod's return changes the answer of %s in the recording", filter.Name())
		}
	}
}

func inCycle(t *testing.T, e *Engine, q Query, use func(*cycle)) {
	t.Helper()
	must(decideLocked(t.Context(), e, q, func(c *cycle) struct{} {
		use(c)
		return struct{}{}
	}))
}

func replayDryRun(state *cluster.Cluster, dryRun *rule.DryRun, recorded stockanswers.DryRun) []stockanswers.Status {
	dryRun.Reset(state.NodeNamed(recorded.Node))
	for _, key := range recorded.Pods {
		dryRun.RemovePod(state.Lookup(kinds.Pod, key).Pod())
	}
	statuses := []stockanswers.Status{statusOf(dryRun.Status())}
	for _, key := range recorded.Pods {
		dryRun.AddPod(state.Lookup(kinds.Pod, key).Pod())
		statuses = append(statuses, statusOf(dryRun.Status()))
	}
	return statuses
}
