// Package resources fits pods' requests into nodes, and ranks nodes by what is left.
package resources

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	configv1 "k8s.io/kube-scheduler/config/v1"

	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/feature"
	"github.com/berth-sched/berth/engine/internal/nodeset"
	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/engine/internal/rule"
	"github.com/berth-sched/berth/internal/kinds"
	"github.com/berth-sched/berth/internal/prose"
)

// Fit is NodeResourcesFit.
type Fit struct {
	ignored, ignoredGroups []string
	accounting             feature.Accounting
	strategy
}

// NewFit configures the rule from NodeResourcesFitArgs.
func NewFit(config rule.Config) (rule.Rule, error) {
	args, err := rule.DecodeArgs[configv1.NodeResourcesFitArgs](config)
	if err != nil {
		return nil, err
	}
	f := &Fit{ignored: args.IgnoredResources, ignoredGroups: args.IgnoredResourceGroups}
	f.accounting = config.Features.Accounting()
	if len(config.ExtenderResources) > 0 {
		f.ignored = config.ExtenderResources // kube-scheduler replaces the list too
	}
	f.strategy, err = newStrategy(args.ScoringStrategy)
	return f, err
}

// Name implements rule.Rule.
func (*Fit) Name() string { return "NodeResourcesFit" }

// Checked returns those of pod's requests that the profile does not ignore.
func (f *Fit) Checked(pod *object.PendingPod) object.Amounts {
	if len(f.ignored)+len(f.ignoredGroups) == 0 {
		return pod.Requests
	}
	return slices.DeleteFunc(slices.Clone(pod.Requests), func(a object.Amount) bool {
		group, _, prefixed := strings.Cut(string(a.Name), "/")
		extended := prefixed && !strings.Contains(string(a.Name), corev1.ResourceDefaultNamespacePrefix)
		return extended && (slices.Contains(f.ignored, string(a.Name)) || slices.Contains(f.ignoredGroups, group))
	})
}

// Filter implements rule.Filter.
func (f *Fit) Filter(c *rule.Cycle, statuses *rule.NodeStatuses) {
	requests := f.Checked(c.Pod)
	key := shortagesKey{f.accounting, requests.String()}
	view := cluster.Derive(c.Cluster, key, c.Cluster.LoadChanges.Now(), func() *shortages {
		return newShortages(c.Cluster, f.accounting, requests)
	})
	statuses.RejectEach(view.causes, view.tooSmall)
}

func reasonFor(name corev1.ResourceName) string {
	if name == corev1.ResourcePods {
		return "Too many pods"
	}
	return "Insufficient " + string(name)
}

type shortagesKey struct {
	accounting feature.Accounting
	requests   string
}

// shortages knows, for one set of requests, which nodes lack each resource.
type shortages struct {
	cluster    *cluster.Cluster
	accounting feature.Accounting
	requests   object.Amounts
	causes     []rule.Cause // one for each request
	tooSmall   nodeset.Set  // would lack something even when empty
}

func newShortages(c *cluster.Cluster, accounting feature.Accounting, requests object.Amounts) *shortages {
	s := &shortages{cluster: c, accounting: accounting, requests: requests, tooSmall: nodeset.New(c.Capacity())}
	for _, request := range requests {
		s.causes = append(s.causes, rule.Cause{Reason: reasonFor(request.Name), Nodes: nodeset.New(c.Capacity())})
	}
	return s
}

func (s *shortages) Bytes() int {
	return 2*s.requests.Bytes() + (len(s.causes)+1)*8*len(s.tooSmall)
}

func (s *shortages) CatchUp(seen cluster.Revision) {
	columns := columnsOf(s.cluster, s.accounting, s.requests)
	for id := range s.cluster.LoadChanges.Since(seen) {
		tooSmall := false
		for i := range s.requests {
			request := &s.requests[i]
			load := columns[i].At(id)
			s.causes[i].Nodes.Put(id, request.Value > load.Free())
			if request.Value > load.Allocatable && request.Name != corev1.ResourcePods {
				tooSmall = true
			}
		}
		s.tooSmall.Put(id, tooSmall)
	}
}

// Hint implements rule.QueueingHinter.
func (f *Fit) Hint(c *cluster.Cluster, e rule.Event) rule.Hint {
	if e.Kind() == kinds.DeviceClass {
		return rule.DeviceClassHint(e)
	}
	if e.Departed() != nil {
		return rule.Always("a pod left its node")
	}
	if was, now := e.Pods(); was != nil && now != nil {
		before, _ := was.UsageUnder(f.accounting)
		after, _ := now.UsageUnder(f.accounting)
		if slices.Equal(before, after) {
			return nil
		}
		return rule.When("a pod shrank", func(pod *object.PendingPod) bool {
			return anyRose(f.Checked(pod), after, before)
		})
	}
	was, now := e.Nodes()
	if now == nil {
		return nil
	}
	var before object.Amounts
	if was != nil {
		before = object.AmountsOf(was.Status.Allocatable)
	}
	after := object.AmountsOf(now.Status.Allocatable)
	if slices.Equal(before, after) {
		return nil
	}
	return rule.When("a node large enough for the pod was added or grew", func(pod *object.PendingPod) bool {
		grew := false
		for _, request := range f.Checked(pod) {
			room := f.roomFor(c, request.Name, after)
			if request.Value > room {
				return false
			}
			grew = grew || room > f.roomFor(c, request.Name, before)
		}
		return grew
	})
}

// SelfHint implements rule.SelfHinter.
func (*Fit) SelfHint(_ *cluster.Cluster, was, now *object.PendingPod) string {
	return prose.If(anyRose(was.Requests, now.Requests, was.Requests), "the pod requests less now")
}

// anyRose reports whether, for any resource of among, to is more than from.
func anyRose(among, from, to object.Amounts) bool {
	return slices.ContainsFunc(among, func(a object.Amount) bool { return to.Of(a.Name) > from.Of(a.Name) })
}
