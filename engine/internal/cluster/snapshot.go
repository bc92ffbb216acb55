package cluster

import (
	"maps"
	"slices"

	"github.com/berth-sched/berth/internal/kinds"
)

// Snapshot is all that a cluster's indexes derive from. It shares the cluster's
// immutable records, so taking one is quick.
type Snapshot struct {
	records            []Record
	versions           map[kinds.Kind]string
	assumed, nominated []intention
	holds              []*hold
}

// Snapshot captures the cluster, with what schedulers have reported.
func (c *Cluster) Snapshot() Snapshot {
	s := Snapshot{
		versions:  maps.Clone(c.versions),
		assumed:   slices.Collect(maps.Values(c.assumed)),
		nominated: slices.Collect(maps.Values(c.nominated)),
		holds:     slices.AppendSeq(slices.Collect(maps.Values(c.heldVolumes)), maps.Values(c.heldClaims)),
	}
	for _, info := range kinds.All {
		s.records = slices.AppendSeq(slices.Grow(s.records, c.Count(info.Kind)), c.Records(info.Kind))
	}
	return s
}

// Records lists the snapshot's objects, kind by kind.
func (s Snapshot) Records() []Record { return s.records }

// Restore indexes the snapshot afresh, as a cluster of its own.
func (s Snapshot) Restore() *Cluster {
	c := New()
	for _, r := range s.records {
		c.Put(r)
	}
	c.versions = maps.Clone(s.versions)
	for _, h := range s.holds {
		c.addHold(h)
	}
	for _, assumption := range s.assumed {
		c.assumed[assumption.pod.UID] = assumption
		c.place(assumption.pod)
		c.refreshNominee(assumption.pod.Key, assumption.pod.UID)
	}
	for _, nomination := range s.nominated {
		c.nominated[nomination.pod.UID] = nomination
		c.refreshNominee(nomination.pod.Key, nomination.pod.UID)
	}
	return c
}
