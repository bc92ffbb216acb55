package stream

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"

	"github.com/berth-sched/berth/engine"
	"github.com/berth-sched/berth/internal/kinds"
)

func podWithClaim(name string) *corev1.Pod {
	p := pod(name)
	p.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "gpu", ResourceClaimName: &name}}
	return p
}

func TestAnswerAheadForAPodWithDevices(t *testing.T) {
	unexpected := engine.DeviceAllocation{Claim: "a", Result: &resourcev1.AllocationResult{}}
	unexpected.Result.Devices.Results = []resourcev1.DeviceRequestAllocationResult{{Device: "gpu-7"}}
	for name, test := range map[string]struct {
		next      *corev1.Pod
		reserved  []engine.DeviceAllocation
		between   func(*Client)
		asksAgain bool
	}{
		"another claim is made": {
			next: podWithClaim("b"), between: func(c *Client) { c.Defer(kinds.ResourceClaim, "9") },
		},
		"its claim was deferred with the first pod's": {
			next: podWithClaim("b"), between: func(c *Client) { c.Require(kinds.ResourceClaim, "8") },
		},
		"its claim is newer": {
			next: podWithClaim("b"), between: func(c *Client) { c.Require(kinds.ResourceClaim, "9") }, asksAgain: true,
		},
		"a slice changes": {
			next: podWithClaim("b"), between: func(c *Client) { c.Raise(kinds.ResourceSlice, "9") }, asksAgain: true,
		},
		"a slice changes, and it has no devices": {
			next: pod("b"), between: func(c *Client) { c.Raise(kinds.ResourceSlice, "9") },
		},
		"the scheduler chose other devices for the first": {
			next: podWithClaim("b"), reserved: []engine.DeviceAllocation{unexpected}, between: func(*Client) {}, asksAgain: true,
		},
	} {
		t.Run(name, func(t *testing.T) {
			withClient(t, func(t *testing.T, c *Client, f *fakeService) {
				first := podWithClaim("a")
				c.Expect(first, true)
				c.Expect(test.next, true)
				c.Defer(kinds.ResourceClaim, "8")
				c.Require(kinds.ResourceClaim, "7")
				answer, err := c.Place(t.Context(), "", first)
				if err != nil {
					t.Fatal(err)
				}
				if got := f.take()[0].GetBarrier()["ResourceClaim"]; got != "8" {
					t.Errorf("The barrier has claims at %q, want 8", got)
				}
				c.Assume(first, answer.GetNode(), nil, test.reserved...)
				test.between(c)
				place(t, c, test.next)
				if asked := len(f.take()) > 0; asked != test.asksAgain {
					t.Errorf("Asked again: %v", asked)
				}
			})
		})
	}
}

func TestWrittenAllocationEntersTheBarrierWhenItsAssumptionEnds(t *testing.T) {
	for name, end := range map[string]func(*testing.T, *Client, *fakeService){
		"a failed binding": func(_ *testing.T, c *Client, _ *fakeService) { c.Forget(pod("a")) },
		"a new stream":     func(t *testing.T, c *Client, f *fakeService) { reconnect(t, c, f) },
	} {
		t.Run(name, func(t *testing.T) {
			withClient(t, func(t *testing.T, c *Client, f *fakeService) {
				place(t, c, podWithClaim("a"))
				c.Defer(kinds.ResourceClaim, "8")
				end(t, c, f)
				if barrier, _ := c.Barrier(); barrier["ResourceClaim"] != "8" {
					t.Errorf("The barrier is %v, want claims at 8", barrier)
				}
			})
		})
	}
}
