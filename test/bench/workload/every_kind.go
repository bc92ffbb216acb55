package workload

import (
	"fmt"
	"maps"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	policyv1 "k8s.io/api/policy/v1"
	resourcev1 "k8s.io/api/resource/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	schedulingv1beta1 "k8s.io/api/scheduling/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/berth-sched/berth/internal/nvidia"
)

const (
	// oldRevisions is a Deployment's default revisionHistoryLimit.
	oldRevisions = 10
	// One node in gpuNodeShare has GPUs.
	gpuNodeShare = 5
	// clusterWide is how many there are of what administrators make, such as PriorityClasses.
	clusterWide = 10
)

// EveryKind is the cluster whose memory is measured: 150,000 realistic pods, and around them the
// objects that preemption, devices and simulations read.
var EveryKind = Workload{Name: "every-kind", Nodes: 5000, Pending: pendingApps, PodsPerNode: 30, shape: everyKind}

func everyKind(c *Cluster) {
	realistic(c)
	templates := map[string]corev1.PodTemplateSpec{}
	for _, pod := range c.Running {
		if _, made := templates[pod.Labels[appLabel]]; !made {
			templates[pod.Labels[appLabel]] = templateOf(pod)
		}
	}
	for _, object := range c.Others {
		if set, ok := object.(*appsv1.ReplicaSet); ok {
			set.Spec.Replicas = new(int32(len(c.Running) / c.apps))
			set.Spec.Template = templates[set.Name]
			c.addOwners(set)
			c.addPolicies(set)
		}
	}
	for i := range clusterWide {
		c.addClusterWide(fmt.Sprint("shared-", i), templateOf(c.Running[i]))
	}

	nodes := len(c.Nodes) / gpuNodeShare
	withGPUs := &Cluster{Nodes: c.Nodes[:nodes], Running: c.Running[:nodes*len(c.runningOn(0))]}
	withGPUs.addGPUs(func(n, _ int) int { return 2 + n%5 })
	c.Others = append(c.Others, withGPUs.Others...)
	claims := &resourcev1.ResourceClaimTemplate{ObjectMeta: namespaced("gpu")}
	claims.Spec.Spec.Devices.Requests = []resourcev1.DeviceRequest{nvidia.Request("gpu", nvidia.GPUClass, 1)}
	c.add(claims)
}

func templateOf(pod *corev1.Pod) corev1.PodTemplateSpec {
	template := corev1.PodTemplateSpec{Spec: *pod.Spec.DeepCopy()}
	template.Labels = maps.Clone(pod.Labels)
	template.Annotations = pod.Annotations
	template.Spec.NodeName = ""
	return template
}

// addOwners gives a ReplicaSet a Deployment with its history, and a Job that has finished.
func (c *Cluster) addOwners(set *appsv1.ReplicaSet) {
	deployment := &appsv1.Deployment{
		ObjectMeta: namespaced(set.Name + "-deployment"),
		Spec:       appsv1.DeploymentSpec{Replicas: set.Spec.Replicas, Selector: set.Spec.Selector, Template: set.Spec.Template},
	}
	c.add(deployment)
	set.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(deployment, deployment.GroupVersionKind())}
	for revision := range oldRevisions {
		old := set.DeepCopy()
		old.ObjectMeta = namespaced(fmt.Sprintf("%s-revision-%d", set.Name, revision))
		old.OwnerReferences = set.OwnerReferences
		old.Spec.Replicas = new(int32(0))
		old.Spec.Template.Labels[appsv1.DefaultDeploymentUniqueLabelKey] = old.Name
		c.add(old)
	}
	job := &batchv1.Job{ObjectMeta: namespaced(set.Name + "-migrate"), Spec: batchv1.JobSpec{Template: set.Spec.Template}}
	job.Status.Conditions = []batchv1.JobCondition{{Type: batchv1.JobComplete, Status: corev1.ConditionTrue}}
	c.add(job)
}

// addPolicies gives an app a budget, an autoscaler, and a namespace with a quota and limits.
func (c *Cluster) addPolicies(set *appsv1.ReplicaSet) {
	c.add(&policyv1.PodDisruptionBudget{
		ObjectMeta: namespaced(set.Name),
		Spec:       policyv1.PodDisruptionBudgetSpec{Selector: set.Spec.Selector, MaxUnavailable: new(intstr.FromInt32(1))},
	})
	c.add(&autoscalingv2.HorizontalPodAutoscaler{
		ObjectMeta: namespaced(set.Name),
		Spec: autoscalingv2.HorizontalPodAutoscalerSpec{
			ScaleTargetRef: autoscalingv2.CrossVersionObjectReference{Kind: "Deployment", Name: set.OwnerReferences[0].Name},
			MaxReplicas:    2 * *set.Spec.Replicas,
		},
	})

	c.add(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: set.Name}})
	meta := metav1.ObjectMeta{Namespace: set.Name, Name: "default"}
	hard := requests(1_000_000, 4<<20)
	c.add(&corev1.ResourceQuota{
		ObjectMeta: meta,
		Spec:       corev1.ResourceQuotaSpec{Hard: hard},
		Status:     corev1.ResourceQuotaStatus{Hard: hard, Used: requests(0, 0)},
	})
	c.add(&corev1.LimitRange{ObjectMeta: meta, Spec: corev1.LimitRangeSpec{Limits: []corev1.LimitRangeItem{
		{Type: corev1.LimitTypeContainer, DefaultRequest: requests(100, 128), Default: requests(1000, 1024)},
	}}})
}

func (c *Cluster) addClusterWide(name string, template corev1.PodTemplateSpec) {
	c.add(&schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: name}, Value: 1000})
	c.add(&nodev1.RuntimeClass{ObjectMeta: metav1.ObjectMeta{Name: name}, Handler: name})
	c.add(&appsv1.DaemonSet{
		ObjectMeta: namespaced(name),
		Spec:       appsv1.DaemonSetSpec{Selector: &metav1.LabelSelector{MatchLabels: template.Labels}, Template: template},
	})
	group := &schedulingv1beta1.PodGroup{ObjectMeta: namespaced(name)}
	group.Spec.SchedulingPolicy.Gang = &schedulingv1beta1.GangSchedulingPolicy{MinCount: 8}
	c.add(group)
}
