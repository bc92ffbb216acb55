package stock

import (
	"cmp"
	"context"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/volumebinding"
)

// guardedBinding survives the panic of stock's score on a pool without a
// capacity figure, or on a claim whose class is only in the beta annotation.
type guardedBinding struct {
	*volumebinding.VolumeBinding
	panicked bool
}

// guard has VolumeBinding's factory put the plugin into guarded, and return that.
func guard[Handle, Plugin any](
	create func(context.Context, runtime.Object, Handle) (Plugin, error), guarded *guardedBinding,
) func(context.Context, runtime.Object, Handle) (Plugin, error) {
	return func(ctx context.Context, args runtime.Object, handle Handle) (Plugin, error) {
		plugin, err := create(ctx, args, handle)
		if err != nil {
			return plugin, err
		}
		guarded.VolumeBinding = any(plugin).(*volumebinding.VolumeBinding)
		guarded.Binder = orderedBinder{guarded.Binder}
		return any(guarded).(Plugin), nil
	}
}

func (b *guardedBinding) Score(
	ctx context.Context, state fwk.CycleState, pod *corev1.Pod, node fwk.NodeInfo,
) (int64, *fwk.Status) {
	defer func() { b.panicked = recover() != nil || b.panicked }()
	return b.VolumeBinding.Score(ctx, state, pod, node)
}

// orderedBinder tries equal volumes by name. 1.34 lists them from a map of its own, not from the informer.
type orderedBinder struct {
	volumebinding.SchedulerVolumeBinder
}

func (b orderedBinder) GetPodVolumeClaims(logger klog.Logger, pod *corev1.Pod) (*volumebinding.PodVolumeClaims, error) {
	claims, err := b.SchedulerVolumeBinder.GetPodVolumeClaims(logger, pod)
	if err != nil {
		return claims, err
	}
	field := reflect.ValueOf(claims).Elem().FieldByName("unboundVolumesDelayBinding")
	byClass := reflect.NewAt(field.Type(), field.Addr().UnsafePointer()).Interface()
	for _, volumes := range *byClass.(*map[string][]*corev1.PersistentVolume) {
		slices.SortFunc(volumes, func(a, b *corev1.PersistentVolume) int { return cmp.Compare(a.Name, b.Name) })
	}
	return claims, nil
}

// VolumePlan maps each of pod's unbound claims to the volume that binder would bind it to
// on node, or to "" if it would provision one.
func VolumePlan(binder volumebinding.SchedulerVolumeBinder, pod *corev1.Pod, node *corev1.Node) map[string]string {
	logger := klog.Background()
	volumes, _, err := binder.FindPodVolumes(logger, pod, must(binder.GetPodVolumeClaims(logger, pod)), node)
	plan := map[string]string{}
	for _, provision := range must(volumes, err).DynamicProvisions {
		plan[provision.PVC.Name] = ""
	}
	// Stock serves a claim twice if the pod mounts it twice. The first volume counts.
	for _, binding := range slices.Backward(volumes.StaticBindings) {
		// Stock does not export its choice.
		name := func(field string) string {
			return reflect.ValueOf(binding).Elem().FieldByName(field).Elem().FieldByName("Name").String()
		}
		plan[name("pvc")] = name("pv")
	}
	return plan
}
