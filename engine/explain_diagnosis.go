package engine

import (
	"slices"

	"github.com/berth-sched/berth/engine/internal/nodeset"
	"github.com/berth-sched/berth/engine/internal/rule"
	"github.com/berth-sched/berth/internal/kinds"
)

// The reasons that no single rule gives.
const (
	noNodes            Reason = "NoNodes"
	blockerTerminating Reason = "BlockerTerminating"
	jobsDeadlocked     Reason = "JobsDeadlocked"
)

// waitAdvice is what to do about each kind of Wait.
var waitAdvice = map[WaitReason]string{
	WaitTerminating:    "wait for the pod to go, or see what holds its finalizers",
	WaitGated:          "see why the controller that set the gates has not removed them",
	WaitOtherScheduler: "check that this scheduler runs, or correct the pod's schedulerName",
	WaitProvisioning:   "wait for the volume, or look for the provisioner's error in the claim's events",
	WaitPreemption:     "wait for the preemption; nothing need be done",
	WaitNeverStarts:    "schedule the pod with VolumeSafety, or keep it off that node",
}

// maxCrowded is how many of the nodes that only lack room are looked at more closely.
const maxCrowded = 32

// crowded names the nearest nodes that are rejected only by rules to which other pods matter.
func (c *cycle) crowded(rejected nodeset.Set, results []ruleResult, distances []float64) []string {
	nodes := c.Copy(rejected)
	for _, result := range results {
		if _, probes := result.rule.(rule.Prober); !probes {
			nodes.Subtract(result.rejected)
		}
	}
	var names []string
	for _, id := range c.nearest(nodes, distances, maxCrowded) {
		names = append(names, c.Cluster.Node(id).Name)
	}
	return names
}

// advise checks the changes in x, and adds its Diagnosis.
func (a *advisor) advise(x *Explanation, crowded []string) {
	a.checkAll(x)
	switch {
	case x.Diagnosis.Reason != "":
	case x.Preemption.Outcome != PreemptionNotTried:
		x.Diagnosis = waitDiagnosis(WaitPreemption)
		for _, victim := range x.Preemption.Victims {
			x.Diagnosis.Objects = append(x.Diagnosis.Objects, Ref{Kind: kinds.Pod, Key: victim.Key})
		}
	case x.Nodes == 0 && x.Node == "":
		x.Diagnosis = Diagnosis{Cause: Cause{Reason: noNodes}, Fixes: rule.Advise("add a node")}
	case x.Feasible == 0 && len(x.Misses) > 0 && len(x.Misses[0].Findings) > 0:
		a.diagnoseRejection(x, crowded)
	case len(x.Waits) > 0:
		x.Diagnosis = waitDiagnosis(x.Waits[0].Reason)
	}
	if x.Diagnosis.Reason != "" && (x.Node != "" || x.Diagnosis.Reason == Reason(WaitNeverStarts)) {
		a.seeDiskOfOldRevision(x)
	}
	a.targetWorkload(x)
}

// diagnoseRejection goes by the nearest miss, unless it sees a situation behind it.
func (a *advisor) diagnoseRejection(x *Explanation, crowded []string) {
	if a.seeLeavers(x, crowded) {
		return
	}
	nearest := x.Misses[0]
	main := nearest.main()
	x.Diagnosis = Diagnosis{Cause: main.Cause, Objects: main.Objects, Fixes: a.fixesFor(nearest)}
	var added []Change
	// The rest is about the whole cluster, not about nodes that the query names.
	if len(a.query.Nodes) == 0 {
		if !a.seeRollout(x) {
			a.seeJobs(x)
		}
		if !main.WholePod && !slices.ContainsFunc(x.Diagnosis.Fixes, addsNode) {
			added = a.addNode(crowded[:min(len(crowded), 2)])
		}
	}
	x.Diagnosis.Fixes = drasticLast(slices.Concat(x.Diagnosis.Fixes, added))
	if len(x.Diagnosis.Fixes) == 0 {
		x.Diagnosis.Fixes = rule.Advise("add a node that suits the pod")
	}
}

func addsNode(change Change) bool { return change.Checked && change.Node == "" }

func waitDiagnosis(reason WaitReason) Diagnosis {
	return Diagnosis{Cause: Cause{Reason: Reason(reason)}, Fixes: []Change{{Text: waitAdvice[reason]}}}
}

// main returns the first finding that holds for every node, or else the first. There must be one.
func (m Miss) main() Finding {
	return m.Findings[max(0, slices.IndexFunc(m.Findings, func(f Finding) bool { return f.WholePod }))]
}

// WorkloadOf names the object at the top of the pod's controllers, such as the Deployment of
// its ReplicaSet, or the pod itself if it has none.
func (in Inspector) WorkloadOf(pod *PendingPod) Ref {
	in.engine.mu.RLock()
	defer in.engine.mu.RUnlock()
	return rule.WorkloadOf(in.engine.cluster, pod.Pod)
}
