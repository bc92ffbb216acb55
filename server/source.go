package server

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"k8s.io/client-go/rest"

	"github.com/berth-sched/berth/engine"
	"github.com/berth-sched/berth/internal/kinds"
	"github.com/berth-sched/berth/server/files"
	"github.com/berth-sched/berth/server/watch"
)

// Source is where the state of the cluster comes from. Set at most one field;
// the zero value is an empty cluster.
type Source struct {
	// Objects are a whole cluster, already defaulted, as files.Load returns it.
	Objects []kinds.Object
	// Records are more of its objects, already parsed.
	Records []engine.Record
	// Unlisted are the kinds that Objects leave out.
	Unlisted []kinds.Kind
	// FromFiles says that they may leave out others too. A kind that has no object then
	// counts as unlisted if objects of another show that it must have one.
	FromFiles bool
	// Kubernetes is what a snapshot says of the scheduler of Objects.
	Kubernetes files.Kubernetes
	// Cluster is a live one.
	Cluster *rest.Config
}

// A feed keeps an engine up to date. See watch.Watcher for the methods.
type feed interface {
	Run(ctx context.Context)
	Ready() bool
	Verify(ctx context.Context) error
	Settle(ctx context.Context)
	Rebuild()
	LastHeard() map[kinds.Kind]time.Time
}

func (s Source) open(e *engine.Engine, log *slog.Logger, onChange func(ready bool)) (feed, error) {
	if s.Cluster == nil {
		for _, obj := range s.Objects {
			e.Put(engine.NewRecord(obj))
		}
		for _, record := range s.Records {
			e.Put(record)
		}
		e.Store().SetUnlisted(s.Unlisted...)
		if s.FromFiles {
			markLeftOut(e)
		}
		return unchanging{}, nil
	}
	if len(s.Objects)+len(s.Records) > 0 {
		return nil, errors.New("a source is objects or a live cluster, not both")
	}
	return watch.New(s.Cluster, e, watch.Options{Logger: log, OnChange: onChange})
}

// unchanging is the feed of a cluster that was loaded whole.
type unchanging struct{}

func (unchanging) Run(context.Context)                 {}
func (unchanging) Ready() bool                         { return true }
func (unchanging) Verify(context.Context) error        { return nil }
func (unchanging) Settle(context.Context)              {}
func (unchanging) Rebuild()                            {}
func (unchanging) LastHeard() map[kinds.Kind]time.Time { return nil }
