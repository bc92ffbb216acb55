package e2e

import (
	"testing"

	"github.com/berth-sched/berth/test/testbed"
)

// Each pod here is refused first. Only a wake-up gets it bound within the test's
// patience, which ends before the scheduler's periodic retry.
func TestVolumeEventsWakeRefusedPods(t *testing.T) {
	scheduler := startBerth(t, testbed.SchedulerOptions{})

	t.Run("a class that provisions arrives", func(t *testing.T) {
		s := newScene(t, scheduler, 2)
		s.create(testbed.Claim("data", "new-disks"), testbed.Pod("app", "data"))
		s.awaitRefused("app", unboundClaim)
		s.create(testbed.ProvisionedClass("new-disks", late))
		s.wantSelectedNode("data", s.awaitBound("app"))
	})

	t.Run("a static class and its volume arrive", func(t *testing.T) {
		s := newScene(t, scheduler, 2)
		s.create(testbed.Claim("data", "new-local"), testbed.Pod("app", "data"))
		s.awaitRefused("app", unboundClaim)
		s.create(testbed.StaticClass("new-local", late), testbed.LocalVolume("ssd", "new-local", "n1"))
		s.awaitBoundTo("app", "n1")
	})

	t.Run("the claim arrives", func(t *testing.T) {
		s := newScene(t, scheduler, 2)
		s.offer(testbed.LocalVolume("ssd", localLate, "n1"))
		s.create(testbed.Pod("app", "data"))
		s.awaitRefused("app", `persistentvolumeclaim "data" not found`)
		s.create(testbed.Claim("data", localLate))
		s.awaitBoundTo("app", "n1")
	})

	t.Run("a volume arrives", func(t *testing.T) {
		s := newScene(t, scheduler, 2)
		s.create(testbed.Claim("data", localLate), testbed.Pod("app", "data"))
		s.awaitRefused("app", "2 "+noVolume)
		s.create(testbed.LocalVolume("ssd", localLate, "n2"))
		s.awaitBoundTo("app", "n2")
	})
}
