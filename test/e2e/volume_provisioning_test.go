package e2e

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/storage/volume"

	"github.com/berth-sched/berth/test/testbed"
)

func TestVolumeProvisioning(t *testing.T) {
	const onlyOnN2, onlyOnN9 = "disk-on-n2", "disk-on-n9"
	scheduler := startBerth(t, testbed.SchedulerOptions{})

	for _, c := range []bindingCase{
		{
			name:        "a waiting claim gets a volume on the pod's node",
			claims:      claimList{testbed.Claim("data", diskLate)},
			provisioned: []string{"data"},
		},
		{
			name:        "the pod goes where its class may provision",
			claims:      claimList{testbed.Claim("data", onlyOnN2)},
			node:        "n2",
			provisioned: []string{"data"},
		},
		{
			name:    "no node lies in the class's topologies",
			claims:  claimList{testbed.Claim("data", onlyOnN9)},
			refusal: "2 " + noVolume,
		},
		{
			name:        "a free volume is used before another is ordered",
			volumes:     volumeList{testbed.LocalVolume("ssd", onlyOnN2, "n2")},
			claims:      claimList{testbed.Claim("data", onlyOnN2), resized("50Gi", testbed.Claim("logs", onlyOnN2))},
			node:        "n2",
			provisioned: []string{"logs"},
		},
		{
			name:        "a volume is made beside one reserved for an immediate claim",
			volumes:     volumeList{reservedFor("data", testbed.LocalVolume("ssd", diskNow, "n1"))},
			claims:      claimList{testbed.Claim("data", diskNow), testbed.Claim("logs", diskLate)},
			node:        "n1",
			provisioned: []string{"logs"},
		},
		{
			name:        "a volume is made beside one reserved for a waiting claim",
			volumes:     volumeList{reservedFor("data", testbed.LocalVolume("ssd", onlyOnN2, "n2"))},
			claims:      claimList{testbed.Claim("data", onlyOnN2), testbed.Claim("logs", diskLate)},
			node:        "n2",
			provisioned: []string{"logs"},
		},
		{
			name:   "an immediate claim is provisioned without the scheduler",
			claims: claimList{testbed.Claim("data", diskNow)},
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := newScene(t, scheduler, 2)
			for name, host := range map[string]string{onlyOnN2: "n2", onlyOnN9: "n9"} {
				class := testbed.ProvisionedClass(name, late)
				class.AllowedTopologies = testbed.HostTopology(host)
				s.create(class)
			}
			c.run(s)
		})
	}
}

func TestVolumeProvisioningFails(t *testing.T) {
	scheduler := startBerth(t, testbed.SchedulerOptions{})

	t.Run("the pod is retried until it succeeds", func(t *testing.T) {
		s := newScene(t, scheduler, 2)
		var attempts atomic.Int64
		cluster.SetBackend(func(ctx context.Context, claim *corev1.PersistentVolumeClaim) error {
			if attempts.Add(1) <= 2 {
				return testbed.Failing(ctx, claim)
			}
			return nil
		})
		s.create(testbed.Claim("data", diskLate), testbed.Pod("app", "data"))
		s.wantSelectedNode("data", s.awaitBound("app"))
		if got := attempts.Load(); got != 3 {
			t.Errorf("the volume was ordered %d times, want 3", got)
		}
	})

	t.Run("a claim that was tied to one node may go to another", func(t *testing.T) {
		s := newScene(t, scheduler, 2)
		onN1 := newGate()
		cluster.SetBackend(func(ctx context.Context, claim *corev1.PersistentVolumeClaim) error {
			if claim.Annotations[volume.AnnSelectedNode] != "n1" {
				return nil
			}
			return errors.Join(onN1.pass(ctx), testbed.Failing(ctx, claim))
		})
		claim := testbed.Claim("data", diskLate)
		claim.Annotations = map[string]string{volume.AnnSelectedNode: "n1"}
		s.create(claim, selecting("n2", testbed.Pod("app", "data")))
		s.awaitRefused("app", "1 "+noVolume)

		onN1.open()
		s.awaitBoundTo("app", "n2")
		s.wantSelectedNode("data", "n2")
	})
}
