package clientshim

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/informers"
	corelisters "k8s.io/client-go/listers/core/v1"
	storagelisters "k8s.io/client-go/listers/storage/v1"
	"k8s.io/component-helpers/storage/ephemeral"
	storagehelpers "k8s.io/component-helpers/storage/volume"
	csitranslation "k8s.io/csi-translation-lib"

	berthv1 "github.com/berth-sched/berth/proto/berth/v1"
)

// storage looks up what a pod's volumes are, in the scheduler's own informers.
type storage struct {
	claims  corelisters.PersistentVolumeClaimLister
	volumes corelisters.PersistentVolumeLister
	classes storagelisters.StorageClassLister

	// timedOut is when awaitClaims last gave up.
	timedOut time.Time
}

// pauseAfterTimeout keeps a watch that is stuck from costing every pod a timeout.
const pauseAfterTimeout = time.Minute

func newStorage(factory informers.SharedInformerFactory) *storage {
	core := factory.Core().V1()
	return &storage{
		claims:  core.PersistentVolumeClaims().Lister(),
		volumes: core.PersistentVolumes().Lister(),
		classes: factory.Storage().V1().StorageClasses().Lister(),
	}
}

func claimNames(pod *corev1.Pod) (names []string) {
	for i := range pod.Spec.Volumes {
		switch volume := &pod.Spec.Volumes[i]; {
		case volume.PersistentVolumeClaim != nil:
			names = append(names, volume.PersistentVolumeClaim.ClaimName)
		case volume.Ephemeral != nil:
			names = append(names, ephemeral.VolumeClaimName(pod, volume))
		}
	}
	return names
}

// claimsOf returns those of pod's claims that exist.
func (s *storage) claimsOf(pod *corev1.Pod) (claims []*corev1.PersistentVolumeClaim) {
	for _, name := range claimNames(pod) {
		if claim, err := s.claims.PersistentVolumeClaims(pod.Namespace).Get(name); err == nil {
			claims = append(claims, claim)
		}
	}
	return claims
}

// awaitClaims waits until all of pod's claims exist, and reports whether they do.
// Only the scheduling goroutine may call it.
func (s *storage) awaitClaims(ctx context.Context, pod *corev1.Pod, timeout time.Duration) bool {
	if time.Since(s.timedOut) < pauseAfterTimeout {
		return false
	}
	err := wait.PollUntilContextTimeout(ctx, time.Millisecond, timeout, true, func(context.Context) (bool, error) {
		return len(s.claimsOf(pod)) == len(claimNames(pod)), nil
	})
	if err != nil {
		s.timedOut = time.Now()
	}
	return err == nil
}

// unboundClaims lists those of pod's claims that wait for a node.
func (s *storage) unboundClaims(pod *corev1.Pod) []*corev1.PersistentVolumeClaim {
	return slices.DeleteFunc(s.claimsOf(pod), func(claim *corev1.PersistentVolumeClaim) bool {
		delayed, _ := storagehelpers.IsDelayBindingMode(claim, s.classes)
		return !delayed || claim.Spec.VolumeName != ""
	})
}

// staticClaims lists the claims for which plan takes free volumes.
func (s *storage) staticClaims(pod *corev1.Pod, plan *berthv1.VolumePlan) (claims []*corev1.PersistentVolumeClaim) {
	for _, step := range plan.GetClaims() {
		claim, err := s.claims.PersistentVolumeClaims(pod.Namespace).Get(step.GetClaim())
		if err == nil && step.GetVolume() != "" {
			claims = append(claims, claim)
		}
	}
	return claims
}

// mayUseInTreeDisk reports whether any of pod's volumes is, or may become, a disk of an in-tree plugin.
func (s *storage) mayUseInTreeDisk(pod *corev1.Pod) bool {
	translator := csitranslation.New()
	for _, claim := range s.claimsOf(pod) {
		if volume, err := s.volumes.Get(claim.Spec.VolumeName); err == nil {
			if translator.IsPVMigratable(volume) {
				return true
			}
			continue
		}
		class, err := s.classes.Get(storagehelpers.GetPersistentVolumeClaimClass(claim))
		if err == nil && translator.IsMigratableIntreePluginByName(class.Provisioner) {
			return true
		}
	}
	inTree := func(volume corev1.Volume) bool { return translator.IsInlineMigratable(&volume) }
	return slices.ContainsFunc(pod.Spec.Volumes, inTree)
}
