package spread

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/engine/internal/nodeset"
	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/engine/internal/rule"
	"github.com/berth-sched/berth/engine/internal/rules/taints"
	"github.com/berth-sched/berth/internal/prose"
)

const (
	skewCause     rule.Reason = "MaxSkew"
	labelCause    rule.Reason = "TopologyLabelMissing"
	taintedDomain rule.Reason = "TaintedDomain"
)

// miscount is something that the pod's constraints count, though its author hardly meant them to.
type miscount struct {
	cause rule.Reason
	// text follows a finding's.
	text    string
	objects []rule.Ref
	change  rule.Change
	// overfull holds the nodes that the constraints reject even after the change.
	overfull nodeset.Set
	// lasting is false if the miscount ends by itself once some nodes have recovered.
	lasting bool
}

type miscounts []miscount

// CycleNote implements rule.Note.
func (miscounts) CycleNote() {}

func (r *Rule) miscounts(c *rule.Cycle) miscounts {
	return rule.Once(c, "spread miscounts", func() miscounts {
		if len(c.Pod.Spread) == 0 {
			return nil // the profile's defaults are not the pod's to edit
		}
		skews := r.measureAll(c)
		found := slices.Concat(oldRevision(c, skews), taintedNodes(c, skews))
		for i := range found {
			edited := object.NewPendingPod(found[i].change.Edits[0].New.(*corev1.Pod))
			constraints := r.constraints(c.Cluster, edited, corev1.DoNotSchedule)
			labelled := withAllKeys(c, constraints)
			found[i].overfull = c.All().Subtract(labelled)
			for _, k := range constraints {
				if !c.Cancelled() {
					s := measure(c, k, labelled)
					found[i].overfull.Union(s.overfull(c))
				}
			}
		}
		return found
	})
}

// Distance implements rule.DistanceRater: a node that only a lasting miscount keeps the pod from is as near as can be.
func (r *Rule) Distance(c *rule.Cycle) func(nodeset.ID) float64 {
	found := r.miscounts(c)
	return func(id nodeset.ID) float64 {
		if slices.ContainsFunc(found, func(m miscount) bool { return m.lasting && !m.overfull.Has(id) }) {
			return 0
		}
		return 1
	}
}

// editHard edits each of the pod's hard constraints.
func editHard(c *rule.Cycle, text string, edit func(*corev1.TopologySpreadConstraint)) rule.Change {
	return rule.Update(text, c.Pod.Object, func(pod *corev1.Pod) {
		for i := range pod.Spec.TopologySpreadConstraints {
			if k := &pod.Spec.TopologySpreadConstraints[i]; k.WhenUnsatisfiable == corev1.DoNotSchedule {
				edit(k)
			}
		}
	})
}

// oldRevision finds the pods of other revisions that the constraints count.
func oldRevision(c *rule.Cycle, skews []skew) []miscount {
	key := rule.RevisionLabel(c.Pod.Pod)
	if key == "" || key == appsv1.ControllerRevisionHashLabelKey {
		return nil // such controllers replace pods in place
	}
	var old []*object.Pod
	for _, s := range skews {
		if s.self == 0 || c.Cancelled() {
			continue
		}
		for pod := range c.Cluster.MatchingPods(s.query()) {
			// Without controllers, only the labels tell that pods belong together.
			related := pod.Owner() == (object.Owner{}) || c.IsSibling(pod)
			if pod.Labels.Has(key) && pod.Labels[key] != c.Pod.Labels[key] && related {
				old = append(old, pod)
			}
		}
	}
	if len(old) == 0 {
		return nil
	}
	change := editHard(c, "add matchLabelKeys: ["+key+"] to the pod's spread constraints",
		func(k *corev1.TopologySpreadConstraint) {
			if k.LabelSelector != nil && !slices.Contains(k.MatchLabelKeys, key) {
				k.MatchLabelKeys = append(k.MatchLabelKeys, key)
			}
		})
	return []miscount{{
		cause: rule.OldRevision, text: "it counts " + c.NamePods(old) + " of the old revision",
		objects: rule.PodRefs(old), change: change, lasting: true,
	}}
}

// taintedNodes finds the emptiest domains in which the pod tolerates no node.
func taintedNodes(c *rule.Cycle, skews []skew) []miscount {
	repelling := taints.Repelling(c)
	if repelling.Empty() {
		return nil
	}
	nodes := c.Set()
	for _, s := range skews {
		open := c.Copy(s.counted).Subtract(repelling)
		for id := range c.Copy(s.counted).Intersect(repelling).All() {
			domain := s.topology.Domain[id]
			if s.peers[domain] == s.lowest && !open.Meets(s.topology.Members[domain]) {
				nodes.Add(id)
			}
		}
	}
	if nodes.Empty() {
		return nil
	}
	m := miscount{cause: taintedDomain, lasting: true}
	for id := range nodes.All() {
		m.lasting = m.lasting && !slices.ContainsFunc(c.Cluster.Node(id).Spec.Taints, taints.Passes)
	}
	names := c.Cluster.Names(nodes)
	for _, name := range names[:min(len(names), rule.MaxMoves)] {
		m.objects = append(m.objects, rule.RefTo(c.Cluster.NodeNamed(name).Node))
	}
	m.text = "it counts tainted " + prose.List(names) + ", where the pod cannot go, as the emptiest domain"
	m.change = editHard(c, "set nodeTaintsPolicy: Honor in the pod's spread constraints",
		func(k *corev1.TopologySpreadConstraint) { k.NodeTaintsPolicy = new(corev1.NodeInclusionPolicyHonor) })
	return []miscount{m}
}
