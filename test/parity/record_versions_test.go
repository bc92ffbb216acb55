package parity

import (
	"context"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	configv1 "k8s.io/kube-scheduler/config/v1"

	"github.com/berth-sched/berth/engine"
	"github.com/berth-sched/berth/internal/stockanswers"
)

// The recording of another version, or of other gates, is small. It holds the first few
// clusters, and for each switch some more in which that decides an answer.
const (
	searchedSeeds     = 400
	firstClusters     = 8
	clustersPerSwitch = 2
)

func TestRecordDifferences(t *testing.T) {
	if *recordFlag == "" {
		t.Skip("run `make record-versions` to record stock's answers")
	}
	var clusters []stockanswers.Cluster
	found := tally{}
	for seed := uint64(1); seed <= searchedSeeds; seed++ {
		if seed%deviceSeeds == 0 {
			continue // an older oracle does not allocate devices
		}
		if len(clusters) >= firstClusters && len(decidingSwitches(drawnCluster(seed), found)) == 0 {
			continue
		}
		cluster := stockanswers.Cluster{Seed: seed, Version: matched.Version, Gates: setGates}
		_, report := runTrial(t.Context(), seed, func(t *trial, g *generator) error { return t.record(g, &cluster, tally{}) })
		if report != "" {
			t.Fatal(report)
		}
		deciding := decidingSwitches(cluster, found)
		if len(cluster.Cycles) > 0 && (len(clusters) < firstClusters || len(deciding) > 0) {
			clusters = append(clusters, cluster)
		}
		for _, name := range deciding {
			found.add(name)
		}
	}
	if err := stockanswers.Write(*recordFlag, clusters); err != nil {
		t.Fatal(err)
	}
	t.Logf("recorded %d clusters, in which these switches decide:%s", len(clusters), found)
}

// drawnCluster is what a trial of seed would record, without stock's answers, which take far longer.
func drawnCluster(seed uint64) (cluster stockanswers.Cluster) {
	g := newGenerator(seed, &world{})
	cluster.Config = acceptable(g.configuration())
	if g.nodes > recordedNodes {
		return cluster
	}
	_ = g.population(g.families(), func(s step) error { // it fails only if this does
		g.world.stamp(s.object)
		g.world.put(s.object)
		return nil
	})
	cluster.Objects = g.world.objects
	for _, pod := range append(g.world.waiting(), g.passingPod()) {
		cluster.Cycles = append(cluster.Cycles, stockanswers.Cycle{Pod: pod, Profile: stockProfiles[0]})
	}
	return cluster
}

// decidingSwitches names those that change the engine's answers in cluster, and that found has too few of.
func decidingSwitches(cluster stockanswers.Cluster, found tally) (deciding []string) {
	if len(cluster.Cycles) == 0 {
		return nil
	}
	e := engine.New()
	for _, object := range cluster.Objects {
		e.Put(engine.NewRecord(object))
	}
	cfg := configuration(cluster.Config.Profiles[:len(stockProfiles)]...)
	want := outcomes(e, cfg, matched, cluster.Cycles)
	for name, without := range stockanswers.WithoutEachSwitch(matched, *engine.DefaultProfile().Features()) {
		if found[name] >= clustersPerSwitch || strings.HasPrefix(name, "DRA") {
			continue
		}
		if got := outcomes(e, cfg, without, cluster.Cycles); got != nil && !slices.EqualFunc(got, want, outcome.equal) {
			deciding = append(deciding, name)
		}
	}
	return deciding
}

// outcome is what a recording holds of the answer for one pod.
type outcome struct {
	rejections []engine.Rejection
	totals     map[string]int64
}

func (o outcome) equal(other outcome) bool {
	return maps.Equal(o.totals, other.totals) && reflect.DeepEqual(o.rejections, other.rejections)
}

// outcomes returns nil if cfg is not valid with features.
func outcomes(
	e *engine.Engine, cfg *configv1.KubeSchedulerConfiguration, features engine.Features, cycles []stockanswers.Cycle,
) (all []outcome) {
	profiles, err := engine.NewProfiles(cfg, engine.ProfileOptions{Features: features})
	if err != nil {
		return nil
	}
	for _, c := range cycles {
		q := engine.Query{Pod: engine.NewPendingPod(c.Pod), Profile: profiles[c.Profile]}
		// A pod that is not modelled has the same outcome under all features.
		filtered, _ := e.Filter(context.Background(), q)
		ranking, _ := e.Score(context.Background(), q, 0, false)
		o := outcome{filtered.Rejections, map[string]int64{}}
		for _, score := range ranking.Scores {
			o.totals[score.Node] = score.Total
		}
		all = append(all, o)
	}
	return all
}
