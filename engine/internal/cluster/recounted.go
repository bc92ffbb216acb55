package cluster

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/engine/internal/feature"
)

// ResourceUnder is Resource with the pods' requests added up as accounting says.
func (c *Cluster) ResourceUnder(accounting feature.Accounting, name corev1.ResourceName) *Resource {
	if c.varyingPods == 0 || accounting == (feature.Accounting{}) {
		return c.Resource(name)
	}
	key := recountedKey{accounting, name}
	view := Derive(c, key, c.LoadChanges.Now(), func() *recounted { return &recounted{cluster: c, recountedKey: key} })
	return &view.loads
}

type recountedKey struct {
	accounting feature.Accounting
	name       corev1.ResourceName
}

// recounted is a resource's column, corrected for the pods that an accounting counts differently.
type recounted struct {
	recountedKey
	cluster *Cluster
	loads   Resource
}

func (r *recounted) Bytes() int { return 24*r.cluster.Capacity() + len(r.name) }

func (r *recounted) CatchUp(seen Revision) {
	loads := r.cluster.Resource(r.name)
	for id := range r.cluster.LoadChanges.Since(seen) {
		load := loads.At(id)
		if node := r.cluster.Node(id); node != nil {
			for _, pod := range node.Pods {
				if pod.UsageVaries() {
					usage, nonZeroUsage := pod.UsageUnder(r.accounting)
					load.Requested += usage.Of(r.name) - pod.Usage.Of(r.name)
					load.NonZeroRequested += nonZeroUsage.Of(r.name) - pod.NonZeroUsage.Of(r.name)
				}
			}
		}
		r.loads.Set(id, load)
	}
}
