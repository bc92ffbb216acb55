// Package mockapi stands in for an API server where only watches matter. It
// serves objects that were encoded beforehand, so a client's start measures the
// client, and it holds 150,000 pods within seconds.
package mockapi

import (
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"strconv"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"

	"github.com/berth-sched/berth/internal/kinds"
)

// backlog is how many events a watcher may fall behind before Apply waits for it.
const backlog = 1024

// Server answers watches of every built-in kind, in protobuf and across all
// namespaces. Lists come only as a watch's initial events, client-go's default.
type Server struct {
	http *httptest.Server
	// kinds is keyed by URL path.
	kinds map[string]schema.GroupVersionKind

	mu       sync.Mutex
	version  int
	added    map[schema.GroupVersionKind]map[types.NamespacedName]frame
	watchers map[schema.GroupVersionKind][]watcher
}

type watcher struct {
	events chan frame
	gone   <-chan struct{}
}

// Start serves the objects on a loopback port, and gives each a resourceVersion.
func Start(objects []kinds.Object) (*Server, error) {
	s := &Server{
		kinds:    map[string]schema.GroupVersionKind{},
		added:    map[schema.GroupVersionKind]map[types.NamespacedName]frame{},
		watchers: map[schema.GroupVersionKind][]watcher{},
	}
	for kind := range scheme.Scheme.AllKnownTypes() {
		resource, _ := meta.UnsafeGuessKindToResource(kind)
		root := "/apis"
		if kind.Group == "" {
			root = "/api"
		}
		s.kinds[path.Join(root, kind.Group, kind.Version, resource.Resource)] = kind
		s.added[kind] = map[types.NamespacedName]frame{}
	}
	for _, object := range objects {
		if err := s.Apply(watch.Added, object); err != nil {
			return nil, err
		}
	}
	s.http = httptest.NewServer(http.HandlerFunc(s.serve))
	return s, nil
}

// Config leads a client to the server.
func (s *Server) Config() *rest.Config { return &rest.Config{Host: s.http.URL} }

// Close ends every watch and stops the server.
func (s *Server) Close() {
	s.http.CloseClientConnections()
	s.http.Close()
}

// Apply adds or deletes an object, sets its resourceVersion and tells the watchers.
func (s *Server) Apply(change watch.EventType, object kinds.Object) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.version++
	object.SetResourceVersion(strconv.Itoa(s.version))
	event, err := encode(change, object)
	if err != nil {
		return err
	}
	kind := object.GetObjectKind().GroupVersionKind()
	name := types.NamespacedName{Namespace: object.GetNamespace(), Name: object.GetName()}
	if change == watch.Deleted {
		delete(s.added[kind], name)
	} else {
		s.added[kind][name] = event
	}
	s.watchers[kind] = slices.DeleteFunc(s.watchers[kind], func(w watcher) bool {
		select {
		case w.events <- event:
			return false
		case <-w.gone:
			return true
		}
	})
	return nil
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path == "/api/v1/namespaces/default/pods" && r.URL.Query().Has("fieldSelector") {
		s.serveVersion(w)
		return
	}
	kind, ok := s.kinds[r.URL.Path]
	if !ok {
		http.NotFound(w, r)
		return
	}
	if r.URL.Query().Get("sendInitialEvents") != "true" {
		// No history is kept. This status makes a client start afresh.
		http.Error(w, "only watches with initial events are served", http.StatusGone)
		return
	}
	subscriber := watcher{events: make(chan frame, backlog), gone: r.Context().Done()}
	initial, err := s.subscribe(kind, subscriber)
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", streamType)
	// A failed write means that the client has gone.
	_ = subscriber.stream(w, http.NewResponseController(w).Flush, initial)
}

// serveVersion answers the list of one name by which the service learns the cluster's
// resourceVersion before it accepts a scheduler. It reads no item.
func (s *Server) serveVersion(w http.ResponseWriter) {
	s.mu.Lock()
	list := &corev1.PodList{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "PodList"},
		ListMeta: metav1.ListMeta{ResourceVersion: strconv.Itoa(s.version)},
	}
	s.mu.Unlock()
	w.Header().Set("Content-Type", runtime.ContentTypeProtobuf)
	_ = serializer.Encode(list, w) // a failed write means that the client has gone
}

// subscribe returns the events that lead to the present state, and sends w those that follow.
func (s *Server) subscribe(kind schema.GroupVersionKind, w watcher) ([]frame, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	object, err := scheme.Scheme.New(kind)
	if err != nil {
		return nil, err
	}
	object.GetObjectKind().SetGroupVersionKind(kind)
	bookmark, err := meta.Accessor(object)
	if err != nil {
		return nil, err
	}
	bookmark.SetResourceVersion(strconv.Itoa(s.version))
	bookmark.SetAnnotations(map[string]string{metav1.InitialEventsAnnotationKey: "true"})
	end, err := encode(watch.Bookmark, object)
	if err != nil {
		return nil, err
	}
	s.watchers[kind] = append(s.watchers[kind], w)
	return append(slices.Collect(maps.Values(s.added[kind])), end), nil
}

func (w watcher) stream(out io.Writer, flush func() error, initial []frame) error {
	for _, event := range initial {
		if err := event.writeTo(out); err != nil {
			return err
		}
	}
	for {
		if len(w.events) == 0 {
			if err := flush(); err != nil {
				return err
			}
		}
		select {
		case event := <-w.events:
			if err := event.writeTo(out); err != nil {
				return err
			}
		case <-w.gone:
			return nil
		}
	}
}
