package watch

import (
	"context"
	"fmt"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/pager"

	"github.com/berth-sched/berth/engine"
	"github.com/berth-sched/berth/internal/kinds"
)

// Load lists every watched kind once into the engine. The engine is told which the reader
// may not list. Without nodes or pods, or on any other failure, the engine is left
// untouched, and the error names the resource.
func Load(ctx context.Context, config *rest.Config, e *engine.Engine) error {
	clients, err := newClients(config)
	if err != nil {
		return err
	}
	listings := make([]listing, len(clients))
	var running sync.WaitGroup
	for i, client := range clients {
		running.Go(func() { listings[i] = client.listAll(ctx) })
	}
	running.Wait()

	// Every missing right is named at once, so that one change to the role is enough.
	var forbidden []string
	var forbiddenErr error
	var unlisted []kinds.Kind
	for i, l := range listings {
		switch {
		case clients[i].refused(l.err), apierrors.IsForbidden(l.err) && !isEssential(clients[i].Kind):
			unlisted = append(unlisted, clients[i].Kind)
		case apierrors.IsForbidden(l.err):
			forbidden = append(forbidden, clients[i].resource())
			forbiddenErr = l.err
		case l.err != nil:
			return fmt.Errorf("listing %s: %w", clients[i].resource(), l.err)
		}
	}
	if forbiddenErr != nil {
		resources := strings.Join(forbidden, ", ")
		return fmt.Errorf("permission is needed to list %s across the cluster: %w", resources, forbiddenErr)
	}
	for i, l := range listings {
		e.Store().Replace(clients[i].Kind, l.records, l.version)
	}
	e.Store().SetUnlisted(unlisted...)
	return nil
}

// isEssential reports whether no question can be answered without kind.
func isEssential(kind kinds.Kind) bool { return kind == kinds.Node || kind == kinds.Pod }

type listing struct {
	records []engine.Record
	version string
	err     error
}

// listAll reads page by page, so that few whole objects are in memory at a time.
func (c kindClient) listAll(ctx context.Context) listing {
	var l listing
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		page, err := c.list(ctx, options)
		if err == nil && options.Continue == "" {
			l.version, err = meta.NewAccessor().ResourceVersion(page)
		}
		return page, err
	})
	err := pages.EachListItemWithAlloc(ctx, metav1.ListOptions{}, func(obj runtime.Object) error {
		record, err := recordOf(obj)
		l.records = append(l.records, record)
		return err
	})
	switch {
	case c.notServed(err):
		return listing{}
	case err != nil:
		return listing{err: err}
	}
	return l
}
