// Package images prefers nodes that already hold a pod's images.
package images

import (
	"strings"

	"github.com/berth-sched/berth/engine/internal/rule"
)

// Below the floor, holding images earns nothing; the ceiling counts per image.
const floor, ceiling = 23 << 20, 1000 << 20

// Rule is ImageLocality.
type Rule struct{}

// Name implements rule.Rule.
func (Rule) Name() string { return "ImageLocality" }

// Score implements rule.Scorer. An image counts for less the fewer nodes hold
// it, or the first node to pull it would draw every pod.
func (Rule) Score(c *rule.Cycle) rule.Scores {
	var held []int64
	var images int64
	count := func(name string) {
		if strings.LastIndexByte(name, ':') <= strings.LastIndexByte(name, '/') {
			name += ":latest"
		}
		image := c.Cluster.Image(name)
		if image == nil {
			return
		}
		if held == nil {
			held = c.Int64s()
		}
		share := float64(image.Nodes.Len()) / float64(c.Cluster.Nodes().Len())
		worth := int64(float64(image.Size()) * share)
		for id := range image.Nodes.All() {
			held[id] += worth
		}
	}
	for container := range c.Pod.Containers() {
		images++
		count(container.Image)
	}
	for i := range c.Pod.Object.Spec.Volumes {
		source := c.Pod.Object.Spec.Volumes[i].Image
		if source == nil || !c.Features.ImageVolumesScore {
			continue
		}
		if c.Features.ImageVolumesRaiseThreshold {
			images++
		}
		count(source.Reference)
	}
	if held == nil {
		return rule.Uniform(0)
	}
	return c.Normalize(c.Feasible, held, func(bytes, _, _ int64) int64 {
		return rule.MaxScore * (min(max(bytes, floor), ceiling*images) - floor) / (ceiling*images - floor)
	})
}
