package binder

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	storagehelpers "k8s.io/component-helpers/storage/volume"
	csitranslation "k8s.io/csi-translation-lib"
	"k8s.io/klog/v2"

	"github.com/berth-sched/berth/internal/kinds"
)

// poll checks soon, for local volumes, and then ever less often, for slow provisioners.
func poll(ctx context.Context, timeout time.Duration, done func() (bool, error)) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	delays := wait.Backoff{Duration: 10 * time.Millisecond, Factor: 2, Cap: time.Second, Steps: math.MaxInt}
	return delays.DelayFunc().Until(ctx, true, true, func(context.Context) (bool, error) { return done() })
}

// allBound reports whether every claim is bound, and fails once one cannot be.
func (b *Binder) allBound(ctx context.Context, pod *corev1.Pod, nodeName string, steps []*step) (bool, error) {
	current, err := b.pods.Pods(pod.Namespace).Get(pod.Name)
	if err != nil || current.UID != pod.UID {
		return false, errors.New("the pod does not exist any more")
	}
	node, err := b.nodes.Get(nodeName)
	if err != nil {
		return false, err
	}
	all := true
	for _, s := range steps {
		bound, err := b.bound(ctx, node, s)
		if err != nil {
			return false, err
		}
		all = all && bound
	}
	return all, nil
}

func (b *Binder) bound(ctx context.Context, node *corev1.Node, s *step) (bool, error) {
	claim, err := b.claims.PersistentVolumeClaims(s.claim.Namespace).Get(s.claim.Name)
	switch {
	case err != nil:
		// Either the informer has yet to see the claim, or it is gone.
		_, err = b.client.CoreV1().PersistentVolumeClaims(s.claim.Namespace).Get(ctx, s.claim.Name, metav1.GetOptions{})
		return false, err
	case kinds.Newer(s.claim.ResourceVersion, claim.ResourceVersion):
		return false, nil
	case claim.UID != s.claim.UID || claim.DeletionTimestamp != nil:
		return false, fmt.Errorf("PersistentVolumeClaim %q was deleted", claim.Name)
	case s.volume == nil && claim.Annotations[storagehelpers.AnnSelectedNode] != node.Name:
		return false, fmt.Errorf("provisioning failed for PVC %q", claim.Name)
	}
	if s.volume != nil {
		if reserved, err := b.reserved(ctx, s); !reserved {
			return false, err
		}
	}
	volume, err := b.volumes.Get(claim.Spec.VolumeName)
	if err != nil || !metav1.HasAnnotation(claim.ObjectMeta, storagehelpers.AnnBindCompleted) {
		return false, nil //nolint:nilerr // the informer has yet to see the new volume
	}
	if !reaches(klog.FromContext(ctx), volume, node) {
		return false, fmt.Errorf("the node affinity of PersistentVolume %q does not match node %q", volume.Name, node.Name)
	}
	return true, nil
}

// reserved reports whether the informer shows the chosen volume as the claim's, and fails if it is not any more.
func (b *Binder) reserved(ctx context.Context, s *step) (bool, error) {
	volume, err := b.volumes.Get(s.volume.Name)
	switch {
	case err != nil:
		_, err = b.client.CoreV1().PersistentVolumes().Get(ctx, s.volume.Name, metav1.GetOptions{})
		return false, err
	case kinds.Newer(s.volume.ResourceVersion, volume.ResourceVersion):
		return false, nil
	case volume.Spec.ClaimRef == nil || volume.Spec.ClaimRef.UID != s.claim.UID:
		return false, fmt.Errorf("PersistentVolume %q is no longer meant for claim %q", volume.Name, s.claim.Name)
	}
	return true, nil
}

// reaches checks a bound volume's node affinity, as written or as migrated to CSI.
func reaches(logger klog.Logger, volume *corev1.PersistentVolume, node *corev1.Node) bool {
	if storagehelpers.CheckNodeAffinity(volume, node.Labels) == nil {
		return true
	}
	migrated, err := csitranslation.New().TranslateInTreePVToCSI(logger, volume)
	return err == nil && storagehelpers.CheckNodeAffinity(migrated, node.Labels) == nil
}
