package resources

import (
	"errors"
	"fmt"
	"math"

	corev1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"
	configv1 "k8s.io/kube-scheduler/config/v1"

	"github.com/berth-sched/berth/engine/internal/nodeset"
	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/engine/internal/rule"
)

// strategy is how NodeResourcesFit scores.
type strategy struct {
	resources []configv1.ResourceSpec
	kind      configv1.ScoringStrategyType
	curve     *rule.Curve // for RequestedToCapacityRatio
}

func newStrategy(config *configv1.ScoringStrategy) (s strategy, err error) {
	if config == nil {
		config = &configv1.ScoringStrategy{Type: configv1.LeastAllocated}
	}
	s.kind = config.Type
	s.resources, err = scoredResources(config.Resources, 100)
	if err != nil {
		return s, fmt.Errorf("scoringStrategy.%w", err)
	}
	switch ratio := config.RequestedToCapacityRatio; {
	case (ratio != nil) != (s.kind == configv1.RequestedToCapacityRatio):
		err = errors.New("scoringStrategy.requestedToCapacityRatio: " +
			"goes with the type RequestedToCapacityRatio, and only with it")
	case ratio != nil:
		s.curve, err = rule.NewCurve(ratio.Shape)
	case s.kind != configv1.LeastAllocated && s.kind != configv1.MostAllocated:
		err = fmt.Errorf("scoringStrategy.type: unknown strategy %q", s.kind)
	}
	return s, err
}

// scoredResources applies the defaults to a configured list, and checks it.
func scoredResources(specs []configv1.ResourceSpec, maxWeight int64) ([]configv1.ResourceSpec, error) {
	if len(specs) == 0 {
		specs = []configv1.ResourceSpec{{Name: string(corev1.ResourceCPU)}, {Name: string(corev1.ResourceMemory)}}
	}
	for i := range specs {
		if specs[i].Weight < 0 || specs[i].Weight > maxWeight {
			return nil, fmt.Errorf("resources[%d].weight: must be from 1 to %d", i, maxWeight)
		}
		specs[i].Weight = max(specs[i].Weight, 1)
	}
	return specs, nil
}

// Score implements rule.Scorer.
func (f *Fit) Score(c *rule.Cycle) rule.Scores {
	requests := c.Pod.Requests
	if !object.RequestsInFull(c.Pod.Object) {
		// kube-scheduler leaves pod-level requests out of this score.
		requests = object.AmountsOf(resourcehelper.PodRequests(c.Pod.Object, resourcehelper.PodResourcesOptions{
			SkipPodLevelResources: true, NonMissingContainerRequests: object.NonZeroRequests,
		}))
	}
	return scoreNodes(c, f, f.resources, requests)
}

func (s *strategy) rate(loads []load, id nodeset.ID) int64 {
	var sum, weights int64
	for i := range loads {
		l := &loads[i]
		node := l.At(id)
		capacity := node.Allocatable
		if capacity == 0 {
			continue
		}
		used := min(node.NonZeroRequested+l.request, capacity)
		var score int64
		switch {
		case s.curve != nil:
			score = s.curve.At(used, capacity)
			if score == 0 {
				continue
			}
		case s.kind == configv1.MostAllocated:
			score = used * rule.MaxScore / capacity
		default:
			score = (capacity - used) * rule.MaxScore / capacity
		}
		sum += score * l.weight
		weights += l.weight
	}
	switch {
	case weights == 0:
		return 0
	case s.curve != nil:
		return int64(math.Round(float64(sum) / float64(weights)))
	}
	return sum / weights
}
