package stream

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/kinds"
)

// scope says which kinds a call waits for: those that every pod reads, and perhaps those of storage or devices.
type scope kinds.Traits

const (
	commonKinds  scope = 0
	storageKinds       = scope(kinds.Storage)
	deviceKinds        = scope(kinds.Devices)
	allKinds           = storageKinds | deviceKinds
)

// HasStorage reports whether any of pod's volumes could be a claim or a disk.
func HasStorage(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool {
		return v.Projected == nil && v.ConfigMap == nil && v.Secret == nil &&
			v.EmptyDir == nil && v.DownwardAPI == nil && v.HostPath == nil
	})
}

// scopeOf spares a pod the wait for volumes and devices, if it has none.
func scopeOf(pod *corev1.Pod) (within scope) {
	if HasStorage(pod) {
		within |= storageKinds
	}
	if hasDevices(pod) {
		within |= deviceKinds
	}
	return within
}

func scopeOfKind(kind kinds.Kind) scope {
	info, _ := kinds.Lookup(kind)
	return scope(info.Traits) & allKinds
}

func (s scope) includes(kind kinds.Kind) bool { return scopeOfKind(kind)&^s == 0 }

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
	// deferred holds the newest events that answers need not wait for, mostly because an assumption
	// has told the service the same. A new stream lacks those assumptions, and so must wait for them.
	deferred    versions
	raisedAt    time.Time
	generations generations
}

// generations count the changes that a batch's answers did not foresee. Those
// of storage and devices matter only to pods that have them.
type generations struct{ common, storage, devices int }

// sameFor reports whether nothing has changed that pod's answer depends on.
func (g generations) sameFor(pod *corev1.Pod, earlier generations) bool {
	return g.common == earlier.common &&
		(g.storage == earlier.storage || !HasStorage(pod)) &&
		(g.devices == earlier.devices || !hasDevices(pod))
}

// invalidateBatch keeps every answer that has been given ahead from being used.
func (b *barrier) invalidateBatch() { b.generations.common++ }

func newBarrier() barrier { return barrier{versions: versions{}, deferred: versions{}} }

func (b *barrier) raise(kind kinds.Kind, version string) {
	b.versions.raise(kind, version)
	b.raisedAt = time.Now()
	switch scopeOfKind(kind) {
	case storageKinds:
		b.generations.storage++
	case deviceKinds:
		b.generations.devices++
	default:
		b.invalidateBatch()
	}
}

func (b *barrier) includeDeferred(kind kinds.Kind) { b.versions.raise(kind, b.deferred[kind]) }

// restart prepares for a new stream. After a restore of etcd the informers have
// gone back in time, and no service could reach what they had seen before.
func (b *barrier) restart(synced func(kinds.Kind) string) {
	for kind := range b.deferred {
		b.includeDeferred(kind)
	}
	clear(b.deferred)
	for kind, version := range b.versions {
		if now := synced(kind); now != "" && kinds.Newer(version, now) {
			b.versions[kind] = now
		}
	}
}

// beyond returns the part of the barrier that a service has yet to confirm.
func (b *barrier) beyond(reached versions, within scope) (open map[string]string) {
	for kind, version := range b.versions {
		if reached[kind] == version || !within.includes(kind) {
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
	c.barrier.raise(kind, version)
}

// Defer notes a change that answers need not reflect until it is required, or the stream changes.
func (c *Client) Defer(kind kinds.Kind, version string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.barrier.deferred.raise(kind, version)
}

// Require is Raise, unless the barrier covers version already. It takes in all of
// kind's deferred changes, so that the pods behind this one need not raise it again.
func (c *Client) Require(kind kinds.Kind, version string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if kinds.Newer(version, c.barrier.versions[kind]) {
		c.barrier.raise(kind, version)
		c.barrier.includeDeferred(kind)
	}
}

// RaiseToBindings makes later answers reflect the scheduler's own bindings as the watch showed them.
func (c *Client) RaiseToBindings() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.barrier.includeDeferred(kinds.Pod)
	c.barrier.invalidateBatch()
}

// Barrier returns the versions that answers must reflect, and when it last rose.
func (c *Client) Barrier() (versions map[string]string, raised time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.barrier.beyond(nil, allKinds), c.barrier.raisedAt
}
