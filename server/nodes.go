package server

import (
	"cmp"
	"context"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/engine"
	berthv1 "github.com/berth-sched/berth/proto/berth/v1"
	"github.com/berth-sched/berth/server/internal/rpc"
)

// maxMapNameBytes is above any label key or resource name. Each group of the answer repeats the resource.
const maxMapNameBytes = 512

// visitsEverything is the isLong of a read that goes through all nodes or volumes.
func visitsEverything() bool { return true }

// MapNodes implements berthv1.DecisionServiceServer.
func (s *Service) MapNodes(ctx context.Context, req *berthv1.MapNodesRequest) (*berthv1.MapNodesResponse, error) {
	if err := checkMapRequest(req); err != nil {
		return nil, err
	}
	c, err := s.admit(ctx, req, defaultUnaryTimeout)
	if err != nil {
		return nil, err
	}
	defer c.end()
	resp, err := read(s, c, visitsEverything,
		func(ctx context.Context, e *engine.Engine) (*berthv1.MapNodesResponse, error) {
			return mapNodes(ctx, e, req)
		})
	return resp, rpc.StatusOf(err)
}

func checkMapRequest(req *berthv1.MapNodesRequest) error {
	switch {
	case len(req.GetGroupBy()) > maxMapNameBytes:
		return rpc.Invalid("group_by", "is longer than %d bytes", maxMapNameBytes)
	case len(req.GetResource()) > maxMapNameBytes:
		return rpc.Invalid("resource", "is longer than %d bytes", maxMapNameBytes)
	}
	return nil
}

func mapNodes(ctx context.Context, e *engine.Engine, req *berthv1.MapNodesRequest) (*berthv1.MapNodesResponse, error) {
	groupBy := cmp.Or(req.GetGroupBy(), corev1.LabelTopologyZone)
	resource := engine.Resource(cmp.Or(req.GetResource(), string(corev1.ResourceCPU)))
	nodeMap, err := e.Inspector().MapNodes(ctx, groupBy, resource)
	if err != nil {
		return nil, err
	}
	resp := &berthv1.MapNodesResponse{
		GroupBy:   groupBy,
		Resource:  resourceToProto(resource),
		Rooms:     roomsToProto(nodeMap.Rooms),
		LabelKeys: nodeMap.LabelKeys,
	}
	for _, group := range nodeMap.Groups {
		nodes := make([]*berthv1.MappedNode, len(group.Nodes))
		for i, node := range group.Nodes {
			nodes[i] = &berthv1.MappedNode{
				Name: node.Name, Total: node.Total, Used: node.Used, Cordoned: node.Cordoned, Tainted: node.Tainted,
			}
		}
		resp.Groups = append(resp.Groups, &berthv1.NodeGroup{
			Value: group.Value, Unlabelled: group.Unlabelled, Room: roomToProto(group.Room), Nodes: nodes,
		})
	}
	return resp, nil
}

// DescribeNode implements berthv1.DecisionServiceServer.
func (s *Service) DescribeNode(
	ctx context.Context, req *berthv1.DescribeNodeRequest,
) (*berthv1.DescribeNodeResponse, error) {
	if req.GetName() == "" {
		return nil, rpc.Invalid("name", "is required")
	}
	c, err := s.admit(ctx, req, defaultUnaryTimeout)
	if err != nil {
		return nil, err
	}
	defer c.end()
	description, err := read(s, c, visitsEverything,
		func(ctx context.Context, e *engine.Engine) (engine.NodeDescription, error) {
			return e.Inspector().DescribeNode(ctx, req.GetName())
		})
	if err != nil {
		return nil, rpc.StatusOf(err)
	}
	node := description.Node
	resp := &berthv1.DescribeNodeResponse{
		Name: node.Name, Labels: node.Labels, Cordoned: node.Spec.Unschedulable, Rooms: roomsToProto(description.Rooms),
	}
	for _, taint := range node.Spec.Taints {
		resp.Taints = append(resp.Taints, taint.ToString())
	}
	for _, pod := range description.Pods {
		resp.Pods = append(resp.Pods, nodePodToProto(pod))
	}
	return resp, nil
}

func nodePodToProto(pod engine.NodePod) *berthv1.NodePod {
	out := &berthv1.NodePod{
		Pod: podKeyToProto(pod.Key), Priority: pod.Priority, Terminating: pod.Terminating, Requests: map[string]int64{},
	}
	if pod.ControllerName != "" {
		out.Controller = &berthv1.ObjectRef{
			Kind: rpc.Text(pod.ControllerKind), Namespace: pod.Key.Namespace, Name: rpc.Text(pod.ControllerName),
		}
	}
	for resource, amount := range pod.Requests {
		out.Requests[string(resource)] = amount
	}
	return out
}

var resourceTypes = map[engine.ResourceType]berthv1.Resource_Type{
	engine.CPUResource:     berthv1.Resource_TYPE_CPU,
	engine.MemoryResource:  berthv1.Resource_TYPE_MEMORY,
	engine.PodsResource:    berthv1.Resource_TYPE_PODS,
	engine.DeviceResource:  berthv1.Resource_TYPE_DEVICES,
	engine.StorageResource: berthv1.Resource_TYPE_STORAGE,
}

// resourceToProto allows for a class that is named by an annotation, which may hold any bytes.
func resourceToProto(resource engine.Resource) *berthv1.Resource {
	return &berthv1.Resource{Name: rpc.Text(string(resource)), Type: resourceTypes[resource.Type()]}
}

func roomsToProto(rooms []engine.Room) []*berthv1.Room {
	out := make([]*berthv1.Room, len(rooms))
	for i, room := range rooms {
		out[i] = roomToProto(room)
	}
	return out
}

func roomToProto(room engine.Room) *berthv1.Room {
	out := &berthv1.Room{
		Resource: resourceToProto(room.Resource),
		Total:    room.Total,
		Used:     room.Used,
		Free:     room.Free,
		Largest:  largestPodToProto(room.Largest),
	}
	if room.LargestTolerating.Amount > room.Largest.Amount {
		out.LargestTolerating = largestPodToProto(room.LargestTolerating)
	}
	return out
}

func largestPodToProto(pod engine.LargestPod) *berthv1.LargestPod {
	if pod.Node == "" {
		return nil
	}
	return &berthv1.LargestPod{Node: pod.Node, Amount: pod.Amount, Cpu: pod.CPU, Memory: pod.Memory}
}
