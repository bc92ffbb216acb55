package kinds

import (
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// Only explanations read what this file keeps, and a healthy node has none of it.

// withheldCapacity keeps the capacity of the extended resources that are not all allocatable.
func withheldCapacity(node *corev1.Node) corev1.ResourceList {
	var kept corev1.ResourceList
	for name, capacity := range node.Status.Capacity {
		// Comparing quantities would take time in proportion to their exponents.
		allocatable := node.Status.Allocatable[name]
		if !strings.Contains(string(name), "/") || capacity.AsApproximateFloat64() <= allocatable.AsApproximateFloat64() {
			continue
		}
		if kept == nil {
			kept = corev1.ResourceList{}
		}
		kept[name] = capacity
	}
	return kept
}

// failingConditions keeps the conditions for which Kubernetes taints a node.
func failingConditions(node *corev1.Node) []corev1.NodeCondition {
	var failing []corev1.NodeCondition
	for _, c := range node.Status.Conditions {
		fails := false
		switch c.Type {
		case corev1.NodeReady:
			fails = c.Status == corev1.ConditionFalse || c.Status == corev1.ConditionUnknown
		case corev1.NodeMemoryPressure, corev1.NodeDiskPressure, corev1.NodePIDPressure, corev1.NodeNetworkUnavailable:
			fails = c.Status == corev1.ConditionTrue
		}
		if fails {
			failing = append(failing, corev1.NodeCondition{
				Type: c.Type, Status: c.Status, Reason: trimMessage(c.Reason), Message: trimMessage(c.Message),
			})
		}
	}
	return failing
}

const maxMessageBytes = 240

// address matches URLs, and IP addresses of both families.
var address = regexp.MustCompile(`(?i)\b[a-z]+://\S+|\b\d{1,3}(\.\d{1,3}){3}\b|\b[0-9a-f]{1,4}(:[0-9a-f]{0,4}){2,7}`)

// trimMessage shortens what a kubelet wrote, and leaves out addresses.
func trimMessage(message string) string {
	message = address.ReplaceAllLiteralString(message[:min(len(message), 2*maxMessageBytes)], "...")
	return strings.ToValidUTF8(message[:min(len(message), maxMessageBytes)], "")
}
