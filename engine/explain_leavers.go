package engine

import (
	"fmt"
	"slices"

	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/engine/internal/rule"
	"github.com/berth-sched/berth/engine/internal/rules/volumelimits"
	"github.com/berth-sched/berth/internal/kinds"
	"github.com/berth-sched/berth/internal/prose"
)

// maxTrialPods is the most pods that one trial takes away or places.
const maxTrialPods = 256

// leaver is a terminating pod or a detaching volume.
type leaver struct {
	Ref
	node     string
	deletion Edit
}

// seeLeavers diagnoses a pod that will fit once some pods have terminated and volumes are detached.
func (a *advisor) seeLeavers(x *Explanation, crowded []string) bool {
	all := a.leavers(x.Misses[0], crowded)
	if len(all) == 0 {
		return false
	}
	node := a.nodeAfter(deletionsOf(all))
	if node == "" {
		return false
	}
	miss := a.missOn(node)
	if len(miss.Findings) == 0 {
		return false // they have left meanwhile
	}
	needed := a.neededFor(miss, all)

	var objects []Ref
	var pods, attachments []kinds.Key
	for _, l := range needed {
		objects = append(objects, l.Ref)
		if l.Kind == kinds.Pod {
			pods = append(pods, l.Key)
		} else {
			attachments = append(attachments, kinds.Key{Namespace: a.query.Pod.Namespace, Name: l.Name})
		}
	}
	cause := miss.main().Cause
	x.Headline = miss.sentence()
	var awaited []string
	if len(pods) > 0 {
		cause = Cause{Rule: cause.Rule, Reason: blockerTerminating}
		names := nameAll("pod", pods, a.query.Pod.Namespace)
		x.Headline = fmt.Sprintf("the pod waits for terminating %s: %s", names, x.Headline)
		awaited = append(awaited, names+" to terminate")
	}
	if len(attachments) > 0 {
		awaited = append(awaited, nameAll("VolumeAttachment", attachments, a.query.Pod.Namespace)+" to be detached")
	}
	wait := Change{Text: "wait for " + prose.List(awaited) + "; the pod then fits " + node, Checked: true, Node: node}
	x.Diagnosis = Diagnosis{Cause: cause, Objects: objects[:min(len(objects), rule.MaxMoves)], Fixes: []Change{wait}}
	return true
}

// leavers returns the terminating pods, or those nearest if they are too many, and the volumes that
// crowded nodes have no lasting use for.
func (a *advisor) leavers(nearest Miss, crowded []string) (all []leaver) {
	a.look(func(c *cycle) {
		pods := slices.DeleteFunc(c.Cluster.TerminatingPods(), func(pod *object.Pod) bool { return !c.Leaving(pod) })
		if len(pods) > maxTrialPods {
			pods = slices.DeleteFunc(pods, func(pod *object.Pod) bool {
				return !slices.Contains(crowded, pod.NodeName) && !nearest.blames(Ref{Kind: kinds.Pod, Key: pod.Key})
			})
		}
		slices.SortFunc(pods, rule.ComparePods)
		for i, deletion := range rule.Deletions(pods[:min(len(pods), maxTrialPods)]) {
			all = append(all, leaver{deletion.Ref(), pods[i].NodeName, deletion})
		}
		for _, name := range crowded {
			node := c.Cluster.NodeNamed(name)
			if node == nil || !c.Pod.HasVolumes() {
				continue
			}
			for _, attachment := range volumelimits.Detaching(&c.Cycle, node) {
				all = append(all, leaver{rule.RefTo(attachment), name, Edit{Old: attachment}})
			}
		}
	})
	return all
}

// neededFor returns those of all that must go for the pod to fit miss's node.
func (a *advisor) neededFor(miss Miss, all []leaver) []leaver {
	suffice := func(leavers []leaver) (fits bool) {
		a.try(Change{Effects: deletionsOf(leavers)}, func(t *trial) { fits = t.nodeFor(t.pod, miss.Node) != "" })
		return fits
	}
	needed := slices.DeleteFunc(slices.Clone(all), func(l leaver) bool {
		return l.node != miss.Node && !miss.blames(l.Ref)
	})
	if !suffice(needed) {
		return all
	}
	for at := min(len(needed), rule.MaxMoves) - 1; at >= 0 && len(needed) > 1; at-- {
		if fewer := slices.Delete(slices.Clone(needed), at, at+1); suffice(fewer) {
			needed = fewer
		}
	}
	return needed
}

func deletionsOf(leavers []leaver) []Edit {
	edits := make([]Edit, len(leavers))
	for i, l := range leavers {
		edits[i] = l.deletion
	}
	return edits
}

// blames reports whether one of the findings holds ref responsible.
func (m Miss) blames(ref Ref) bool {
	return slices.ContainsFunc(m.Findings, func(f Finding) bool { return slices.Contains(f.Objects, ref) })
}

// sentence is "n1 lacks 1 CPU and is cordoned", or the finding that holds for every node.
func (m Miss) sentence() string {
	if main := m.main(); main.WholePod {
		return main.Text
	}
	// Pods that avoid each other give two findings about the same thing.
	m.Findings = slices.CompactFunc(slices.Clone(m.Findings), func(a, b Finding) bool {
		return a.Cause == b.Cause && len(a.Objects) > 0 && slices.Equal(a.Objects, b.Objects)
	})
	return m.Node + " " + m.faults()
}

func (m Miss) faults() string {
	var texts []string
	for _, finding := range m.Findings {
		texts = append(texts, finding.Text)
	}
	return prose.List(texts)
}
