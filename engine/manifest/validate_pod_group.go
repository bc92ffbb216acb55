package manifest

import (
	schedulingv1beta1 "k8s.io/api/scheduling/v1beta1"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

func (r *report) podGroupSpec(spec *schedulingv1beta1.PodGroupSpec) {
	if gang := spec.SchedulingPolicy.Gang; gang != nil {
		r.atLeast("schedulingPolicy.gang.minCount", gang.MinCount, 1)
		if spec.SchedulingPolicy.Basic != nil {
			r.add(field.Forbidden(field.NewPath("schedulingPolicy"), "may not be both basic and gang"))
		}
	}
	if constraints := spec.SchedulingConstraints; constraints != nil {
		const path = "schedulingConstraints.topology"
		if len(constraints.Topology) > 1 {
			r.add(field.TooMany(field.NewPath(path), len(constraints.Topology), 1))
		}
		each(r, path, constraints.Topology, func(r *report, topology *schedulingv1beta1.TopologyConstraint) {
			r.required("key", topology.Key)
		})
	}
}
