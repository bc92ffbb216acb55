package parity

import (
	"fmt"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-sched/berth/internal/kinds"
)

var (
	namespaces = []string{"default", "blue", "green"}
	global     = []string{""}
	teams      = []string{"red", "gold"}
	// groupNames name Services and controllers alike.
	groupNames = []string{"one", "two"}
)

// generator draws objects and events. Names come from small fixed ranges, of
// which only a part exists at any time, so that references dangle, heal and collide.
type generator struct {
	dice
	world                                  *world
	nodes, running, claims, volumes, pools int
	// homes are the namespaces that pods are dealt out over.
	homes []string
	uids  int
	// crowded makes nodes small and pods unequal in priority; see crowdedFamilies.
	crowded bool
	// devices has waiting pods ask for some; see deviceFamilies.
	devices bool
	// balancesGPU says that some profile's NodeResourcesBalancedAllocation counts gpu.
	balancesGPU bool
}

const waitingPods = 12

// themes fix some appetites. In an even mix most pods fit nowhere, which tries the scores and the later filters too little.
var themes = []map[string]float64{
	{},
	{},
	roomy(nil),
	roomy(
		map[string]float64{
			"claims":              2.8,
			"attach limits":       0.5,
			"bound claims":        0,
			"a scheduler at work": 2,
			"plenty of volumes":   10,
		},
	),
	roomy(
		map[string]float64{
			"claims":              2.8,
			"attach limits":       0.5,
			"bound claims":        0,
			"a scheduler at work": 2,
			"plenty of pools":     10,
		},
	),
	roomy(
		map[string]float64{
			"claims":            2.8,
			"ephemeral volumes": 1,
			"inline disks":      2,
			"ReadWriteOncePod":  1,
			"nominations":       2,
			"attach limits":     2,
			"in-tree storage":   2,
			"bound claims":      2,
		},
	),
	roomy(map[string]float64{"claims": 2.8, "broken storage": 2, "ReadWriteOncePod": 2, "ephemeral volumes": 1}),
	roomy(map[string]float64{"spread": 3, "taints": 1, "nominations": 2, "controllers": 2}),
	roomy(
		map[string]float64{
			"required pod affinity":      2,
			"required pod anti-affinity": 1,
			"namespaceSelector":          2,
			"nominations":                2,
		},
	),
}

// roomy is a theme with little that refuses nodes, apart from its focus.
func roomy(focus map[string]float64) map[string]float64 {
	theme := map[string]float64{}
	for _, feature := range []string{
		"cordons", "taints", "ReadWriteOncePod", "small nodes", "large requests", "other resources", "ports", "nodeSelector", "declared features", "spread",
		"required pod affinity", "required pod anti-affinity", "claims", "ephemeral volumes", "inline disks", "broken storage",
	} {
		theme[feature] = 0.1
	}
	maps.Copy(theme, focus)
	return theme
}

func newGenerator(seed uint64, w *world) *generator {
	g := &generator{dice: newDice(seed), world: w}
	maps.Copy(g.appetite, pick(g.dice, themes...))
	g.nodes = g.between(3, 12)
	if g.chance(0.04) {
		// Node sets then come to span two or three machine words.
		g.nodes = pick(g.dice, 72, 145)
	}
	g.running = g.nodes * g.between(1, 3)
	g.claims = g.between(3, 8)
	g.volumes = g.between(4, 16) + g.nodes/2
	g.pools = g.between(1, 10) + g.nodes/4
	if g.uses("plenty of volumes", 0.1) {
		g.volumes *= 5
	}
	if g.uses("plenty of pools", 0.1) {
		g.pools *= 4
	}
	g.homes = pick(g.dice, []string{"default"}, []string{"default", "blue", "default", "default", "green"})
	return g
}

func (g *generator) nodeName() string   { return fmt.Sprint("n", g.IntN(g.nodes)) }
func (g *generator) claimName() string  { return fmt.Sprint("c", g.IntN(g.claims)) }
func (g *generator) volumeName() string { return fmt.Sprint("pv", g.IntN(g.volumes)) }

func (g *generator) identity(name types.NamespacedName) metav1.ObjectMeta {
	g.uids++
	return metav1.ObjectMeta{
		Namespace:         name.Namespace,
		Name:              name.Name,
		UID:               types.UID(fmt.Sprint("uid-", g.uids)),
		CreationTimestamp: metav1.Unix(epoch.Unix()-g.Int64N(5), 0),
	}
}

// family is one sort of object in a cluster.
type family struct {
	// events is its share of all events, and present the share of its names in use at the start.
	events  int
	present float64
	names   func() []types.NamespacedName
	draw    func(metav1.ObjectMeta) kinds.Object
	// update changes one respect of a copy of the object.
	update func(kinds.Object) kinds.Object
}

// familyOf builds updates from edits that each take one respect from a newly drawn object.
func familyOf[T kinds.Object](
	g *generator,
	events int,
	present float64,
	names func() []types.NamespacedName,
	draw func(metav1.ObjectMeta) T,
	edits ...func(to, from T),
) family {
	return family{
		events: events, present: present, names: names,
		draw: func(meta metav1.ObjectMeta) kinds.Object { return draw(meta) },
		update: func(old kinds.Object) kinds.Object {
			updated := old.DeepCopyObject().(T)
			pick(g.dice, edits...)(updated, draw(metav1.ObjectMeta{Namespace: old.GetNamespace(), Name: old.GetName()}))
			return updated
		},
	}
}

func named(namespaces []string, names ...string) func() []types.NamespacedName {
	var list []types.NamespacedName
	for _, namespace := range namespaces {
		for _, name := range names {
			list = append(list, types.NamespacedName{Namespace: namespace, Name: name})
		}
	}
	return func() []types.NamespacedName { return list }
}

// numbered deals the names out over the namespaces.
func numbered(namespaces []string, prefix string, count int) func() []types.NamespacedName {
	var list []types.NamespacedName
	for i := range count {
		list = append(list, types.NamespacedName{Namespace: namespaces[i%len(namespaces)], Name: fmt.Sprint(prefix, i)})
	}
	return func() []types.NamespacedName { return list }
}

// families lists each family after those that it is drawn from.
func (g *generator) families() []family {
	return []family{
		g.nodeFamily(),
		familyOf(g, 6, 0.85, named(global, namespaces...), g.namespace, func(to, from *corev1.Namespace) {
			to.Labels = from.Labels
		}),
		familyOf(g, 3, 0.3, named(namespaces[:2], groupNames...), g.service, func(to, from *corev1.Service) {
			to.Spec = from.Spec
		}),
		familyOf(g, 1, 0.7, named(namespaces[:2], groupNames...), g.replicationController, func(to, from *corev1.ReplicationController) {
			to.Spec = from.Spec
		}),
		familyOf(g, 1, 0.7, named(namespaces[:2], groupNames...), g.replicaSet, func(to, _ *appsv1.ReplicaSet) {
			to.Status.Replicas++
		}),
		familyOf(g, 1, 0.7, named(namespaces[:2], groupNames...), g.statefulSet, func(to, _ *appsv1.StatefulSet) {
			to.Status.Replicas++
		}),
		g.runningPodFamily(),
		familyOf(g, 8, 1, numbered(g.homes, "waiting", waitingPods), g.waitingPod, g.waitingPodEdits()...),
		familyOf(g, 3, 0.97, named(global, classNames...), g.class, func(to, from *storagev1.StorageClass) {
			to.AllowedTopologies = from.AllowedTopologies
		}),
		familyOf(g, 10, 0.95, g.claimNames, g.claim, claimEdits...),
		familyOf(g, 9, 0.9, numbered(global, "pv", g.volumes), g.volume, volumeEdits...),
		familyOf(g, 3, 0.8, named(global, drivers[:4]...), g.csiDriver,
			func(to, from *storagev1.CSIDriver) { to.Spec.StorageCapacity = from.Spec.StorageCapacity },
			func(to, from *storagev1.CSIDriver) {
				to.Spec.PreventPodSchedulingIfMissing = from.Spec.PreventPodSchedulingIfMissing
			}),
		familyOf(g, 5, 0.85, numbered(global, "n", g.nodes), g.csiNode,
			func(to, from *storagev1.CSINode) { to.Annotations = from.Annotations },
			func(to, from *storagev1.CSINode) { to.Spec = from.Spec }),
		familyOf(g, 5, 0.8, numbered(namespaces[:2], "pool", g.pools), g.pool,
			func(to, from *storagev1.CSIStorageCapacity) { to.Capacity = from.Capacity },
			func(to, from *storagev1.CSIStorageCapacity) { to.MaximumVolumeSize = from.MaximumVolumeSize }),
		familyOf(g, 6, 0.7, numbered(global, "attachment", 2*g.nodes), g.attachment,
			func(to, _ *storagev1.VolumeAttachment) { to.Status.Attached = !to.Status.Attached }),
	}
}

func (g *generator) nodeFamily() family {
	return familyOf(g, 18, 0.85, numbered(global, "n", g.nodes), g.node, g.nodeEdits()...)
}

func (g *generator) runningPodFamily() family {
	return familyOf(g, 26, 0.75, numbered(g.homes, "running", g.running), g.runningPod, g.runningPodEdits()...)
}

// population adds a whole cluster, drawing each object once the one before has been added.
func (g *generator) population(families []family, do func(step) error) error {
	for _, f := range families {
		for _, name := range f.names() {
			if !g.chance(f.present) {
				continue
			}
			if err := do(step{verb: put, object: f.draw(g.identity(name))}); err != nil {
				return err
			}
		}
	}
	return nil
}

func (g *generator) event(families []family) step {
	var urn []family
	for _, f := range families {
		urn = append(urn, slices.Repeat([]family{f}, f.events)...)
	}
	f := pick(g.dice, urn...)
	fresh := f.draw(g.identity(pick(g.dice, f.names()...)))
	old := g.world.get(fresh)
	switch {
	case old == nil:
		return step{verb: put, object: fresh}
	case g.chance(0.07):
		// After a relist, an object that was deleted and made anew arrives as an update.
		return step{verb: put, object: fresh}
	case g.chance(0.3):
		return step{verb: remove, object: old}
	}
	return step{verb: put, object: f.update(old)}
}

func (g *generator) claimNames() []types.NamespacedName {
	var names []types.NamespacedName
	for _, namespace := range slices.Compact(slices.Sorted(slices.Values(g.homes))) {
		names = append(names, numbered([]string{namespace}, "c", g.claims)()...)
	}
	for _, pod := range all[*corev1.Pod](g.world) {
		if slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Ephemeral != nil }) {
			names = append(names, types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name + "-" + ephemeralVolume})
		}
	}
	return names
}

func (g *generator) namespace(meta metav1.ObjectMeta) *corev1.Namespace {
	meta.Labels = map[string]string{corev1.LabelMetadataName: meta.Name}
	if g.chance(0.8) {
		meta.Labels["team"] = pick(g.dice, teams...)
	}
	return &corev1.Namespace{ObjectMeta: meta}
}

func (g *generator) service(meta metav1.ObjectMeta) *corev1.Service {
	service := &corev1.Service{ObjectMeta: meta}
	if selector := g.podLabels(0.4); len(selector) > 0 {
		service.Spec.Selector = selector
	}
	return service
}

func (g *generator) replicationController(meta metav1.ObjectMeta) *corev1.ReplicationController {
	return &corev1.ReplicationController{
		ObjectMeta: meta,
		Spec:       corev1.ReplicationControllerSpec{Selector: g.podLabels(0.5)},
	}
}

func (g *generator) replicaSet(meta metav1.ObjectMeta) *appsv1.ReplicaSet {
	return &appsv1.ReplicaSet{ObjectMeta: meta, Spec: appsv1.ReplicaSetSpec{Selector: g.podSelector()}}
}

func (g *generator) statefulSet(meta metav1.ObjectMeta) *appsv1.StatefulSet {
	return &appsv1.StatefulSet{ObjectMeta: meta, Spec: appsv1.StatefulSetSpec{Selector: g.podSelector()}}
}

func (g *generator) nodeEdits() []func(to, from *corev1.Node) {
	oneLabel := func(to, from *corev1.Node) {
		key := pick(g.dice, g.topologyKey(), g.topologyKey(), rankLabel, csiZoneLabel, corev1.LabelFailureDomainBetaZone)
		delete(to.Labels, key)
		if value, ok := from.Labels[key]; ok {
			to.Labels[key] = value
		}
	}
	return []func(to, from *corev1.Node){
		oneLabel, oneLabel,
		func(to, from *corev1.Node) { to.Labels = from.Labels },
		func(to, from *corev1.Node) { to.Spec.Taints = from.Spec.Taints },
		func(to, from *corev1.Node) { to.Spec.Unschedulable = from.Spec.Unschedulable },
		func(to, from *corev1.Node) { to.Status.Allocatable = from.Status.Allocatable },
		func(to, from *corev1.Node) { to.Status.Images = from.Status.Images },
		func(to, from *corev1.Node) { to.Status.DeclaredFeatures = from.Status.DeclaredFeatures },
		func(to, from *corev1.Node) { to.Status.Conditions = from.Status.Conditions },
	}
}

func relabel(to, from *corev1.Pod) { to.Labels = from.Labels }
func resize(to, from *corev1.Pod) {
	to.Spec.Containers[0].Resources = from.Spec.Containers[0].Resources
}

func (g *generator) runningPodEdits() []func(to, from *corev1.Pod) {
	return []func(to, from *corev1.Pod){
		relabel, relabel, resize,
		func(to, _ *corev1.Pod) { g.startResize(to) },
		func(to, _ *corev1.Pod) { to.Status = corev1.PodStatus{Phase: corev1.PodRunning} },
		func(to, _ *corev1.Pod) { to.Status.Phase = pick(g.dice, corev1.PodSucceeded, corev1.PodFailed) },
		func(to, _ *corev1.Pod) { to.DeletionTimestamp = &epoch },
		func(to, from *corev1.Pod) { to.Spec.Containers[0].Image = from.Spec.Containers[0].Image },
	}
}

func (g *generator) waitingPodEdits() []func(to, from *corev1.Pod) {
	return []func(to, from *corev1.Pod){
		relabel, resize,
		func(to, from *corev1.Pod) { to.OwnerReferences = from.OwnerReferences },
		func(to, _ *corev1.Pod) { to.Spec.Tolerations = append(to.Spec.Tolerations, g.toleration()) },
		func(to, from *corev1.Pod) { to.Status.NominatedNodeName = from.Status.NominatedNodeName },
		func(to, _ *corev1.Pod) {
			if to.Spec.NodeName == "" {
				to.Spec.NodeName = g.nodeName()
				to.Status.NominatedNodeName = ""
			}
		},
	}
}

var claimEdits = []func(to, from *corev1.PersistentVolumeClaim){
	func(to, from *corev1.PersistentVolumeClaim) {
		to.Annotations = from.Annotations
		to.Spec.VolumeName = from.Spec.VolumeName
		to.Status = from.Status
	},
	func(to, from *corev1.PersistentVolumeClaim) { to.Annotations = from.Annotations },
	func(to, from *corev1.PersistentVolumeClaim) { to.Spec.Resources = from.Spec.Resources },
	func(to, from *corev1.PersistentVolumeClaim) { to.OwnerReferences = from.OwnerReferences },
	func(to, from *corev1.PersistentVolumeClaim) {
		to.Spec.VolumeAttributesClassName = from.Spec.VolumeAttributesClassName
	},
	func(to, from *corev1.PersistentVolumeClaim) {
		if to.Spec.StorageClassName == nil {
			to.Spec.StorageClassName = from.Spec.StorageClassName
		}
	},
}

var volumeEdits = []func(to, from *corev1.PersistentVolume){
	func(to, from *corev1.PersistentVolume) { to.Labels = from.Labels },
	func(to, from *corev1.PersistentVolume) { to.Spec.ClaimRef, to.Status = from.Spec.ClaimRef, from.Status },
	func(to, from *corev1.PersistentVolume) { to.Spec.Capacity = from.Spec.Capacity },
	func(to, from *corev1.PersistentVolume) { to.Spec.AccessModes = from.Spec.AccessModes },
	func(to, from *corev1.PersistentVolume) { to.Spec.NodeAffinity = from.Spec.NodeAffinity },
	func(to, from *corev1.PersistentVolume) { to.Spec.StorageClassName = from.Spec.StorageClassName },
	func(to, _ *corev1.PersistentVolume) { to.DeletionTimestamp = &epoch },
}
