package dynamicresources

import (
	"errors"
	"fmt"
	"slices"

	resourcev1 "k8s.io/api/resource/v1"

	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/devices"
	"github.com/berth-sched/berth/engine/internal/rule"
	"github.com/berth-sched/berth/internal/kinds"
	"github.com/berth-sched/berth/internal/prose"
)

const (
	causeClaimMissing     rule.Reason = "ResourceClaimMissing"
	causeClaimNotCreated  rule.Reason = "ResourceClaimNotCreated"
	causeClaimUnusable    rule.Reason = "ResourceClaimUnusable"
	causeClaimPending     rule.Reason = "ResourceClaimBeingAllocated"
	causeClaimOutOfReach  rule.Reason = "ResourceClaimOutOfReach"
	causeBindingFailed    rule.Reason = "DeviceBindingFailed"
	causeClassMissing     rule.Reason = "DeviceClassMissing"
	causeSelectorFails    rule.Reason = "DeviceSelectorFails"
	causeAllocationFails  rule.Reason = "DeviceAllocationFails"
	causeNoMatch          rule.Reason = "NoMatchingDevice"
	causeFaultyPool       rule.Reason = "DevicePoolUnusable"
	causeTainted          rule.Reason = "UntoleratedDeviceTaint"
	causeAllocated        rule.Reason = "DevicesAllocated"
	causeFragmented       rule.Reason = "DevicesFragmented"
	causeTooFew           rule.Reason = "TooFewDevices"
	causeCapacity         rule.Reason = "InsufficientDeviceCapacity"
	causeConstraint       rule.Reason = "DeviceConstraint"
	causeRequestsConflict rule.Reason = "DeviceRequestsConflict"
)

// Pins implements rule.Pinner.
func (r *Rule) Pins(c *rule.Cycle) (pins []rule.Pin) {
	for _, claim := range r.claimsOf(c).allocated {
		pins = append(pins, rule.Pin{By: "ResourceClaim " + claim.Name, Nodes: r.availableOn(c, claim), Storage: true})
	}
	return pins
}

// Explain implements rule.Explainer.
func (r *Rule) Explain(c *rule.Cycle, node *cluster.Node) (findings []rule.Finding) {
	claims := r.claimsOf(c)
	switch {
	case claims.obstacle.reason != "":
		return []rule.Finding{explainObstacle(c, claims.obstacle)}
	case claims.staleExtended != nil:
		return []rule.Finding{explainStale(claims.staleExtended)}
	case c.Failure != nil:
		finding := explainFailure(c.Failure)
		finding.WholePod = true
		return []rule.Finding{finding}
	}
	for _, resource := range claims.unbacked {
		if _, listed := node.Status.Allocatable[resource]; !listed {
			findings = append(findings, rule.Finding{
				Cause:   rule.InsufficientResource,
				Subject: string(resource),
				Text:    "has no " + string(resource) + ", which no DeviceClass backs",
			})
		}
	}
	for _, claim := range claims.allocated {
		if !r.availableOn(c, claim).Has(node.ID) {
			findings = append(findings, r.explainAllocated(c, claim))
		}
	}
	if g := claims.groupOf(node.ID); g != nil {
		findings = append(findings, r.explainUnallocated(c, claims, g, node)...)
	}
	return findings
}

func explainObstacle(c *rule.Cycle, o obstacle) rule.Finding {
	subject := o.subject.Name
	f := rule.Finding{Cause: o.cause, Subject: subject, WholePod: true, Objects: []rule.Ref{o.subject}}
	switch o.cause {
	case causeClaimMissing:
		f.Text = "ResourceClaim " + subject + " does not exist"
		f.Changes = rule.Advise("create ResourceClaim %s in namespace %s", subject, o.subject.Namespace)
	case causeClassMissing:
		f.Text = "DeviceClass " + subject + " does not exist"
		f.Detail = o.reason
		f.Changes = rule.Advise("install the driver that provides DeviceClass %s, or request another class", subject)
	case causeClaimPending:
		f.Text = "ResourceClaim " + subject + " is being allocated for another pod"
		f.Changes = rule.Advise("wait for the scheduler to write the allocation")
	case causeClaimNotCreated:
		f.Text = "no ResourceClaim has been created yet from template " + subject
		f.Changes = rule.Advise("wait for kube-controller-manager, and see the pod's events if that takes long")
		listed := !slices.Contains(c.Cluster.Unlisted(), kinds.ResourceClaimTemplate)
		if listed && !c.Cluster.Lookup(kinds.ResourceClaimTemplate, o.subject.Key).Exists() {
			f.Cause = causeClaimMissing
			f.Text = "ResourceClaimTemplate " + subject + " does not exist"
			f.Changes = rule.Advise("create ResourceClaimTemplate %s in namespace %s", subject, o.subject.Namespace)
		}
	default:
		f.Text = o.reason
		f.Changes = rule.Advise("recreate the pod with a claim that it can use")
	}
	return f
}

func explainStale(claim *resourcev1.ResourceClaim) rule.Finding {
	return rule.Finding{
		Cause:    causeClaimUnusable,
		Text:     "ResourceClaim " + claim.Name + " is left from an earlier attempt to bind the pod",
		WholePod: true,
		Objects:  []rule.Ref{rule.RefTo(claim)},
		Changes:  rule.Advise("wait for the scheduler to delete the claim"),
	}
}

func explainFailure(failure error) rule.Finding {
	var failed *devices.SelectorError
	if !errors.As(failure, &failed) {
		return rule.Finding{
			Cause:   causeAllocationFails,
			Text:    "allocation ends in an error: " + failure.Error(),
			Changes: rule.Advise("change the claim's requests, or repair the pool that the error names"),
		}
	}
	return rule.Finding{
		Cause:   causeSelectorFails,
		Subject: failed.Selector.String(),
		Text:    fmt.Sprintf("selector %s fails on device %s", quote(failed.Selector), failed.Device),
		Detail:  failed.Err.Error(),
		Objects: []rule.Ref{refTo(kinds.ResourceSlice, "", failed.Device.Slice.Name)},
		Changes: rule.Advise("correct the selector; where only some devices have an attribute, test for it with has()"),
	}
}

func (r *Rule) explainAllocated(c *rule.Cycle, claim *resourcev1.ResourceClaim) rule.Finding {
	f := rule.Finding{
		Cause:   causeClaimOutOfReach,
		Subject: claim.Name,
		Text:    "cannot reach the devices of ResourceClaim " + claim.Name,
		Objects: []rule.Ref{rule.RefTo(claim)},
		Changes: rule.Advise("wait for the scheduler to deallocate the claim, which it does if no node fits"),
	}
	others := slices.ContainsFunc(claim.Status.ReservedFor, func(user resourcev1.ResourceClaimConsumerReference) bool {
		return user.UID != c.Pod.UID
	})
	if others {
		f.Changes = rule.Advise("stop the other pods that use ResourceClaim %s, or give the pod its own claim", claim.Name)
	}
	nodes := r.availableOn(c, claim)
	switch fault := r.bindingFault(claim); {
	case fault != "":
		f.Cause = causeBindingFailed
		f.Text = "ResourceClaim " + claim.Name + " cannot be bound: " + fault
		f.WholePod = true
	case nodes.Empty():
		f.Text = "no node can reach the devices of ResourceClaim " + claim.Name
		f.WholePod = true
	default:
		f.Detail = "they are allocated for " + prose.List(c.Cluster.Names(nodes))
	}
	return f
}
