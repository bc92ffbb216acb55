package simulate

import (
	"fmt"
	"math/rand/v2"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	policyv1 "k8s.io/api/policy/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/berth-sched/berth/test/testbed"
)

// caseLabel keeps each case's pods to its own nodes.
const caseLabel = "example.com/case"

// sharedClasses serve every case.
var sharedClasses = []runtime.Object{
	&schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: "urgent"}, Value: 1000},
	&nodev1.RuntimeClass{
		ObjectMeta: metav1.ObjectMeta{Name: "sandbox"},
		Handler:    "sandbox",
		Overhead:   &nodev1.Overhead{PodFixed: cpu(250)},
	},
}

// scenario is one case: a cluster, and a change to it.
type scenario struct {
	seed   uint64
	random *rand.Rand
	// name is that of the case's namespace and StorageClass.
	name      string
	nodes     []string
	objects   []runtime.Object
	workloads []workload
	// quotaRoom is how many millicores a quota leaves free, once the workloads run. It is negative if there is none.
	quotaRoom int

	// change names the kind of change. It applies a workload, drains a node or removes one.
	change           string
	applied          workload
	drained, removed string
}

// workload is a Deployment, a StatefulSet or a DaemonSet.
type workload interface {
	runtime.Object
	metav1.Object
}

func cpu(milli int) corev1.ResourceList {
	return corev1.ResourceList{corev1.ResourceCPU: *resource.NewMilliQuantity(int64(milli), resource.DecimalSI)}
}

func (s *scenario) oneIn(n int) bool { return s.random.IntN(n) == 0 }

func pick[T any](s *scenario, choices ...T) T { return choices[s.random.IntN(len(choices))] }

func (s *scenario) meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: s.name, Name: name}
}

func draw(seed uint64) *scenario {
	s := &scenario{seed: seed, random: rand.New(rand.NewPCG(seed, 0)), name: fmt.Sprint("case-", seed), quotaRoom: -1}
	s.objects = append(s.objects, testbed.StaticClass(s.name, storagev1.VolumeBindingWaitForFirstConsumer))
	for i := range 3 + s.random.IntN(2) {
		s.drawNode(i)
	}
	if s.oneIn(2) {
		defaults := corev1.LimitRangeItem{Type: corev1.LimitTypeContainer, DefaultRequest: cpu(pick(s, 250, 1000))}
		s.objects = append(s.objects, &corev1.LimitRange{
			ObjectMeta: s.meta("defaults"),
			Spec:       corev1.LimitRangeSpec{Limits: []corev1.LimitRangeItem{defaults}},
		})
		if s.oneIn(2) {
			s.quotaRoom = pick(s, 0, 500, 1500, 3000)
		}
	}
	for i := range 2 + s.random.IntN(2) {
		drawn := s.drawWorkload(fmt.Sprint("app", i))
		s.workloads = append(s.workloads, drawn)
		if _, isDaemon := drawn.(*appsv1.DaemonSet); !isDaemon && s.oneIn(2) {
			s.drawBudget(drawn.GetName())
		}
	}
	s.drawChange()
	return s
}

func (s *scenario) drawNode(i int) {
	node := testbed.Node(fmt.Sprintf("%s-n%d", s.name, i))
	node.Labels[caseLabel] = s.name
	node.Labels[corev1.LabelTopologyZone] = fmt.Sprint(s.name, "-zone", i%2)
	node.Status.Allocatable[corev1.ResourceCPU] = cpu(pick(s, 2000, 3000, 4000))[corev1.ResourceCPU]
	s.nodes = append(s.nodes, node.Name)
	s.objects = append(s.objects, node)
}

func (s *scenario) drawBudget(app string) {
	spec := policyv1.PodDisruptionBudgetSpec{Selector: selectorOf(app)}
	if s.oneIn(2) {
		spec.MinAvailable = new(intstr.Parse(pick(s, "1", "2", "50%")))
	} else {
		spec.MaxUnavailable = new(intstr.Parse(pick(s, "0", "1", "1", "30%")))
	}
	s.objects = append(s.objects, &policyv1.PodDisruptionBudget{ObjectMeta: s.meta(app), Spec: spec})
}

func selectorOf(app string) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{"app": app}}
}

func (s *scenario) drawWorkload(app string) workload {
	replicas := new(1 + s.random.Int32N(3))
	switch s.random.IntN(6) {
	case 0:
		set := &appsv1.DaemonSet{ObjectMeta: s.meta(app)}
		set.Spec = appsv1.DaemonSetSpec{Selector: selectorOf(app), Template: s.drawTemplate(app, "")}
		if s.oneIn(2) {
			set.Spec.UpdateStrategy.RollingUpdate = &appsv1.RollingUpdateDaemonSet{
				MaxSurge: new(intstr.FromInt32(1)), MaxUnavailable: new(intstr.FromInt32(0)),
			}
		}
		return set
	case 1, 2:
		return s.drawStatefulSet(app, replicas)
	}
	d := &appsv1.Deployment{ObjectMeta: s.meta(app), Spec: appsv1.DeploymentSpec{
		Replicas: replicas, Selector: selectorOf(app), Template: s.drawTemplate(app, appsv1.DefaultDeploymentUniqueLabelKey),
	}}
	switch s.random.IntN(4) {
	case 0:
		d.Spec.Strategy.Type = appsv1.RecreateDeploymentStrategyType
	case 1, 2:
		limits := pick(s, [2]string{"0", "1"}, [2]string{"1", "0"}, [2]string{"1", "1"}, [2]string{"100%", "50%"})
		d.Spec.Strategy.RollingUpdate = &appsv1.RollingUpdateDeployment{
			MaxSurge: new(intstr.Parse(limits[0])), MaxUnavailable: new(intstr.Parse(limits[1])),
		}
	}
	return d
}

func (s *scenario) drawStatefulSet(app string, replicas *int32) workload {
	set := &appsv1.StatefulSet{ObjectMeta: s.meta(app), Spec: appsv1.StatefulSetSpec{
		Replicas:            replicas,
		Selector:            selectorOf(app),
		Template:            s.drawTemplate(app, appsv1.ControllerRevisionHashLabelKey),
		PodManagementPolicy: pick(s, appsv1.OrderedReadyPodManagement, appsv1.ParallelPodManagement),
	}}
	if s.oneIn(4) {
		set.Spec.UpdateStrategy.Type = appsv1.RollingUpdateStatefulSetStrategyType
		set.Spec.UpdateStrategy.RollingUpdate = &appsv1.RollingUpdateStatefulSetStrategy{Partition: new(int32(1))}
	}
	if s.oneIn(2) {
		claim := testbed.Claim("data", s.name)
		claim.Namespace = ""
		set.Spec.VolumeClaimTemplates = []corev1.PersistentVolumeClaim{*claim}
		for _, node := range s.nodes {
			s.objects = append(s.objects, testbed.LocalVolume(node+"-"+app, s.name, node))
		}
	}
	return set
}

// drawTemplate lets a pod keep away from others only if its revisions have a label.
func (s *scenario) drawTemplate(app, revisionLabel string) corev1.PodTemplateSpec {
	template := corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: selectorOf(app).MatchLabels},
		Spec: corev1.PodSpec{
			NodeSelector: map[string]string{caseLabel: s.name},
			Containers:   []corev1.Container{{Name: "main", Image: "example.com/app:1"}},
		},
	}
	spec := &template.Spec
	if !s.oneIn(5) {
		spec.Containers[0].Resources.Requests = cpu(pick(s, 250, 500, 500, 1000, 1500))
	}
	if s.oneIn(6) {
		spec.PriorityClassName = "urgent"
	}
	if s.oneIn(8) {
		spec.RuntimeClassName = new("sandbox")
	}
	if revisionLabel == "" {
		return template
	}
	keys := pick(s, nil, []string{revisionLabel})
	switch s.random.IntN(5) {
	case 0:
		term := corev1.PodAffinityTerm{TopologyKey: corev1.LabelHostname, LabelSelector: selectorOf(app), MatchLabelKeys: keys}
		spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{term},
		}}
	case 1:
		spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{
			MaxSkew:           1,
			TopologyKey:       pick(s, corev1.LabelHostname, corev1.LabelTopologyZone),
			WhenUnsatisfiable: corev1.DoNotSchedule,
			LabelSelector:     selectorOf(app),
			MatchLabelKeys:    keys,
		}}
	}
	return template
}

func (s *scenario) drawChange() {
	s.change = pick(s, "upgrade", "upgrade", "upgrade", "scale", "scale", "upgrade and scale", "create", "drain", "drain",
		"drain", "remove")
	switch s.change {
	case "drain":
		s.drained = pick(s, s.nodes...)
		return
	case "remove":
		s.removed = pick(s, s.nodes...)
		return
	case "create":
		s.applied = s.drawWorkload("newcomer")
		return
	}
	s.applied = pick(s, s.workloads...).DeepCopyObject().(workload)
	template, replicas := partsOf(s.applied)
	if slices.Contains([]string{"scale", "upgrade and scale"}, s.change) && replicas != nil {
		*replicas = 1 + s.random.Int32N(6)
	}
	if s.change == "scale" {
		return
	}
	switch container := &template.Spec.Containers[0]; s.random.IntN(4) {
	case 0:
		container.Image = "example.com/app:2"
	case 1:
		container.Env = []corev1.EnvVar{{Name: "MODE", Value: "new"}}
	default:
		container.Resources.Requests = cpu(pick(s, 750, 1250, 1750, 2500))
	}
}

func partsOf(w workload) (template *corev1.PodTemplateSpec, replicas *int32) {
	switch w := w.(type) {
	case *appsv1.Deployment:
		return &w.Spec.Template, w.Spec.Replicas
	case *appsv1.StatefulSet:
		return &w.Spec.Template, w.Spec.Replicas
	}
	return &w.(*appsv1.DaemonSet).Spec.Template, nil
}
