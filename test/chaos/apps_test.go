package chaos

import (
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-sched/berth/test/testbed"
)

const (
	appLabel   = "app"
	localClass = "local"
	zones      = 3
)

// app is a template for identical pods.
type app struct {
	name        string
	cpu, memory string
	hostPort    int32
	// Its pods keep out of each domain of the key "within" that holds a pod of "avoids".
	avoids, within string
	spreads        bool
	claims         int
	// devices counts those in each pod's ResourceClaim.
	devices int
	// most is a few more pods than there is room for.
	most int
}

var (
	batch   = app{name: "batch", cpu: "500m", memory: "1Gi", most: 16}
	heavy   = app{name: "heavy", cpu: "1500m", memory: "7Gi", most: 10}
	ingress = app{name: "ingress", cpu: "250m", memory: "1Gi", hostPort: 8443, most: 12}
	store   = app{name: "store", cpu: "250m", memory: "2Gi", avoids: "store", within: corev1.LabelHostname, most: 10}
	noisy   = app{name: "noisy", cpu: "250m", memory: "1Gi", avoids: "store", within: corev1.LabelHostname, most: 4}
	quorum  = app{name: "quorum", cpu: "100m", memory: "1Gi", avoids: "quorum", within: corev1.LabelTopologyZone, most: 4}
	web     = app{name: "web", cpu: "250m", memory: "512Mi", spreads: true, most: 24}
	db      = app{name: "db", cpu: "250m", memory: "1Gi", claims: 1, most: 12}
	mirror  = app{name: "mirror", cpu: "250m", memory: "1Gi", claims: 2, avoids: "mirror", within: corev1.LabelHostname, most: 5}

	inference = app{name: "inference", cpu: "250m", memory: "512Mi", devices: 1, most: 14}
	training  = app{name: "training", cpu: "250m", memory: "512Mi", devices: 2, most: 7}

	apps = []app{batch, heavy, ingress, store, noisy, quorum, web, db, mirror, inference, training}
)

// Urgent pods preempt those without a class. Pods with claims are steady: they neither
// preempt nor are preempted, since the checker cannot tell which volumes or devices were free when.
var (
	urgent = &schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: "urgent"}, Value: 100}
	steady = &schedulingv1.PriorityClass{
		ObjectMeta: metav1.ObjectMeta{Name: "steady"}, Value: 100, PreemptionPolicy: new(corev1.PreemptNever),
	}
)

func selecting(app string) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{appLabel: app}}
}

// replicaSet owns the app's pods, which brings in kube-scheduler's default spreading.
func (a app) replicaSet() *appsv1.ReplicaSet {
	return &appsv1.ReplicaSet{
		ObjectMeta: metav1.ObjectMeta{Name: a.name},
		Spec: appsv1.ReplicaSetSpec{
			Selector: selecting(a.name),
			Template: corev1.PodTemplateSpec{
				ObjectMeta: metav1.ObjectMeta{Labels: selecting(a.name).MatchLabels},
				Spec:       testbed.Pod(a.name).Spec,
			},
		},
	}
}

func (a app) pod(serial int) *corev1.Pod {
	name := fmt.Sprintf("%s-%d", a.name, serial)
	var claims []string
	for i := range a.claims {
		claims = append(claims, fmt.Sprintf("%s-data-%d", name, i))
	}
	pod := testbed.Pod(name, claims...)
	pod.Labels = map[string]string{appLabel: a.name}
	pod.OwnerReferences[0].Name = a.name
	container := &pod.Spec.Containers[0]
	container.Resources.Requests = corev1.ResourceList{
		corev1.ResourceCPU: resource.MustParse(a.cpu), corev1.ResourceMemory: resource.MustParse(a.memory),
	}
	if a.devices > 0 {
		testbed.ClaimFrom(pod, a.name)
	}
	if a.hostPort != 0 {
		container.Ports = []corev1.ContainerPort{{ContainerPort: a.hostPort, HostPort: a.hostPort}}
	}
	if a.avoids != "" {
		pod.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{
				{LabelSelector: selecting(a.avoids), TopologyKey: a.within},
			},
		}}
	}
	if a.spreads {
		pod.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{
			MaxSkew:           1,
			TopologyKey:       corev1.LabelTopologyZone,
			WhenUnsatisfiable: corev1.DoNotSchedule,
			LabelSelector:     selecting(a.name),
		}}
	}
	return pod
}

// cell's pods are tiny and come in cohorts that want a zone each. So a decision
// that misses a recent placement is likely to break a rule, however full the nodes.
var cell = app{name: "cell", cpu: "1m", memory: "1Mi", avoids: "cell", within: corev1.LabelTopologyZone, most: 10 * zones}

func cellPod(serial int) *corev1.Pod {
	pod := cell.pod(serial)
	pod.Labels["cohort"] = fmt.Sprint(serial / zones)
	term := pod.Spec.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution[0]
	term.LabelSelector.MatchLabels = pod.Labels
	return pod
}

func zonedNode(name string, zone int) *corev1.Node {
	node := testbed.Node(name)
	node.Labels[corev1.LabelTopologyZone] = fmt.Sprint("zone-", zone%zones)
	return node
}
