package parity

import (
	"flag"
	"maps"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	schedulerutil "k8s.io/kubernetes/pkg/scheduler/util"

	"github.com/berth-sched/berth/internal/kinds"
	"github.com/berth-sched/berth/internal/stockanswers"
)

var recordFlag = flag.String("parity.record", "", "record stock's answers in this file, for the engine's own tests")

// The recording holds the first small clusters, and any later one that shows something new.
const (
	recordedSeeds    = 800
	recordedClusters = 90
	recordedNodes    = 16
	// One seed in so many has devices.
	deviceSeeds = 7
)

func TestRecordStocksAnswers(t *testing.T) {
	if *recordFlag == "" {
		t.Skip("run `make record` to record stock's answers")
	}
	var clusters []stockanswers.Cluster
	seen := sets.New[string]()
	for seed := uint64(1); seed <= recordedSeeds; seed++ {
		cluster := stockanswers.Cluster{Seed: seed}
		shown := tally{}
		_, report := runTrial(t.Context(), seed, func(t *trial, g *generator) error { return t.record(g, &cluster, shown) })
		if report != "" {
			t.Fatal(report)
		}
		if len(cluster.Cycles) > 0 && (len(clusters) < recordedClusters || !seen.IsSuperset(sets.KeySet(shown))) {
			clusters = append(clusters, cluster)
			seen = seen.Union(sets.KeySet(shown))
		}
	}
	if err := stockanswers.Write(*recordFlag, clusters); err != nil {
		t.Fatal(err)
	}
	t.Logf("recorded %d clusters, which show:\n%s", len(clusters), strings.Join(sets.List(seen), "\n"))
}

// record draws a cluster, and asks stock alone about its waiting pods.
func (t *trial) record(g *generator, cluster *stockanswers.Cluster, shown tally) error {
	if g.nodes > recordedNodes {
		return nil
	}
	families := g.families()
	if cluster.Seed%deviceSeeds == 0 {
		families = g.deviceFamilies()
	}
	if err := g.population(families, t.do); err != nil {
		return err
	}
	cluster.Config = t.config
	cluster.Objects = t.world.objects
	for _, pod := range append(t.world.waiting(), g.passingPod()) {
		profile := pick(g.dice, stockProfiles...)
		if recorded, ok := t.stock().filter(profile, pod).record(g, shown); ok {
			recorded.Profile = profile
			cluster.Cycles = append(cluster.Cycles, recorded)
		}
	}
	return nil
}

// record reports false if stock has no one answer for the pod.
func (c *cycle) record(g *generator, shown tally) (stockanswers.Cycle, bool) {
	recorded := stockanswers.Cycle{Pod: c.pod, Statuses: map[string]stockanswers.Status{}}
	nodes := slices.Sorted(maps.Keys(c.statuses))
	var feasible []string
	for _, node := range nodes {
		status, ok := c.recordStatus(c.statuses[node], func() *fwk.Status { return c.filterNode(node) })
		if !ok {
			return recorded, false
		}
		recorded.Statuses[node] = status
		if c.statuses[node] == nil {
			feasible = append(feasible, node)
		}
	}

	if len(feasible) > 0 {
		scores, bindingPanicked, err := c.score(feasible)
		if err != nil || bindingPanicked {
			return recorded, false
		}
		recorded.Scores = map[string]map[string]int64{}
		for _, node := range scores {
			recorded.Scores[node.Name] = map[string]int64{}
			for _, score := range node.Scores {
				if score.Score != 0 {
					recorded.Scores[node.Name][score.Name] = score.Score
					shown.add(scoredBy + score.Name)
				}
			}
		}
	} else if len(nodes) > 0 {
		recorded.Summary = c.summary()
	}

	for _, node := range nodes {
		shown.addRefusal(c.verdict(node))
		if recorded.Statuses[node].Unresolvable {
			continue
		}
		run, ok := c.recordDryRun(g, node)
		if !ok {
			continue
		}
		recorded.DryRuns = append(recorded.DryRuns, run)
		for _, status := range run.Statuses {
			if status != run.Statuses[0] {
				firstReason, _, _ := strings.Cut(status.Reasons, ";")
				shown.add("a pod's return was " + refusal(status.Rule, firstReason))
			}
		}
	}
	return recorded, len(nodes) > 0
}

// recordStatus reports false for an error, and for a status that differs when stock is asked again.
func (c *cycle) recordStatus(status *fwk.Status, again func() *fwk.Status) (stockanswers.Status, bool) {
	if status.IsSuccess() {
		return stockanswers.Status{}, true
	}
	// Of several missing drivers, stock names whichever a map yields first.
	for i := 0; i < 300 && strings.HasSuffix(status.Message(), driverMissing); i++ {
		if again().Message() != status.Message() {
			return stockanswers.Status{}, false
		}
	}
	v := newVerdict(status.Plugin(), status.Code(), status.Reasons())
	if v.rule == "" && len(c.narrowedBy) > 0 {
		// Stock blames the narrowing plugins together, and Berth the first by name.
		v.rule = sets.List(c.narrowedBy)[0]
	}
	unresolvable := v.code == fwk.UnschedulableAndUnresolvable
	return stockanswers.Status{Rule: v.rule, Unresolvable: unresolvable, Reasons: v.reasons}, status.IsRejected()
}

// recordDryRun removes most of a node's pods and puts them back, with the calls that preemption makes.
func (c *cycle) recordDryRun(g *generator, name string) (stockanswers.DryRun, bool) {
	run := stockanswers.DryRun{Node: name}
	node := must(c.snapshot.Get(name)).Snapshot()
	state := c.state.Clone()
	if sharesHostPort(node) {
		return run, false
	}
	var removed []fwk.PodInfo
	for _, pod := range slices.Clone(node.GetPods()) {
		if !g.chance(0.8) || !c.holdsAsWritten(pod.GetPod()) {
			continue
		}
		err := node.RemovePod(klog.Background(), pod.GetPod())
		if err != nil || !c.profile.RunPreFilterExtensionRemovePod(c.ctx, state, c.pod, pod, node).IsSuccess() {
			return run, false
		}
		removed = append(removed, pod)
		run.Pods = append(run.Pods, kinds.KeyOf(pod.GetPod()))
	}

	filter := func() *fwk.Status { return c.profile.RunFilterPluginsWithNominatedPods(c.ctx, state, c.pod, node) }
	note := func() bool {
		status, ok := c.recordStatus(filter(), filter)
		run.Statuses = append(run.Statuses, status)
		return ok
	}
	if len(removed) == 0 || !note() {
		return run, false
	}
	for _, pod := range removed {
		node.AddPodInfo(pod)
		if !c.profile.RunPreFilterExtensionAddPod(c.ctx, state, c.pod, pod, node).IsSuccess() || !note() {
			return run, false
		}
	}
	return run, true
}

// sharesHostPort reports whether a port is open twice on node. Stock takes such a
// port for free once either pod has gone, and Berth only after both.
func sharesHostPort(node fwk.NodeInfo) bool {
	ports := 0
	for _, pod := range node.GetPods() {
		ports += len(schedulerutil.GetHostPorts(pod.GetPod()))
	}
	return ports > node.GetUsedPorts().Len()
}

// holdsAsWritten reports whether pod is the cluster's own object, and not a copy made by asIfOwner.
func (o *oracle) holdsAsWritten(pod *corev1.Pod) bool {
	stored, _, _ := o.stores[kinds.Pod].Get(pod)
	return stored == pod
}
