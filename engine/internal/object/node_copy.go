package object

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// IdentityOf returns the keys of the labels that tell a node from others: those whose value is its name.
func IdentityOf(node *corev1.Node) (keys []string) {
	hostname := cmp.Or(node.Labels[corev1.LabelHostname], node.Name)
	for key, value := range node.Labels {
		if value == node.Name || value == hostname {
			keys = append(keys, key)
		}
	}
	return keys
}

// NodeLike returns a node without taints that is as model would be on joining the cluster.
// The labels with the keys in identity hold its own name.
func NodeLike(model *corev1.Node, name string, identity []string) *corev1.Node {
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels.Merge(model.Labels, nil)},
		Status: corev1.NodeStatus{
			Allocatable:      model.Status.Allocatable.DeepCopy(),
			DeclaredFeatures: model.Status.DeclaredFeatures,
		},
	}
	for _, key := range identity {
		node.Labels[key] = name
	}
	return node
}

// CSINodeLike returns the CSINode of a node with the same drivers as model.
func CSINodeLike(model *storagev1.CSINode, name string) *storagev1.CSINode {
	return &storagev1.CSINode{ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: model.Annotations}, Spec: model.Spec}
}
