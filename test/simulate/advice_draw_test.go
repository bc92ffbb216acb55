package simulate

import (
	"fmt"
	"math/rand/v2"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/berth-sched/berth/test/testbed"
)

// incidentLabel keeps an incident's pods on its own nodes, and marks its volumes and classes.
const incidentLabel = "example.com/incident"

// incident is a namespace with two nodes, and a workload web that a trouble keeps from running in full.
type incident struct {
	trouble
	name   string
	random *rand.Rand
	// fix is which of the fixes that have edits is to be made.
	fix int

	nodes []*corev1.Node
	// others are created, and those that are pods run, before the workload is.
	others   []runtime.Object
	kind     string
	replicas int32
	template corev1.PodTemplateSpec
}

// trouble is a way to keep a pod pending.
type trouble struct {
	cause string
	// fixes is how many fixes with edits the advice has.
	fixes int
	// only is the workload's kind, if it may not be drawn.
	only string
	// rollout says that the workload runs, until its image changes.
	rollout bool
	set     func(*incident)
}

var troubles = []trouble{
	{cause: "UntoleratedTaint", fixes: 2, set: func(in *incident) {
		for _, node := range in.nodes {
			node.Spec.Taints = []corev1.Taint{{Key: "team", Value: in.name, Effect: corev1.TaintEffectNoSchedule}}
		}
	}},
	{cause: "Cordoned", fixes: 1, set: func(in *incident) {
		in.nodes[0].Spec.Unschedulable = true
		in.nodes[1].Spec.Unschedulable = true
		in.template.Spec.NodeSelector["disk"] = "ssd" // two findings on one node
	}},
	{cause: "NodeSelectorUnmet", fixes: 2, set: func(in *incident) { in.template.Spec.NodeSelector["disk"] = "ssd" }},
	{cause: "RenamedLabel", fixes: 1, set: func(in *incident) {
		in.template.Spec.NodeSelector[corev1.LabelFailureDomainBetaZone] = testbed.Zone
	}},
	{cause: "RequestTooLarge", fixes: 2, set: func(in *incident) {
		in.main().Resources.Limits = cpu(4100 + in.random.IntN(900))
	}},
	{cause: "RequestTooLarge", fixes: 2, set: func(in *incident) {
		in.nodes[0].Status.Allocatable["example.com/dongle"] = resource.MustParse("1")
		in.nodes[0].Status.Capacity["example.com/dongle"] = resource.MustParse("1")
		in.main().Resources.Limits = corev1.ResourceList{"example.com/dongle": resource.MustParse("2")}
	}},
	{cause: "PodLimit", fixes: 2, set: func(in *incident) {
		for _, node := range in.nodes {
			node.Status.Allocatable[corev1.ResourcePods] = resource.MustParse("1")
		}
		in.runOnEachNode(func(*corev1.Container) {})
	}},
	{cause: "InsufficientResource", fixes: 3, set: func(in *incident) {
		in.runOnEachNode(func(c *corev1.Container) { c.Resources.Requests = cpu(1500) })
		prepare := corev1.Container{Name: "prepare", Image: "prepare"}
		prepare.Resources.Requests = cpu(2600 + in.random.IntN(1000))
		in.template.Spec.InitContainers = []corev1.Container{prepare}
	}},
	{cause: "HostPortTaken", fixes: 2, set: func(in *incident) {
		in.runOnEachNode(openPort)
		openPort(in.main())
	}},
	{cause: "NamespaceLeftOut", fixes: 2, set: func(in *incident) {
		cache := testbed.Pod(in.name)
		cache.Labels = map[string]string{incidentLabel: in.name, "app": in.name}
		cache.Spec.NodeName = in.nodes[in.random.IntN(2)].Name
		in.others = append(in.others, cache)
		in.template.Spec.Affinity = &corev1.Affinity{
			PodAffinity: &corev1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: onHostOf(in.name)},
		}
	}},
	{cause: "TaintedDomain", fixes: 3, only: "Deployment", set: func(in *incident) {
		in.replicas = 2
		// The first node, since kube-scheduler knows that one once it knows the other.
		in.nodes[0].Spec.Taints = []corev1.Taint{{Key: "CriticalAddonsOnly", Effect: corev1.TaintEffectNoSchedule}}
		in.template.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{
			MaxSkew: 1, TopologyKey: corev1.LabelHostname, WhenUnsatisfiable: corev1.DoNotSchedule,
			LabelSelector: appIs("web"), MatchLabelKeys: []string{appsv1.DefaultDeploymentUniqueLabelKey},
		}}
	}},
	{cause: "VolumeReleased", fixes: 1, set: func(in *incident) {
		volume := in.addVolume("data", storagev1.VolumeBindingImmediate)
		volume.Spec.ClaimRef = &corev1.ObjectReference{Namespace: in.name, Name: "data", UID: "earlier"}
	}},
	{cause: "OldRevision", fixes: 2, only: "Deployment", rollout: true, set: func(in *incident) {
		in.replicas = 2
		in.template.Spec.Affinity = &corev1.Affinity{
			PodAntiAffinity: &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: onHostOf("web")},
		}
	}},
	{cause: "OldRevision", fixes: 1, only: "Deployment", rollout: true, set: func(in *incident) {
		volume := in.addVolume("data", storagev1.VolumeBindingImmediate)
		volume.Spec.AccessModes = []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOncePod}
		in.others[len(in.others)-1].(*corev1.PersistentVolumeClaim).Spec.AccessModes = volume.Spec.AccessModes
	}},
	{cause: "OldRevision", fixes: 1, only: "DaemonSet", rollout: true, set: func(in *incident) {
		in.replicas = 2
		openPort(in.main())
	}},
}

// drawIncidents has one for each fix of each trouble.
func drawIncidents(seed uint64) (all []*incident) {
	drawn := []string{"Deployment", "StatefulSet", "ReplicaSet", "Pod"}
	for _, trouble := range troubles {
		for fix := range trouble.fixes {
			random := rand.New(rand.NewPCG(seed, uint64(len(all))))
			in := &incident{trouble: trouble, name: fmt.Sprint("incident-", len(all)), random: random, fix: fix, replicas: 1}
			in.kind = trouble.only
			if in.kind == "" {
				in.kind = drawn[random.IntN(len(drawn))]
			}
			for _, suffix := range []string{"-a", "-b"} {
				node := testbed.Node(in.name + suffix)
				node.Labels[incidentLabel] = in.name
				in.nodes = append(in.nodes, node)
			}
			in.template.Labels = appIs("web").MatchLabels
			in.template.Spec = corev1.PodSpec{
				NodeSelector: map[string]string{incidentLabel: in.name},
				Containers:   []corev1.Container{{Name: "main", Image: "web:1"}, {Name: "logs", Image: "logs"}},
			}
			trouble.set(in)
			all = append(all, in)
		}
	}
	return all
}

func (in *incident) main() *corev1.Container { return &in.template.Spec.Containers[0] }

func appIs(name string) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{"app": name}}
}

func onHostOf(app string) []corev1.PodAffinityTerm {
	return []corev1.PodAffinityTerm{{TopologyKey: corev1.LabelHostname, LabelSelector: appIs(app)}}
}

func openPort(c *corev1.Container) {
	c.Ports = []corev1.ContainerPort{{ContainerPort: 9000}, {ContainerPort: 80, HostPort: 80}}
}

func (in *incident) runOnEachNode(edit func(*corev1.Container)) {
	for _, node := range in.nodes {
		pod := testbed.Pod("on-" + node.Name)
		pod.Namespace = in.name
		pod.Spec.NodeName = node.Name
		edit(&pod.Spec.Containers[0])
		in.others = append(in.others, pod)
	}
}

// addVolume adds a class, a volume and then a claim, which the workload mounts.
func (in *incident) addVolume(claimName string, mode storagev1.VolumeBindingMode) *corev1.PersistentVolume {
	class := testbed.StaticClass(in.name, mode)
	volume := testbed.LocalVolume(in.name, in.name, in.nodes[in.random.IntN(2)].Name)
	claim := testbed.Claim(claimName, in.name)
	claim.Namespace = in.name
	in.others = append(in.others, class, volume, claim)
	in.template.Spec.Volumes = testbed.Pod("", claimName).Spec.Volumes
	return volume
}

func (in *incident) workload() runtime.Object {
	meta := metav1.ObjectMeta{Namespace: in.name, Name: "web"}
	selector := appIs("web")
	switch in.kind {
	case "Deployment":
		return &appsv1.Deployment{ObjectMeta: meta, Spec: appsv1.DeploymentSpec{
			Replicas: &in.replicas, Selector: selector, Template: in.template,
		}}
	case "StatefulSet":
		return &appsv1.StatefulSet{ObjectMeta: meta, Spec: appsv1.StatefulSetSpec{Selector: selector, Template: in.template}}
	case "ReplicaSet":
		return &appsv1.ReplicaSet{ObjectMeta: meta, Spec: appsv1.ReplicaSetSpec{Selector: selector, Template: in.template}}
	case "DaemonSet":
		surge := &appsv1.RollingUpdateDaemonSet{MaxSurge: new(intstr.FromInt32(1)), MaxUnavailable: new(intstr.FromInt32(0))}
		return &appsv1.DaemonSet{ObjectMeta: meta, Spec: appsv1.DaemonSetSpec{
			Selector: selector, Template: in.template, UpdateStrategy: appsv1.DaemonSetUpdateStrategy{RollingUpdate: surge},
		}}
	}
	meta.Labels = in.template.Labels
	return &corev1.Pod{ObjectMeta: meta, Spec: in.template.Spec}
}
