package server

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth-sched/berth/engine"
	"github.com/berth-sched/berth/engine/simulation"
	berthv1 "github.com/berth-sched/berth/proto/berth/v1"
	"github.com/berth-sched/berth/server/internal/rpc"
)

const progressInterval = time.Second

// Simulate implements berthv1.DecisionServiceServer.
func (s *Service) Simulate(req *berthv1.SimulateRequest, stream berthv1.DecisionService_SimulateServer) error {
	c, err := s.admit(stream.Context(), req, defaultStreamTimeout)
	if err != nil {
		return err
	}
	defer c.end()
	request, err := s.simulationRequest(c, req)
	if err != nil {
		return err
	}
	if err := s.settle(c); err != nil {
		return err
	}

	// The client need not read while the call holds a fork: progress that it has not
	// made room for is skipped, and the result is sent afterwards.
	out := sender[berthv1.SimulateResponse]{stream: stream}
	reported := time.Now()
	var placed, total, trials, totalTrials int
	report := func() {
		if time.Since(reported) >= progressInterval {
			reported = time.Now()
			out.offer(&berthv1.SimulateResponse{Update: &berthv1.SimulateResponse_Progress{Progress: &berthv1.Progress{
				Placed: int32(placed), Total: int32(total), Trials: int32(trials), TotalTrials: int32(totalTrials),
			}}})
		}
	}
	request.Progress = func(pods, of int) {
		placed, total = pods, of
		report()
	}
	request.SearchProgress = func(ended, of int) {
		trials, totalTrials = ended, of
		report()
	}
	var nodeMap *berthv1.MapNodesResponse
	if req.GetMap() != nil {
		request.Inspect = func(ctx context.Context, fork *engine.Engine) (err error) {
			nodeMap, err = mapNodes(ctx, fork, req.GetMap())
			return err
		}
	}
	var result *simulation.Result
	err = s.simulate(c, func(ctx context.Context, fork *engine.Engine) (err error) {
		result, err = simulation.RunInPlace(ctx, fork, request)
		return err
	})
	if err != nil {
		return simulationStatus(err)
	}
	message, err := simulationToProto(result)
	if err != nil {
		return rpc.StatusOf(err)
	}
	message.Map = nodeMap
	message.KubernetesVersion = s.kubernetesVersion()
	message.Warnings = append(s.warnings(c), result.Warnings...)
	return out.send(c.ctx, &berthv1.SimulateResponse{Update: &berthv1.SimulateResponse_Result{Result: message}})
}

// simulate runs work on an engine that it may change, as one of maxSimulations.
func (s *Service) simulate(c *call, work func(context.Context, *engine.Engine) error) error {
	if s.oneShot {
		if s.spent.Swap(true) {
			return errSpent
		}
		return work(c.ctx, s.engine)
	}
	if err := s.admission.simulations.enter(); err != nil {
		return err
	}
	defer s.admission.simulations.leave()
	return s.forks.use(c, work)
}

var errSpent = rpc.ShuttingDown.Errorf("this service has run its one simulation")

func checkSimulateRequest(req *berthv1.SimulateRequest) error {
	added := req.GetAddNodes()
	switch {
	case req.GetReplicas() < 0:
		return rpc.Invalid("replicas", "must not be negative")
	case req.Replicas != nil && req.GetManifests() == nil:
		return rpc.Invalid("replicas", "needs manifests")
	case added < 0 || added > simulation.MaxAddedNodes:
		return rpc.Invalid("add_nodes", "must be from 0 to %d", simulation.MaxAddedNodes)
	case added > 0 && req.GetLike() == "":
		return rpc.Invalid("like", "is required with add_nodes")
	}
	return cmp.Or(
		rpc.Within("map", checkMapRequest(req.GetMap())),
		rpc.AtMost("copies", len(req.GetCopies()), maxModels),
		rpc.AtMost("drain_nodes", len(req.GetDrainNodes()), rpc.MaxNodeNames),
		rpc.AtMost("remove_nodes", len(req.GetRemoveNodes()), rpc.MaxNodeNames),
	)
}

func (s *Service) simulationRequest(c *call, req *berthv1.SimulateRequest) (request simulation.Request, err error) {
	if err := checkSimulateRequest(req); err != nil {
		return request, err
	}
	if req.GetProfile() != "" {
		if _, err := modelledProfile(s.profiles(), req.GetProfile()); err != nil {
			return request, err
		}
	}
	request = simulation.Request{
		Replicas:    req.Replicas,
		DrainNodes:  req.GetDrainNodes(),
		RemoveNodes: req.GetRemoveNodes(),
		DrainEach:   req.GetDrainEach(),
		RemoveEach:  req.GetRemoveEach(),
		Shrink:      req.GetShrink(),
		MaxReplicas: req.GetMaxReplicas(),
		Pending:     req.GetPending(),
		Profiles:    s.profileFor(req.GetProfile()),
		Features:    s.matched.Load().features,
	}
	request.DrainSelector, err = parseSelector("drain_selector", req.GetDrainSelector())
	if err != nil {
		return request, err
	}
	request.RemoveSelector, err = parseSelector("remove_selector", req.GetRemoveSelector())
	if err != nil {
		return request, err
	}
	if req.Pending == nil {
		request.Pending = req.GetManifests() == nil && !request.TakesNodes()
	}
	request.AddNodes, err = decodeCopies(c, req)
	if err != nil {
		return request, err
	}
	request.Manifests, err = decodeManifests(c, req.GetManifests())
	if err != nil {
		return request, err
	}
	return request, simulationStatus(request.Check())
}

// parseSelector returns nil for an empty selector, which would otherwise match every node.
func parseSelector(field, text string) (labels.Selector, error) {
	if text == "" {
		return nil, nil
	}
	selector, err := labels.Parse(text)
	if err != nil {
		return nil, rpc.Invalid(field, "%v", err)
	}
	if selector.Empty() {
		return nil, rpc.Invalid(field, "is blank")
	}
	return selector, nil
}

// maxIgnoredKinds is far above any chart's kinds. Each is compared with each manifest.
const maxIgnoredKinds = 200

func decodeManifests(c *call, message *berthv1.Manifests) (simulation.Manifests, error) {
	return decodeManifestsAt(c, "manifests", message)
}

func decodeManifestsAt(c *call, field string, message *berthv1.Manifests) (simulation.Manifests, error) {
	manifests := simulation.Manifests{Namespace: message.GetNamespace(), IgnoreKinds: message.GetIgnoreKinds()}
	if err := rpc.AtMost(field+".ignore_kinds", len(manifests.IgnoreKinds), maxIgnoredKinds); err != nil {
		return manifests, err
	}
	if err := rpc.AtMost(field+".objects", len(message.GetObjects()), maxManifests); err != nil {
		return manifests, err
	}
	for i, fields := range message.GetObjects() {
		if err := c.share(); err != nil {
			return manifests, rpc.StatusOf(err)
		}
		path := fmt.Sprintf("%s.objects[%d]", field, i)
		data, err := json.Marshal(fields.AsMap())
		if err != nil {
			return manifests, rpc.Invalid(path, "%v", err)
		}
		if err := rpc.CheckObjectSize(path, data); err != nil {
			return manifests, err
		}
		meta := metav1.TypeMeta{
			APIVersion: fields.GetFields()["apiVersion"].GetStringValue(),
			Kind:       fields.GetFields()["kind"].GetStringValue(),
		}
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
