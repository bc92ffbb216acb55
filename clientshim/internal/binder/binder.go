// Package binder carries out the service's volume plans.
package binder

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	storagehelpers "k8s.io/component-helpers/storage/volume"

	"github.com/berth-sched/berth/internal/kinds"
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
		client:  client,
		pods:    core.Pods().Lister(),
		nodes:   core.Nodes().Lister(),
		claims:  core.PersistentVolumeClaims().Lister(),
		volumes: core.PersistentVolumes().Lister(),
		timeout: timeout,
	}
}

// step is one claim's part of a plan.
type step struct {
	*berthv1.ClaimPlan
	claim  *corev1.PersistentVolumeClaim
	volume *corev1.PersistentVolume // nil if the claim is to be provisioned
}

// Bind carries out plan for pod on node, and returns once every claim is bound.
func (b *Binder) Bind(ctx context.Context, pod *corev1.Pod, node string, plan *berthv1.VolumePlan) error {
	// Everything is checked before anything is written: a claim bound alone
	// would tie the pod to a node where its other claims may not fit.
	var static, dynamic []*step
	for _, claim := range plan.GetClaims() {
		s := &step{ClaimPlan: claim}
		if err := b.read(ctx, pod, node, s); err != nil {
			return err
		}
		if s.volume != nil {
			static = append(static, s)
		} else {
			dynamic = append(dynamic, s)
		}
	}
	// Free volumes are what others compete for, so they go first.
	steps := slices.Concat(static, dynamic)
	for _, s := range steps {
		if err := b.write(ctx, node, s); err != nil {
			return err
		}
	}
	return poll(ctx, b.timeout, func() (bool, error) { return b.allBound(ctx, pod, node, steps) })
}

// read finds the objects that the plan was made from, or fails if they have moved on.
// The service's watch may be ahead of the informers, and the API server is asked then.
func (b *Binder) read(ctx context.Context, pod *corev1.Pod, node string, s *step) (err error) {
	s.claim, err = b.claims.PersistentVolumeClaims(pod.Namespace).Get(s.GetClaim())
	if err != nil || kinds.Newer(s.GetClaimVersion(), s.claim.ResourceVersion) {
		s.claim, err = b.client.CoreV1().PersistentVolumeClaims(pod.Namespace).Get(ctx, s.GetClaim(), metav1.GetOptions{})
	}
	if err != nil {
		return err
	}
	if s.claim.ResourceVersion != s.GetClaimVersion() && !s.stillSuitsClaim(node) {
		return fmt.Errorf("PersistentVolumeClaim %q changed after it was planned for", s.GetClaim())
	}
	if s.GetVolume() == "" {
		return nil
	}

	s.volume, err = b.volumes.Get(s.GetVolume())
	if err != nil || kinds.Newer(s.GetVolumeVersion(), s.volume.ResourceVersion) {
		s.volume, err = b.client.CoreV1().PersistentVolumes().Get(ctx, s.GetVolume(), metav1.GetOptions{})
	}
	if err != nil {
		return err
	}
	if s.volume.ResourceVersion != s.GetVolumeVersion() && !storagehelpers.IsVolumeBoundToClaim(s.volume, s.claim) {
		return fmt.Errorf("PersistentVolume %q changed after it was chosen", s.GetVolume())
	}
	return nil
}

// stillSuitsClaim reports whether the step can go ahead although its claim has changed.
func (s *step) stillSuitsClaim(node string) bool {
	selected := s.claim.Annotations[storagehelpers.AnnSelectedNode]
	if s.GetVolume() == "" {
		return selected == node
	}
	bound := s.claim.Spec.VolumeName
	return s.claim.DeletionTimestamp == nil && selected == "" && (bound == "" || bound == s.GetVolume())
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
