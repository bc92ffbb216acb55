// Package serviceaffinity keeps a Service's pods together by some node labels,
// and spreads them by others. kube-scheduler no longer has this rule.
package serviceaffinity

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metav1validation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/engine/internal/rule"
	"github.com/berth-sched/berth/engine/internal/selector"
	"github.com/berth-sched/berth/internal/kinds"
	"github.com/berth-sched/berth/internal/prose"
)

// Args configures the rule.
type Args struct {
	metav1.TypeMeta `json:",inline"`
	// AffinityLabels are node labels whose values a Service's pods must share.
	AffinityLabels []string `json:"affinityLabels"`
	// AntiAffinityLabelsPreference are node labels to spread a Service's pods over.
	AntiAffinityLabelsPreference []string `json:"antiAffinityLabelsPreference"`
}

// Rule is ServiceAffinity.
type Rule struct{ args Args }

// New configures the rule from Args.
func New(config rule.Config) (rule.Rule, error) {
	args, err := rule.DecodeArgs[Args](config)
	if err != nil {
		return nil, err
	}
	errs := append(validateKeys(args.AffinityLabels, field.NewPath("affinityLabels")),
		validateKeys(args.AntiAffinityLabelsPreference, field.NewPath("antiAffinityLabelsPreference"))...)
	return &Rule{args}, errs.ToAggregate()
}

// validateKeys refuses a key that no node can have, which would silently constrain nothing.
func validateKeys(keys []string, path *field.Path) (errs field.ErrorList) {
	for i, key := range keys {
		errs = append(errs, metav1validation.ValidateLabelName(key, path.Index(i))...)
	}
	return errs
}

// Name implements rule.Rule.
func (*Rule) Name() string { return "ServiceAffinity" }

var labelsDiffer = rule.NewStatus(rule.Unschedulable, "node(s) didn't match service affinity")

// Filter implements rule.Filter.
func (r *Rule) Filter(c *rule.Cycle, statuses *rule.NodeStatuses) {
	wanted, _ := r.Wanted(c.Cluster, c.Pod)
	for key, value := range wanted {
		statuses.Keep(c.Expand(c.Cluster.WithLabel(key, value)), labelsDiffer.Code, labelsDiffer.Reasons...)
	}
}

// Wanted returns the labels that pod's node must have, and the peer whose node
// gave those that the pod's nodeSelector does not.
func (r *Rule) Wanted(c *cluster.Cluster, pod *object.PendingPod) (wanted labels.Set, peer *object.Pod) {
	if r.followsPeers(c, pod) {
		peer = oldestPeer(c, pod, "")
	}
	if peer == nil {
		return r.wanted(pod, nil), nil
	}
	return r.wanted(pod, c.NodeNamed(peer.NodeName).Labels), peer
}

// wanted takes each affinity label from pod's nodeSelector, or else from the labels of a peer's node.
func (r *Rule) wanted(pod *object.PendingPod, anchor labels.Set) labels.Set {
	wanted := labels.Set{}
	for _, source := range []labels.Set{anchor, pod.Object.Spec.NodeSelector} {
		for _, key := range r.args.AffinityLabels {
			if value, ok := source[key]; ok {
				wanted[key] = value
			}
		}
	}
	return wanted
}

// followsPeers reports whether pod is in a Service, and its nodeSelector leaves an affinity label open.
func (r *Rule) followsPeers(c *cluster.Cluster, pod *object.PendingPod) bool {
	return len(r.wanted(pod, nil)) < len(r.args.AffinityLabels) && len(c.ServicesOf(pod.Pod)) > 0
}

func peersOf(namespace string, set labels.Set, live bool) cluster.PodQuery {
	sel := selector.InNamespace(namespace, labels.SelectorFromValidatedSet(set))
	return cluster.PodQuery{Selectors: []*selector.Pod{sel}, SkipTerminating: live}
}

// oldestPeer returns the oldest placed pod that has all of pod's labels and is not on exceptNode, or nil.
func oldestPeer(c *cluster.Cluster, pod *object.PendingPod, exceptNode string) (oldest *object.Pod) {
	for peer := range c.MatchingPods(peersOf(pod.Namespace, pod.Labels, false)) {
		if peer.NodeName != exceptNode && (oldest == nil || isOlder(peer, oldest)) {
			oldest = peer
		}
	}
	return oldest
}

func isOlder(a, b *object.Pod) bool {
	return cmp.Or(cmp.Compare(a.Created, b.Created), cmp.Compare(a.Name, b.Name), cmp.Compare(a.UID, b.UID)) < 0
}

// Score implements rule.Scorer: the fewer of the Service's pods share a node's
// label values, the better.
func (r *Rule) Score(c *rule.Cycle) rule.Scores {
	keys := r.args.AntiAffinityLabelsPreference
	if len(keys) == 0 {
		return rule.Scores{}
	}
	onNode := c.Int32s()
	var all int32
	if services := c.Cluster.ServicesOf(c.Pod.Pod); len(services) > 0 {
		for id, count := range c.Cluster.PodCounts(peersOf(c.Pod.Namespace, services[0].Spec.Selector, true)).All() {
			if c.Feasible.Has(id) {
				onNode[id] = count
				all += count
			}
		}
	}

	// Shares are summed as whole pods, so that only the mean is truncated.
	whole := int64(max(all, 1))
	elsewhere := c.Int64s()
	for _, key := range keys {
		domains := c.Cluster.Topology(key).Domain
		inDomain := c.Int32s()
		for id := range c.Feasible.All() {
			if domains[id] != cluster.NoDomain {
				inDomain[domains[id]] += onNode[id]
			}
		}
		for id := range c.Feasible.All() {
			if domains[id] != cluster.NoDomain {
				elsewhere[id] += whole - int64(inDomain[domains[id]])
			}
		}
	}
	return c.Normalize(c.Feasible, elsewhere, func(value, _, _ int64) int64 {
		return rule.MaxScore * value / (whole * int64(len(keys)))
	})
}

// Hint implements rule.QueueingHinter.
func (r *Rule) Hint(c *cluster.Cluster, e rule.Event) rule.Hint {
	isPeer := func(other *object.Pod, pod *object.PendingPod) bool {
		return other != nil && other.NodeName != "" && other.Namespace == pod.Namespace &&
			labels.ValidatedSetSelector(pod.Labels).Matches(other.Labels)
	}
	switch e.Kind() {
	case kinds.Pod:
		was, now := e.Pods()
		return rule.When("a peer came or went", func(pod *object.PendingPod) bool {
			before, after := isPeer(was, pod), isPeer(now, pod)
			return before != after || before && !rule.SamePlace(was, now)
		})
	case kinds.Service:
		was, now := rule.Objects[*corev1.Service](e)
		return rule.When("a Service no longer selects the pod", func(pod *object.PendingPod) bool {
			return cluster.ServiceSelects(was, pod.Pod) && !cluster.ServiceSelects(now, pod.Pod)
		})
	case kinds.Node:
		was, now := e.Nodes()
		if now == nil {
			vanished := e.Vanished(c)
			return rule.When("a peer's node left", func(pod *object.PendingPod) bool {
				return slices.ContainsFunc(vanished, func(other *object.Pod) bool { return isPeer(other, pod) })
			})
		}
		if was != nil && slices.ContainsFunc(r.args.AffinityLabels, func(key string) bool {
			return labels.Set(was.Labels).Has(key) != labels.Set(now.Labels).Has(key) || was.Labels[key] != now.Labels[key]
		}) {
			return rule.Always("a node's affinity labels changed")
		}
		return rule.NodeAdded(e)
	default:
		return nil
	}
}

// SelfHint implements rule.SelfHinter.
func (*Rule) SelfHint(_ *cluster.Cluster, was, now *object.PendingPod) string {
	same := maps.Equal(was.Labels, now.Labels) && maps.Equal(was.Object.Spec.NodeSelector, now.Object.Spec.NodeSelector)
	return prose.If(!same, "the pod's labels or node selector changed")
}
