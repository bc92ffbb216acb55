package engine

import (
	"slices"

	"github.com/berth-sched/berth/engine/internal/rule"
	"github.com/berth-sched/berth/internal/kinds"
)

// noNodes is the reason of a pod in a cluster without nodes.
const noNodes Reason = "NoNodes"

// waitAdvice is what to do about each kind of Wait.
var waitAdvice = map[WaitReason]string{
	WaitTerminating:    "wait for the pod to go, or see what holds its finalizers",
	WaitGated:          "see why the controller that set the gates has not removed them",
	WaitOtherScheduler: "check that this scheduler runs, or correct the pod's schedulerName",
	WaitProvisioning:   "wait for the volume, or look for the provisioner's error in the claim's events",
	WaitPreemption:     "wait for the preemption; nothing need be done",
	WaitNeverStarts:    "schedule the pod with VolumeSafety, or keep it off that node",
}

// diagnose fills in the Diagnosis from what the Headline is about.
func (x *Explanation) diagnose() {
	switch {
	case x.Preemption.Outcome != PreemptionNotTried:
		x.Diagnosis = waitDiagnosis(WaitPreemption)
		for _, victim := range x.Preemption.Victims {
			x.Diagnosis.Objects = append(x.Diagnosis.Objects, Ref{Kind: kinds.Pod, Key: victim.Key})
		}
	case x.Nodes == 0:
		x.Diagnosis = Diagnosis{Cause: Cause{Reason: noNodes}, Fixes: rule.Advise("add a node")}
	case x.Feasible == 0 && len(x.Misses[0].Findings) > 0:
		finding := x.Misses[0].main()
		x.Diagnosis = Diagnosis{Cause: finding.Cause, Objects: finding.Objects, Fixes: finding.Changes}
		if len(finding.Changes) == 0 {
			x.Diagnosis.Fixes = rule.Advise("add a node that suits the pod")
		}
	case len(x.Waits) > 0:
		x.Diagnosis = waitDiagnosis(x.Waits[0].Reason)
	}
}

func waitDiagnosis(reason WaitReason) Diagnosis {
	return Diagnosis{Cause: Cause{Reason: Reason(reason)}, Fixes: []Change{{Text: waitAdvice[reason]}}}
}

// main returns the first finding that holds for every node, or else the first.
func (m Miss) main() Finding {
	return m.Findings[max(0, slices.IndexFunc(m.Findings, func(f Finding) bool { return f.WholePod }))]
}

// WorkloadOf names the object at the top of the pod's controllers, such as the Deployment of
// its ReplicaSet, or the pod itself if it has none.
func (e *Engine) WorkloadOf(pod *PendingPod) Ref {
	e.mu.RLock()
	defer e.mu.RUnlock()
	return rule.WorkloadOf(e.cluster, pod.Pod)
}
