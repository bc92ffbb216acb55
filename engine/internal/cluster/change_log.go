package cluster

import (
	"slices"

	"github.com/berth-sched/berth/internal/kinds"
)

// MaxLoggedChanges bounds a change log to a few megabytes. A copy that is further
// behind is about as quick to build afresh.
const MaxLoggedChanges = 1 << 16

type objectKey struct {
	kind kinds.Kind
	key  Key
}

// ChangeLog queues the names of the objects that changed, for one reader that
// keeps a copy of the cluster. Reading it counts as reading the cluster.
type ChangeLog struct {
	cluster *Cluster
	changed []objectKey
	// overflowed says that changes are missing. The log then stays empty.
	overflowed bool
}

// OpenLog starts to log changes. It is a write.
func (c *Cluster) OpenLog() *ChangeLog {
	log := &ChangeLog{cluster: c}
	c.changeLogs = append(c.changeLogs, log)
	return log
}

// Close stops logging. It is a write.
func (l *ChangeLog) Close() {
	l.cluster.changeLogs = slices.DeleteFunc(l.cluster.changeLogs, func(open *ChangeLog) bool { return open == l })
}

// Covers reports whether the log is c's and has missed none of its changes.
func (l *ChangeLog) Covers(c *Cluster) bool { return l.cluster == c && !l.overflowed }

// Len says how many changes are unread.
func (l *ChangeLog) Len() int { return len(l.changed) }

func (c *Cluster) logChange(kind kinds.Kind, key Key) {
	for _, log := range c.changeLogs {
		switch {
		case log.overflowed:
		case len(log.changed) == MaxLoggedChanges:
			log.overflowed = true
			log.changed = nil
		default:
			log.changed = append(log.changed, objectKey{kind, key})
		}
	}
}

// AddChanges moves up to limit changes from the log into s, each with the record
// that c now holds under its name.
func (s *Snapshot) AddChanges(c *Cluster, log *ChangeLog, limit int) {
	count := min(limit, len(log.changed))
	for _, name := range log.changed[:count] {
		s.changes = append(s.changes, change{name, c.Lookup(name.kind, name.key)})
	}
	log.changed = log.changed[count:]
}
