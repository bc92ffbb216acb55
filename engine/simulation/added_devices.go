package simulation

import (
	"cmp"
	"slices"

	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/berth-sched/berth/engine"
	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/internal/kinds"
)

// localPools returns the ResourceSlices that name a node, by pool, without those of old generations.
func localPools(source *engine.Engine, node string) [][]*resourcev1.ResourceSlice {
	records := source.Store().Select(kinds.ResourceSlice, func(record object.Record) bool {
		return ptr.Deref(object.As[*resourcev1.ResourceSlice](record).Spec.NodeName, "") == node
	})
	slices.SortFunc(records, byKey)
	var pools [][]*resourcev1.ResourceSlice
	for _, record := range records {
		slice := object.As[*resourcev1.ResourceSlice](record)
		at := slices.IndexFunc(pools, func(pool []*resourcev1.ResourceSlice) bool {
			return pool[0].Spec.Driver == slice.Spec.Driver && pool[0].Spec.Pool.Name == slice.Spec.Pool.Name
		})
		if at < 0 {
			pools = append(pools, []*resourcev1.ResourceSlice{slice})
			continue
		}
		switch cmp.Compare(slice.Spec.Pool.Generation, pools[at][0].Spec.Pool.Generation) {
		case 0:
			pools[at] = append(pools[at], slice)
		case 1:
			pools[at] = []*resourcev1.ResourceSlice{slice}
		}
	}
	return pools
}

// copyPools gives a node its own copy of each pool. No allocation names the copies, so their devices are free.
func (w *world) copyPools(pools [][]*resourcev1.ResourceSlice, node string) {
	for _, pool := range pools {
		for _, slice := range pool {
			copied := &resourcev1.ResourceSlice{ObjectMeta: metav1.ObjectMeta{Name: node + "." + slice.Name}, Spec: slice.Spec}
			copied.Spec.NodeName = &node
			copied.Spec.Pool.Name = node + "/" + slice.Spec.Pool.Name
			copied.Spec.Pool.ResourceSliceCount = int64(len(pool))
			w.put(copied)
		}
	}
}
