package engine

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/engine/internal/rule"
	"github.com/berth-sched/berth/internal/kinds"
	"github.com/berth-sched/berth/internal/prose"
)

// job is a Job, or a custom resource like one, with the pods that want one resource.
type job struct {
	Ref
	placed  []*object.Pod
	pending []*PendingPod
	// priority is the highest of its pods', and created the earliest.
	priority int32
	created  int64
}

func isJob(owner object.Owner) bool {
	services := []kinds.Kind{
		"", kinds.ReplicaSet, kinds.ReplicationController, kinds.StatefulSet, kinds.DaemonSet, kinds.Node,
	}
	return !slices.Contains(services, kinds.Kind(owner.Kind))
}

// halfStarted returns the jobs that hold some of a resource and wait for more, the one with the best claim
// first. The order is the same whichever pod is asked about, so that they are not all told to give way.
func (c *cycle) halfStarted(resource corev1.ResourceName) []*job {
	jobs := map[Ref]*job{}
	for record := range c.Cluster.Records(kinds.Pod) {
		pod := record.Pod()
		if pod.Terminating || !isJob(pod.Owner()) || pod.Usage.Of(resource) == 0 {
			continue
		}
		ref := Ref{Kind: kinds.Kind(pod.Owner().Kind), Key: kinds.Key{Namespace: pod.Namespace, Name: pod.Owner().Name}}
		j := jobs[ref]
		if j == nil {
			j = &job{Ref: ref, priority: pod.Priority, created: pod.Created}
			jobs[ref] = j
		}
		j.priority = max(j.priority, pod.Priority)
		j.created = min(j.created, pod.Created)
		if placed := c.Cluster.PlacedPod(pod.Key); placed != nil {
			j.placed = append(j.placed, placed)
		} else if pod.Pending() != nil {
			j.pending = append(j.pending, pod.Pending())
		}
	}
	maps.DeleteFunc(jobs, func(_ Ref, j *job) bool { return len(j.placed) == 0 || len(j.pending) == 0 })
	return slices.SortedFunc(maps.Values(jobs), func(a, b *job) int {
		return cmp.Or(cmp.Compare(b.priority, a.priority), cmp.Compare(a.created, b.created),
			cmp.Compare(a.String(), b.String()))
	})
}

// seeJobs diagnoses a pod of one of several jobs that each hold a part of the devices that another needs.
// CPU and memory do not count: jobs that queue for those seldom need all their pods at once.
func (a *advisor) seeJobs(x *Explanation) {
	main := x.Misses[0].main()
	resource := corev1.ResourceName(main.Subject)
	pod := a.query.Pod
	if main.Reason != rule.InsufficientResource || !object.IsScalar(resource) || !isJob(pod.Owner()) {
		return
	}
	var jobs []*job
	a.look(func(c *cycle) { jobs = c.halfStarted(resource) })
	isOwn := func(j *job) bool {
		return j.Namespace == pod.Namespace && pod.Owner() == object.Owner{Kind: string(j.Kind), Name: j.Name}
	}
	if len(jobs) < 2 || !slices.ContainsFunc(jobs, isOwn) || len(jobs[0].pending) > maxTrialPods {
		return
	}
	winner := jobs[0]
	slices.SortFunc(winner.pending, func(a, b *PendingPod) int { return rule.ComparePods(a.Pod, b.Pod) })
	for first := len(jobs) - 1; first > 0 && len(jobs)-first <= rule.MaxMoves; first-- {
		fix := suspend(jobs[first:], winner, pod.Namespace)
		works := false
		a.try(Change{Effects: fix.Effects}, func(t *trial) {
			fix.Node = t.nodeFor(t.pod)
			works = t.place(winner.pending)
		})
		if !works {
			continue
		}
		fix.Checked = isOwn(winner) && fix.Node != ""
		fix.Node = prose.If(fix.Checked, fix.Node)
		var objects []Ref
		for _, j := range jobs[:min(len(jobs), rule.MaxMoves)] {
			objects = append(objects, j.Ref)
		}
		x.Headline = fmt.Sprintf("%s each hold a part of the %s that they need, and wait for the rest",
			nameJobs(jobs, pod.Namespace), resource)
		x.Diagnosis = Diagnosis{
			Cause:   Cause{Rule: main.Rule, Reason: jobsDeadlocked, Subject: main.Subject},
			Objects: objects,
			Fixes:   []Change{fix, {Text: "use gang scheduling, so that a job gets all of its pods or none"}},
		}
		return
	}
}

// suspend is the change that stops losers. It has edits only if all of them are Jobs.
func suspend(losers []*job, winner *job, namespace string) Change {
	change := Change{Text: fmt.Sprintf("stop %s until %s has finished",
		nameJobs(losers, namespace), nameJobs([]*job{winner}, namespace))}
	for _, j := range losers {
		change.Effects = append(change.Effects, rule.Deletions(j.placed)...)
		if j.Kind == kinds.Job {
			running := &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Namespace: j.Namespace, Name: j.Name}}
			suspended := rule.Update("", running, func(job *batchv1.Job) { job.Spec.Suspend = new(true) })
			change.Edits = append(change.Edits, suspended.Edits...)
		}
	}
	if len(change.Edits) < len(losers) {
		change.Edits = nil
	}
	return change
}

func nameJobs(jobs []*job, namespace string) string {
	var names []string
	for _, j := range jobs {
		names = append(names, nameAll(string(j.Kind), []kinds.Key{j.Key}, namespace))
	}
	return prose.List(names)
}
