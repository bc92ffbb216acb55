package chaos

import (
	"context"
	"errors"
	"fmt"
	"syscall"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-sched/berth/test/testbed"
)

// backup is a cluster at rest, with what the test knew of it.
type backup struct {
	etcd    testbed.Backup
	history history
	// The workload's counters go back too, so that names and versions are both reused.
	serial, cells int
}

func (s *saboteur) takeBackup(atRest history) error {
	etcd, err := cluster.Backup()
	s.backup = backup{etcd, atRest, s.workload.serial, s.workload.cells}
	return err
}

// restore takes the cluster back to the start of the round. The schedulers restart
// and the replicas do not. Half the time the cluster overtakes its old version.
func (s *saboteur) restore(ctx context.Context) error {
	if err := s.workload.pause(); err != nil {
		return err
	}
	undone, err := s.restoreCluster(ctx, s.backup, s.random.IntN(2) == 0)
	if err != nil {
		return err
	}
	if found := undone.violations(); len(found) > 0 {
		return fmt.Errorf("before the restore: %v", found)
	}
	s.undone = append(s.undone, undone)
	s.workload.serial = s.backup.serial
	s.workload.cells = s.backup.cells
	if err := s.startElection(ctx); err != nil {
		return err
	}
	s.workload.churn(ctx)
	return nil
}

// restoreCluster kills the schedulers, restores etcd, and returns the history that
// this undid. With overtake, no replica reaches the restored cluster before that
// has passed every version that they knew.
func (r *rig) restoreCluster(ctx context.Context, to backup, overtake bool) (history, error) {
	for len(r.schedulers) > 0 {
		if err := r.killOldest(ctx); err != nil {
			return history{}, err
		}
	}
	// A request that outlived the restore would be recorded in the wrong history.
	if err := awaitHeldBindings(ctx, r, 0); err != nil {
		return history{}, err
	}
	undone, err := r.recorder.awaitComplete(ctx)
	if err != nil {
		return undone, err
	}
	r.recorder.stop()
	old, err := touch(ctx)
	if err != nil {
		return undone, err
	}
	for _, replica := range r.replicas {
		replica.apiServer.Stop()
	}
	if err := cluster.Restore(ctx, to.etcd); err != nil {
		return undone, err
	}
	if overtake {
		err = advancePast(ctx, old)
	}
	for _, replica := range r.replicas {
		err = errors.Join(err, replica.apiServer.Restart(ctx))
	}
	return undone, errors.Join(err, r.recorder.start(ctx, to.history))
}

// touch makes a write that bears on no pod, and returns its version.
func touch(ctx context.Context) (version, error) {
	patch := fmt.Appendf(nil, `{"metadata":{"annotations":{"touched":"%d"}}}`, time.Now().UnixNano())
	namespaces := cluster.Client.CoreV1().Namespaces()
	touched, err := namespaces.Patch(ctx, metav1.NamespacePublic, types.MergePatchType, patch, metav1.PatchOptions{})
	if err != nil {
		return 0, err
	}
	return versionOf(touched), nil
}

func advancePast(ctx context.Context, old version) error {
	for {
		now, err := touch(ctx)
		if err != nil || now > old {
			return err
		}
	}
}

// The backup has store-1 on the favourite node. Then it is deleted, so a replica
// that misses the restore puts store-2 there.
func TestRestoredPodRepelsANewOne(t *testing.T) {
	for name, c := range map[string]struct{ overtake, freeze bool }{
		"behind the old version":        {},
		"past the old version":          {overtake: true},
		"while the replicas are frozen": {overtake: true, freeze: true},
	} {
		t.Run(name, func(t *testing.T) {
			ctx := t.Context()
			r := newScene(t, untouched)
			must(t, cluster.Create(ctx, store.pod(1)))
			saved := backup{history: requireAllBoundSafely(t, r)}
			var err error
			saved.etcd, err = cluster.Backup()
			must(t, err)

			// Far more writes than a control plane makes as it starts.
			now, err := touch(ctx)
			must(t, err)
			must(t, advancePast(ctx, now+200))
			must(t, deletePod(ctx, store.pod(1)))
			requireAllBoundSafely(t, r)

			thawAt := time.Now()
			if c.freeze {
				r.signalReplicas(t, syscall.SIGSTOP)
				thawAt = thawAt.Add(12 * time.Second) // No real restore is quicker.
			}
			_, err = r.restoreCluster(ctx, saved, c.overtake)
			must(t, err)
			time.Sleep(time.Until(thawAt))
			r.signalReplicas(t, syscall.SIGCONT)

			must(t, r.addScheduler(ctx))
			pod := store.pod(2)
			must(t, cluster.Create(ctx, pod))
			pod, err = cluster.AwaitBound(ctx, pod.Namespace, pod.Name)
			must(t, err)
			if pod.Spec.NodeName == favourite {
				t.Fatalf("%s was bound beside the restored pod", pod.Name)
			}
			requireAllBoundSafely(t, r)
			requireOnlyServiceDecided(t, r.schedulers[0], 1)
		})
	}
}

func (r *rig) signalReplicas(t *testing.T, signal syscall.Signal) {
	t.Helper()
	for _, replica := range r.replicas {
		must(t, replica.service.Process.Signal(signal))
	}
}
