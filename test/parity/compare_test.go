package parity

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"

	"github.com/berth-sched/berth/engine"
)

// verdict is the answer for one node. The zero value means that the pod fits.
type verdict struct {
	rule    string
	code    fwk.Code
	reasons string
}

func (v verdict) String() string {
	if v == (verdict{}) {
		return "fits"
	}
	return fmt.Sprintf("%s, %s: %s", v.rule, v.code, v.reasons)
}

func newVerdict(rule string, code fwk.Code, reasons []string) verdict {
	// Stock lists the extended resources last, in map order.
	if first := slices.IndexFunc(reasons, lacksExtendedResource); first >= 0 {
		reasons = slices.Clone(reasons)
		slices.Sort(reasons[first:])
	}
	return verdict{rule, code, strings.Join(reasons, "; ")}
}

func lacksExtendedResource(reason string) bool {
	name, lacking := strings.CutPrefix(reason, "Insufficient ")
	return lacking && slices.Contains([]corev1.ResourceName{gpu, fpga, hugePages}, corev1.ResourceName(name))
}

func verdictsOf(filtered engine.Filtered) (map[string]verdict, error) {
	codes := map[engine.Code]fwk.Code{
		engine.Unschedulable: fwk.Unschedulable,
		engine.Unresolvable:  fwk.UnschedulableAndUnresolvable,
	}
	verdicts := map[string]verdict{}
	listed := len(filtered.Feasible)
	for _, node := range filtered.Feasible {
		verdicts[node] = verdict{}
	}
	groups := map[verdict]bool{}
	for _, r := range filtered.Rejections {
		v := newVerdict(r.Rule, codes[r.Code], r.Reasons)
		if groups[v] || r.Count != len(r.Nodes) {
			return nil, fmt.Errorf("rejection %+v is repeated or miscounted", r)
		}
		groups[v] = true
		listed += r.Count
		for _, node := range r.Nodes {
			verdicts[node] = v
		}
	}
	if listed != len(verdicts) {
		return nil, fmt.Errorf("a node is listed twice in %+v", filtered)
	}
	return verdicts, nil
}

// allows reports whether stock could give the verdict for the node.
func (c *cycle) allows(node string, got verdict) bool {
	for range 300 {
		want := c.verdict(node)
		if want.rule == "" && want.code != fwk.Success && c.narrowedBy.Has(got.rule) {
			// Stock blames the narrowing plugins together, and Berth one of them.
			want.rule = got.rule
		}
		if want == got || !strings.HasSuffix(want.reasons, driverMissing) {
			return want == got
		}
		// Of several missing drivers, stock names whichever a map yields first.
		c.statuses[node] = c.filterNode(node)
	}
	return false
}

// answersError reports whether Berth refuses a node, by the same rule, where stock abandons the whole cycle.
func answersError(failure *fwk.Status, got verdict) bool {
	if strings.Contains(failure.Message(), notOwner) {
		return got.rule == names.NodeVolumeLimits && strings.Contains(got.reasons, notOwner)
	}
	return got.rule == names.VolumeBinding && strings.Contains(failure.Message(), "could not translate pv")
}

func (c *cycle) verdict(node string) verdict {
	status := c.statuses[node]
	if status == nil {
		return verdict{}
	}
	return newVerdict(status.Plugin(), status.Code(), status.Reasons())
}

// compareWithStock checks Filter, Score and Place against one of stock's cycles.
func (t *trial) compareWithStock(s step, pod *corev1.Pod) error {
	q, err := t.query(s, pod)
	if err != nil {
		return err
	}
	c := t.stock().filter(s.profile, pod)
	t.mostNodes = max(t.mostNodes, len(c.statuses))
	filtered, err := t.engine.Filter(context.Background(), q)
	if err != nil {
		return t.compareFailure(c, q, err)
	}
	whole, err := t.compareVerdicts(c, q, filtered)
	if err != nil {
		return err
	}
	ranking, err := t.engine.Score(context.Background(), q, 0, true)
	if err != nil {
		return err
	}
	if err := t.compareScores(c, filtered.Feasible, ranking); err != nil {
		return err
	}
	top, err := t.engine.Score(context.Background(), q, 2, false)
	if err != nil {
		return err
	}
	if !slices.EqualFunc(top.Scores, ranking.Scores[:min(2, len(ranking.Scores))], func(a, b engine.NodeScore) bool {
		return a.Node == b.Node && a.Total == b.Total
	}) {
		return fmt.Errorf("the best two are %v, but the whole ranking is %v", top.Scores, ranking.Scores)
	}
	placement, err := t.engine.Place(context.Background(), q)
	if err != nil {
		return err
	}
	if whole && len(filtered.Feasible) == 0 {
		t.tally.add(podsRefused)
		for _, got := range []string{filtered.Summary, ranking.Summary, placement.Summary} {
			if want := c.summary(); got != want {
				return fmt.Errorf("the summary differs\nstock: %s\nBerth: %s", want, got)
			}
		}
	}
	t.tally.add(podsCompared)
	return t.comparePlacement(c, ranking, placement)
}

// compareVerdicts reports whether it could compare all of the cluster's nodes, of which there are some.
func (t *trial) compareVerdicts(c *cycle, q engine.Query, filtered engine.Filtered) (whole bool, err error) {
	verdicts, err := verdictsOf(filtered)
	if err != nil {
		return false, err
	}
	nodes := q.Nodes
	if len(nodes) == 0 {
		nodes = slices.Sorted(maps.Keys(c.statuses))
		whole = len(nodes) > 0
	}
	if len(verdicts) != len(nodes) {
		return false, fmt.Errorf("asked about %v, Berth answers for %v", nodes, slices.Sorted(maps.Keys(verdicts)))
	}
	for _, node := range nodes {
		got, answered := verdicts[node]
		switch status := c.statuses[node]; {
		case !answered:
			return false, fmt.Errorf("no verdict for node %s", node)
		case status.Code() == fwk.Error:
			if !answersError(status, got) {
				return false, fmt.Errorf("stock fails on node %s, and Berth's verdict does not follow\nstock: %v\nBerth: %v",
					node, c.verdict(node), got)
			}
			t.tally.add(stockErrors)
			whole = false
		case !c.allows(node, got):
			return false, fmt.Errorf("the verdict for node %s differs\nstock: %v\nBerth: %v", node, c.verdict(node), got)
		default:
			t.tally.add(verdictsCompared)
			t.tally.addRefusal(got)
		}
	}
	return whole, nil
}

func (t *trial) compareScores(c *cycle, feasible []string, ranking engine.Ranking) error {
	if len(ranking.Scores) != len(feasible) {
		return fmt.Errorf("%v are feasible, but the ranking is %v", feasible, ranking.Scores)
	}
	if len(feasible) == 0 {
		return nil
	}
	if !slices.IsSortedFunc(ranking.Scores, func(a, b engine.NodeScore) int { return int(b.Total - a.Total) }) {
		return fmt.Errorf("the ranking is not best first: %v", ranking.Scores)
	}
	scores, bindingPanicked, err := c.score(feasible)
	if err != nil {
		return fmt.Errorf("stock cannot score: %w", err)
	}
	if bindingPanicked {
		t.tally.add(stockPanics)
	}
	berth := map[string]engine.NodeScore{}
	for _, score := range ranking.Scores {
		berth[score.Node] = score
	}
	for _, stock := range scores {
		got := berth[stock.Name]
		want := engine.NodeScore{Node: stock.Name, Total: stock.TotalScore, Rules: map[string]int64{}}
		for _, score := range stock.Scores {
			want.Rules[score.Name] = score.Score
		}
		if bindingPanicked {
			want.Total += got.Rules[names.VolumeBinding] - want.Rules[names.VolumeBinding]
			want.Rules[names.VolumeBinding] = got.Rules[names.VolumeBinding]
		}
		// A rule that skips the pod and one that scores 0 add the same.
		zero := func(_ string, score int64) bool { return score == 0 }
		maps.DeleteFunc(want.Rules, zero)
		maps.DeleteFunc(got.Rules, zero)
		if got.Node != want.Node || got.Total != want.Total || !maps.Equal(got.Rules, want.Rules) {
			return fmt.Errorf("the score of node %s differs\nstock: %v\nBerth: %v", stock.Name, want, got)
		}
		t.tally.add(scoresCompared)
		for name := range want.Rules {
			t.tally.add(scoredBy + name)
		}
	}
	return nil
}

func (t *trial) comparePlacement(c *cycle, ranking engine.Ranking, placement engine.ScheduleResult) error {
	want := ""
	for i, score := range ranking.Scores {
		if i == 0 || score.Node == c.pod.Status.NominatedNodeName {
			want = score.Node
		}
	}
	if placement.Node != want {
		return fmt.Errorf("placed on %q, want %q", placement.Node, want)
	}
	if want == "" {
		return nil
	}
	if got, want := planOf(placement.Volumes), c.volumePlan(want); !maps.Equal(got, want) {
		return fmt.Errorf("the volume plan for node %s differs\nstock: %v\nBerth: %v", placement.Node, want, got)
	}
	if len(placement.Volumes) > 0 {
		t.tally.add(plansCompared)
	}
	return t.compareAllocations(c, placement)
}
