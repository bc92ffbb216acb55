package chaos

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth-sched/berth/test/testbed"
)

// Each lasting node has one pool of this many devices, which has the node's name.
const devicesPerNode = 2

const (
	deviceReach rule = "device reach"
	deviceReuse rule = "device used twice"
)

// allocation is one device in one claim, between two versions.
type allocation struct {
	claim, pod   string
	node, device string
	from, until  version
}

func ownerOf(claim *resourcev1.ResourceClaim) string { return metav1.GetControllerOf(claim).Name }

func (h *history) seeResourceClaim(claim *resourcev1.ResourceClaim, deleted bool) {
	h.resourceClaims.see(claim, deleted)
	now := versionOf(claim)
	allocated := !deleted && claim.Status.Allocation != nil
	known := false
	for i := range h.allocations {
		if a := &h.allocations[i]; a.claim == claim.Name && a.until == never {
			known = true
			if !allocated {
				a.until = now
			}
		}
	}
	if allocated && !known {
		for _, result := range claim.Status.Allocation.Devices.Results {
			h.allocations = append(h.allocations, allocation{claim.Name, ownerOf(claim), result.Pool, result.Device, now, never})
		}
	}
}

// writtenByOther is boundByOther for a claim. The API server does not compare allocations, so
// kube-scheduler's late writes after the loss of its lease can take any device.
func (h history) writtenByOther(claim string) bool {
	return slices.ContainsFunc(h.claimWrites, func(w claimWrite) bool {
		since, deposed := h.deposed[w.scheduler]
		return w.claim == claim && deposed && w.end.After(since)
	})
}

// reusedDevices finds the devices that were in two claims at once.
func (h history) reusedDevices() (found []violation) {
	for i, a := range h.allocations {
		for _, b := range h.allocations[:i] {
			overlap := a.node == b.node && a.device == b.device && a.from < b.until && b.from < a.until
			if overlap && !h.writtenByOther(a.claim) && !h.writtenByOther(b.claim) {
				found = append(found, broke(deviceReuse, "%s of %s went to %s at version %v, and to %s at %v",
					a.device, a.node, b.claim, b.from, a.claim, a.from))
			}
		}
	}
	return found
}

// strayDevices finds that a pod was bound where its claim had not got all of its devices.
func (h history) strayDevices(p podLife) []violation {
	held := sets.New[string]()
	for _, a := range h.allocations {
		if a.pod == p.object.Name && a.node == p.object.Spec.NodeName && a.from < p.bound {
			held.Insert(a.device)
		}
	}
	if wanted := devicesOf(p.object); held.Len() < wanted {
		return []violation{broke(deviceReach, "%s is on %s with %d of %d devices", p.object.Name, p.object.Spec.NodeName, held.Len(), wanted)}
	}
	return nil
}

func devicesOf(pod *corev1.Pod) int {
	for _, a := range apps {
		if a.name == pod.Labels[appLabel] {
			return a.devices
		}
	}
	return 0
}

// hasDevices reports whether pod can get its devices on node. If it holds some elsewhere, it can give them back.
func (h history) hasDevices(pod *corev1.Pod, node string) bool {
	wanted := devicesOf(pod)
	if wanted == 0 || isSpot(node) {
		return wanted == 0
	}
	taken := sets.New[string]()
	for _, a := range h.allocations {
		if a.node == node && a.until == never && a.pod != pod.Name {
			taken.Insert(a.device)
		}
	}
	return devicesPerNode-taken.Len() >= wanted
}

// claimWrite is a scheduler's request to change a claim's status, whatever came of it.
type claimWrite struct {
	claim     string
	end       time.Time
	scheduler int
}

func writesClaimStatus(r *http.Request) bool {
	return r.Method == http.MethodPut && strings.Contains(r.URL.Path, "/resourceclaims/") && path.Base(r.URL.Path) == "status"
}

func (p *bindProxy) noteClaimWrite(scheduler int, r *http.Request) (ended func()) {
	claim := path.Base(path.Dir(r.URL.Path))
	return func() {
		p.recorder.update(func(h *history) {
			h.claimWrites = append(h.claimWrites, claimWrite{claim, time.Now(), scheduler})
		})
	}
}

func addDevices(ctx context.Context) error {
	err := cluster.Create(ctx, testbed.GPUClass())
	for _, a := range apps {
		if a.devices > 0 {
			err = errors.Join(err, cluster.Create(ctx, testbed.GPUTemplate(a.name, a.devices)))
		}
	}
	for i := range lastingNodes {
		err = errors.Join(err, cluster.Create(ctx, testbed.GPUs(fmt.Sprint("node-", i), devicesPerNode)))
	}
	return err
}

// orphanedClaims are those whose pods are gone.
func (h history) orphanedClaims() []*resourcev1.ResourceClaim {
	return slices.DeleteFunc(h.resourceClaims.present(), func(claim *resourcev1.ResourceClaim) bool {
		pod, known := h.pods[ownerOf(claim)]
		return !known || pod.left == never
	})
}

// collectClaims stands in for the garbage collector.
func collectClaims(ctx context.Context, h history) (err error) {
	for _, claim := range h.orphanedClaims() {
		deleted := cluster.Client.ResourceV1().ResourceClaims(claim.Namespace).Delete(ctx, claim.Name, metav1.DeleteOptions{})
		err = errors.Join(err, unlessGone(deleted))
	}
	return err
}

// allocate gives a new claim of pod's these devices of node.
func (s *script) allocate(pod *corev1.Pod, node string, devices ...string) *resourcev1.ResourceClaim {
	claim := &resourcev1.ResourceClaim{ObjectMeta: metav1.ObjectMeta{
		Name:            pod.Name + "-gpu",
		OwnerReferences: []metav1.OwnerReference{{Name: pod.Name, Controller: new(true)}},
	}}
	claim.Status.Allocation = &resourcev1.AllocationResult{}
	for _, device := range devices {
		results := &claim.Status.Allocation.Devices.Results
		*results = append(*results, resourcev1.DeviceRequestAllocationResult{Pool: node, Device: device})
	}
	s.seeResourceClaim(stamped(s, claim), false)
	return claim
}

func TestCheckerJudgesDevices(t *testing.T) {
	for name, c := range map[string]struct {
		play func(*script)
		want []rule
	}{
		"a device each": {func(s *script) {
			for _, device := range []string{"gpu-0", "gpu-1"} {
				pod := s.create(inference)
				s.allocate(pod, "a", device)
				s.bind(pod, "a")
			}
		}, nil},
		"one device twice": {func(s *script) {
			s.allocate(s.create(inference), "a", "gpu-1")
			s.allocate(s.create(training), "a", "gpu-0", "gpu-1")
		}, []rule{deviceReuse}},
		"one device in turn": {func(s *script) {
			first := s.allocate(s.create(inference), "a", "gpu-0")
			s.seeResourceClaim(stamped(s, first), true)
			s.allocate(s.create(inference), "a", "gpu-0")
		}, nil},
		"a device elsewhere": {func(s *script) {
			pod := s.create(inference)
			s.allocate(pod, "b", "gpu-0")
			s.bind(pod, "a")
		}, []rule{deviceReach}},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScript()
			c.play(s)
			if found := s.violations(); !slices.Equal(rulesOf(found), c.want) {
				t.Errorf("the checker found %v, want %v", found, c.want)
			}
		})
	}
}
