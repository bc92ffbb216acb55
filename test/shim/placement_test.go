package shim

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"
)

const tunedProfiles = `
percentageOfNodesToScore: 100
profiles:
- schedulerName: default-scheduler
- schedulerName: packing
  plugins:
    score:
      enabled: [{name: NodeResourcesFit, weight: 9}]
      disabled: [{name: NodeResourcesBalancedAllocation}]
  pluginConfig:
  - name: NodeResourcesFit
    args: {scoringStrategy: {type: MostAllocated, resources: [{name: cpu, weight: 3}, {name: memory, weight: 1}]}}
- schedulerName: zoned
  plugins:
    multiPoint:
      enabled: [{name: PodTopologySpread, weight: 7}, {name: NodeAffinity, weight: 1}]
      disabled: [{name: TaintToleration}]
  pluginConfig:
  - name: PodTopologySpread
    args:
      defaultingType: List
      defaultConstraints: [{maxSkew: 1, topologyKey: zone, whenUnsatisfiable: ScheduleAnyway}]
  - name: NodeAffinity
    args:
      addedAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
          nodeSelectorTerms: [{matchExpressions: [{key: zone, operator: NotIn, values: [z0]}]}]
- schedulerName: bare
  plugins:
    filter: {disabled: [{name: '*'}], enabled: [{name: NodeResourcesFit}]}
    score: {disabled: [{name: '*'}], enabled: [{name: NodeResourcesBalancedAllocation, weight: 2}, {name: NodeResourcesFit}]}
`

// tieless sets aside the pods for which stock would pick among equals at random.
type tieless struct {
	framework.Framework
	tied map[string]bool
}

func (f tieless) RunScorePlugins(ctx context.Context, state fwk.CycleState, pod *corev1.Pod, nodes []fwk.NodeInfo) ([]fwk.NodePluginScores, *fwk.Status) {
	scores, status := f.Framework.RunScorePlugins(ctx, state, pod, nodes)
	ranked := slices.SortedFunc(slices.Values(scores), func(a, b fwk.NodePluginScores) int { return int(b.TotalScore - a.TotalScore) })
	if len(ranked) > 1 && ranked[0].TotalScore == ranked[1].TotalScore {
		f.tied[pod.Name] = true
		return nil, fwk.AsStatus(errSetAside)
	}
	return scores, status
}

func TestTunedProfilesPlaceAsStock(t *testing.T) {
	const seed, podCount = 1, 60
	dice := rand.New(rand.NewPCG(seed, 0))
	var workload []*corev1.Pod
	for i := range podCount {
		// Falling priorities fix the order of the queue.
		p := pod(fmt.Sprint("pod-", i), fmt.Sprint(100+dice.IntN(1500), "m"), priority(int32(podCount-i)), app(fmt.Sprint("app-", dice.IntN(2))),
			wanting(corev1.ResourceMemory, fmt.Sprint(100+dice.IntN(3000), "Mi")), profiled([]string{"default-scheduler", "packing", "zoned", "bare"}[i%4]))
		if dice.IntN(3) == 0 {
			p.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{PreferredDuringSchedulingIgnoredDuringExecution: []corev1.PreferredSchedulingTerm{{
				Weight:     10,
				Preference: corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{{Key: "zone", Operator: corev1.NodeSelectorOpIn, Values: []string{"z1"}}}},
			}}}}
		}
		workload = append(workload, p)
	}
	build := func(t *testing.T) {
		given(t, service("app-0"))
		for i := range 9 {
			n := offering(offering(node(fmt.Sprint("node-", i), "zone", fmt.Sprint("z", i%3)), corev1.ResourceCPU, fmt.Sprint(6+3*i)), corev1.ResourceMemory, fmt.Sprint(60-5*i, "Gi"))
			if i == 7 {
				n.Spec.Taints = []corev1.Taint{{Key: "reserved", Effect: corev1.TaintEffectNoSchedule}}
			}
			create(t, n)
		}
		for _, p := range workload {
			create(t, p)
		}
	}
	placements := func(t *testing.T) map[string]string {
		nodes := map[string]string{}
		for _, p := range workload {
			nodes[p.Name] = awaitBound(t, p.Name)
		}
		return nodes
	}

	var want map[string]string
	t.Run("stock", func(t *testing.T) {
		build(t)
		r, tied := prepare(t, setup{stock: true, config: tunedProfiles}), map[string]bool{}
		for name, profile := range r.Profiles {
			r.Profiles[name] = tieless{profile, tied}
		}
		r.honourSetAside()
		for range workload {
			r.ScheduleOne(r.ctx)
		}
		if workload = slices.DeleteFunc(workload, func(p *corev1.Pod) bool { return tied[p.Name] }); len(workload) < podCount/2 {
			t.Fatalf("With seed %d only %d pods have no tie", seed, len(workload))
		}
		want = placements(t)
	})
	withEitherDecider(t, func(t *testing.T, s setup, decider string) {
		build(t)
		s.config = tunedProfiles
		r := start(t, s)
		if diff := cmp.Diff(want, placements(t)); diff != "" {
			t.Errorf("With seed %d the placements differ (-stock +shim):\n%s", seed, diff)
		}
		r.wantDeciders(decider)
	})
}
