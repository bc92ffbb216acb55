package taints

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/engine/internal/advice"
	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/engine/internal/rule"
)

const (
	cordoned rule.Reason = "Cordoned"
	// unhealthy taints go by themselves once the node works.
	unhealthy rule.Reason = "NodeUnhealthy"
	// leaving taints mark a node that is being taken out of the cluster.
	leaving rule.Reason = "NodeLeaving"
	// reserved taints are the system's, or keep hardware that the pod does not ask for.
	reserved rule.Reason = "NodeReserved"
	// untolerated taints are the rest, which people set and may lift.
	untolerated rule.Reason = "UntoleratedTaint"
)

// causeOf sorts a taint by who set it and why, going by its name.
func causeOf(c *rule.Cycle, node *cluster.Node, taint corev1.Taint) rule.Reason {
	switch {
	case marksRemoval(taint):
		return leaving
	case Passes(taint):
		return unhealthy
	case reservesHardware(node, taint):
		if asksForHardware(c.Pod, node) && !advice.IsPlatform(taint.Key) && !marksControlPlane(taint) {
			return untolerated
		}
		return reserved
	case isSystems(taint):
		return reserved
	}
	return untolerated
}

func isSystems(taint corev1.Taint) bool {
	return advice.SetBySystem(taint.Key) || taint.Key == "CriticalAddonsOnly"
}

func keyHas(taint corev1.Taint, parts ...string) bool {
	key := strings.ToLower(taint.Key)
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(key, part) })
}

// Passes reports whether a taint goes by itself once its node has started or recovered.
func Passes(taint corev1.Taint) bool {
	return ReportsCondition(taint) || keyHas(taint,
		"not-ready", "notready", "uninitialized", "unregistered", "startup-taint", "readiness.k8s.io/")
}

func marksRemoval(taint corev1.Taint) bool {
	return taint.Key == corev1.TaintNodeOutOfService ||
		keyHas(taint, "tobedeletedbyclusterautoscaler", "karpenter.sh/disrupt") ||
		advice.SetBySystem(taint.Key) && keyHas(taint, "termination", "shutdown")
}

func marksControlPlane(taint corev1.Taint) bool {
	return taint.Key == advice.ControlPlaneRole || taint.Key == advice.MasterRole
}

// reservesHardware holds for a taint that names hardware, and for any that people set on a node with accelerators.
func reservesHardware(node *cluster.Node, taint corev1.Taint) bool {
	_, namesResource := node.Status.Allocatable[corev1.ResourceName(taint.Key)]
	if namesResource && object.IsScalar(corev1.ResourceName(taint.Key)) ||
		advice.NamesHardware(taint.Key) || advice.NamesHardware(taint.Value) {
		return true
	}
	return !isSystems(taint) && newHardwareTest()(node)
}

// newHardwareTest returns a test of whether a node offers an accelerator. It reads each resource's name once.
func newHardwareTest() func(*cluster.Node) bool {
	hardware := map[corev1.ResourceName]bool{}
	return func(node *cluster.Node) bool {
		for name, amount := range node.Status.Allocatable {
			is, seen := hardware[name]
			if !seen {
				is = object.IsScalar(name) && advice.NamesHardware(string(name))
				hardware[name] = is
			}
			if is && !amount.IsZero() {
				return true
			}
		}
		return false
	}
}

func asksForHardware(pod *object.PendingPod, node *cluster.Node) bool {
	return len(pod.Object.Spec.ResourceClaims) > 0 || slices.ContainsFunc(pod.Requests, func(request object.Amount) bool {
		namesIt := func(taint corev1.Taint) bool { return taint.Key == string(request.Name) }
		return object.IsScalar(request.Name) &&
			(advice.NamesHardware(string(request.Name)) || slices.ContainsFunc(node.Spec.Taints, namesIt))
	})
}

// purposeOf says what a reserved taint keeps its node for.
func purposeOf(node *cluster.Node, taint corev1.Taint) string {
	switch {
	case marksControlPlane(taint):
		return "the control plane"
	case advice.IsPlatform(taint.Key):
		return "images built for " + taint.Value
	case reservesHardware(node, taint):
		return "pods that ask for its hardware"
	}
	return "the pods that " + taint.Key + " is meant for"
}

// repairs says what lifts each of the taints that Kubernetes sets.
var repairs = map[string]string{
	corev1.TaintNodeNotReady:           "see why its kubelet is not ready",
	corev1.TaintNodeUnreachable:        "its kubelet must reach the API server again",
	corev1.TaintNodeMemoryPressure:     "free some of its memory",
	corev1.TaintNodeDiskPressure:       "free some of its disk space",
	corev1.TaintNodePIDPressure:        "end some of its processes",
	corev1.TaintNodeNetworkUnavailable: "its network plugin or cloud routes must be set up",

	"node.cloudprovider.kubernetes.io/uninitialized": "the cloud controller manager must initialize it",
}

func repairFor(node *cluster.Node, taint corev1.Taint) string {
	for _, condition := range node.Status.Conditions {
		if taint.Key == corev1.TaintNodeNotReady && condition.Type == corev1.NodeReady && condition.Message != "" {
			return condition.Message
		}
	}
	if repair, known := repairs[taint.Key]; known {
		return repair
	}
	return "the agent that lifts " + taint.Key + " must become ready there"
}
