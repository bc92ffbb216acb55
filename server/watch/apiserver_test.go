package watch_test

import (
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	policyv1 "k8s.io/api/policy/v1"
	resourcev1 "k8s.io/api/resource/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	schedulingv1beta1 "k8s.io/api/scheduling/v1beta1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/runtime/serializer/streaming"
	apiwatch "k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	restwatch "k8s.io/client-go/rest/watch"

	"github.com/berth-sched/berth/internal/kinds"
)

// apiServer serves lists and watches in protobuf, and fails on request.
type apiServer struct {
	*httptest.Server
	t      *testing.T
	scheme *runtime.Scheme
	// streamsLists is whether a watch can begin with the list.
	streamsLists bool

	mu       sync.Mutex
	version  int
	objects  map[kinds.Kind]map[string]kinds.Object
	history  []change
	restores int
	// changed is closed and replaced whenever a watch should look again.
	changed chan struct{}
	// refusals holds HTTP codes by "list pods", "watch pods" and so on.
	refusals map[string]int
	// held is a kind whose lists never finish.
	held    kinds.Kind
	queries map[kinds.Kind][]url.Values
	// watchEnds rises to end the open watches, and watchError is then their last event.
	watchEnds  int
	watchError *apierrors.StatusError
}

// hangUp is a refusal that closes the connection without an answer.
const hangUp = -1

type change struct {
	kind    kinds.Kind
	version int
	apiwatch.Event
}

func newAPIServer(t *testing.T, streamsLists bool) *apiServer {
	t.Helper()
	s := &apiServer{
		t: t, scheme: runtime.NewScheme(), streamsLists: streamsLists, version: 1, changed: make(chan struct{}),
		objects: map[kinds.Kind]map[string]kinds.Object{}, refusals: map[string]int{}, queries: map[kinds.Kind][]url.Values{},
	}
	groups := runtime.NewSchemeBuilder(
		corev1.AddToScheme, appsv1.AddToScheme, storagev1.AddToScheme, resourcev1.AddToScheme, policyv1.AddToScheme,
		autoscalingv2.AddToScheme, batchv1.AddToScheme, nodev1.AddToScheme, schedulingv1.AddToScheme,
		schedulingv1beta1.AddToScheme,
	)
	if err := groups.AddToScheme(s.scheme); err != nil {
		t.Fatal(err)
	}
	routes := http.NewServeMux()
	for _, info := range kinds.All {
		s.objects[info.Kind] = map[string]kinds.Object{}
		root := "/apis"
		if info.Resource.Group == "" {
			root = "/api"
		}
		root = path.Join(root, info.Resource.GroupVersion().String())
		serve := func(w http.ResponseWriter, r *http.Request) { s.serve(info, w, r) }
		routes.HandleFunc(path.Join(root, info.Resource.Resource), serve)
		if info.Is(kinds.Namespaced) {
			routes.HandleFunc(path.Join(root, "namespaces/default", info.Resource.Resource), serve)
		}
	}
	s.Server = httptest.NewServer(routes)
	t.Cleanup(s.Close)
	return s
}

// config has a dialer, or client-go would ignore its other transport settings for want of TLS.
func (s *apiServer) config() *rest.Config {
	return &rest.Config{Host: s.URL, Dial: new(net.Dialer).DialContext}
}

// edit changes the server under its lock, and wakes the watches.
func (s *apiServer) edit(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
	close(s.changed)
	s.changed = make(chan struct{})
}

// send records an event about the named object, and returns its version.
func (s *apiServer) send(event apiwatch.EventType, kind kinds.Kind, name string) (version string) {
	s.edit(func() {
		s.version++
		obj := s.stamped(kind, name)
		c := change{kind, s.version, apiwatch.Event{Type: event, Object: obj}}
		s.apply(c)
		s.history = append(s.history, c)
		version = obj.GetResourceVersion()
	})
	return version
}

func (s *apiServer) stamped(kind kinds.Kind, name string) kinds.Object {
	info, _ := kinds.Lookup(kind)
	obj := info.New()
	obj.SetName(name)
	obj.SetResourceVersion(strconv.Itoa(s.version))
	if info.Is(kinds.Namespaced) {
		obj.SetNamespace("default")
	}
	return obj
}

// refuse answers requests such as "watch pods" with an HTTP code, or with 0
// serves them again. It ends the watches that it refuses.
func (s *apiServer) refuse(code int, requests ...string) {
	s.edit(func() {
		for _, request := range requests {
			s.refusals[request] = code
		}
	})
}

// endWatches ends the open watches, as their timeout does, or else with an error.
func (s *apiServer) endWatches(err *apierrors.StatusError) {
	s.edit(func() {
		s.watchEnds++
		s.watchError = err
	})
}

// restore undoes every change after version. Open watches stay open, and hear nothing more.
func (s *apiServer) restore(version string) {
	s.edit(func() {
		s.version, _ = strconv.Atoi(version)
		s.history = slices.DeleteFunc(s.history, func(c change) bool { return c.version > s.version })
		for _, objects := range s.objects {
			clear(objects)
		}
		for _, c := range s.history {
			s.apply(c)
		}
		s.restores++
	})
}

func (s *apiServer) apply(c change) {
	obj := c.Object.(kinds.Object)
	switch c.Type {
	case apiwatch.Added, apiwatch.Modified:
		s.objects[c.kind][obj.GetName()] = obj
	case apiwatch.Deleted:
		delete(s.objects[c.kind], obj.GetName())
	default:
	}
}

// lists counts the requests for all of a kind's objects, streamed or not.
func (s *apiServer) lists(kind kinds.Kind) (count int) {
	for _, query := range s.requests(kind) {
		if query.Has("sendInitialEvents") || !query.Has("watch") && !namesOne(query) {
			count++
		}
	}
	return count
}

func namesOne(query url.Values) bool {
	return strings.HasPrefix(query.Get("fieldSelector"), "metadata.name=")
}

func (s *apiServer) requests(kind kinds.Kind) []url.Values {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.queries[kind])
}

func (s *apiServer) serve(info kinds.Info, w http.ResponseWriter, r *http.Request) {
	if accept := r.Header.Get("Accept"); !strings.HasPrefix(accept, runtime.ContentTypeProtobuf) {
		s.t.Errorf("%s accepts %q", r.URL, accept)
	}
	if encoding := r.Header.Get("Accept-Encoding"); encoding != "" {
		s.t.Errorf("%s asks the API server to compress with %q", r.URL, encoding)
	}
	query, verb, serve := r.URL.Query(), "list", s.list
	if query.Has("watch") {
		verb, serve = "watch", s.watch
	}
	s.mu.Lock()
	s.queries[info.Kind] = append(s.queries[info.Kind], query)
	code := s.refusals[verb+" "+info.Resource.Resource]
	s.mu.Unlock()
	if query.Has("sendInitialEvents") && !s.streamsLists {
		code = http.StatusUnprocessableEntity
	}
	if code == hangUp {
		panic(http.ErrAbortHandler)
	}
	if code == http.StatusServiceUnavailable {
		w.Header().Set("Retry-After", "1")
	}
	if code != 0 {
		http.Error(w, http.StatusText(code), code)
		return
	}
	w.Header().Set("Content-Type", runtime.ContentTypeProtobuf)
	if err := serve(info, w, r); err != nil && r.Context().Err() == nil {
		s.t.Logf("%s: %v", r.URL, err)
	}
}

func (s *apiServer) codec(info kinds.Info) (runtime.Encoder, *runtime.StreamSerializerInfo) {
	codecs := serializer.NewCodecFactory(s.scheme).WithoutConversion()
	protobuf, _ := runtime.SerializerInfoForMediaType(codecs.SupportedMediaTypes(), runtime.ContentTypeProtobuf)
	return codecs.EncoderForVersion(protobuf.Serializer, info.Resource.GroupVersion()), protobuf.StreamSerializer
}

// snapshot returns a kind's objects by name, once its lists are no longer held.
func (s *apiServer) snapshot(kind kinds.Kind, r *http.Request) (objects []runtime.Object, version int, err error) {
	for {
		s.mu.Lock()
		if s.held != kind {
			break
		}
		changed := s.changed
		s.mu.Unlock()
		select {
		case <-changed:
		case <-r.Context().Done():
			return nil, 0, r.Context().Err()
		}
	}
	defer s.mu.Unlock()
	for _, name := range slices.Sorted(maps.Keys(s.objects[kind])) {
		objects = append(objects, s.objects[kind][name].DeepCopyObject())
	}
	return objects, s.version, nil
}

func (s *apiServer) list(info kinds.Info, w http.ResponseWriter, r *http.Request) error {
	objects, version, err := s.snapshot(info.Kind, r)
	if err != nil {
		return err
	}
	list, err := s.scheme.New(info.Resource.GroupVersion().WithKind(string(info.Kind) + "List"))
	if err != nil {
		return err
	}
	page := list.(metav1.ListInterface)
	page.SetResourceVersion(strconv.Itoa(version))
	from, _ := strconv.Atoi(r.FormValue("continue"))
	objects = objects[from:]
	if namesOne(r.URL.Query()) {
		objects = nil
	}
	if limit, _ := strconv.Atoi(r.FormValue("limit")); limit > 0 && limit < len(objects) {
		objects = objects[:limit]
		page.SetContinue(strconv.Itoa(from + limit))
	}
	if err := meta.SetList(list, objects); err != nil {
		return err
	}
	encoder, _ := s.codec(info)
	return encoder.Encode(list, w)
}

func (s *apiServer) watch(info kinds.Info, w http.ResponseWriter, r *http.Request) error {
	s.mu.Lock()
	watchEnds := s.watchEnds
	restores := s.restores
	s.mu.Unlock()
	flush := http.NewResponseController(w).Flush
	if err := flush(); err != nil {
		return err
	}
	var events []apiwatch.Event
	sent, _ := strconv.Atoi(r.FormValue("resourceVersion"))
	if r.FormValue("sendInitialEvents") == "true" {
		objects, version, err := s.snapshot(info.Kind, r)
		if err != nil {
			return err
		}
		for _, obj := range objects {
			events = append(events, apiwatch.Event{Type: apiwatch.Added, Object: obj})
		}
		end := info.New()
		end.SetResourceVersion(strconv.Itoa(version))
		end.SetAnnotations(map[string]string{metav1.InitialEventsAnnotationKey: "true"})
		events, sent = append(events, apiwatch.Event{Type: apiwatch.Bookmark, Object: end}), version
	}

	encoder, stream := s.codec(info)
	out := restwatch.NewEncoder(streaming.NewEncoder(stream.NewFrameWriter(w), stream.Serializer), encoder)
	for {
		s.mu.Lock()
		for _, c := range s.history {
			if c.kind == info.Kind && c.version > sent && s.restores == restores {
				events = append(events, apiwatch.Event{Type: c.Type, Object: c.Object.DeepCopyObject()})
			}
		}
		changed := s.changed
		ended := s.watchEnds != watchEnds || s.refusals["watch "+info.Resource.Resource] != 0
		watchError := s.watchError
		sent = max(sent, s.version)
		s.mu.Unlock()
		if ended && watchError != nil {
			return out.Encode(&apiwatch.Event{Type: apiwatch.Error, Object: new(watchError.Status())})
		}
		if ended {
			return nil
		}
		for _, event := range events {
			if err := out.Encode(&event); err != nil {
				return fmt.Errorf("sending an event: %w", err)
			}
		}
		events = nil
		if err := flush(); err != nil {
			return err
		}
		select {
		case <-changed:
		case <-r.Context().Done():
			return nil
		}
	}
}
