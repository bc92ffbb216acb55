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

// intentions is what kube-scheduler would keep in memory ahead of the API
// server: its cache's assumed pods, its nominator, and the volume binder's assume caches.
type intentions struct {
	assumed   map[types.UID]*assumption
	nominated map[types.UID]string
	// nominator reports the nominations to the engine.
	nominator *engine.Scheduler
}

type assumption struct {
	pod  *corev1.Pod
	node string
	// settled is set once the pod is bound or gone. Its holds may last longer.
	settled bool
	holds   []hold
	devices []engine.DeviceAllocation
}

// hold is a volume with the claim it is meant for, or a claim with its selected
// node. It stands in for the real object until that changes in any way.
type hold struct {
	plan   engine.ClaimPlan
	object kinds.Object
}

func newIntentions(e *engine.Engine) intentions {
	return intentions{map[types.UID]*assumption{}, map[types.UID]string{}, engine.NewScheduler(e)}
}

func (in intentions) isAssumed(pod *corev1.Pod) bool {
	a := in.assumed[pod.UID]
	return a != nil && !a.settled
}

func (t *trial) unassumed() []*corev1.Pod {
	return slices.DeleteFunc(t.world.waiting(), t.intentions.isAssumed)
}

// schedule does a scheduler's part to the pod, if it still waits.
func (t *trial) schedule(s step, pod *corev1.Pod) error {
	in := t.intentions
	if s.verb == disconnect {
		t.engine.Simulator().Release()
		in.nominator.Close()
		t.intentions = newIntentions(t.engine)
		return nil
	}
	if t.world.get(pod) != kinds.Object(pod) {
		return nil
	}
	switch assumed := in.isAssumed(pod); {
	case s.verb == assume && !assumed:
		return t.assume(s, pod)
	case s.verb == nominate && !assumed:
		in.nominator.Nominate(engine.NewPendingPod(pod), s.nodes[0])
		in.nominated[pod.UID] = s.nodes[0]
	case s.verb == forget && assumed:
		t.engine.Simulator().Forget(pod.UID)
		delete(in.assumed, pod.UID)
	case s.verb == bind && assumed:
		return t.bind(pod, in.assumed[pod.UID])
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
		h := t.newHold(pod, plan, placement.Node)
		for _, other := range append(slices.Collect(maps.Values(t.intentions.assumed)), a) {
			// Pods that share a claim share its hold, and the last one answers for it.
			other.holds = slices.DeleteFunc(other.holds, func(o hold) bool { return o.object.GetUID() == h.object.GetUID() })
		}
		a.holds = append(a.holds, h)
		t.tally.add(volumesHeld)
	}
	t.engine.Simulator().Assume(q.Pod, placement.Node, placement.Volumes, placement.Devices...)
	t.intentions.assumed[pod.UID] = a
	delete(t.intentions.nominated, pod.UID)
	t.tally.add(podsAssumed)
	return nil
}

func (t *trial) newHold(pod *corev1.Pod, plan engine.ClaimPlan, node string) hold {
	claim, _ := find[*corev1.PersistentVolumeClaim](t.world, pod.Namespace, plan.Claim)
	if plan.Volume == "" {
		claim = claim.DeepCopy()
		metav1.SetMetaDataAnnotation(&claim.ObjectMeta, volume.AnnSelectedNode, node)
		return hold{plan, claim}
	}
	pv, _ := find[*corev1.PersistentVolume](t.world, "", plan.Volume)
	bound, _, err := volume.GetBindVolumeToClaim(pv, claim)
	return hold{plan, must(bound, err)}
}

// bind writes the pod and only its first hold, so the other watches lag behind the pod's.
func (t *trial) bind(pod *corev1.Pod, a *assumption) error {
	if len(a.holds) > 0 {
		if err := t.apply(step{verb: put, object: a.holds[0].object.DeepCopyObject().(kinds.Object)}); err != nil {
			return err
		}
	}
	pod = pod.DeepCopy()
	pod.Spec.NodeName = a.node
	return t.apply(step{verb: put, object: pod})
}

// settle ends what the API server's objects have overtaken.
func (in intentions) settle(w *world) {
	if len(in.assumed)+len(in.nominated) == 0 {
		return
	}
	waiting := w.waiting()
	waits := func(uid types.UID) bool {
		return slices.ContainsFunc(waiting, func(pod *corev1.Pod) bool { return pod.UID == uid })
	}
	maps.DeleteFunc(in.nominated, func(uid types.UID, _ string) bool { return !waits(uid) })
	for uid, a := range in.assumed {
		a.settled = a.settled || !waits(uid)
		a.settleDevices(w)
		a.holds = slices.DeleteFunc(a.holds, func(h hold) bool {
			stored := w.get(h.object)
			return stored == nil || stored.GetResourceVersion() != h.object.GetResourceVersion()
		})
	}
}

// appliedTo returns the cluster as stock's plugins would see it.
func (in intentions) appliedTo(w *world) *world {
	seen := &world{objects: slices.Clone(w.objects)}
	for _, pod := range w.waiting() {
		if node, ok := in.nominated[pod.UID]; ok {
			pod = pod.DeepCopy()
			pod.Status.NominatedNodeName = node
			seen.put(pod)
		}
	}
	for _, a := range in.assumed {
		if !a.settled {
			pod := a.pod.DeepCopy()
			pod.Spec.NodeName = a.node
			seen.put(pod)
		}
		seen.objects = append(seen.objects, a.inFlight(w)...)
		for _, h := range a.holds {
			seen.put(h.object)
		}
	}
	return seen
}

// report tells a new engine what is still open, as a scheduler does on a new stream.
func (in intentions) report(e *engine.Engine, w *world) {
	e.Store().Bookmark(kinds.Pod, strconv.Itoa(w.version))
	for _, a := range in.assumed {
		var plans []engine.ClaimPlan
		for _, h := range a.holds {
			plans = append(plans, h.plan)
		}
		e.Simulator().Assume(engine.NewPendingPod(a.pod), a.node, plans, a.devices...)
	}
	for _, pod := range w.waiting() {
		if node, ok := in.nominated[pod.UID]; ok {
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
