package parity

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

var (
	epoch          = metav1.NewTime(time.Unix(1_700_000_000, 0))
	podLabelValues = map[string][]string{"app": {"web", "db", "cache"}, "tier": {"front", "back"}, "rev": {"1", "2"}}
	images         = []string{"app", "app:v2", "app@sha256:0a", "registry.test:5000/db", "tiny:1", "absent:1"}
)

// pod draws a pod that is on no node. Many differ from an existing pod in one
// respect only, which shows up a cache whose key leaves something out.
func (g *generator) pod(meta metav1.ObjectMeta) *corev1.Pod {
	pod := g.unrelatedPod(meta)
	if others := all[*corev1.Pod](g.world); len(others) > 0 && g.chance(0.35) {
		twin := pick(g.dice, others...).DeepCopy()
		meta.Labels = twin.Labels
		meta.OwnerReferences = twin.OwnerReferences
		twin.ObjectMeta = meta
		twin.Spec.NodeName = ""
		twin.Status = corev1.PodStatus{}
		pick(g.dice, podAspects...)(twin, pod)
		return twin
	}
	return pod
}

// podAspects each copy one respect in which pods differ.
var podAspects = []func(to, from *corev1.Pod){
	func(_, _ *corev1.Pod) {},
	func(to, from *corev1.Pod) { to.Labels = from.Labels },
	func(to, from *corev1.Pod) { to.OwnerReferences = from.OwnerReferences },
	func(to, from *corev1.Pod) { to.Spec.Priority = from.Spec.Priority },
	func(to, from *corev1.Pod) { to.Spec.Tolerations = from.Spec.Tolerations },
	func(to, from *corev1.Pod) { to.Spec.NodeSelector = from.Spec.NodeSelector },
	func(to, from *corev1.Pod) { to.Spec.Affinity = from.Spec.Affinity },
	func(to, from *corev1.Pod) { to.Spec.TopologySpreadConstraints = from.Spec.TopologySpreadConstraints },
	func(to, from *corev1.Pod) { to.Spec.Volumes = from.Spec.Volumes },
	func(to, from *corev1.Pod) { to.Spec.Overhead = from.Spec.Overhead },
	func(to, from *corev1.Pod) { to.Spec.Resources = from.Spec.Resources },
	func(to, from *corev1.Pod) { to.Spec.InitContainers = from.Spec.InitContainers },
	func(to, from *corev1.Pod) { to.Spec.Containers[0].Image = from.Spec.Containers[0].Image },
	func(to, from *corev1.Pod) { to.Spec.Containers[0].Ports = from.Spec.Containers[0].Ports },
	func(to, from *corev1.Pod) { to.Spec.Containers[0].Resources = from.Spec.Containers[0].Resources },
}

func (g *generator) unrelatedPod(meta metav1.ObjectMeta) *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: meta}
	pod.Labels = g.podLabels(0.75)
	if g.uses("controllers", 0.4) {
		owner := pick(
			g.dice,
			[2]string{"apps/v1", "ReplicaSet"},
			[2]string{"apps/v1", "StatefulSet"},
			[2]string{"v1", "ReplicationController"},
			[2]string{"other.test/v1", "ReplicaSet"},
		)
		pod.OwnerReferences = []metav1.OwnerReference{
			{
				APIVersion: owner[0],
				Kind:       owner[1],
				Name:       pick(g.dice, groupNames...),
				UID:        "owner",
				Controller: new(g.chance(0.9)),
			},
		}
	}
	spec := &pod.Spec
	spec.SchedulerName = pick(g.dice, stockProfiles[0], stockProfiles[0], stockProfiles[1], otherScheduler)
	spec.Priority = maybe[int32](g.dice, 0.5, -1, 0, 10)
	for i := range g.between(1, 2) {
		spec.Containers = append(spec.Containers, g.container(fmt.Sprint("main", i)))
	}
	if g.uses("init containers", 0.25) {
		for i := range g.between(1, 3) {
			c := g.container(fmt.Sprint("init", i))
			c.RestartPolicy = maybe(g.dice, 0.5, corev1.ContainerRestartPolicyAlways)
			spec.InitContainers = append(spec.InitContainers, c)
		}
	}
	if g.uses("overhead", 0.1) {
		spec.Overhead = g.computeRequests()
	}
	if g.uses("pod-level resources", 0.15) {
		spec.Resources = &corev1.ResourceRequirements{Requests: g.computeRequests()}
	}
	if g.uses("declared features", 0.04) {
		spec.HostNetwork = true
		spec.HostUsers = new(false)
	}
	if g.chance(0.4) {
		spec.Tolerations = several(g.dice, 1, 3, g.toleration)
	}
	if g.uses("nodeSelector", 0.12) {
		key := g.topologyKey()
		spec.NodeSelector = map[string]string{key: g.nodeLabelValue(key)}
	}
	spec.Affinity = g.affinity()
	if g.uses("spread", 0.3) {
		spec.TopologySpreadConstraints = g.spreadConstraints()
		for i := range spec.TopologySpreadConstraints {
			c := &spec.TopologySpreadConstraints[i]
			c.LabelSelector = g.podSelector()
			if c.LabelSelector != nil && g.chance(0.25) {
				c.MatchLabelKeys = distinct(g.dice, 1, 2, "rev", "tier", "absent")
			}
		}
	}
	spec.Volumes = g.podVolumes()
	for _, volume := range spec.Volumes {
		if g.chance(0.9) {
			mount := corev1.VolumeMount{Name: volume.Name, MountPath: "/" + volume.Name}
			spec.Containers[0].VolumeMounts = append(spec.Containers[0].VolumeMounts, mount)
		}
	}
	return pod
}

func (g *generator) waitingPod(meta metav1.ObjectMeta) *corev1.Pod {
	pod := g.pod(meta)
	pod.Status.Phase = corev1.PodPending
	if g.uses("nominations", 0.25) {
		pod.Status.NominatedNodeName = g.nodeName()
	}
	if g.crowded {
		g.crowdWaitingPod(pod)
	}
	if g.devices {
		g.askForDevices(pod)
	}
	return pod
}

func (g *generator) runningPod(meta metav1.ObjectMeta) *corev1.Pod {
	pod := g.pod(meta)
	pod.Spec.NodeName = g.nodeName()
	pod.Status.Phase = corev1.PodRunning
	if g.uses("terminating pods", 0.12) {
		pod.DeletionTimestamp = &epoch
	}
	if g.uses("resizes", 0.2) {
		g.startResize(pod)
	}
	if g.crowded {
		g.crowdRunningPod(pod)
	}
	return pod
}

// startResize makes the pod's status report other resources than its spec asks for.
func (g *generator) startResize(pod *corev1.Pod) {
	statuses := func(containers []corev1.Container) (list []corev1.ContainerStatus) {
		for _, c := range containers {
			status := corev1.ContainerStatus{Name: c.Name, AllocatedResources: g.computeRequests()}
			if g.chance(0.8) {
				status.Resources = &corev1.ResourceRequirements{Requests: g.computeRequests()}
			}
			list = append(list, status)
		}
		return list
	}
	status := &pod.Status
	status.ContainerStatuses, status.InitContainerStatuses = statuses(
		pod.Spec.Containers,
	), statuses(
		pod.Spec.InitContainers,
	)
	if g.chance(0.5) {
		status.AllocatedResources, status.Resources = g.computeRequests(), &corev1.ResourceRequirements{
			Requests: g.computeRequests(),
		}
	}
	status.Conditions = several(g.dice, 0, 1, func() corev1.PodCondition {
		return corev1.PodCondition{
			Type:   corev1.PodResizePending,
			Status: corev1.ConditionTrue,
			Reason: pick(g.dice, corev1.PodReasonInfeasible, corev1.PodReasonDeferred),
		}
	})
}

func (g *generator) container(name string) corev1.Container {
	c := corev1.Container{Name: name, Image: pick(g.dice, images...)}
	requests := g.computeRequests()
	if requests != nil && g.uses("other resources", 0.15) {
		for _, name := range distinct(g.dice, 1, 3, gpu, fpga, hugePages, corev1.ResourceEphemeralStorage) {
			requests[name] = g.quantity(map[corev1.ResourceName][]string{
				gpu: {"0", "1", "2"}, fpga: {"1"}, hugePages: {"2Mi", "8Mi"}, corev1.ResourceEphemeralStorage: {"1Gi", "3Gi"},
			}[name]...)
		}
	}
	c.Resources.Requests = requests
	if g.uses("ports", 0.15) {
		c.Ports = several(g.dice, 1, 2, func() corev1.ContainerPort {
			return corev1.ContainerPort{
				ContainerPort: 80,
				HostPort:      pick[int32](g.dice, 0, 80, 80, 443),
				HostIP:        pick(g.dice, "", "0.0.0.0", "192.0.2.1", "192.0.2.2"),
				Protocol:      pick(g.dice, corev1.ProtocolTCP, corev1.ProtocolTCP, corev1.ProtocolUDP),
			}
		})
	}
	if g.uses("declared features", 0.04) {
		c.RestartPolicyRules = []corev1.ContainerRestartRule{
			{Action: corev1.ContainerRestartRuleActionRestartAllContainers},
		}
	}
	if g.uses("declared features", 0.03) {
		c.VolumeMounts = []corev1.VolumeMount{{Name: "data", MountPath: "/data", BindMountOptions: []string{"noexec"}}}
	}
	return c
}

func (g *generator) computeRequests() corev1.ResourceList {
	list := corev1.ResourceList{}
	if g.chance(0.7) {
		list[corev1.ResourceCPU] = g.quantity("0", "50m", "100m", "333m", "500m", "1")
	}
	if g.chance(0.7) {
		list[corev1.ResourceMemory] = g.quantity("0", "64Mi", "300M", "512Mi", "1Gi")
	}
	if g.uses("large requests", 0.15) {
		list[corev1.ResourceCPU], list[corev1.ResourceMemory] = g.quantity("2", "4", "7"), g.quantity("1Gi", "6Gi", "14Gi")
	}
	if len(list) == 0 {
		return nil // as an empty list comes from the API server
	}
	return list
}

func (g *generator) toleration() corev1.Toleration {
	t := corev1.Toleration{
		Key:      pick(g.dice, taintKeys...),
		Operator: pick[corev1.TolerationOperator](g.dice, "", "Equal", "Exists", "Exists", "Gt"),
	}
	switch {
	case t.Operator == corev1.TolerationOpGt:
		t.Value = "1"
	case t.Operator != corev1.TolerationOpExists:
		t.Value = pick(g.dice, "", "x")
	case g.chance(0.2):
		t.Key = ""
	}
	if g.chance(0.5) {
		t.Effect = pick(g.dice, effects...)
	}
	return t
}

func (g *generator) podLabels(density float64) map[string]string {
	labels := map[string]string{}
	for _, key := range []string{"app", "tier", "rev"} {
		if g.chance(density) {
			labels[key] = pick(g.dice, podLabelValues[key]...)
		}
	}
	return labels
}

func (g *generator) podSelector() *metav1.LabelSelector {
	if g.chance(0.04) {
		return pick(g.dice, nil, &metav1.LabelSelector{})
	}
	key := pick(g.dice, "app", "app", "tier", "rev")
	selector := g.labelSelector(key, podLabelValues[key]...)
	if g.chance(0.2) {
		selector.MatchExpressions = append(
			selector.MatchExpressions,
			g.labelSelector("tier", podLabelValues["tier"]...).MatchExpressions...)
	}
	return selector
}

func (g *generator) labelSelector(key string, values ...string) *metav1.LabelSelector {
	if g.chance(0.5) {
		return &metav1.LabelSelector{MatchLabels: map[string]string{key: pick(g.dice, values...)}}
	}
	r := metav1.LabelSelectorRequirement{
		Key:      key,
		Operator: pick[metav1.LabelSelectorOperator](g.dice, "In", "In", "NotIn", "Exists", "DoesNotExist"),
	}
	if r.Operator == metav1.LabelSelectorOpIn || r.Operator == metav1.LabelSelectorOpNotIn {
		r.Values = several(g.dice, 1, 2, func() string { return pick(g.dice, values...) })
	}
	return &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{r}}
}

func (g *generator) affinity() *corev1.Affinity {
	var affinity corev1.Affinity
	if g.uses("node affinity", 0.25) {
		affinity.NodeAffinity = g.nodeAffinity()
	}
	if required, preferred := g.affinityTerms("pod affinity"); len(required)+len(preferred) > 0 {
		affinity.PodAffinity = &corev1.PodAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution:  required,
			PreferredDuringSchedulingIgnoredDuringExecution: preferred,
		}
	}
	if required, preferred := g.affinityTerms("pod anti-affinity"); len(required)+len(preferred) > 0 {
		affinity.PodAntiAffinity = &corev1.PodAntiAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution:  required,
			PreferredDuringSchedulingIgnoredDuringExecution: preferred,
		}
	}
	if affinity == (corev1.Affinity{}) {
		return nil
	}
	return &affinity
}

func (g *generator) affinityTerms(
	feature string,
) (required []corev1.PodAffinityTerm, preferred []corev1.WeightedPodAffinityTerm) {
	if g.uses("required "+feature, 0.15) {
		required = several(g.dice, 1, 2, g.affinityTerm)
	}
	if g.uses("preferred "+feature, 0.2) {
		preferred = several(g.dice, 1, 2, func() corev1.WeightedPodAffinityTerm {
			return corev1.WeightedPodAffinityTerm{
				Weight:          pick[int32](g.dice, 1, 10, 10, 37, 100),
				PodAffinityTerm: g.affinityTerm(),
			}
		})
	}
	return required, preferred
}

func (g *generator) affinityTerm() corev1.PodAffinityTerm {
	term := corev1.PodAffinityTerm{TopologyKey: g.topologyKey(), LabelSelector: g.podSelector()}
	if g.chance(0.2) {
		term.Namespaces = distinct(g.dice, 1, 2, namespaces...)
	}
	if g.uses("namespaceSelector", 0.25) {
		term.NamespaceSelector = pick(
			g.dice,
			&metav1.LabelSelector{},
			g.labelSelector("team", teams...),
			g.labelSelector("team", teams...),
		)
	}
	return term
}

// spreadConstraints leaves the selectors out, as a profile's default constraints do.
func (g *generator) spreadConstraints() []corev1.TopologySpreadConstraint {
	var constraints []corev1.TopologySpreadConstraint
	drawn := map[[2]string]bool{}
	for range g.between(1, 3) {
		c := corev1.TopologySpreadConstraint{
			MaxSkew:            pick[int32](g.dice, 1, 1, 1, 2, 5),
			TopologyKey:        g.topologyKey(),
			WhenUnsatisfiable:  pick(g.dice, corev1.DoNotSchedule, corev1.ScheduleAnyway),
			NodeAffinityPolicy: maybe(g.dice, 0.4, corev1.NodeInclusionPolicyHonor, corev1.NodeInclusionPolicyIgnore),
			NodeTaintsPolicy:   maybe(g.dice, 0.4, corev1.NodeInclusionPolicyHonor, corev1.NodeInclusionPolicyIgnore),
		}
		if c.WhenUnsatisfiable == corev1.DoNotSchedule {
			c.MinDomains = maybe[int32](g.dice, 0.3, 1, 2, 3, 5)
		}
		if id := [2]string{c.TopologyKey, string(c.WhenUnsatisfiable)}; !drawn[id] {
			drawn[id] = true
			constraints = append(constraints, c)
		}
	}
	return constraints
}
