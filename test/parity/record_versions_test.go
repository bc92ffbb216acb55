package parity

import (
	"fmt"
	"reflect"
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth-sched/berth/engine"
	"github.com/berth-sched/berth/internal/stockanswers"
)

// The recording of another version, or of other gates, is small. It holds the first few
// clusters, and for each switch some more in which that decides an answer.
const (
	firstClusters     = 8
	clustersPerSwitch = 3
)

func TestRecordDifferences(t *testing.T) {
	if *recordFlag == "" {
		t.Skip("run `make record-versions` to record stock's answers")
	}
	var clusters []stockanswers.Cluster
	found := tally{}
	for seed := uint64(1); seed <= recordedSeeds; seed++ {
		cluster := stockanswers.Cluster{Seed: seed, Version: matched.Version, Gates: setGates}
		deciding := sets.New[string]()
		_, report := runTrial(t.Context(), seed, func(t *trial, g *generator) error {
			err := t.record(g, &cluster, tally{})
			for name, without := range stockanswers.WithoutEachSwitch(matched, *engine.DefaultProfile().Features()) {
				if found[name] < clustersPerSwitch && t.answersDiffer(cluster.Cycles, without) {
					deciding.Insert(name)
				}
			}
			return err
		})
		if report != "" {
			t.Fatal(report)
		}
		if len(cluster.Cycles) > 0 && (len(clusters) < firstClusters || len(deciding) > 0) {
			clusters = append(clusters, cluster)
		}
		for name := range deciding {
			found.add(name)
		}
	}
	if err := stockanswers.Write(*recordFlag, clusters); err != nil {
		t.Fatal(err)
	}
	t.Logf("recorded %d clusters, in which these switches decide:%s", len(clusters), found)
}

// answersDiffer reports whether other features would change the engine's answer in any of cycles.
func (t *trial) answersDiffer(cycles []stockanswers.Cycle, other engine.Features) bool {
	if len(cycles) == 0 {
		return false
	}
	stocks := configuration(t.config.Profiles[:len(stockProfiles)]...)
	profiles, err := engine.NewProfiles(stocks, engine.ProfileOptions{Features: other})
	return err == nil && slices.ContainsFunc(cycles, func(c stockanswers.Cycle) bool {
		pod := engine.NewPendingPod(c.Pod)
		was := answersOf(t.engine, engine.Query{Pod: pod, Profile: t.profiles[c.Profile]})
		now := answersOf(t.engine, engine.Query{Pod: pod, Profile: profiles[c.Profile]})
		return !reflect.DeepEqual(was.Filtered, now.Filtered) || totals(was) != totals(now)
	})
}

func totals(a answers) (text string) {
	for _, score := range a.Ranking.Scores {
		text += fmt.Sprintln(score.Node, score.Total)
	}
	return text
}
