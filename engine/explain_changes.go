package engine

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/engine/internal/advice"
)

// checkAll leaves in x's misses and examples only the changes that work.
func (a *advisor) checkAll(x *Explanation) {
	whole := map[string]Miss{}
	for i, miss := range x.Misses {
		x.Misses[i] = a.checkMiss(miss, miss)
		whole[miss.Node] = x.Misses[i]
	}
	for i := range x.Obstacles {
		example := &x.Obstacles[i].Example
		checked, done := whole[example.Node]
		if !done {
			*example = a.checkMiss(*example, a.missOn(example.Node))
			continue
		}
		for j := range example.Findings {
			finding := &example.Findings[j]
			finding.Changes = nil
			if at := slices.IndexFunc(checked.Findings, finding.isSame); at >= 0 {
				finding.Changes = slices.Clone(checked.Findings[at].Changes)
			}
		}
	}
}

// isSame tells one finding that several rules report, such as a missing claim.
func (f *Finding) isSame(other Finding) bool { return f.Text == other.Text }

// checkMiss returns part, which has some of the findings of whole, with only the changes that work.
func (a *advisor) checkMiss(part, whole Miss) Miss {
	checked := Miss{Node: part.Node}
	for _, finding := range part.Findings {
		var changes []Change
		for _, change := range finding.Changes {
			if change, works := a.check(change, whole, finding.WholePod); works {
				changes = append(changes, change)
			}
		}
		finding.Changes = drasticLast(changes)
		checked.Findings = append(checked.Findings, finding)
	}
	return checked
}

func drasticLast(changes []Change) []Change {
	mild := slices.DeleteFunc(slices.Clone(changes), func(c Change) bool { return c.Drastic })
	return append(mild, slices.DeleteFunc(changes, func(c Change) bool { return !c.Drastic })...)
}

func canTry(change Change) bool { return len(change.Edits)+len(change.Effects) > 0 }

// check tries a change that is meant to lift one of before's findings. It works if it does so, no other
// rule objects instead, and the pods that it moves fit elsewhere. What cannot be tried passes unchecked.
func (a *advisor) check(change Change, before Miss, wholePod bool) (result Change, works bool) {
	if !canTry(change) {
		return change, true
	}
	change.Checked = false
	change.Node = ""
	a.try(change, func(t *trial) {
		node := cmp.Or(t.added, before.Node)
		if wholePod && t.added == "" {
			node = cmp.Or(t.nodeFor(t.pod, node), t.nodeFor(t.pod, a.query.Nodes...), node)
		}
		after, ok := t.findings(node)
		works = ok && improves(before.Findings, after, wholePod)
		if works && change.Moves && t.changes != nil {
			t.changes.Place(t.pod.PlacedOn(node))
			works = t.place(t.replacementsOf(slices.Concat(change.Edits, change.Effects)))
		}
		change.Checked = len(after) == 0
		if change.Checked && t.added == "" {
			change.Node = node
		}
	})
	return change, works
}

// improves compares a node's findings before and after a change. One that holds for every node hides those of the node.
func improves(before, after []Finding, wholePod bool) bool {
	if wholePod {
		return len(ofWholePod(after)) < len(ofWholePod(before))
	}
	isNew := func(f Finding) bool {
		return !slices.ContainsFunc(before, func(earlier Finding) bool { return earlier.Rule == f.Rule })
	}
	return len(after) < len(before) && !slices.ContainsFunc(after, isNew)
}

func ofWholePod(findings []Finding) []Finding {
	return slices.DeleteFunc(slices.Clone(findings), func(f Finding) bool { return !f.WholePod })
}

// fixesFor returns the ways to lift all of a checked miss's findings or, first of all, those that hold for every node.
func (a *advisor) fixesFor(miss Miss) []Change {
	findings := ofWholePod(miss.Findings)
	wholePod := len(findings) > 0
	if !wholePod {
		findings = miss.Findings
	}
	if len(findings) == 1 {
		return slices.Clone(findings[0].Changes)
	}
	var plan Change
	var steps []string
	complete := !wholePod
	for _, finding := range findings {
		if len(finding.Changes) == 0 {
			return nil
		}
		step := finding.Changes[0]
		complete = complete && canTry(step)
		if !slices.Contains(steps, step.Text) {
			steps = append(steps, step.Text)
			plan = a.extend(plan, step, miss.Node)
		}
	}
	plan.Text = strings.Join(steps, ", and ")
	plan, works := a.check(plan, miss, wholePod)
	if !works || complete && !plan.Checked {
		return nil
	}
	return []Change{plan}
}

// extend adds a step to plan. If both edit one object, the step is worked out again on what plan leaves.
func (a *advisor) extend(plan, step Change, node string) Change {
	edited := func(edit Edit) int {
		return slices.IndexFunc(plan.Edits, func(earlier Edit) bool { return earlier.Ref() == edit.Ref() })
	}
	if slices.ContainsFunc(step.Edits, func(edit Edit) bool { return edit.New != nil && edited(edit) >= 0 }) {
		step = a.stepAfter(plan, step.Text, node)
	}
	for _, edit := range step.Edits {
		if at := edited(edit); at >= 0 {
			plan.Edits[at].New = edit.New
		} else {
			plan.Edits = append(plan.Edits, edit)
		}
	}
	plan.Effects = append(plan.Effects, step.Effects...)
	plan.Moves = plan.Moves || step.Moves
	plan.Drastic = plan.Drastic || step.Drastic
	return plan
}

// stepAfter returns the change with text that rules suggest once plan is made, or the zero Change.
func (a *advisor) stepAfter(plan Change, text, node string) (step Change) {
	a.try(plan, func(t *trial) {
		findings, _ := t.findings(node)
		for _, finding := range findings {
			if at := slices.IndexFunc(finding.Changes, func(c Change) bool { return c.Text == text }); at >= 0 {
				step = finding.Changes[at]
			}
		}
	})
	return step
}

// addNode suggests a copy of the first of models on whose copy the pod fits.
func (a *advisor) addNode(models []string) []Change {
	for _, model := range models {
		var change Change
		a.look(func(c *cycle) {
			if node := c.Cluster.NodeNamed(model); node != nil {
				change = advice.AddNode(&c.Cycle, "add a node like "+model, node, func(*corev1.Node) {})
			}
		})
		a.try(change, func(t *trial) { change.Checked = t.added != "" && t.nodeFor(t.pod, t.added) != "" })
		if change.Checked {
			return []Change{change}
		}
	}
	return nil
}
