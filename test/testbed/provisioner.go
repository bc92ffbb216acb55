package testbed

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/component-helpers/storage/volume"
	"k8s.io/klog/v2"
)

// Provisioner is the CSI driver whose storage classes the cluster provisions.
// A volume is reachable from the claim's selected node alone; without one, from
// the class's allowed topologies. Volumes are never reclaimed.
const Provisioner = "disks.example.com"

// A Backend stands for the storage system that makes a claim's disk. It may take
// its time, but must return when ctx ends. An error fails the provisioning,
// which clears the claim's selected node so that the scheduler chooses again.
type Backend func(ctx context.Context, claim *corev1.PersistentVolumeClaim) error

// Fast is the Backend that a cluster starts with.
func Fast(context.Context, *corev1.PersistentVolumeClaim) error { return nil }

// Failing is a Backend that makes no disk.
func Failing(context.Context, *corev1.PersistentVolumeClaim) error {
	return errors.New("out of disks")
}

// Slow returns a Backend that takes delay over each disk, many at a time.
func Slow(delay time.Duration) Backend {
	return func(ctx context.Context, _ *corev1.PersistentVolumeClaim) error {
		select {
		case <-time.After(delay):
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// SetBackend applies to provisioning that starts from now until the next Reset.
func (c *Cluster) SetBackend(backend Backend) {
	c.provisioner.mu.Lock()
	defer c.provisioner.mu.Unlock()
	c.provisioner.backend = backend
}

// provisioner follows the protocol of an external CSI provisioner: it acts on the
// claims that the PersistentVolume controller has annotated with its name.
type provisioner struct {
	client kubernetes.Interface

	mu      sync.Mutex
	backend Backend
	// attempts holds, per claim, the attempt that is under way or has succeeded.
	attempts map[types.UID]*attempt
}

type attempt struct {
	cancel context.CancelFunc
	done   chan struct{}
}

func newProvisioner(client kubernetes.Interface) *provisioner {
	return &provisioner{client: client, backend: Fast, attempts: map[types.UID]*attempt{}}
}

func (p *provisioner) watch(ctx context.Context, claims cache.SharedInformer) error {
	return onChange(claims, func(claim *corev1.PersistentVolumeClaim) {
		if claim.Spec.VolumeName == "" && claim.Annotations[volume.AnnStorageProvisioner] == Provisioner {
			p.begin(ctx, claim)
		}
	})
}

func (p *provisioner) begin(ctx context.Context, claim *corev1.PersistentVolumeClaim) {
	className := volume.GetPersistentVolumeClaimClass(claim)
	class, err := p.client.StorageV1().StorageClasses().Get(ctx, className, metav1.GetOptions{})
	if err != nil {
		klog.ErrorS(err, "Could not read a claim's class", "claim", klog.KObj(claim))
		return
	}
	if waitsForConsumer(class) && claim.Annotations[volume.AnnSelectedNode] == "" {
		return
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	if p.attempts[claim.UID] != nil {
		return
	}
	ctx, cancel := context.WithCancel(ctx)
	backend := p.backend
	current := &attempt{cancel: cancel, done: make(chan struct{})}
	p.attempts[claim.UID] = current
	go func() {
		defer close(current.done)
		defer cancel()
		err := backend(ctx, claim)
		if err == nil {
			err = p.createVolume(ctx, claim, class.AllowedTopologies)
		}
		if err != nil && ctx.Err() == nil {
			klog.ErrorS(errors.Join(err, p.giveUp(ctx, claim)), "Provisioning failed", "claim", klog.KObj(claim))
		}
	}()
}

func (p *provisioner) createVolume(
	ctx context.Context, claim *corev1.PersistentVolumeClaim, allowed []corev1.TopologySelectorTerm,
) error {
	affinity := withinTopologies(allowed)
	if selected := claim.Annotations[volume.AnnSelectedNode]; selected != "" {
		node, err := p.client.CoreV1().Nodes().Get(ctx, selected, metav1.GetOptions{})
		if err != nil {
			return err
		}
		anywhereAllowed := &corev1.PersistentVolume{Spec: corev1.PersistentVolumeSpec{NodeAffinity: affinity}}
		if err := volume.CheckNodeAffinity(anywhereAllowed, node.Labels); err != nil {
			return fmt.Errorf("node %s is outside the class's topologies: %w", selected, err)
		}
		affinity = onHost(node.Labels[corev1.LabelHostname])
	}
	name := "pvc-" + string(claim.UID)
	_, err := p.client.CoreV1().PersistentVolumes().Create(ctx, &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{
			Name:        name,
			Annotations: map[string]string{volume.AnnDynamicallyProvisioned: Provisioner},
		},
		Spec: corev1.PersistentVolumeSpec{
			StorageClassName: volume.GetPersistentVolumeClaimClass(claim),
			Capacity:         claim.Spec.Resources.Requests,
			AccessModes:      claim.Spec.AccessModes,
			VolumeMode:       claim.Spec.VolumeMode,
			ClaimRef:         &corev1.ObjectReference{Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID},
			NodeAffinity:     affinity,
			PersistentVolumeSource: corev1.PersistentVolumeSource{
				CSI: &corev1.CSIPersistentVolumeSource{Driver: Provisioner, VolumeHandle: name},
			},
		},
	}, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}

// giveUp hands the claim back to the scheduler. The attempt is forgotten first,
// so that the scheduler's next choice starts a new one.
func (p *provisioner) giveUp(ctx context.Context, claim *corev1.PersistentVolumeClaim) error {
	p.mu.Lock()
	delete(p.attempts, claim.UID)
	p.mu.Unlock()
	patch := fmt.Appendf(nil, `{"metadata":{"uid":%q,"annotations":{%q:null}}}`, claim.UID, volume.AnnSelectedNode)
	_, err := p.client.CoreV1().PersistentVolumeClaims(claim.Namespace).
		Patch(ctx, claim.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	return err
}

// reset abandons the attempts under way and goes back to the Fast backend.
func (p *provisioner) reset() {
	p.mu.Lock()
	attempts := p.attempts
	p.attempts = map[types.UID]*attempt{}
	p.backend = Fast
	p.mu.Unlock()
	for _, attempt := range attempts {
		attempt.cancel()
		<-attempt.done
	}
}

func waitsForConsumer(class *storagev1.StorageClass) bool {
	return *class.VolumeBindingMode == storagev1.VolumeBindingWaitForFirstConsumer
}

// withinTopologies restates a class's allowed topologies as a volume's affinity.
func withinTopologies(allowed []corev1.TopologySelectorTerm) *corev1.VolumeNodeAffinity {
	if len(allowed) == 0 {
		return nil
	}
	terms := make([]corev1.NodeSelectorTerm, len(allowed))
	for i, topology := range allowed {
		for _, label := range topology.MatchLabelExpressions {
			terms[i].MatchExpressions = append(terms[i].MatchExpressions,
				corev1.NodeSelectorRequirement{Key: label.Key, Operator: corev1.NodeSelectorOpIn, Values: label.Values})
		}
	}
	return &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: terms}}
}
