package resources

import (
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	configv1 "k8s.io/kube-scheduler/config/v1"

	"github.com/berth-sched/berth/engine/internal/nodeset"
	"github.com/berth-sched/berth/engine/internal/rule"
)

// Balance is NodeResourcesBalancedAllocation.
type Balance struct {
	resources    []configv1.ResourceSpec
	scoresChange bool
}

// NewBalance configures the rule from NodeResourcesBalancedAllocationArgs.
func NewBalance(config rule.Config) (rule.Rule, error) {
	args, err := rule.DecodeArgs[configv1.NodeResourcesBalancedAllocationArgs](config)
	if err != nil {
		return nil, err
	}
	resources, err := scoredResources(args.Resources, 1)
	return &Balance{resources, config.Features.BalanceScoresChange}, err
}

// Name implements rule.Rule.
func (*Balance) Name() string { return "NodeResourcesBalancedAllocation" }

// Score implements rule.Scorer: the more the pod evens out a node's use of its
// resources, the better.
func (b *Balance) Score(c *rule.Cycle) rule.Scores {
	if !slices.ContainsFunc(b.resources, func(spec configv1.ResourceSpec) bool {
		name := corev1.ResourceName(spec.Name)
		return name != corev1.ResourcePods && c.Pod.Usage.Of(name) != 0
	}) {
		return rule.Scores{}
	}
	return scoreNodes(c, b, b.resources, c.Pod.Usage)
}

func (b *Balance) rate(loads []load, id nodeset.ID) int64 {
	before, after := make([]float64, 0, 4), make([]float64, 0, 4)
	for i := range loads {
		if node := loads[i].At(id); node.Allocatable != 0 {
			capacity := float64(node.Allocatable)
			before = append(before, float64(min(node.Requested, node.Allocatable))/capacity)
			after = append(after, float64(min(node.Requested+loads[i].request, node.Allocatable))/capacity)
		}
	}
	if !b.scoresChange {
		return evenness(after)
	}
	const half = rule.MaxScore / 2
	return half + (half+evenness(after)-evenness(before))/2
}

// evenness is MaxScore less the standard deviation of shares, in percent. The
// order of the operations is kube-scheduler's, since it decides the rounding.
func evenness(shares []float64) int64 {
	var deviation float64
	switch n := float64(len(shares)); {
	case n == 2:
		deviation = math.Abs((shares[0] - shares[1]) / 2)
	case n > 2:
		var sum, squares float64
		for _, share := range shares {
			sum += share
		}
		for _, share := range shares {
			squares += (share - sum/n) * (share - sum/n)
		}
		deviation = math.Sqrt(squares / n)
	}
	return int64((1 - deviation) * rule.MaxScore)
}
