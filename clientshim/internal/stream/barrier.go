package stream

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/kinds"
)

// scope says which kinds an answer depends on.
type scope bool

const (
	allKinds       scope = true
	withoutStorage scope = false
)

// HasStorage reports whether any of pod's volumes could be a claim or a disk.
func HasStorage(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool {
		return v.Projected == nil && v.ConfigMap == nil && v.Secret == nil &&
			v.EmptyDir == nil && v.DownwardAPI == nil && v.HostPath == nil
	})
}

// scopeOf spares a pod without storage the wait for other pods' volumes.
func scopeOf(pod *corev1.Pod) scope { return scope(HasStorage(pod)) }

func isStorage(kind kinds.Kind) bool {
	info, _ := kinds.Lookup(kind)
	return info.Is(kinds.Storage)
}

// versions holds a resourceVersion for each kind.
type versions map[kinds.Kind]string

func (v versions) raise(kind kinds.Kind, version string) {
	if kinds.Newer(version, v[kind]) {
		v[kind] = version
	}
}

// barrier holds, for each kind, the newest event that the scheduler has seen and that answers must reflect.
type barrier struct {
	versions versions
	// lastBinding is the newest pod event that is left out because an assumption
	// stands for it. That holds only on the stream that had the assumption.
	lastBinding string
	raisedAt    time.Time
	epochs      epochs
}

// epochs count what can change an answer, other than assuming an earlier one.
type epochs struct{ storage, other int }

func (b *barrier) includeBindings() { b.versions.raise(kinds.Pod, b.lastBinding) }

// restart prepares for a new stream. After a restore of etcd the informers have
// gone back in time, and no service could reach what they had seen before.
func (b *barrier) restart(synced func(kinds.Kind) string) {
	b.includeBindings()
	b.lastBinding = ""
	for kind, version := range b.versions {
		if now := synced(kind); now != "" && kinds.Newer(version, now) {
			b.versions[kind] = now
		}
	}
}

// beyond returns the part of the barrier that a service has yet to confirm.
func (b *barrier) beyond(reached versions, within scope) (open map[string]string) {
	for kind, version := range b.versions {
		if reached[kind] == version || within == withoutStorage && isStorage(kind) {
			continue
		}
		if open == nil {
			open = map[string]string{}
		}
		open[string(kind)] = version
	}
	return open
}

// Raise makes later answers reflect every change to kind up to version.
func (c *Client) Raise(kind kinds.Kind, version string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.barrier.versions.raise(kind, version)
	c.barrier.raisedAt = time.Now()
	if isStorage(kind) {
		c.barrier.epochs.storage++
	} else {
		c.barrier.epochs.other++
	}
}

// RaiseToBindings makes later answers reflect the scheduler's own bindings as the watch showed them.
func (c *Client) RaiseToBindings() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.barrier.includeBindings()
	c.barrier.epochs.other++
}

// Barrier returns the versions that answers must reflect, and when it last rose.
func (c *Client) Barrier() (versions map[string]string, raised time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.barrier.beyond(nil, allKinds), c.barrier.raisedAt
}
