package engine

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/engine/internal/rule"
	"github.com/berth-sched/berth/engine/internal/rules/spread"
	"github.com/berth-sched/berth/engine/internal/rules/volumerestrictions"
	"github.com/berth-sched/berth/internal/kinds"
	"github.com/berth-sched/berth/internal/stockanswers"
)

// Each probe must say what its filter says once the pods have really come and gone.
func TestProbesEqualRealChanges(t *testing.T) {
	// swayed counts, for each rule with a probe, the changes that altered its answer.
	swayed := map[string]int{}
	eachRecordedCluster(t, func(recorded stockanswers.Cluster, e *Engine, profiles map[string]*Profile) {
		trial := probeTrial{t: t, twin: engineWith(recorded.Objects), random: rand.New(rand.NewPCG(recorded.Seed, 0))}
		for _, object := range recorded.Objects {
			if pod, ok := object.(*corev1.Pod); ok && pod.DeletionTimestamp == nil {
				trial.pods = append(trial.pods, pod)
			}
		}
		fullest := slices.MaxFunc(slices.Collect(maps.Values(profiles)), func(a, b *Profile) int {
			return cmp.Or(cmp.Compare(len(a.Filters()), len(b.Filters())), cmp.Compare(a.Name, b.Name))
		})
		for _, stock := range recorded.Cycles {
			trial.query = Query{Pod: NewPendingPod(stock.Pod), Profile: fullest}
			inCycle(t, e, trial.query, func(c *cycle) { trial.run(c, swayed) })
		}
	})
	t.Log(swayed)
	for name, count := range swayed {
		if count == 0 {
			t.Errorf("no change altered the answer of %s", name)
		}
	}
}

type probeTrial struct {
	t *testing.T
	// twin starts as a copy of the probed cluster, and really changes.
	twin   *Engine
	pods   []*corev1.Pod
	query  Query
	random *rand.Rand
}

func (trial *probeTrial) run(c *cycle, swayed map[string]int) {
	nodes := c.Cluster.Names(c.asked)
	probes := map[string]rule.Probe{}
	for _, filter := range c.profile.Filters {
		if prober, ok := filter.(rule.Prober); ok && !countsLikeStock(c, filter) {
			swayed[filter.Name()] += 0
			if probe := prober.NewProbe(&c.Cycle); probe != nil {
				probes[filter.Name()] = probe
			}
		}
	}
	if len(trial.pods) == 0 {
		return
	}
	// The same probes serve several nodes, as they do in a search.
	for range 2 {
		node := c.Cluster.NodeNamed(nodes[trial.random.IntN(len(nodes))])
		for _, probe := range probes {
			probe.Reset(node)
		}
		before := trial.compare(probes, node.Name)
		moved := trial.podsToMove(node.Name)
		// Every pod moves twice, which leaves the twin as it was.
		for _, pod := range slices.Concat(moved, moved) {
			record := NewRecord(pod)
			delta := int32(1)
			if trial.twin.Store().Lookup(kinds.Pod, record.Key()).Exists() {
				delta = -1
				trial.twin.Delete(record)
			} else {
				trial.twin.Put(record)
			}
			for _, probe := range probes {
				probe.Update(record.Pod(), delta)
			}
			for name, status := range trial.compare(probes, node.Name) {
				if status != before[name] {
					swayed[name]++
				}
			}
		}
	}
}

// podsToMove draws some of a node's pods, and new ones for it, in any order.
func (trial *probeTrial) podsToMove(node string) []*corev1.Pod {
	var pods []*corev1.Pod
	for _, pod := range trial.pods {
		if pod.Spec.NodeName == node && len(pods) < 4 && trial.random.IntN(4) > 0 {
			pods = append(pods, pod)
		}
	}
	for i := range 2 {
		pod := trial.pods[trial.random.IntN(len(trial.pods))].DeepCopy()
		pod.Name = fmt.Sprint("added-", i)
		pod.UID = types.UID(pod.Name)
		pod.Spec.NodeName = node
		pods = append(pods, pod)
	}
	trial.random.Shuffle(len(pods), func(i, j int) { pods[i], pods[j] = pods[j], pods[i] })
	return pods
}

// compare checks each probe against its filter on the twin, and returns their answers.
func (trial *probeTrial) compare(probes map[string]rule.Probe, node string) map[string]stockanswers.Status {
	answers := map[string]stockanswers.Status{}
	inCycle(trial.t, trial.twin, trial.query, func(c *cycle) {
		for name, probe := range probes {
			statuses := c.NewStatuses(c.asked)
			c.profile.Rule(name).(rule.Filter).Filter(&c.Cycle, &statuses)
			answers[name] = statusOf(name, statuses.Of(c.Cluster.NodeNamed(node).ID).Status)
			if got := statusOf(name, probe.Status()); got != answers[name] {
				trial.t.Errorf("pod %s on %s: the probe says %+v, the filter %+v", c.Pod.Key, node, got, answers[name])
			}
		}
	})
	return answers
}

// countsLikeStock reports whether the probe follows kube-scheduler where its dry
// runs differ from a fresh count. TestDryRunsEqualRecordedOnes covers those.
func countsLikeStock(c *cycle, filter rule.Filter) bool {
	switch filter.(type) {
	case *spread.Rule:
		return slices.ContainsFunc(c.Pod.Spread, func(k object.SpreadConstraint) bool { return k.Peers.Labels.Empty() })
	case volumerestrictions.Rule:
		return slices.ContainsFunc(c.Pod.PVCs, func(use object.PVCRef) bool {
			claim := c.Cluster.PVC(use.Key)
			return claim != nil && slices.Contains(claim.Spec.AccessModes, corev1.ReadWriteOncePod)
		})
	default:
		return false
	}
}
