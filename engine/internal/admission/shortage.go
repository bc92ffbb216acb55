package admission

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/kinds"
)

// Shortage returns the first quota that has no room for count more objects like obj, or nil,
// and the limits that would make that room.
func (c *Chain) Shortage(obj kinds.Object, count int) (*corev1.ResourceQuota, corev1.ResourceList) {
	usage := c.usageOf(obj)
	for _, q := range c.quotas[obj.GetNamespace()] {
		if !q.covers(obj) {
			continue
		}
		needed := corev1.ResourceList{}
		for name, hard := range q.Spec.Hard {
			total := usage[name].DeepCopy()
			if total.Sign() <= 0 {
				continue
			}
			total.Mul(int64(count))
			total.Add(q.used[name])
			if total.Cmp(hard) > 0 {
				needed[name] = total
			}
		}
		if len(needed) > 0 {
			return q.ResourceQuota, needed
		}
	}
	return nil, nil
}
