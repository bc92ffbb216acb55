// Package binder carries out the service's volume plans.
package binder

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	storagehelpers "k8s.io/component-helpers/storage/volume"
	csitranslation "k8s.io/csi-translation-lib"
	"k8s.io/klog/v2"

	berthv1 "github.com/berth-sched/berth/proto/berth/v1"
)

// Binder writes plans to the API server and waits for the PersistentVolume controller.
type Binder struct {
	client  kubernetes.Interface
	pods    corelisters.PodLister
	nodes   corelisters.NodeLister
	claims  corelisters.PersistentVolumeClaimLister
	volumes corelisters.PersistentVolumeLister
	timeout time.Duration
}

// New returns a Binder that gives each pod's volumes timeout to bind.
func New(client kubernetes.Interface, factory informers.SharedInformerFactory, timeout time.Duration) *Binder {
	core := factory.Core().V1()
	return &Binder{
		client, core.Pods().Lister(), core.Nodes().Lister(), core.PersistentVolumeClaims().Lister(), core.PersistentVolumes().Lister(), timeout,
	}
}

// step is one claim's part of a plan.
type step struct {
	*berthv1.ClaimPlan
	claim  *corev1.PersistentVolumeClaim
	volume *corev1.PersistentVolume // nil if the claim is to be provisioned
}

// Bind carries out plan for pod on node, and returns once every claim is bound.
// It calls written when the scheduler's informers show the plan's writes.
func (b *Binder) Bind(ctx context.Context, pod *corev1.Pod, node string, plan *berthv1.VolumePlan, written func()) error {
	// Everything is checked before anything is written: a claim bound alone
	// would tie the pod to a node where its other claims may not fit.
	steps := make([]step, len(plan.GetClaims()))
	for i, claim := range plan.GetClaims() {
		steps[i].ClaimPlan = claim
		if err := b.read(ctx, pod, node, &steps[i]); err != nil {
			return fmt.Errorf("binding volumes: %w", err)
		}
	}
	// Free volumes are what others compete for, so they go first.
	for _, static := range []bool{true, false} {
		for i := range steps {
			if (steps[i].volume != nil) != static {
				continue
			}
			if err := b.write(ctx, node, &steps[i]); err != nil {
				return fmt.Errorf("binding volumes: %w", err)
			}
		}
	}
	if err := poll(ctx, b.timeout, func() (bool, error) { return b.bound(ctx, pod, node, steps, written) }); err != nil {
		return fmt.Errorf("binding volumes: %w", err)
	}
	return nil
}

// poll checks soon, for local volumes, and then ever less often, for slow provisioners.
func poll(ctx context.Context, timeout time.Duration, done func() (bool, error)) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	delays := wait.Backoff{Duration: 10 * time.Millisecond, Factor: 2, Cap: time.Second, Steps: math.MaxInt}
	return delays.DelayFunc().Until(ctx, true, true, func(context.Context) (bool, error) { return done() })
}

func before(a, b string) bool {
	order, err := resourceversion.CompareResourceVersion(a, b)
	return err == nil && order < 0
}

// read finds the objects that the plan was made from, or fails if they have moved on.
func (b *Binder) read(ctx context.Context, pod *corev1.Pod, node string, s *step) (err error) {
	if s.claim, err = b.claims.PersistentVolumeClaims(pod.Namespace).Get(s.GetClaim()); err != nil || before(s.claim.ResourceVersion, s.GetClaimVersion()) {
		// The service's watch may be ahead of the scheduler's.
		if s.claim, err = b.client.CoreV1().PersistentVolumeClaims(pod.Namespace).Get(ctx, s.GetClaim(), metav1.GetOptions{}); err != nil {
			return err
		}
	}
	changed := s.claim.ResourceVersion != s.GetClaimVersion()
	selected := s.claim.Annotations[storagehelpers.AnnSelectedNode]
	if s.GetVolume() == "" {
		if changed && selected != node {
			return fmt.Errorf("PersistentVolumeClaim %q changed after it was planned for", s.GetClaim())
		}
		return nil
	}

	if changed && (s.claim.DeletionTimestamp != nil || selected != "" || s.claim.Spec.VolumeName != "" && s.claim.Spec.VolumeName != s.GetVolume()) {
		return fmt.Errorf("PersistentVolumeClaim %q changed after it was planned for", s.GetClaim())
	}
	if s.volume, err = b.volumes.Get(s.GetVolume()); err != nil || before(s.volume.ResourceVersion, s.GetVolumeVersion()) {
		if s.volume, err = b.client.CoreV1().PersistentVolumes().Get(ctx, s.GetVolume(), metav1.GetOptions{}); err != nil {
			return err
		}
	}
	if s.volume.ResourceVersion != s.GetVolumeVersion() && !storagehelpers.IsVolumeBoundToClaim(s.volume, s.claim) {
		return fmt.Errorf("PersistentVolume %q changed after it was chosen", s.GetVolume())
	}
	return nil
}

// write updates the version that read found, so a later change makes it fail.
func (b *Binder) write(ctx context.Context, node string, s *step) (err error) {
	if s.volume == nil {
		if s.claim.Annotations[storagehelpers.AnnSelectedNode] == node {
			return nil
		}
		claim := s.claim.DeepCopy()
		metav1.SetMetaDataAnnotation(&claim.ObjectMeta, storagehelpers.AnnSelectedNode, node)
		s.claim, err = b.client.CoreV1().PersistentVolumeClaims(claim.Namespace).Update(ctx, claim, metav1.UpdateOptions{})
		return err
	}
	volume, dirty, err := storagehelpers.GetBindVolumeToClaim(s.volume, s.claim)
	if err == nil && dirty {
		s.volume, err = b.client.CoreV1().PersistentVolumes().Update(ctx, volume, metav1.UpdateOptions{})
	}
	return err
}

// bound reports whether every claim is bound, and fails once one cannot be.
func (b *Binder) bound(ctx context.Context, pod *corev1.Pod, nodeName string, steps []step, written func()) (bool, error) {
	if current, err := b.pods.Pods(pod.Namespace).Get(pod.Name); err != nil || current.UID != pod.UID {
		return false, errors.New("the pod does not exist any more")
	}
	node, err := b.nodes.Get(nodeName)
	if err != nil {
		return false, err
	}
	seen, done := true, true
	for _, s := range steps {
		state, err := b.progress(ctx, node, s)
		if err != nil {
			return false, err
		}
		seen, done = seen && state > unseen, done && state == finished
	}
	if seen {
		written()
	}
	return done, nil
}

type progress int

const (
	unseen progress = iota
	underway
	finished
)

func (b *Binder) progress(ctx context.Context, node *corev1.Node, s step) (progress, error) {
	claim, err := b.claims.PersistentVolumeClaims(s.claim.Namespace).Get(s.claim.Name)
	switch {
	case err != nil:
		// Either the informer has yet to see the claim, or it is gone.
		_, err = b.client.CoreV1().PersistentVolumeClaims(s.claim.Namespace).Get(ctx, s.claim.Name, metav1.GetOptions{})
		return unseen, err
	case before(claim.ResourceVersion, s.claim.ResourceVersion):
		return unseen, nil
	case claim.UID != s.claim.UID || claim.DeletionTimestamp != nil:
		return unseen, fmt.Errorf("PersistentVolumeClaim %q was deleted", claim.Name)
	}
	if s.volume == nil && claim.Annotations[storagehelpers.AnnSelectedNode] != node.Name {
		return unseen, fmt.Errorf("provisioning failed for PVC %q", claim.Name)
	}
	if s.volume != nil {
		if state, err := b.claimRefProgress(ctx, s, claim.UID); state == unseen {
			return unseen, err
		}
	}

	volume, err := b.volumes.Get(claim.Spec.VolumeName)
	if err != nil || !metav1.HasAnnotation(claim.ObjectMeta, storagehelpers.AnnBindCompleted) {
		return underway, nil //nolint:nilerr // the informer has yet to see the new volume
	}
	if !reaches(klog.FromContext(ctx), volume, node) {
		return underway, fmt.Errorf("the node affinity of PersistentVolume %q does not match node %q", volume.Name, node.Name)
	}
	return finished, nil
}

// claimRefProgress checks that the chosen volume still belongs to the claim.
func (b *Binder) claimRefProgress(ctx context.Context, s step, claim types.UID) (progress, error) {
	volume, err := b.volumes.Get(s.volume.Name)
	switch {
	case err != nil:
		_, err = b.client.CoreV1().PersistentVolumes().Get(ctx, s.volume.Name, metav1.GetOptions{})
		return unseen, err
	case before(volume.ResourceVersion, s.volume.ResourceVersion):
		return unseen, nil
	case volume.Spec.ClaimRef == nil || volume.Spec.ClaimRef.UID != claim:
		return unseen, fmt.Errorf("PersistentVolume %q is no longer meant for claim %q", volume.Name, s.claim.Name)
	}
	return underway, nil
}

// reaches checks a bound volume's node affinity, as written or as migrated to CSI.
func reaches(logger klog.Logger, volume *corev1.PersistentVolume, node *corev1.Node) bool {
	if storagehelpers.CheckNodeAffinity(volume, node.Labels) == nil {
		return true
	}
	migrated, err := csitranslation.New().TranslateInTreePVToCSI(logger, volume)
	return err == nil && storagehelpers.CheckNodeAffinity(migrated, node.Labels) == nil
}
