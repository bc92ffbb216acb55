package engine

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/internal/kinds"
)

// Pending returns the pods that have no node or are still in the phase Pending, in no order,
// but for those that are being deleted. It lets writers in as it goes, and so may miss or
// repeat a pod that changes meanwhile.
func (s Store) Pending() []Record {
	s.engine.mu.RLock()
	defer s.engine.mu.RUnlock()
	var pending []Record
	visited := 0
	for record := range s.engine.cluster.Records(kinds.Pod) {
		pod := record.Pod()
		if !pod.Terminating && (pod.NodeName == "" || record.Readiness().InPhasePending()) {
			pending = append(pending, record)
		}
		visited++
		if visited%recordsPerLock == 0 {
			s.engine.mu.RUnlock()
			s.engine.mu.RLock()
		}
	}
	return pending
}

// GroupAlike sorts pods into groups whose members would get the same explanation, but for
// their own names and those of their claims. Groups and members keep the order of pods.
func (in Inspector) GroupAlike(ctx context.Context, pods []*PendingPod) ([][]*PendingPod, error) {
	var groups [][]*PendingPod
	positions := map[[sha256.Size]byte]int{}
	for _, pod := range pods {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		digest := sha256.New()
		_, _ = digest.Write(kinds.Marshal(withoutIdentity(pod.Object)))
		in.engine.read(func(c *cluster.Cluster) { writeSurroundings(digest, c, pod) })
		key := [sha256.Size]byte(digest.Sum(nil))
		at, seen := positions[key]
		if !seen {
			at = len(groups)
			positions[key] = at
			groups = append(groups, nil)
		}
		groups[at] = append(groups[at], pod)
	}
	return groups, nil
}

// withoutIdentity returns a shallow copy of pod without what differs between a controller's replicas.
func withoutIdentity(pod *corev1.Pod) *corev1.Pod {
	labels := maps.Clone(pod.Labels)
	delete(labels, appsv1.StatefulSetPodNameLabel)
	delete(labels, appsv1.PodIndexLabel)
	delete(labels, batchv1.JobCompletionIndexAnnotation)

	replica := *pod
	replica.ObjectMeta = metav1.ObjectMeta{Namespace: pod.Namespace, Labels: labels, OwnerReferences: pod.OwnerReferences}
	replica.Spec.Volumes = slices.Clone(pod.Spec.Volumes)
	for i, volume := range replica.Spec.Volumes {
		if volume.PersistentVolumeClaim != nil {
			replica.Spec.Volumes[i].PersistentVolumeClaim = &corev1.PersistentVolumeClaimVolumeSource{}
		}
	}
	return &replica
}

// writeSurroundings makes up for withoutIdentity, by describing all that could tell pod from its siblings.
func writeSurroundings(out io.Writer, c *cluster.Cluster, pod *PendingPod) {
	var selectedBy []string
	for term := range c.TermsMatching(pod.Pod) {
		selectedBy = append(selectedBy, term.Pods.Key())
	}
	for _, term := range pod.Terms {
		selectedBy = append(selectedBy, fmt.Sprint(term.Pods.Key(), c.Matches(term.Pods, pod.Pod)))
	}
	for _, constraint := range pod.Spread {
		selectedBy = append(selectedBy, fmt.Sprint(constraint.Peers.Key(), c.Matches(constraint.Peers, pod.Pod)))
	}
	for _, service := range c.ServicesOf(pod.Pod) {
		selectedBy = append(selectedBy, service.Name)
	}
	slices.Sort(selectedBy)
	_, _ = fmt.Fprintf(out, "%q %q", c.AssumedNode(pod.UID), selectedBy)
	if pod.NominatedNode != "" || len(pod.Object.Spec.ResourceClaims) > 0 {
		_, _ = io.WriteString(out, pod.Name)
	}

	for _, use := range pod.PVCs {
		if claim := c.PVC(use.Key); isInterchangeable(c, pod, use, claim) {
			unnamed := corev1.PersistentVolumeClaim{Spec: claim.Spec, Status: claim.Status}
			unnamed.Annotations = claim.Annotations
			_, _ = out.Write(kinds.Marshal(&unnamed))
		} else {
			_, _ = fmt.Fprintf(out, "%q", use.Name)
		}
	}
}

// isInterchangeable reports whether claim, which may be nil, is no different from any other with its spec.
func isInterchangeable(c *cluster.Cluster, pod *PendingPod, use object.PVCRef, claim *corev1.PersistentVolumeClaim) bool {
	if claim == nil || claim.DeletionTimestamp != nil || use.Ephemeral && !metav1.IsControlledBy(claim, pod.Object) {
		return false
	}
	_, selected := c.SelectedNode(claim)
	return !selected && len(c.PreBoundVolumes(claim)) == 0 && len(c.PVCUsers(use.Key)) == 0
}
