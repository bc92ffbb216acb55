package parity

import (
	"context"
	"maps"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/component-helpers/storage/volume"

	"github.com/berth-sched/berth/engine"
	"github.com/berth-sched/berth/internal/kinds"
)

// unconfirmed is what kube-scheduler would keep in memory ahead of the API
// server: its cache's assumed pods, its nominator, and the volume binder's assume caches.
type unconfirmed struct {
	assumed   map[types.UID]*assumption
	nominated map[types.UID]string
	// nominator reports the nominations to the engine.
	nominator *engine.Scheduler
}

type assumption struct {
	pod  *corev1.Pod
	node string
	// observed is set once the pod is bound or gone. Its volumes may last longer.
	observed bool
	volumes  []assumedVolume
	devices  []engine.DeviceAllocation
}

// assumedVolume is a volume with the claim it is meant for, or a claim with its selected
// node. It stands in for the real object until that changes in any way.
type assumedVolume struct {
	plan   engine.ClaimPlan
	object kinds.Object
}

func newUnconfirmed(e *engine.Engine) unconfirmed {
	return unconfirmed{map[types.UID]*assumption{}, map[types.UID]string{}, engine.NewScheduler(e)}
}

func (u unconfirmed) isAssumed(pod *corev1.Pod) bool {
	a := u.assumed[pod.UID]
	return a != nil && !a.observed
}

func (t *trial) unassumed() []*corev1.Pod {
	return slices.DeleteFunc(t.world.waiting(), t.unconfirmed.isAssumed)
}

// schedule does a scheduler's part to the pod, if it still waits.
func (t *trial) schedule(s step, pod *corev1.Pod) error {
	u := t.unconfirmed
	if s.verb == disconnect {
		t.engine.Simulator().Release()
		u.nominator.Close()
		t.unconfirmed = newUnconfirmed(t.engine)
		return nil
	}
	if t.world.get(pod) != kinds.Object(pod) {
		return nil
	}
	switch assumed := u.isAssumed(pod); {
	case s.verb == assume && !assumed:
		return t.assume(s, pod)
	case s.verb == nominate && !assumed:
		u.nominator.Nominate(engine.NewPendingPod(pod), s.nodes[0])
		u.nominated[pod.UID] = s.nodes[0]
	case s.verb == forget && assumed:
		t.engine.Simulator().Forget(pod.UID)
		delete(u.assumed, pod.UID)
	case s.verb == bind && assumed:
		return t.bind(pod, u.assumed[pod.UID])
	}
	return nil
}

func (t *trial) assume(s step, pod *corev1.Pod) error {
	if err := t.compareWithStock(s, pod); err != nil {
		return err
	}
	q := must(t.query(s, pod))
	placement, _ := t.engine.Place(context.Background(), q) // the comparison has judged an error
	if placement.Node == "" {
		return nil
	}
	a := &assumption{pod: pod, node: placement.Node, devices: slices.Clone(placement.Devices)}
	if len(a.devices) > 0 {
		t.tally.add(allocationsPending)
	}
	for _, plan := range placement.Volumes {
		h := t.newAssumedVolume(pod, plan, placement.Node)
		for _, other := range append(slices.Collect(maps.Values(t.unconfirmed.assumed)), a) {
			// Pods that share a claim share its volume, and the last one answers for it.
			other.volumes = slices.DeleteFunc(other.volumes, func(o assumedVolume) bool { return o.object.GetUID() == h.object.GetUID() })
		}
		a.volumes = append(a.volumes, h)
		t.tally.add(volumesHeld)
	}
	t.engine.Simulator().Assume(q.Pod, placement.Node, placement.Volumes, placement.Devices...)
	t.unconfirmed.assumed[pod.UID] = a
	delete(t.unconfirmed.nominated, pod.UID)
	t.tally.add(podsAssumed)
	return nil
}

func (t *trial) newAssumedVolume(pod *corev1.Pod, plan engine.ClaimPlan, node string) assumedVolume {
	claim, _ := find[*corev1.PersistentVolumeClaim](t.world, pod.Namespace, plan.Claim)
	if plan.Volume == "" {
		claim = claim.DeepCopy()
		metav1.SetMetaDataAnnotation(&claim.ObjectMeta, volume.AnnSelectedNode, node)
		return assumedVolume{plan, claim}
	}
	pv, _ := find[*corev1.PersistentVolume](t.world, "", plan.Volume)
	bound, _, err := volume.GetBindVolumeToClaim(pv, claim)
	return assumedVolume{plan, must(bound, err)}
}

// bind writes the pod and only its first volume, so the other watches lag behind the pod's.
func (t *trial) bind(pod *corev1.Pod, a *assumption) error {
	if len(a.volumes) > 0 {
		if err := t.apply(step{verb: put, object: a.volumes[0].object.DeepCopyObject().(kinds.Object)}); err != nil {
			return err
		}
	}
	pod = pod.DeepCopy()
	pod.Spec.NodeName = a.node
	return t.apply(step{verb: put, object: pod})
}

// observe ends the assumptions and nominations whose outcome the API server now shows.
func (u unconfirmed) observe(w *world) {
	if len(u.assumed)+len(u.nominated) == 0 {
		return
	}
	waiting := w.waiting()
	waits := func(uid types.UID) bool {
		return slices.ContainsFunc(waiting, func(pod *corev1.Pod) bool { return pod.UID == uid })
	}
	maps.DeleteFunc(u.nominated, func(uid types.UID, _ string) bool { return !waits(uid) })
	for uid, a := range u.assumed {
		a.observed = a.observed || !waits(uid)
		a.observeDevices(w)
		a.volumes = slices.DeleteFunc(a.volumes, func(h assumedVolume) bool {
			stored := w.get(h.object)
			return stored == nil || stored.GetResourceVersion() != h.object.GetResourceVersion()
		})
	}
}

// appliedTo returns the cluster as stock's plugins would see it.
func (u unconfirmed) appliedTo(w *world) *world {
	seen := &world{objects: slices.Clone(w.objects)}
	for _, pod := range w.waiting() {
		if node, ok := u.nominated[pod.UID]; ok {
			pod = pod.DeepCopy()
			pod.Status.NominatedNodeName = node
			seen.put(pod)
		}
	}
	for _, a := range u.assumed {
		if !a.observed {
			pod := a.pod.DeepCopy()
			pod.Spec.NodeName = a.node
			seen.put(pod)
		}
		seen.objects = append(seen.objects, a.inFlight(w)...)
		for _, h := range a.volumes {
			seen.put(h.object)
		}
	}
	return seen
}

// report tells a new engine what is still open, as a scheduler does on a new stream.
func (u unconfirmed) report(e *engine.Engine, w *world) {
	e.Store().Bookmark(kinds.Pod, strconv.Itoa(w.version))
	for _, a := range u.assumed {
		var plans []engine.ClaimPlan
		for _, h := range a.volumes {
			plans = append(plans, h.plan)
		}
		e.Simulator().Assume(engine.NewPendingPod(a.pod), a.node, plans, a.devices...)
	}
	for _, pod := range w.waiting() {
		if node, ok := u.nominated[pod.UID]; ok {
			engine.NewScheduler(e).Nominate(engine.NewPendingPod(pod), node)
		}
	}
}

// planOf maps each claim to its volume, or to "" if one is to be provisioned.
func planOf(plans []engine.ClaimPlan) map[string]string {
	volumes := map[string]string{}
	for _, plan := range plans {
		volumes[plan.Claim] = plan.Volume
	}
	return volumes
}
