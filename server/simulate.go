package server

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"google.golang.org/grpc"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth-sched/berth/engine/simulation"
	berthv1 "github.com/berth-sched/berth/proto/berth/v1"
	"github.com/berth-sched/berth/server/internal/rpc"
)

// docs/api.md states these limits.
const (
	// maxCopies bounds the calls that hold a copy of the state, each of which
	// takes as much memory as the indexes and can keep a processor busy.
	maxCopies     = 2
	maxManifests  = 10_000
	maxAddedNodes = 10_000

	progressInterval = time.Second
)

// enterCopy admits a call that works on a copy of the state. It never waits.
func (s *Service) enterCopy() (leave func(), err error) {
	if err := s.ready(); err != nil {
		return nil, err
	}
	leave = func() { s.copies.Add(-1) }
	if s.copies.Add(1) > maxCopies {
		leave()
		return nil, rpc.Overloaded.Errorf("%d simulations or snapshots are running already; retry with backoff", maxCopies)
	}
	return leave, nil
}

// Simulate implements berthv1.DecisionServiceServer.
func (s *Service) Simulate(req *berthv1.SimulateRequest, stream grpc.ServerStreamingServer[berthv1.SimulateResponse]) error {
	leave, err := s.enterCopy()
	if err != nil {
		return err
	}
	defer leave()
	request, err := s.simulationRequest(req)
	if err != nil {
		return err
	}
	reported := time.Now()
	request.Progress = func(placed, total int) {
		if time.Since(reported) >= progressInterval {
			reported = time.Now()
			progress := &berthv1.Progress{Placed: int32(placed), Total: int32(total)}
			_ = stream.Send(&berthv1.SimulateResponse{Update: &berthv1.SimulateResponse_Progress{Progress: progress}}) // a failure ends the context
		}
	}
	result, err := simulation.Run(stream.Context(), s.engine, request)
	if err != nil {
		return simulationStatus(err)
	}
	message, err := simulationToProto(result)
	if err != nil {
		return rpc.StatusOf(err)
	}
	message.Warnings = slices.Concat(s.origin.warnings(stream.Context()), result.Warnings)
	return stream.Send(&berthv1.SimulateResponse{Update: &berthv1.SimulateResponse_Result{Result: message}})
}

func (s *Service) simulationRequest(req *berthv1.SimulateRequest) (request simulation.Request, err error) {
	switch added := req.GetAddNodes(); {
	case req.GetReplicas() < 0:
		return request, rpc.Invalid("replicas", "must not be negative")
	case req.Replicas != nil && req.GetManifests() == nil:
		return request, rpc.Invalid("replicas", "needs manifests")
	case added < 0 || added > maxAddedNodes:
		return request, rpc.Invalid("add_nodes", "must be from 0 to %d", maxAddedNodes)
	case added > 0 && req.GetLike() == "":
		return request, rpc.Invalid("like", "is required with add_nodes")
	}
	if err := rpc.AtMost("drain_nodes", len(req.GetDrainNodes()), rpc.MaxNodeNames); err != nil {
		return request, err
	}
	if req.GetProfile() != "" {
		if _, err := modelledProfile(s.profiles, req.GetProfile()); err != nil {
			return request, err
		}
	}
	request = simulation.Request{
		Replicas: req.Replicas, DrainNodes: req.GetDrainNodes(), AddNodes: int(req.GetAddNodes()), Like: req.GetLike(),
		Pending: req.GetPending(), Profiles: s.profileFor(req.GetProfile()),
	}
	if text := req.GetDrainSelector(); text != "" {
		if request.DrainSelector, err = labels.Parse(text); err != nil {
			return request, rpc.Invalid("drain_selector", "%v", err)
		}
	}
	if req.Pending == nil {
		request.Pending = req.GetManifests() == nil && len(request.DrainNodes) == 0 && request.DrainSelector == nil
	}
	request.Manifests, err = decodeManifests(req.GetManifests())
	return request, err
}

func decodeManifests(message *berthv1.Manifests) (simulation.Manifests, error) {
	manifests := simulation.Manifests{Namespace: message.GetNamespace()}
	if err := rpc.AtMost("manifests.objects", len(message.GetObjects()), maxManifests); err != nil {
		return manifests, err
	}
	for i, fields := range message.GetObjects() {
		path := fmt.Sprintf("manifests.objects[%d]", i)
		data, err := json.Marshal(fields.AsMap())
		if err != nil {
			return manifests, rpc.Invalid(path, "%v", err)
		}
		if err := rpc.CheckObjectSize(path, data); err != nil {
			return manifests, err
		}
		meta := metav1.TypeMeta{APIVersion: fields.GetFields()["apiVersion"].GetStringValue(), Kind: fields.GetFields()["kind"].GetStringValue()}
		if _, err := manifests.Add(meta, data); err != nil {
			return manifests, rpc.Within(path, rpc.ViolationsOf(err))
		}
	}
	return manifests, nil
}

func simulationStatus(err error) error {
	if errors.Is(err, simulation.ErrRequest) {
		return rpc.InvalidRequest.Errorf("%v", err)
	}
	return rpc.StatusOf(err)
}

func simulationToProto(result *simulation.Result) (_ *berthv1.Simulation, err error) {
	out := &berthv1.Simulation{
		Placed: int32(result.Placed), Unplaced: int32(result.Unplaced),
		Profiles: result.Profiles, DrainedNodes: result.DrainedNodes, AddedNodes: result.AddedNodes,
	}
	for _, outcome := range result.Workloads {
		workload := &berthv1.Workload{
			Object: &berthv1.ObjectRef{Kind: outcome.Kind, Namespace: outcome.Namespace, Name: outcome.Name},
			Placed: int32(len(outcome.Placements)), Unplaced: int32(outcome.Unplaced),
		}
		for _, p := range outcome.Placements {
			workload.Placements = append(workload.Placements, &berthv1.PlacedPod{Pod: p.Pod, Node: p.Node, From: p.From})
		}
		for _, r := range outcome.Refusals {
			refusal := &berthv1.UnplacedPod{Pod: r.Pod, From: r.From, Reason: r.Reason, Pinned: r.Pinned}
			if r.Explained != nil {
				if refusal.Explanation, err = explanationToProto(r.Explained); err != nil {
					return nil, err
				}
			}
			workload.Refusals = append(workload.Refusals, refusal)
		}
		out.Workloads = append(out.Workloads, workload)
	}
	return out, nil
}
