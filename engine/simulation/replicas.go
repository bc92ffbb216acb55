package simulation

import (
	"slices"
	"strconv"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/utils/ptr"

	"github.com/berth-sched/berth/engine/internal/admission"
	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/engine/internal/rules/taints"
	"github.com/berth-sched/berth/engine/manifest"
	"github.com/berth-sched/berth/internal/kinds"
)

// youngest is when new pods are created: after all others, whatever the clock says.
var youngest = metav1.NewTime(time.Date(9999, time.January, 1, 0, 0, 0, 0, time.UTC))

// apply creates the objects that workloads lean on, and completes their pods as admission would.
func (w *world) apply(m *Manifests) {
	var claims []*corev1.PersistentVolumeClaim
	for _, object := range m.objects {
		switch o := object.(type) {
		case *corev1.PersistentVolumeClaim:
			claims = append(claims, o) // once their classes and volumes exist
		case *corev1.PersistentVolume:
			if !w.has(kinds.PersistentVolume, kinds.KeyOf(o)) { // applying it again would not unbind it
				w.put(o)
			}
		default:
			w.put(o)
		}
	}
	for _, claim := range claims {
		if !w.has(kinds.PersistentVolumeClaim, kinds.KeyOf(claim)) {
			w.createClaim(claim)
		}
	}

	chain := admission.New(w.engine)
	for _, load := range m.workloads {
		w.giveController(load)
		if err := chain.Complete(load.pod); err != nil {
			w.warn("%s would be refused: %v", load.Ref, err)
		}
		if !w.has(kinds.Namespace, cluster.Key{Name: load.Namespace}) {
			namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: load.Namespace}}
			manifest.Default(namespace)
			w.put(namespace)
		}
	}
}

// giveController stores the object whose selector default spread constraints use.
func (w *world) giveController(load *workload) {
	controller := load.object
	switch o := load.object.(type) {
	case nil:
		return
	case *appsv1.Deployment:
		load.pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey] = "simulated"
		controller = &appsv1.ReplicaSet{
			ObjectMeta: metav1.ObjectMeta{Namespace: o.Namespace, Name: o.Name + "-simulated"},
			Spec:       appsv1.ReplicaSetSpec{Selector: &metav1.LabelSelector{MatchLabels: load.pod.Labels}},
		}
		manifest.Default(controller)
	case *appsv1.DaemonSet:
		for _, key := range []string{corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable, corev1.TaintNodeUnschedulable} {
			toleration := corev1.Toleration{Key: key, Operator: corev1.TolerationOpExists}
			load.pod.Spec.Tolerations = append(load.pod.Spec.Tolerations, toleration)
		}
	}
	w.put(controller)
	owner := metav1.NewControllerRef(controller, controller.GetObjectKind().GroupVersionKind())
	load.pod.OwnerReferences = []metav1.OwnerReference{*owner}
}

// groupOf prepares to make a workload's pods, each only when its turn comes.
func (w *world) groupOf(load *workload, replicas *int32) (*group, error) {
	g := &group{Outcome: Outcome{Ref: load.Ref}, priority: corev1helpers.PodPriority(load.pod)}
	g.size = load.count(replicas)
	switch {
	case load.Kind == kindDaemonSet:
		return g, w.planDaemons(g, load)
	case load.Kind == kindPod && g.size == 1 && !load.generated:
		key := kinds.KeyOf(load.pod)
		w.forget(key)
		w.names.Insert(key)
		g.make = func(int) (*replica, error) { return w.create(load.pod.DeepCopy(), true) }
		return g, nil
	}

	ordinal := 1
	if set, ok := load.object.(*appsv1.StatefulSet); ok {
		ordinal = int(ptr.Deref(set.Spec.Ordinals, appsv1.StatefulSetOrdinals{}).Start)
	}
	g.make = func(int) (*replica, error) {
		pod := *load.pod // shallow, since pods are never changed once made
		typical := true
		pod.Name, ordinal = w.freeName(load.Namespace, load.Name, ordinal)
		if load.Kind == kindStatefulSet {
			typical = w.giveIdentity(&pod, load, ordinal)
		}
		return w.create(&pod, typical)
	}
	return g, nil
}

// freeName takes the first name prefix-N, from ordinal on, that no pod has.
func (w *world) freeName(namespace, prefix string, ordinal int) (string, int) {
	for ; ; ordinal++ {
		key := cluster.Key{Namespace: namespace, Name: prefix + "-" + strconv.Itoa(ordinal)}
		if !w.has(kinds.Pod, key) && !w.names.Has(key) {
			w.names.Insert(key)
			return key.Name, ordinal
		}
	}
}

// giveIdentity gives a StatefulSet's pod its labels and claims, and reports
// whether all of those claims are new.
func (w *world) giveIdentity(pod *corev1.Pod, load *workload, ordinal int) (fresh bool) {
	pod.Labels = labels.Merge(pod.Labels, labels.Set{
		appsv1.StatefulSetPodNameLabel: pod.Name,
		appsv1.PodIndexLabel:           strconv.Itoa(ordinal),
	})
	pod.Spec.Volumes = slices.Clone(pod.Spec.Volumes)
	fresh = true
	for _, claim := range load.object.(*appsv1.StatefulSet).Spec.VolumeClaimTemplates {
		volume := corev1.Volume{Name: claim.Name}
		claim.Namespace = pod.Namespace
		claim.Name = claim.Name + "-" + pod.Name
		volume.PersistentVolumeClaim = &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim.Name}
		pod.Spec.Volumes = slices.DeleteFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == volume.Name })
		pod.Spec.Volumes = append(pod.Spec.Volumes, volume)
		if w.has(kinds.PersistentVolumeClaim, kinds.KeyOf(&claim)) {
			fresh = false
		} else {
			w.createClaim(&claim)
		}
	}
	return fresh
}

// planDaemons ties one pod to each node that the DaemonSet selects and does not run on yet.
func (w *world) planDaemons(g *group, load *workload) error {
	daemon := object.NewPendingPod(load.pod)
	var nodes []string
	for _, node := range sorted[*corev1.Node](w, kinds.Node) {
		named := daemon.NodeName == "" || daemon.NodeName == node.Name
		if named && daemon.Required.Matches(node) && taints.Admits(node, daemon) && !w.drained.Has(node.Name) {
			nodes = append(nodes, node.Name)
		}
	}
	// A node has one pod of a DaemonSet, so the new one replaces the old.
	prefix := load.Name + "-"
	namedAlike := func(pod *object.Pod) bool {
		return pod.Namespace == load.Namespace && strings.HasPrefix(pod.Name, prefix)
	}
	for _, record := range w.pods(namedAlike) {
		if ownerOf(record.Object()) == load.Ref {
			w.forget(record.Key())
		}
	}
	g.size = len(nodes)
	g.daemon = true
	g.make = func(i int) (*replica, error) {
		pod := *load.pod
		affinity := ptr.Deref(load.pod.Spec.Affinity, corev1.Affinity{})
		affinity.NodeAffinity = &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{
			NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchFields: []corev1.NodeSelectorRequirement{
				{Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpIn, Values: []string{nodes[i]}},
			}}},
		}}
		pod.Name = load.Name + "-" + nodes[i]
		pod.Spec.Affinity = &affinity
		return w.create(&pod, false)
	}
	return nil
}

// create makes pod a new one, with claims for its ephemeral volumes.
func (w *world) create(pod *corev1.Pod, typical bool) (*replica, error) {
	pod.UID = w.newUID()
	pod.ResourceVersion = ""
	pod.CreationTimestamp = youngest
	w.createEphemeralClaims(pod)
	pending := object.NewPendingPod(pod)
	return &replica{pod: pending, typical: typical}, nil
}

// ownerOf names the workload that pod counts under: its controller, or itself.
func ownerOf(pod kinds.Object) Ref {
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil {
		return Ref{owner.Kind, pod.GetNamespace(), owner.Name}
	}
	return Ref{kindPod, pod.GetNamespace(), pod.GetName()}
}
