package parity

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"

	"github.com/berth-sched/berth/engine"
	"github.com/berth-sched/berth/internal/kinds"
)

const (
	allocationsCompared = "allocations compared"
	allocationsPending  = "allocations held for assumed pods"
	allocationsWritten  = "pending allocations written"
	cyclesFailed        = "cycles that end in an error in both"
	allocatedWith       = "allocations with "
	explainedAs         = "device refusals explained as "
)

var deviceRefusals = []string{
	"cannot allocate all claims", "invalid resource pools", "not available on the node", "does not exist",
	"could not find ResourceClaim", "is being deleted", "not created yet", "was not created for Pod",
	"in the process of being allocated", "cannot schedule extended resource claim",
}

func TestDeviceAnswersEqualStocks(t *testing.T) {
	required := slices.Concat(
		[]string{allocationsPending, allocationsWritten, cyclesFailed, podsRebuilt, scoredBy + names.DynamicResources},
		each(refusedBy+names.DynamicResources+": ", deviceRefusals...),
		each(allocatedWith, "a subrequest", "admin access", "a partition", "a share", "a toleration", "binding conditions",
			"an extended resource", "a constraint", "mode All", "a network-attached device"),
		each(explainedAs, "DevicesAllocated", "DevicesFragmented", "NoMatchingDevice", "UntoleratedDeviceTaint",
			"DeviceConstraint", "DevicePoolUnusable", "DeviceSelectorFails", "InsufficientDeviceCapacity", "DeviceBindingFailed"),
		[]string{evictedFor + names.NodeResourcesFit},
	)
	runTrials(t, podsCompared, *podsFlag/12, required, func(t *trial, g *generator) error {
		families := g.deviceFamilies()
		if err := g.population(families, t.do); err != nil {
			return err
		}
		for range 5 {
			for _, pod := range t.unassumed() {
				s := step{verb: askDevices, object: pod, profile: pick(g.dice, stockProfiles...), forked: g.chance(0.3)}
				if err := t.do(s); err != nil {
					return err
				}
			}
			if err := playDeviceEvents(t, g, families); err != nil {
				return err
			}
		}
		return nil
	})
}

func playDeviceEvents(t *trial, g *generator, families []family) error {
	for range g.between(1, g.nodes+4) {
		if err := playEvents(t, g, families, 2); err != nil {
			return err
		}
		if pods := all[*corev1.Pod](t.world); len(pods) > 0 {
			if err := t.do(step{verb: writeAllocation, object: pick(g.dice, pods...)}); err != nil {
				return err
			}
		}
	}
	return nil
}

func TestNoWakeUpForDevicesIsLost(t *testing.T) {
	required := append(each(liftedAfter, "Node", "Pod", "ResourceClaim", "ResourceSlice", "DeviceClass", "DeviceTaintRule"),
		liftedBy+names.DynamicResources, liftedBy+names.NodeResourcesFit)
	runTrials(t, parkedPods, *podsFlag/4, required, func(t *trial, g *generator) error {
		families := g.deviceFamilies()
		if err := g.population(families, t.do); err != nil {
			return err
		}
		if err := t.do(step{verb: watchQueue, profile: ownProfile, lag: pick(g.dice, 0, 0, 3)}); err != nil {
			return err
		}
		for range 60 {
			if err := t.do(g.event(families)); err != nil {
				return err
			}
		}
		return nil
	})
}

// compareDevices asks all that there is to ask about a pod with devices.
func (t *trial) compareDevices(s step, pod *corev1.Pod) error {
	failedBefore := t.tally[cyclesFailed]
	if err := t.compareWithStock(s, pod); err != nil {
		return err
	}
	q := must(t.query(s, pod))
	if err := t.checkExplained(q); err != nil || t.tally[cyclesFailed] > failedBefore {
		return err
	}
	if err := t.compareWithRebuilt(s, pod); err != nil {
		return err
	}
	return t.comparePreemption(s, pod)
}

// checkExplained wants a cause for every node that DynamicResources rejects.
func (t *trial) checkExplained(q engine.Query) error {
	x, err := t.engine.Explain(context.Background(), q, 3)
	for _, miss := range x.Misses {
		for _, finding := range miss.Findings {
			if finding.Rule != names.DynamicResources {
				continue
			}
			if strings.HasPrefix(finding.Text, "is refused by") || strings.Contains(finding.Text+finding.Detail, "%!") {
				return fmt.Errorf("node %s is explained as %+v", miss.Node, finding)
			}
			t.tally.add(explainedAs + string(finding.Reason))
		}
	}
	return err
}

// compareFailure follows an error from the engine, which must mean that stock's cycle ends in one.
func (t *trial) compareFailure(c *cycle, q engine.Query, err error) error {
	for node, status := range c.statuses {
		failed := status.Code() == fwk.Error && status.Plugin() == names.DynamicResources
		if failed && errors.Is(err, engine.ErrNotModelled) && (len(q.Nodes) == 0 || slices.Contains(q.Nodes, node)) {
			t.tally.add(cyclesFailed)
			return nil
		}
	}
	return err
}

func (t *trial) compareAllocations(c *cycle, placement engine.ScheduleResult) error {
	if len(all[*resourcev1.DeviceClass](t.world)) == 0 || !slices.Contains(c.filters(), names.DynamicResources) {
		return nil
	}
	claims := c.allocations(placement.Node)
	if len(claims) != len(placement.Devices) {
		return fmt.Errorf("stock allocates %d claims on %s, and Berth %d", len(claims), placement.Node, len(placement.Devices))
	}
	for i, claim := range claims {
		got := placement.Devices[i]
		want := withoutShareIDs(claim.Status.Allocation)
		if !equality.Semantic.DeepEqual(want, withoutShareIDs(got.Result)) || got.Claim != "" && got.ClaimUID != claim.UID {
			return fmt.Errorf("the allocation of claim %q on %s differs (-stock +Berth):\n%s",
				got.Claim, placement.Node, cmp.Diff(want, withoutShareIDs(got.Result)))
		}
		t.tally.add(allocationsCompared)
		t.tally.addAllocation(claim, got.Claim == "")
	}
	return nil
}

func (c *cycle) filters() (filters []string) {
	for _, plugin := range c.profile.ListPlugins().Filter.Enabled {
		filters = append(filters, plugin.Name)
	}
	return filters
}

// withoutShareIDs makes the IDs equal, which are random in stock.
func withoutShareIDs(allocation *resourcev1.AllocationResult) *resourcev1.AllocationResult {
	allocation = allocation.DeepCopy()
	for _, result := range allocation.Devices.Results {
		if result.ShareID != nil {
			*result.ShareID = "some"
		}
	}
	return allocation
}

func (t tally) addAllocation(claim *resourcev1.ResourceClaim, extended bool) {
	first := claim.Spec.Devices.Requests[0].Exactly
	for _, result := range claim.Status.Allocation.Devices.Results {
		for what, has := range map[string]bool{
			"a subrequest":              strings.Contains(result.Request, "/"),
			"admin access":              result.AdminAccess != nil,
			"a partition":               strings.Contains(result.Device, "-mig-"),
			"a share":                   result.ShareID != nil,
			"a toleration":              len(result.Tolerations) > 0,
			"binding conditions":        len(result.BindingConditions) > 0,
			"an extended resource":      extended,
			"a constraint":              len(claim.Spec.Devices.Constraints) > 0,
			"mode All":                  first != nil && first.AllocationMode == resourcev1.DeviceAllocationModeAll,
			"a network-attached device": result.Pool == "fabric",
		} {
			if has {
				t.add(allocatedWith + what)
			}
		}
	}
}

// claimOf returns the claim that a pending allocation is for, if it exists.
func (a *assumption) claimOf(w *world, allocation engine.DeviceAllocation) (*resourcev1.ResourceClaim, bool) {
	if allocation.Claim != "" {
		claim, exists := find[*resourcev1.ResourceClaim](w, a.pod.Namespace, allocation.Claim)
		return claim, exists && claim.UID == allocation.ClaimUID
	}
	for _, claim := range all[*resourcev1.ResourceClaim](w) {
		if claim.Annotations != nil && claim.Status.Allocation != nil && metav1.IsControlledBy(claim, a.pod) {
			return claim, true
		}
	}
	return &resourcev1.ResourceClaim{ObjectMeta: metav1.ObjectMeta{
		Namespace:       a.pod.Namespace,
		Name:            string(a.pod.UID) + extendedSuffix,
		UID:             a.pod.UID + extendedSuffix,
		Annotations:     map[string]string{resourcev1.ExtendedResourceClaimAnnotation: "true"},
		OwnerReferences: ownedBy(a.pod),
	}}, true
}

// observeDevices ends the pending allocations whose claim is allocated or gone, or whose pod is gone.
func (a *assumption) observeDevices(w *world) {
	pod := w.get(a.pod)
	a.devices = slices.DeleteFunc(a.devices, func(allocation engine.DeviceAllocation) bool {
		claim, exists := a.claimOf(w, allocation)
		return pod == nil || pod.GetUID() != a.pod.UID || !exists || claim.Status.Allocation != nil
	})
}

// inFlight returns the pending allocations as the oracle takes them.
func (a *assumption) inFlight(w *world) (claims []kinds.Object) {
	for _, allocation := range a.devices {
		claim, _ := a.claimOf(w, allocation)
		claims = append(claims, &resourcev1.ResourceClaim{
			ObjectMeta: metav1.ObjectMeta{Name: inFlight, UID: claim.UID},
			Status:     resourcev1.ResourceClaimStatus{Allocation: allocation.Result},
		})
	}
	return claims
}

// writeAllocation has the claims' watch show one of a pod's pending allocations, before or after its binding.
func (t *trial) writeAllocation(pod *corev1.Pod) error {
	a := t.unconfirmed.assumed[pod.UID]
	if a == nil || len(a.devices) == 0 {
		return nil
	}
	claim, _ := a.claimOf(t.world, a.devices[0])
	claim = claim.DeepCopy()
	claim.Status.Allocation = a.devices[0].Result
	if len(claim.Spec.Devices.Requests) == 0 {
		claim.Spec.Devices.Requests = []resourcev1.DeviceRequest{{Name: "extended", Exactly: &resourcev1.ExactDeviceRequest{
			DeviceClassName: anyClass, AllocationMode: resourcev1.DeviceAllocationModeExactCount, Count: 1,
		}}}
	}
	t.tally.add(allocationsWritten)
	return t.apply(step{verb: put, object: claim})
}
