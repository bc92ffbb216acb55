package testbed

import (
	"context"
	"fmt"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	resourcev1 "k8s.io/api/resource/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	schedulingv1beta1 "k8s.io/api/scheduling/v1beta1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/utils/ptr"
)

// schedulingResources lists users before what they use, so that nothing is
// scheduled or provisioned while the cluster is being emptied.
var schedulingResources = []schema.GroupVersionResource{
	corev1.SchemeGroupVersion.WithResource("pods"),
	schedulingv1beta1.SchemeGroupVersion.WithResource("podgroups"),
	corev1.SchemeGroupVersion.WithResource("persistentvolumeclaims"),
	storagev1.SchemeGroupVersion.WithResource("storageclasses"),
	storagev1.SchemeGroupVersion.WithResource("volumeattachments"),
	corev1.SchemeGroupVersion.WithResource("persistentvolumes"),
	storagev1.SchemeGroupVersion.WithResource("csistoragecapacities"),
	storagev1.SchemeGroupVersion.WithResource("csinodes"),
	storagev1.SchemeGroupVersion.WithResource("csidrivers"),
	resourcev1.SchemeGroupVersion.WithResource("resourceclaimtemplates"),
	resourcev1.SchemeGroupVersion.WithResource("resourceclaims"),
	resourcev1.SchemeGroupVersion.WithResource("devicetaintrules"),
	resourcev1.SchemeGroupVersion.WithResource("resourceslices"),
	resourcev1.SchemeGroupVersion.WithResource("deviceclasses"),
	corev1.SchemeGroupVersion.WithResource("services"),
	corev1.SchemeGroupVersion.WithResource("replicationcontrollers"),
	appsv1.SchemeGroupVersion.WithResource("replicasets"),
	appsv1.SchemeGroupVersion.WithResource("statefulsets"),
	policyv1.SchemeGroupVersion.WithResource("poddisruptionbudgets"),
	schedulingv1.SchemeGroupVersion.WithResource("priorityclasses"),
	corev1.SchemeGroupVersion.WithResource("nodes"),
}

// Reset deletes, finalizers or not, everything that bears on scheduling, and
// restores the Fast backend. Namespaces, events, leases and RBAC objects stay.
// A service or scheduler that is still running sees the deletions a moment later.
func (c *Cluster) Reset(ctx context.Context) error {
	c.provisioner.reset()
	for _, resource := range schedulingResources {
		client := c.dynamic.Resource(resource)
		list, err := client.List(ctx, metav1.ListOptions{})
		if apierrors.IsNotFound(err) {
			continue // It is not served.
		}
		if err != nil {
			return fmt.Errorf("listing %s: %w", resource.Resource, err)
		}
		for _, object := range list.Items {
			if madeByAPIServer(&object) {
				continue
			}
			err := forceDelete(ctx, client.Namespace(object.GetNamespace()), &object)
			if err != nil && !apierrors.IsNotFound(err) {
				return fmt.Errorf("deleting %s %s: %w", object.GetKind(), object.GetName(), err)
			}
		}
	}
	return nil
}

func madeByAPIServer(object *unstructured.Unstructured) bool {
	switch object.GetKind() {
	case "Service":
		return object.GetNamespace() == metav1.NamespaceDefault && object.GetName() == "kubernetes"
	case "PriorityClass":
		return strings.HasPrefix(object.GetName(), "system-")
	}
	return false
}

// forceDelete removes finalizers last, because the protection controllers put
// theirs back on an object that is not yet terminating.
func forceDelete(ctx context.Context, client dynamic.ResourceInterface, object *unstructured.Unstructured) error {
	// Some kinds orphan their dependents by default, which needs the garbage collector.
	err := client.Delete(ctx, object.GetName(), metav1.DeleteOptions{
		GracePeriodSeconds: ptr.To[int64](0),
		PropagationPolicy:  ptr.To(metav1.DeletePropagationBackground),
	})
	if err != nil || len(object.GetFinalizers()) == 0 {
		return err
	}
	patch := []byte(`{"metadata":{"finalizers":null}}`)
	_, err = client.Patch(ctx, object.GetName(), types.MergePatchType, patch, metav1.PatchOptions{})
	return err
}
