package engine

import (
	"context"
	"errors"

	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/internal/kinds"
)

// recordsPerLock is how many records are copied under the lock at a time. That
// takes some tens of microseconds.
const recordsPerLock = 256

// errLogIncomplete says that a change log overflowed, or that its cluster was replaced.
var errLogIncomplete = errors.New("the change log is incomplete")

// KeptFork is a copy of an engine for long work, which can be used again. It holds
// the original's lock only in short steps. It is not safe for concurrent use.
type KeptFork struct {
	original *Engine
	// fork is nil until it is built. The logs hold what each side has changed
	// since the two were last equal.
	fork                 *Engine
	originalLog, forkLog *cluster.ChangeLog
}

// KeepFork returns a fork that the first CatchUp builds. The caller must close it.
func (s Store) KeepFork() *KeptFork { return &KeptFork{original: s.engine} }

// CatchUp returns an engine equal to the original as of one moment during the call,
// assumptions and nominations included. The caller may change it, and use it until
// the next CatchUp, which undoes those changes. The cost follows what differs.
func (f *KeptFork) CatchUp(ctx context.Context) (*Engine, error) {
	for {
		err := f.tryCatchUp(ctx)
		if err == nil {
			return f.fork, nil
		}
		f.Close()
		if !errors.Is(err, errLogIncomplete) {
			return nil, err
		}
	}
}

func (f *KeptFork) tryCatchUp(ctx context.Context) error {
	var snapshot cluster.Snapshot
	var logs []*cluster.ChangeLog
	switch {
	case f.fork == nil:
		f.fork = New()
		f.originalLog = f.original.openLog()
		f.original.copyRecords(&snapshot)
	case f.forkLog.Covers(f.fork.cluster):
		logs = append(logs, f.forkLog)
		f.forkLog.Close()
	default:
		return errLogIncomplete
	}
	if err := f.original.copyChanges(&snapshot, f.originalLog, logs...); err != nil {
		return err
	}
	if err := snapshot.ApplyTo(ctx, f.fork.cluster); err != nil {
		return err
	}
	f.forkLog = f.fork.openLog()
	return nil
}

// Close frees the fork, and spares the original the logging of its changes.
// A later CatchUp builds it afresh.
func (f *KeptFork) Close() {
	if f.fork != nil {
		f.original.closeLog(f.originalLog)
		*f = KeptFork{original: f.original}
	}
}

// Fork returns an independent engine with a copy of the state, to try things on.
func (e *Engine) Fork() *Engine {
	fork := New()
	_ = e.snapshot().ApplyTo(context.Background(), fork.cluster) // fails only if the context ends
	return fork
}

// Records returns every object as of one moment, kind by kind.
func (s Store) Records() []Record { return s.engine.snapshot().Records() }

// Reindex throws every index away and builds it again from the objects. Calls
// and events go on meanwhile, on the old indexes.
func (s Store) Reindex() {
	kept := s.KeepFork()
	defer kept.Close()
	for replaced := false; !replaced; {
		// The first round builds the fork. Each further one has less to do.
		fork, _ := kept.CatchUp(context.Background()) // fails only if the context ends
		s.engine.write(func(c *cluster.Cluster) {
			if !kept.originalLog.Covers(c) || kept.originalLog.Len() > recordsPerLock {
				return
			}
			var last cluster.Snapshot
			last.AddChanges(c, kept.originalLog, recordsPerLock)
			last.Finish(c)
			kept.forkLog.Close()
			_ = last.ApplyTo(context.Background(), fork.cluster)
			fork.cluster.Observer = c.Observer
			s.engine.cluster = fork.cluster
			replaced = true
		})
	}
}

// WriterWaiting reports whether a write is under way or waits for the lock. A
// long read can use it to give up, and start again on a fork.
func (s Store) WriterWaiting() bool {
	if !s.engine.mu.TryRLock() {
		return true
	}
	s.engine.mu.RUnlock()
	return false
}

// ViewWork estimates how many pods and nodes a decision on pod would visit if its
// views were cold. Building a view cannot be interrupted, so a large one belongs on a fork.
func (s Store) ViewWork(pod *PendingPod) (work int) {
	s.engine.read(func(c *cluster.Cluster) { work = c.ViewWork(pod) })
	return work
}

// snapshot captures the whole state as of one moment.
func (e *Engine) snapshot() *cluster.Snapshot {
	for {
		snapshot := &cluster.Snapshot{}
		log := e.openLog()
		e.copyRecords(snapshot)
		err := e.copyChanges(snapshot, log)
		e.closeLog(log)
		if err == nil {
			return snapshot
		}
	}
}

func (e *Engine) openLog() *cluster.ChangeLog {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.cluster.OpenLog()
}

func (e *Engine) closeLog(log *cluster.ChangeLog) {
	e.mu.Lock()
	defer e.mu.Unlock()
	log.Close()
}

// copyRecords adds every object to snapshot, letting writers in as it goes. A map
// may change while it is ranged over, and only the entries that do so may be missed
// or repeated. The caller has those in an open log.
func (e *Engine) copyRecords(snapshot *cluster.Snapshot) {
	total := recordsPerLock // room for some that arrive meanwhile
	for _, count := range e.Store().Stats().Objects {
		total += count
	}
	snapshot.Grow(total, 0)

	e.mu.RLock()
	defer e.mu.RUnlock()
	copied := 0
	for _, info := range kinds.All {
		for record := range e.cluster.Records(info.Kind) {
			snapshot.AddRecord(record)
			copied++
			if copied%recordsPerLock == 0 {
				e.mu.RUnlock()
				e.mu.RLock()
			}
		}
	}
}

// copyChanges completes snapshot with e's records for the objects that the logs
// name. own is e's log. Copying a record is far quicker than indexing one, so this
// overtakes any writer.
func (e *Engine) copyChanges(snapshot *cluster.Snapshot, own *cluster.ChangeLog, others ...*cluster.ChangeLog) error {
	for _, log := range others {
		for log.Len() > 0 {
			snapshot.Grow(0, log.Len())
			e.read(func(c *cluster.Cluster) { snapshot.AddChanges(c, log, recordsPerLock) })
		}
	}
	covered, unread := true, 0
	for {
		e.read(func(c *cluster.Cluster) {
			covered = own.Covers(c)
			snapshot.AddChanges(c, own, recordsPerLock)
			unread = own.Len()
			if unread == 0 {
				snapshot.Finish(c)
			}
		})
		if !covered {
			return errLogIncomplete
		}
		if unread == 0 {
			return nil
		}
		snapshot.Grow(0, unread)
	}
}
