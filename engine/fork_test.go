package engine

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/internal/kinds"
)

func numberedNamespace(number, version int) Record {
	meta := metav1.ObjectMeta{Name: strconv.Itoa(number), ResourceVersion: strconv.Itoa(version)}
	return NewRecord(&corev1.Namespace{ObjectMeta: meta})
}

func withNamespaces(count int) *Engine {
	e := New()
	for i := range count {
		e.Put(numberedNamespace(i, 1))
	}
	return e
}

// The writer slides a window of numbered objects along. A copy that mixed two
// moments would have a gap, or the wrong size.
func TestCopiesShowOneMoment(t *testing.T) {
	const window = 10 * recordsPerLock
	e := withNamespaces(window)
	ctx, stop := context.WithCancel(t.Context())
	var writer sync.WaitGroup
	defer writer.Wait()
	defer stop()
	writer.Go(func() {
		for i := 0; ctx.Err() == nil; i++ {
			e.Put(numberedNamespace(window+i, 1))
			e.Delete(numberedNamespace(i, 1))
		}
	})

	kept := e.Store().KeepFork()
	defer kept.Close()
	for range 10 {
		caughtUp, err := kept.CatchUp(ctx)
		if err != nil {
			t.Fatal(err)
		}
		e.Store().Reindex()
		for name, source := range map[string]*Engine{"kept fork": caughtUp, "new fork": e.Fork(), "reindexed": e} {
			var numbers []int
			for _, record := range source.Store().Records() {
				number, _ := strconv.Atoi(record.Name())
				numbers = append(numbers, number)
			}
			span := slices.Max(numbers) - slices.Min(numbers) + 1
			if span != len(numbers) || span != window && span != window+1 {
				t.Fatalf("%s: %d objects span %d numbers, want a window of %d", name, len(numbers), span, window)
			}
		}
	}
}

func TestAForkIsRebuiltOnlyWhenALogOverflows(t *testing.T) {
	for _, test := range []struct {
		name                  string
		onOriginal, onTheFork int
		rebuilt               bool
	}{
		{"both logs are full", cluster.MaxLoggedChanges, cluster.MaxLoggedChanges, false},
		{"the original's overflows", cluster.MaxLoggedChanges + 1, 1, true},
		{"the fork's overflows", 1, cluster.MaxLoggedChanges + 1, true},
	} {
		t.Run(test.name, func(t *testing.T) {
			e := withNamespaces(1)
			kept := e.Store().KeepFork()
			defer kept.Close()
			first, err := kept.CatchUp(t.Context())
			if err != nil {
				t.Fatal(err)
			}
			updated, added := numberedNamespace(0, 2), numberedNamespace(1, 2)
			for range test.onOriginal {
				e.Put(updated)
			}
			for range test.onTheFork {
				first.Put(added)
			}
			second, err := kept.CatchUp(t.Context())
			if err != nil {
				t.Fatal(err)
			}
			if got := second.Store().Records(); !slices.Equal(got, []Record{updated}) {
				t.Errorf("the fork holds %v, want only %v", got, updated)
			}
			if rebuilt := first != second; rebuilt != test.rebuilt {
				t.Errorf("rebuilt = %v, want %v", rebuilt, test.rebuilt)
			}
		})
	}
}

func TestACancelledCatchUpLosesNoChange(t *testing.T) {
	e := withNamespaces(1)
	kept := e.Store().KeepFork()
	defer kept.Close()
	if _, err := kept.CatchUp(t.Context()); err != nil {
		t.Fatal(err)
	}
	e.Put(numberedNamespace(1, 2))
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := kept.CatchUp(cancelled); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want the context's error", err)
	}
	fork, err := kept.CatchUp(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	if got := fork.Store().Stats().Objects[kinds.Namespace]; got != 2 {
		t.Errorf("the fork holds %d objects, want 2", got)
	}
}

// BenchmarkFork shows how long one step holds the original's lock, and what a fork costs in all.
func BenchmarkFork(b *testing.B) {
	const nodes, pods = 5000, 150_000
	e := New()
	for i := range nodes {
		e.Put(NewRecord(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: strconv.Itoa(i)}}))
	}
	records := make([]Record, pods)
	for i := range records {
		name := strconv.Itoa(i)
		meta := metav1.ObjectMeta{Name: name, UID: types.UID(name), Labels: map[string]string{"app": strconv.Itoa(i % 1000)}}
		records[i] = NewRecord(&corev1.Pod{ObjectMeta: meta, Spec: corev1.PodSpec{NodeName: strconv.Itoa(i % nodes)}})
		e.Put(records[i])
	}
	b.Run("copying records", func(b *testing.B) {
		for b.Loop() {
			e.copyRecords(&cluster.Snapshot{})
		}
		b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N)/((nodes+pods)/recordsPerLock), "ns/lock")
	})
	b.Run("building", func(b *testing.B) {
		for b.Loop() {
			e.Fork()
		}
	})
	b.Run("catching up on one step", func(b *testing.B) {
		kept := e.Store().KeepFork()
		defer kept.Close()
		if _, err := kept.CatchUp(b.Context()); err != nil {
			b.Fatal(err)
		}
		for b.Loop() {
			for _, record := range records[:recordsPerLock] {
				e.Put(record)
			}
			if _, err := kept.CatchUp(b.Context()); err != nil {
				b.Fatal(err)
			}
		}
	})
}
