package main

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-sched/berth/internal/kinds"
	"github.com/berth-sched/berth/test/bench/workload"
)

const (
	podsPerNode      = 30
	pendingPods      = 10_000
	pendingWorkloads = 200
)

// obstacles each keep a quarter of the pending workloads off every node.
var obstacles = []func(pod *corev1.Pod, app string){
	func(pod *corev1.Pod, _ string) { request(pod, corev1.ResourceCPU, "30") },
	func(pod *corev1.Pod, _ string) { request(pod, corev1.ResourceMemory, "200Gi") },
	func(pod *corev1.Pod, _ string) { pod.Spec.NodeSelector = map[string]string{"pool": "retired"} },
	func(pod *corev1.Pod, app string) {
		term := corev1.PodAffinityTerm{
			LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": app + "-cache"}},
			TopologyKey:   corev1.LabelHostname,
		}
		pod.Spec.Affinity = &corev1.Affinity{
			PodAffinity: &corev1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{term}},
		}
	},
}

func request(pod *corev1.Pod, name corev1.ResourceName, amount string) {
	pod.Spec.Containers[0].Resources = corev1.ResourceRequirements{Requests: corev1.ResourceList{name: resource.MustParse(amount)}}
}

// buildCluster returns the realistic workload, with pending pods that fit nowhere.
func buildCluster(scale float64) (*workload.Cluster, error) {
	w, err := workload.Named("realistic")
	if err != nil {
		return nil, err
	}
	w.PodsPerNode = podsPerNode
	w.Pending = pendingPods
	cluster := w.Scaled(scale).Build()
	for i, pod := range cluster.Pending {
		number := i % pendingWorkloads
		app := fmt.Sprintf("app-%d", number)
		pod.Labels["app"] = app
		pod.OwnerReferences[0].Name = app
		pod.OwnerReferences[0].UID = types.UID(app)
		pod.Spec.Containers[0].Image = "registry.example/shop/" + app + ":2.15.0"
		obstacles[number%len(obstacles)](pod, app)
	}
	return cluster, nil
}

// writeList writes objects as kubectl get -o json does: indented, and without managedFields.
func writeList(path string, objects []kinds.Object) (err error) {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	const itemIndent = "        "
	out := bufio.NewWriter(file) // it keeps its first error for Flush
	_, _ = out.WriteString("{\n    \"apiVersion\": \"v1\",\n    \"items\": [")
	for i, object := range objects {
		object = object.DeepCopyObject().(kinds.Object)
		object.SetManagedFields(nil)
		object.SetResourceVersion(strconv.Itoa(i + 1))
		item, err := json.MarshalIndent(object, itemIndent, "    ")
		if err != nil {
			return err
		}
		if i > 0 {
			_ = out.WriteByte(',')
		}
		_, _ = out.WriteString("\n" + itemIndent)
		_, _ = out.Write(item)
	}
	_, _ = out.WriteString("\n    ],\n    \"kind\": \"List\"\n}\n")
	return out.Flush()
}

// passOver is the least that encoding/json can do with such a file: it reads each item and keeps nothing.
func passOver(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	decoder := json.NewDecoder(file)
	for token := json.Token(nil); token != json.Delim('['); {
		token, err = decoder.Token()
		if err != nil {
			return err
		}
	}
	for decoder.More() {
		if err := decoder.Decode(&struct{}{}); err != nil {
			return err
		}
	}
	return nil
}
