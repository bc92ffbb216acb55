// Package rule says what a scheduling rule is, and holds what rules share.
package rule

import (
	"errors"

	"k8s.io/utils/clock"
	sigsjson "sigs.k8s.io/json"

	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/feature"
	"github.com/berth-sched/berth/engine/internal/object"
)

// Rule is a configured rule. It implements any of this package's interfaces
// that embed Rule, and holds no state of its own.
type Rule interface {
	// Name is the name of the kube-scheduler plugin that the rule stands for.
	Name() string
}

// PreFilter is a rule that can judge a pod before looking at nodes.
type PreFilter interface {
	Rule
	// PreFilter may reject the whole pod for good, or name the only nodes
	// worth trying. Nil names mean all nodes.
	PreFilter(c *Cycle) (names []string, reason string)
}

// Filter is a rule that rejects nodes.
type Filter interface {
	Rule
	// Filter rejects those of statuses.Open that cannot take the pod.
	Filter(c *Cycle, statuses *NodeStatuses)
}

// Scorer is a rule that ranks feasible nodes.
type Scorer interface {
	Rule
	// Score rates c.Feasible, which is not empty.
	Score(c *Cycle) Scores
}

// SelectorReader is a rule that cannot judge a pod if one field has a selector that does not parse.
type SelectorReader interface {
	Rule
	SelectorField() object.SelectorField
}

// VolumePlanner is a filter that chooses volumes for the pod's unbound claims.
type VolumePlanner interface {
	Filter
	// Plan says what to do about those claims on a node that the filter accepts.
	Plan(c *Cycle, node *cluster.Node) []cluster.ClaimPlan
}

// DeviceAllocator is a filter that chooses devices for the pod's ResourceClaims.
type DeviceAllocator interface {
	Filter
	// Allocate says which on a node that the filter accepts.
	Allocate(c *Cycle, node *cluster.Node) []cluster.DeviceAllocation
}

// QueueingHinter is a filter that knows which events can lift its rejections. It must not
// miss one. Since a pod may have been rejected by this rule alone, that includes
// a new node that the rule could accept.
type QueueingHinter interface {
	Rule
	// Hint prepares for one event. It returns nil if no pod can gain from it.
	Hint(c *cluster.Cluster, e Event) Hint
}

// SelfHinter is a filter whose rejection a change to the pod itself can lift.
type SelfHinter interface {
	Rule
	// SelfHint says why the change is worth another try, or "" if it is not.
	SelfHint(c *cluster.Cluster, was, now *object.PendingPod) string
}

// Config is what a profile tells a rule.
type Config struct {
	// Args is the rule's pluginConfig entry as JSON, if it has one.
	Args []byte
	// Filters reports whether the profile filters with the named rule.
	Filters func(name string) bool
	// ExtenderResources are left to extenders by their ignoredByScheduler.
	ExtenderResources []string
	// MaxPDVolumes is the value of KUBE_MAX_PD_VOLS, or zero.
	MaxPDVolumes int
	// Clock may be nil, and then nothing times out.
	Clock clock.PassiveClock
	// Features are for hints. In a cycle, Cycle.Features are the same.
	Features *feature.Features
}

// DecodeArgs reads a rule's arguments strictly. Without any, it gives the zero T.
func DecodeArgs[T any](config Config) (args T, err error) {
	if len(config.Args) == 0 {
		return args, nil
	}
	strict, err := sigsjson.UnmarshalStrict(config.Args, &args)
	return args, errors.Join(append(strict, err)...)
}
