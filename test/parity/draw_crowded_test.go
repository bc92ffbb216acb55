package parity

import (
	"maps"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// crowdedThemes each let other pods get in the way in one respect, besides resources.
var crowdedThemes = []map[string]float64{
	{},
	roomy(nil),
	roomy(map[string]float64{"other resources": 2, "resizes": 1}),
	roomy(map[string]float64{"ports": 1}),
	roomy(map[string]float64{"spread": 3}),
	roomy(map[string]float64{"required pod affinity": 1, "required pod anti-affinity": 1.5, "namespaceSelector": 1}),
	roomy(map[string]float64{"claims": 2, "inline disks": 2, "ReadWriteOncePod": 1, "attach limits": 3, "bound claims": 3}),
}

// crowdedFamilies turns to clusters of full nodes, with priorities and budgets.
func (g *generator) crowdedFamilies() []family {
	g.crowded = true
	clear(g.appetite)
	maps.Copy(g.appetite, pick(g.dice, crowdedThemes...))
	g.nodes = pick(g.dice, g.between(2, 8), g.between(2, 8), g.between(20, 40))
	g.running = g.nodes * g.between(4, 9)

	running := numbered(g.homes, "running", g.running)
	return append(g.families(),
		familyOf(g, 20, 0, running, g.runningPod,
			func(to, from *corev1.Pod) { to.Status.StartTime = from.Status.StartTime },
			func(to, _ *corev1.Pod) { g.evict(to) }),
		familyOf(g, 25, pick(g.dice, 0, 0.3, 0.9), numbered(g.homes, "budget", 6), g.budget,
			func(to, from *policyv1.PodDisruptionBudget) { to.Spec = from.Spec },
			func(to, from *policyv1.PodDisruptionBudget) { to.Status.DisruptedPods = from.Status.DisruptedPods },
			func(to, from *policyv1.PodDisruptionBudget) {
				to.Status.DisruptionsAllowed = from.Status.DisruptionsAllowed
			}),
	)
}

func (g *generator) crowdNode(node *corev1.Node) {
	node.Status.Allocatable[corev1.ResourceCPU] = g.quantity("2", "3", "3", "4")
	node.Status.Allocatable[corev1.ResourceMemory] = g.quantity("3Gi", "8Gi")
	node.Status.Allocatable[corev1.ResourcePods] = g.quantity("5", "110", "110")
}

func (g *generator) crowdRunningPod(pod *corev1.Pod) {
	// Near the lowest priority, two victims can add up to less than one.
	pod.Spec.Priority = maybe[int32](g.dice, 0.8, -2_147_483_648, -10, -10, 0, 5, 5, 100)
	if g.chance(0.9) {
		pod.Status.StartTime = new(metav1.Unix(epoch.Unix()-g.Int64N(40), 0))
	}
	if g.uses("terminating pods", 0.05) {
		g.evict(pod)
	}
}

func (g *generator) evict(pod *corev1.Pod) {
	pod.DeletionTimestamp = maybe(g.dice, 0.8, epoch)
	pod.Status.Conditions = []corev1.PodCondition{{
		Type:   corev1.DisruptionTarget,
		Status: pick(g.dice, corev1.ConditionTrue, corev1.ConditionTrue, corev1.ConditionFalse),
		Reason: pick(g.dice, corev1.PodReasonPreemptionByScheduler, corev1.PodReasonPreemptionByScheduler, "Other"),
	}}
}

func (g *generator) crowdWaitingPod(pod *corev1.Pod) {
	pod.Spec.Priority = new(pick[int32](g.dice, 0, 5, 50, 1000, 1000))
	pod.Spec.PreemptionPolicy = maybe(g.dice, 0.1, corev1.PreemptNever, corev1.PreemptLowerPriority)
	if g.chance(0.6) {
		pod.Spec.Containers[0].Resources.Requests = corev1.ResourceList{corev1.ResourceCPU: g.quantity("1", "1500m", "2")}
	}
}

func (g *generator) budget(meta metav1.ObjectMeta) *policyv1.PodDisruptionBudget {
	budget := &policyv1.PodDisruptionBudget{ObjectMeta: meta}
	budget.Spec.Selector = g.podSelector()
	budget.Status.DisruptionsAllowed = pick[int32](g.dice, 0, 0, 1, 1, 2, 9)
	if g.chance(0.3) {
		budget.Status.DisruptedPods = map[string]metav1.Time{}
		for _, pod := range all[*corev1.Pod](g.world) {
			if g.chance(0.2) {
				budget.Status.DisruptedPods[pod.Name] = epoch
			}
		}
	}
	return budget
}
