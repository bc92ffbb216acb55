package kinds

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apiresource "k8s.io/apimachinery/pkg/api/resource"
)

func TestANodesHealthIsKeptWithoutAddressesAndRaisesNoBarrier(t *testing.T) {
	healthy := &corev1.Node{}
	healthy.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
	healthy.Status.Capacity = corev1.ResourceList{corev1.ResourceCPU: apiresource.MustParse("4")}
	if status := Trim(healthy).Status; status.Conditions != nil || status.Capacity != nil {
		t.Errorf("of a healthy node, kept %v", status)
	}

	failing := healthy.DeepCopy()
	failing.Status.Capacity["example.com/gpu"] = apiresource.MustParse("1")
	failing.Status.Conditions[0].Status = corev1.ConditionFalse
	failing.Status.Conditions[0].Message = "no route to 192.0.2.7, 2001:db8::7 or https://example.com/?token=1 " +
		strings.Repeat("é", maxMessageBytes)
	trimmed := Trim(failing)
	message := trimmed.Status.Conditions[0].Message
	if !strings.HasPrefix(message, "no route to ..., ... or ... é") || len(message) > maxMessageBytes {
		t.Errorf("kept the message %q", message)
	}
	if again := Trim(trimmed).Status; again.Conditions[0].Message != message || len(again.Capacity) != 1 {
		t.Errorf("trimming again gives %v", again)
	}
	if Changed(healthy, failing) {
		t.Error("conditions and capacity count as a change")
	}
}
