package stream

import (
	"context"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/engine"
	berthv1 "github.com/berth-sched/berth/proto/berth/v1"
)

// PlaceMember is Place for a member in a trial of its pod group, within nodes. None means all.
func (c *Client) PlaceMember(
	ctx context.Context, profile string, pod *corev1.Pod, nodes []string,
) (*berthv1.PlaceResponse, error) {
	req, within := placeRequest(profile, pod, nil)
	req.GetPlace().Trial = &berthv1.Trial{Nodes: nodes}
	resp, _, err := c.tracedCall(ctx, pod, req, within)
	return resp.GetPlace(), err
}

// Try reports that a trial counts a member as placed on node, until RollBack. The pod keeps its nomination.
func (c *Client) Try(pod *corev1.Pod, node string, volumes *berthv1.VolumePlan, devices ...engine.DeviceAllocation) {
	c.mu.Lock()
	defer c.mu.Unlock()
	assumption := &change{kind: assume, pod: pod, node: node, volumes: volumes, devices: devices, trial: true}
	c.unconfirmed.assumed[pod.UID] = assumption
	c.barrier.invalidateBatch()
	c.unconfirmed.enqueue(assumption)
}

// RollBack undoes Try. If that has not been sent yet, the service hears of
// neither: a group's preemption tries every member again for each victim.
func (c *Client) RollBack(pod *corev1.Pod) {
	if !c.unsend(pod) {
		c.Forget(pod)
	}
}

func (c *Client) unsend(pod *corev1.Pod) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	u := &c.unconfirmed
	last := len(u.outbox) - 1
	if last < 0 || u.outbox[last] != u.assumed[pod.UID] {
		return false
	}
	u.outbox = u.outbox[:last]
	delete(u.assumed, pod.UID)
	return true
}
