package engine

import (
	"fmt"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/engine/internal/rule"
	"github.com/berth-sched/berth/engine/internal/selector"
	"github.com/berth-sched/berth/internal/kinds"
)

// sampledOldPods is how many old pods are tried one by one, to see whether it matters which goes first.
const sampledOldPods = 5

// rollout is a workload that surges: it starts the pod before it stops one of an older revision.
type rollout struct {
	workload Ref
	// stored is nil if the workload is not known.
	stored kinds.Object
	// old has the running pods of other revisions, by name.
	old []*object.Pod
	// starting has the pods of the pod's revision that have a node, and are not ready.
	starting []*object.Pod
}

// rolloutOf has no old pods unless the pod belongs to the newest revision of such a workload.
// It also looks at those that miss blames, whose labels may be unlike the pod's.
func (c *cycle) rolloutOf(miss Miss) rollout {
	r := rollout{workload: rule.WorkloadOf(c.Cluster, c.Pod.Pod)}
	r.stored = c.Cluster.Lookup(r.workload.Kind, r.workload.Key).Object()
	key := rule.RevisionLabel(c.Pod.Pod)
	if key == "" || !slices.Contains([]kinds.Kind{kinds.Deployment, kinds.DaemonSet, "Rollout"}, r.workload.Kind) {
		return r
	}
	deployment, _ := r.stored.(*appsv1.Deployment)
	if deployment != nil &&
		(deployment.Spec.Paused || deployment.Spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType) {
		return r // no limit on unavailable pods has a say
	}
	pods := c.relatives(r, key, miss)
	slices.SortFunc(pods, rule.ComparePods)
	newest, known := c.hasNewestTemplate(r)
	for _, pod := range slices.Compact(pods) {
		switch {
		case pod.Terminating || !c.IsSibling(pod):
		case pod.Labels[key] == c.Pod.Labels[key]:
			if c.Cluster.Lookup(kinds.Pod, pod.Key).Readiness() != kinds.Ready {
				r.starting = append(r.starting, pod)
			}
		case newest || !known && pod.Created <= c.Pod.Created:
			r.old = append(r.old, pod)
		}
	}
	return r
}

// relatives returns placed pods among which are the workload's. For a DaemonSet, only the pod's own node matters.
func (c *cycle) relatives(r rollout, revisionKey string, miss Miss) []*object.Pod {
	pods := slices.Clone(c.Cluster.PodsOn(miss.Node))
	if r.workload.Kind == kinds.DaemonSet {
		return pods
	}
	shared := maps.Clone(c.Pod.Labels)
	delete(shared, revisionKey)
	podLabels := labels.SelectorFromValidatedSet(shared)
	if deployment, ok := r.stored.(*appsv1.Deployment); ok {
		if parsed, err := metav1.LabelSelectorAsSelector(deployment.Spec.Selector); err == nil {
			podLabels = parsed
		}
	}
	query := cluster.PodQuery{Selectors: []*selector.Pod{selector.InNamespace(c.Pod.Namespace, podLabels)}}
	for pod := range c.Cluster.MatchingPods(query) {
		pods = append(pods, pod)
	}
	for _, finding := range miss.Findings {
		for _, ref := range finding.Objects {
			if pod := c.Cluster.PlacedPod(ref.Key); ref.Kind == kinds.Pod && pod != nil {
				pods = append(pods, pod)
			}
		}
	}
	return pods
}

// hasNewestTemplate compares the pod's ReplicaSet with its Deployment, if both are known.
func (c *cycle) hasNewestTemplate(r rollout) (newest, known bool) {
	deployment, _ := r.stored.(*appsv1.Deployment)
	set := object.As[*appsv1.ReplicaSet](c.Cluster.Lookup(c.Pod.Controller()))
	if deployment == nil || set == nil {
		return false, false
	}
	return kinds.SameTemplate(&deployment.Spec.Template, &set.Spec.Template), true
}

// seeRollout diagnoses a pod that would fit but for the pods that it is to replace.
func (a *advisor) seeRollout(x *Explanation) bool {
	var r rollout
	a.look(func(c *cycle) { r = c.rolloutOf(x.Misses[0]) })
	if len(r.old) == 0 {
		return false
	}
	// The controller chooses which old pod goes, so stopping one helps only if any will do.
	var node string
	for _, pod := range slices.Backward(r.old[:min(len(r.old), sampledOldPods)]) {
		node = a.nodeAfter(rule.Deletions([]*object.Pod{pod}))
		if node == "" {
			break
		}
	}
	oneWillDo := node != ""
	if !oneWillDo && len(r.old) > 1 && len(r.old) <= maxTrialPods {
		node = a.nodeAfter(rule.Deletions(r.old))
	}
	if node == "" {
		return false
	}
	miss := a.missOn(node)
	// Stopping every old pod for lack of room is an outage after which the new ones may still not all fit.
	lacksRoom := func(f Finding) bool { return f.Reason == rule.InsufficientResource }
	if len(miss.Findings) == 0 || !oneWillDo && slices.ContainsFunc(miss.Findings, lacksRoom) {
		return false
	}

	fix := r.stopOldPods(oneWillDo)
	state := "is deadlocked on"
	if oneWillDo && len(r.starting) > 0 {
		state = "waits on"
		fix = Change{Text: fmt.Sprintf("wait for pod %s to be ready, after which an old pod is stopped", r.starting[0].Name)}
	}
	fix.Checked = true
	fix.Node = node
	fixes := []Change{fix}
	if main := x.Misses[0].main(); main.Reason == rule.OldRevision {
		fixes = append(fixes, x.Diagnosis.Fixes...)
	}
	x.Headline = fmt.Sprintf("the rollout of %s %s %s its old revision: %s",
		r.workload.Kind, r.workload.Name, state, miss.sentence())
	x.Diagnosis = r.diagnosis(miss.main().Rule, fixes)
	return true
}

// seeDiskOfOldRevision adds to the diagnosis of a pod that cannot start, if pods which it is to replace hold its disk.
func (a *advisor) seeDiskOfOldRevision(x *Explanation) {
	a.look(func(c *cycle) {
		if !c.Pod.HasVolumes() {
			return
		}
		r := c.rolloutOf(Miss{})
		disks := c.Cluster.DistinctDisks(nil, singleNodeDisk, c.Pod.Pod)
		r.old = slices.DeleteFunc(r.old, func(pod *object.Pod) bool {
			held := c.Cluster.DistinctDisks(nil, singleNodeDisk, pod)
			shares := slices.ContainsFunc(held, func(disk object.DiskID) bool { return slices.Contains(disks, disk) })
			return !shares || pod.NodeName == x.Node
		})
		if len(r.old) > 0 {
			x.Diagnosis.Fixes = []Change{r.stopOldPods(false)}
		}
	})
}

func singleNodeDisk(_ *object.Pod, disk object.Disk) object.DiskID { return disk.SingleNode }

func (r rollout) diagnosis(ruleName string, fixes []Change) Diagnosis {
	return Diagnosis{
		Cause:   Cause{Rule: ruleName, Reason: rule.OldRevision},
		Objects: append([]Ref{r.workload}, rule.PodRefs(r.old)...),
		Fixes:   fixes,
	}
}

// stopOldPods changes the workload's strategy, so that one more old pod stops before a new one starts, or all do.
func (r rollout) stopOldPods(one bool) Change {
	meta := metav1.ObjectMeta{Namespace: r.workload.Namespace, Name: r.workload.Name}
	subject := string(r.workload.Kind) + " " + r.workload.Name
	switch r.workload.Kind {
	case kinds.DaemonSet:
		text := "set maxSurge: 0 and maxUnavailable: 1 in " + subject + ", so that the old pod stops first"
		return rule.Update(text, &appsv1.DaemonSet{ObjectMeta: meta}, func(set *appsv1.DaemonSet) {
			set.Spec.UpdateStrategy.RollingUpdate = &appsv1.RollingUpdateDaemonSet{
				MaxSurge: new(intstr.FromInt32(0)), MaxUnavailable: new(intstr.FromInt32(1)),
			}
		})
	case kinds.Deployment:
		deployment, known := r.stored.(*appsv1.Deployment)
		if !known {
			deployment = &appsv1.Deployment{ObjectMeta: meta}
			deployment.Spec.Strategy.RollingUpdate = &appsv1.RollingUpdateDeployment{}
		}
		if one {
			return allowOneMoreUnavailable(deployment)
		}
		text := "set the strategy of " + subject + " to Recreate, which stops every old pod first"
		return rule.Update(text, deployment, func(d *appsv1.Deployment) {
			d.Spec.Strategy = appsv1.DeploymentStrategy{Type: appsv1.RecreateDeploymentStrategyType}
		}).AsLastResort()
	default:
		return Change{Text: "let " + subject + " stop old pods before it starts new ones"}
	}
}

func allowOneMoreUnavailable(deployment *appsv1.Deployment) Change {
	rolling := ptr.Deref(deployment.Spec.Strategy.RollingUpdate, appsv1.RollingUpdateDeployment{})
	replicas := int(ptr.Deref(deployment.Spec.Replicas, 1))
	// It fails, and gives zero, if the field is not set.
	allowed, _ := intstr.GetScaledValueFromIntOrPercent(rolling.MaxUnavailable, replicas, false)
	rolling.MaxUnavailable = new(intstr.FromInt(allowed + 1))
	text := fmt.Sprintf("set maxUnavailable: %d in Deployment %s, so that an old pod stops first",
		allowed+1, deployment.Name)
	return rule.Update(text, deployment, func(d *appsv1.Deployment) { d.Spec.Strategy.RollingUpdate = &rolling })
}
