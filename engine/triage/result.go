package triage

import (
	"cmp"
	"slices"
	"time"

	"github.com/berth-sched/berth/engine"
	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/engine/simulation"
	"github.com/berth-sched/berth/internal/kinds"
)

// Result has each pending pod under one cause.
type Result struct {
	// Causes has the most widespread first, then the oldest.
	Causes []Cause
	// Unjudged are the rules that lacked a kind for some pod, in no order.
	Unjudged []engine.Unjudged
}

// Cause is what keeps some pods from running.
type Cause struct {
	engine.Cause
	Count
	// Workloads has those with the most pods first.
	Workloads []Workload
	// Text, Fix and Example are about the first workload's Pod. Example is nil if that was not explained.
	Text    string
	Fix     engine.Change
	Example *simulation.Explained
}

// Workload is one workload's share of a cause.
type Workload struct {
	engine.Ref
	Count
	// Pod names the oldest pod, if any exists.
	Pod string
}

// Count sums up some pods.
type Count struct {
	// Pods includes the Uncreated ones.
	Pods, Uncreated int
	// Since is when the oldest was created, or zero if none says.
	Since time.Time
}

func (c *Count) add(other Count) {
	c.Pods += other.Pods
	c.Uncreated += other.Uncreated
	if compareAge(other, *c) < 0 {
		c.Since = other.Since
	}
}

// compareAge puts the older first, and those without an age last.
func compareAge(a, b Count) int {
	if a.Since.IsZero() != b.Since.IsZero() {
		return b.Since.Compare(a.Since)
	}
	return a.Since.Compare(b.Since)
}

func compareCounts(a, b Count) int { return cmp.Or(b.Pods-a.Pods, compareAge(a, b)) }

func compareKeys(a, b kinds.Key) int {
	return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
}

// group is some pods of one workload, with the one diagnosis that stands for them.
type group struct {
	share Workload
	diagnosis
}

type diagnosis struct {
	engine.Cause
	text    string
	fix     engine.Change
	example *simulation.Explained
}

func diagnose(reason engine.Reason, subject, text, fix string) diagnosis {
	return diagnosis{Cause: engine.Cause{Reason: reason, Subject: subject}, text: text, fix: engine.Change{Text: fix}}
}

func (t *triage) shareOf(pod *object.Pod) Workload {
	share := Workload{Ref: t.workloadOf(pod), Count: Count{Pods: 1}, Pod: pod.Name}
	if pod.Created > 0 {
		share.Since = time.Unix(pod.Created, 0)
	}
	return share
}

// add counts some pods under their cause and workload, whose oldest pod stands for all.
func (t *triage) add(share Workload, d diagnosis) {
	if t.groups[d.Cause] == nil {
		t.groups[d.Cause] = map[engine.Ref]*group{}
	}
	g := t.groups[d.Cause][share.Ref]
	if g == nil {
		t.groups[d.Cause][share.Ref] = &group{share, d}
		return
	}
	if compareAge(share.Count, g.share.Count) < 0 {
		g.share.Pod = share.Pod
		g.diagnosis = d
	}
	g.share.add(share.Count)
}

func (t *triage) result() *Result {
	result := &Result{Unjudged: t.unjudged.UnsortedList()}
	for _, byWorkload := range t.groups {
		result.Causes = append(result.Causes, causeOf(byWorkload))
	}
	slices.SortFunc(result.Causes, func(a, b Cause) int {
		return cmp.Or(compareCounts(a.Count, b.Count),
			cmp.Compare(a.Rule, b.Rule), cmp.Compare(a.Reason, b.Reason), cmp.Compare(a.Subject, b.Subject))
	})
	return result
}

func causeOf(byWorkload map[engine.Ref]*group) Cause {
	var cause Cause
	for _, g := range byWorkload {
		cause.Workloads = append(cause.Workloads, g.share)
		cause.add(g.share.Count)
	}
	slices.SortFunc(cause.Workloads, func(a, b Workload) int {
		return cmp.Or(compareCounts(a.Count, b.Count), compareKeys(a.Key, b.Key), cmp.Compare(a.Kind, b.Kind))
	})
	first := byWorkload[cause.Workloads[0].Ref]
	cause.Cause = first.Cause
	cause.Text = first.text
	cause.Fix = first.fix
	cause.Example = first.example
	return cause
}
