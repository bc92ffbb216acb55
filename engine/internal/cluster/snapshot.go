package cluster

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/internal/kinds"
)

// Snapshot is what one cluster needs in order to equal another. It shares the
// immutable records. It is filled in short steps, between which the cluster may
// change: first with AddRecord, unless the copy has the records already, then
// with AddChanges until the log is empty, and in that last step with Finish.
type Snapshot struct {
	records []object.Record
	// changes override records, and later ones override earlier ones.
	changes []change

	versions           map[kinds.Kind]string
	unlisted           []kinds.Kind
	assumed, nominated map[types.UID]report
	volumes            []assumedVolume
	allocations        []*pendingAllocation
}

// change is an object's record, which is the zero Record if it is gone.
type change struct {
	objectKey
	record object.Record
}

// Grow makes room for more records and changes, so that no step has to allocate.
func (s *Snapshot) Grow(records, changes int) {
	s.records = slices.Grow(s.records, records)
	s.changes = slices.Grow(s.changes, changes)
}

// AddRecord adds an object.
func (s *Snapshot) AddRecord(r object.Record) { s.records = append(s.records, r) }

// Finish adds c's versions, and what schedulers have reported to it.
func (s *Snapshot) Finish(c *Cluster) {
	s.versions = maps.Clone(c.versions)
	s.unlisted = c.unlisted
	s.assumed = maps.Clone(c.assumed)
	s.nominated = maps.Clone(c.nominated)
	s.allocations = c.pendingAllocations()
	for _, volumes := range c.assumedVolumes {
		for _, v := range volumes {
			s.volumes = append(s.volumes, *v)
		}
	}
}

// Records lists the snapshot's objects, kind by kind.
func (s *Snapshot) Records() []object.Record {
	if len(s.changes) == 0 {
		return s.records
	}
	latest := make(map[objectKey]object.Record, len(s.changes))
	for _, change := range s.changes {
		latest[change.objectKey] = change.record
	}
	records := make([]object.Record, 0, len(s.records))
	for _, r := range s.records {
		if _, changed := latest[objectKey{r.Kind(), r.Key()}]; !changed {
			records = append(records, r)
		}
	}
	for _, r := range latest {
		if r.Exists() {
			records = append(records, r)
		}
	}
	position := map[kinds.Kind]int{}
	for i, info := range kinds.All {
		position[info.Kind] = i
	}
	slices.SortStableFunc(records, func(a, b object.Record) int { return cmp.Compare(position[a.Kind()], position[b.Kind()]) })
	return records
}

// ApplyTo makes c equal to the snapshot's cluster. It touches only what differs,
// so c's views stay warm. If ctx ends first, c is of no further use.
func (s *Snapshot) ApplyTo(ctx context.Context, c *Cluster) error {
	c.dropReports(s.lacks, func(*assumedVolume) bool { return true })
	counts := map[kinds.Kind]int{}
	for _, r := range s.records {
		counts[r.Kind()]++
	}
	for kind, count := range counts {
		c.reserve(kind, count)
	}
	for _, r := range s.records {
		if err := ctx.Err(); err != nil {
			return err
		}
		c.set(r.Kind(), r.Key(), r)
	}
	for _, change := range s.changes {
		if err := ctx.Err(); err != nil {
			return err
		}
		if c.Lookup(change.kind, change.key) != change.record {
			c.set(change.kind, change.key, change.record)
		}
	}
	c.versions = s.versions
	c.unlisted = s.unlisted
	s.restoreAssumeCache(c)
	return nil
}

// lacks reports whether r is neither an assumption nor a nomination in the snapshot.
func (s *Snapshot) lacks(r report) bool {
	return s.assumed[r.pod.UID] != r && s.nominated[r.pod.UID] != r
}

func (s *Snapshot) restoreAssumeCache(c *Cluster) {
	c.restoreAllocations(s.allocations)
	for _, v := range s.volumes {
		c.assumeVolume(&v)
	}
	for uid, assumption := range s.assumed {
		if _, kept := c.assumed[uid]; !kept {
			c.assumed[uid] = assumption
			c.place(assumption.pod)
			c.refreshNominee(assumption.pod.Key, uid)
		}
	}
	for uid, nomination := range s.nominated {
		c.nominated[uid] = nomination
		c.refreshNominee(nomination.pod.Key, uid)
	}
}
