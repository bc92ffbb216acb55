package workload

import (
	_ "embed"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"sigs.k8s.io/yaml"
)

//go:embed realistic-pod.yaml
var realisticPod []byte

// realistic turns every pod into one of a Deployment behind a Service, which
// brings in default spreading, and lists images on the nodes.
func realistic(c *Cluster) {
	var template corev1.Pod
	utilruntime.Must(yaml.UnmarshalStrict(realisticPod, &template))

	for _, pod := range slices.Concat(c.Running, c.Pending) {
		app := pod.Labels[appLabel]
		full := template.DeepCopy()
		full.Name, full.Namespace, full.UID, full.GenerateName = pod.Name, pod.Namespace, pod.UID, app+"-"
		maps.Copy(full.Labels, pod.Labels)
		ownByReplicaSet(full)
		full.Spec.NodeName = pod.Spec.NodeName
		full.Spec.Containers[0].Image = appImage(app)
		full.Spec.Containers[0].Resources.Requests = pod.Spec.Containers[0].Resources.Requests
		if pod.Spec.NodeName == "" {
			full.Status = pod.Status
		}
		*pod = *full
	}

	for app := range c.apps {
		selector := selectApp(app)
		c.Others = append(c.Others,
			&corev1.Service{
				TypeMeta:   coreType("Service"),
				ObjectMeta: namespaced(appName(app)),
				Spec:       corev1.ServiceSpec{Selector: selector.MatchLabels},
			},
			replicaSetOf(app))
	}

	for n, node := range c.Nodes {
		maps.Copy(node.Labels, map[string]string{
			corev1.LabelOSStable:           "linux",
			corev1.LabelArchStable:         "amd64",
			corev1.LabelTopologyRegion:     "region-1",
			corev1.LabelInstanceTypeStable: fmt.Sprintf("standard-%d", n%4),
		})
		node.Status.Images = []corev1.ContainerImage{{Names: []string{template.Spec.Containers[1].Image}, SizeBytes: 90 << 20}}
		for k := range 20 {
			app := (7*n + k) % c.apps
			node.Status.Images = append(node.Status.Images, corev1.ContainerImage{
				Names: []string{appImage(appName(app))}, SizeBytes: int64(100+app%400) << 20,
			})
		}
	}
}

func appImage(app string) string { return "registry.example/shop/" + app + ":2.14.1" }
