package odd

import (
	"fmt"
	"maps"
	"math"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-sched/berth/internal/kinds"
)

// podOddities each change one part of a pod. A pod gets several, since costs multiply.
var podOddities = []func(drawer, *corev1.Pod){
	func(d drawer, pod *corev1.Pod) { pod.Labels = d.labels() },
	func(d drawer, pod *corev1.Pod) {
		pod.Spec.Priority = new(oneOf[int32](d, math.MinInt32, math.MaxInt32))
	},
	hugeRequests,
	manyResources,
	manyContainers,
	manyPorts,
	manyTolerations,
	manyVolumes,
	requiredNodeAffinity,
	preferredNodeAffinity,
	oneLargeTerm,
	manyTerms,
	manyConstraints,
}

func drawPod(d drawer) kinds.Object {
	pod := ordinaryPod(oddName)
	pod.Spec.Affinity = &corev1.Affinity{
		NodeAffinity:    &corev1.NodeAffinity{},
		PodAffinity:     &corev1.PodAffinity{},
		PodAntiAffinity: &corev1.PodAntiAffinity{},
	}
	for _, i := range d.Perm(len(podOddities))[:1+d.IntN(3)] {
		podOddities[i](d, pod)
	}
	return pod
}

func hugeRequests(d drawer, pod *corev1.Pod) {
	name := oneOf(d, corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourceEphemeralStorage)
	for _, containerName := range []string{"huge-1", "huge-2"} {
		container := corev1.Container{Name: containerName, Image: "web"}
		container.Resources.Requests = corev1.ResourceList{name: d.quantity()}
		pod.Spec.Containers = append(pod.Spec.Containers, container)
	}
	scratch := corev1.Volume{Name: "scratch"}
	scratch.EmptyDir = &corev1.EmptyDirVolumeSource{SizeLimit: new(d.quantity())}
	pod.Spec.Volumes = append(pod.Spec.Volumes, scratch)
}

func manyResources(d drawer, pod *corev1.Pod) {
	resources := &pod.Spec.Containers[0].Resources
	resources.Limits = d.extendedResources()
	maps.Copy(resources.Requests, resources.Limits)
}

func manyContainers(d drawer, pod *corev1.Pod) {
	policy := oneOf(d, new(corev1.ContainerRestartPolicyAlways), nil)
	for _, name := range d.names("init-") {
		container := corev1.Container{Name: name, Image: "image\x01" + name, RestartPolicy: policy}
		pod.Spec.InitContainers = append(pod.Spec.InitContainers, container)
	}
}

func manyPorts(d drawer, pod *corev1.Pod) {
	ip := oneOf(d, "", "10.0.0.1", "::1")
	pod.Spec.Containers[0].Ports = listOf(d.count(), func(i int) corev1.ContainerPort {
		return corev1.ContainerPort{ContainerPort: 80, HostPort: int32(1 + i), HostIP: ip}
	})
}

func manyTolerations(d drawer, pod *corev1.Pod) {
	for _, key := range d.names("taint-") {
		pod.Spec.Tolerations = append(pod.Spec.Tolerations, corev1.Toleration{Key: key, Operator: corev1.TolerationOpExists})
	}
}

func manyVolumes(d drawer, pod *corev1.Pod) {
	form := d.IntN(3)
	for _, name := range d.names("volume-") {
		volume := corev1.Volume{Name: name}
		switch form {
		case 0:
			volume.PersistentVolumeClaim = &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data"}
		case 1:
			volume.AWSElasticBlockStore = &corev1.AWSElasticBlockStoreVolumeSource{VolumeID: name}
		default:
			volume.RBD = &corev1.RBDVolumeSource{CephMonitors: []string{name, "shared"}, RBDImage: name}
		}
		pod.Spec.Volumes = append(pod.Spec.Volumes, volume)
	}
}

func requiredNodeAffinity(d drawer, pod *corev1.Pod) {
	pod.Spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution = d.nodeSelector()
	pod.Spec.NodeSelector = oneOf(d, d.labels(), nil)
}

// preferredNodeAffinity may hold values that validation lets through and kube-scheduler cannot parse.
func preferredNodeAffinity(d drawer, pod *corev1.Pod) {
	term := oneOf(d,
		nodeTerm("size", corev1.NodeSelectorOpGt, "1.5"),
		nodeTerm("size", corev1.NodeSelectorOpIn, "not valid!"),
		nodeTerm("size", corev1.NodeSelectorOpDoesNotExist),
	)
	preferences := listOf(d.count(), func(int) corev1.PreferredSchedulingTerm {
		return corev1.PreferredSchedulingTerm{Weight: 100, Preference: term}
	})
	pod.Spec.Affinity.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution = preferences
}

// addTerms puts terms into one of the pod's four lists.
func addTerms(d drawer, pod *corev1.Pod, terms ...corev1.PodAffinityTerm) {
	weighted := listOf(len(terms), func(i int) corev1.WeightedPodAffinityTerm {
		return corev1.WeightedPodAffinityTerm{Weight: 100, PodAffinityTerm: terms[i]}
	})
	switch affinity := pod.Spec.Affinity; d.IntN(4) {
	case 0:
		affinity.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution = terms
	case 1:
		affinity.PodAffinity.PreferredDuringSchedulingIgnoredDuringExecution = weighted
	case 2:
		affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution = terms
	default:
		affinity.PodAntiAffinity.PreferredDuringSchedulingIgnoredDuringExecution = weighted
	}
}

func oneLargeTerm(d drawer, pod *corev1.Pod) {
	addTerms(d, pod, corev1.PodAffinityTerm{
		TopologyKey:       corev1.LabelHostname,
		LabelSelector:     d.labelSelector(),
		Namespaces:        append(d.names("namespace-"), namespace),
		NamespaceSelector: oneOf(d, d.labelSelector(), nil, nil),
	})
}

// notIn returns a selector of all ordinary pods that differs for each i.
func notIn(i int) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{
		{Key: "app", Operator: metav1.LabelSelectorOpNotIn, Values: []string{fmt.Sprint("v", i)}},
	}}
}

func manyTerms(d drawer, pod *corev1.Pod) {
	ownKeys := d.IntN(2) == 0
	addTerms(d, pod, listOf(d.count(), func(i int) corev1.PodAffinityTerm {
		term := corev1.PodAffinityTerm{TopologyKey: corev1.LabelHostname, LabelSelector: notIn(i)}
		if ownKeys {
			term.TopologyKey = fmt.Sprint("key-", i)
		}
		return term
	})...)
}

func manyConstraints(d drawer, pod *corev1.Pod) {
	action := oneOf(d, corev1.DoNotSchedule, corev1.ScheduleAnyway)
	skew := oneOf[int32](d, 1, math.MaxInt32)
	keys := append([]string{corev1.LabelHostname, corev1.LabelTopologyZone}, oneOf(d, d.names("key-"), nil)...)
	pod.Spec.TopologySpreadConstraints = listOf(len(keys), func(i int) corev1.TopologySpreadConstraint {
		return corev1.TopologySpreadConstraint{
			TopologyKey: keys[i], MaxSkew: skew, WhenUnsatisfiable: action, LabelSelector: notIn(i),
		}
	})
	pod.Spec.TopologySpreadConstraints[0].MatchLabelKeys = d.names("key-")
}
