package admission

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/types"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/internal/kinds"
)

// ErrQuotaExceeded is wrapped by the refusals that a Release can lift.
var ErrQuotaExceeded = errors.New("exceeded quota")

// quota is a ResourceQuota with its present use of each resource in spec.hard.
type quota struct {
	*corev1.ResourceQuota
	used corev1.ResourceList
}

// readQuotas trusts status.used, which also counts what Berth does not watch. For a
// quota without a full status, such as a manifest's, it adds up the objects.
func (c *Chain) readQuotas(cluster Cluster) map[string][]quota {
	quotas := map[string][]quota{}
	uncounted := map[string][]quota{}
	for _, stored := range list[*corev1.ResourceQuota](cluster, kinds.ResourceQuota) {
		q := quota{stored, corev1.ResourceList{}}
		quotas[q.Namespace] = append(quotas[q.Namespace], q)
		if q.hasStatus() {
			addMissing(&q.used, q.Status.Used)
		} else {
			uncounted[q.Namespace] = append(uncounted[q.Namespace], q)
		}
	}
	if len(uncounted) == 0 {
		return quotas
	}
	isUncounted := func(r object.Record) bool { return uncounted[r.Namespace()] != nil }
	pods := map[types.UID]*object.Pod{}
	for _, record := range cluster.Select(kinds.Pod, isUncounted) {
		pods[record.Pod().UID] = record.Pod()
	}
	for _, info := range kinds.All {
		for _, record := range cluster.Select(info.Kind, isUncounted) {
			obj := record.Object()
			if claim, ok := obj.(*resourcev1.ResourceClaim); ok {
				owner, _ := kinds.ExtendedClaimOwner(claim)
				obj = ClaimOf(pods[owner], claim)
			}
			charge(uncounted[record.Namespace()], obj, c.usageOf(obj))
		}
	}
	return quotas
}

func (q quota) hasStatus() bool {
	for name := range q.Spec.Hard {
		if _, counted := q.Status.Used[name]; !counted {
			return false
		}
	}
	return true
}

// Charge counts a new object against the quotas of its namespace, unless the error says why it
// would be refused. It takes a pod that is complete, a claim with its class, or any watched kind.
func (c *Chain) Charge(obj kinds.Object) error {
	if claim, ok := obj.(*corev1.PersistentVolumeClaim); ok {
		if err := checkClaimLimits(claim, c.limitRanges[claim.Namespace]); err != nil {
			return err
		}
	}
	quotas := c.quotas[obj.GetNamespace()]
	if len(quotas) == 0 {
		return nil
	}
	usage := c.usageOf(obj)
	for _, q := range quotas {
		if !q.covers(obj) {
			continue
		}
		if err := q.checkSpecified(obj); err != nil {
			return err
		}
		if err := q.checkRoom(usage); err != nil {
			return err
		}
	}
	charge(quotas, obj, usage)
	return nil
}

// Release gives back what an object that is gone counted for, be it the cluster's or a charged one.
func (c *Chain) Release(obj kinds.Object) {
	for _, q := range c.quotas[obj.GetNamespace()] {
		if !q.covers(obj) {
			continue
		}
		for name, amount := range c.usageOf(obj) {
			used := q.used[name].DeepCopy()
			used.Sub(amount)
			if used.Sign() > 0 {
				q.used[name] = used
			} else {
				delete(q.used, name)
			}
		}
	}
}

// HasQuota reports whether Charge and Release could have any effect on pods in a namespace.
func (c *Chain) HasQuota(namespace string) bool { return len(c.quotas[namespace]) > 0 }

func charge(quotas []quota, obj kinds.Object, usage corev1.ResourceList) {
	for _, q := range quotas {
		if !q.covers(obj) {
			continue
		}
		for name := range q.Spec.Hard {
			used := q.used[name].DeepCopy()
			used.Add(usage[name])
			q.used[name] = used
		}
	}
}

// checkRoom passes over resources that the object does not use, even if they are overdrawn.
func (q quota) checkRoom(usage corev1.ResourceList) error {
	var requested, used, limited []string
	for name, hard := range inOrder(q.Spec.Hard) {
		amount, before := usage[name], q.used[name]
		after := before.DeepCopy()
		after.Add(amount)
		if amount.Sign() > 0 && after.Cmp(*hard) > 0 {
			requested = append(requested, fmt.Sprintf("%s=%s", name, &amount))
			used = append(used, fmt.Sprintf("%s=%s", name, &before))
			limited = append(limited, fmt.Sprintf("%s=%s", name, hard))
		}
	}
	if len(requested) == 0 {
		return nil
	}
	return fmt.Errorf("%w: %s, requested: %s, used: %s, limited: %s", ErrQuotaExceeded, q.Name,
		strings.Join(requested, ","), strings.Join(used, ","), strings.Join(limited, ","))
}

// mustBeSpecified are the resources that every container must state if a quota limits them.
var mustBeSpecified = []corev1.ResourceName{
	corev1.ResourceCPU, corev1.ResourceRequestsCPU, corev1.ResourceLimitsCPU,
	corev1.ResourceMemory, corev1.ResourceRequestsMemory, corev1.ResourceLimitsMemory,
}

func (q quota) checkSpecified(obj kinds.Object) error {
	pod, ok := obj.(*corev1.Pod)
	if !ok || resourcehelper.IsPodLevelResourcesSet(pod) {
		return nil
	}
	for container := range object.ContainersOf(pod) {
		specified := computeUsage(container.Resources.Requests, container.Resources.Limits)
		for name := range inOrder(q.Spec.Hard) {
			if _, set := specified[name]; !set && slices.Contains(mustBeSpecified, name) {
				return fmt.Errorf("failed quota: %s: must specify %s for: %s", q.Name, name, container.Name)
			}
		}
	}
	return nil
}
