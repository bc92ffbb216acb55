package scenario

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/berth-sched/berth/engine/manifest"
	"github.com/berth-sched/berth/internal/kinds"
)

// ref names an object: Kind/name, or Kind/namespace/name outside the default namespace.
type ref string

// skeletons hold what the API server insists on and few scenarios care about.
// NAME stands for the object's name.
var skeletons = map[kinds.Kind]string{
	kinds.Node: `{metadata: {labels: {kubernetes.io/hostname: NAME}},
		status: {allocatable: {cpu: "8", memory: 32Gi, pods: "110"}}}`,
	kinds.Pod:                   `{spec: {containers: [{name: main, image: pause}]}}`,
	kinds.Service:               `{spec: {ports: [{port: 80}]}}`,
	kinds.PersistentVolume:      `{spec: {accessModes: [ReadWriteOnce], capacity: {storage: 10Gi}}}`,
	kinds.PersistentVolumeClaim: `{spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 10Gi}}}}`,
}

// manifests is a cluster as JSON documents.
type manifests map[ref][]byte

// overlay merges body into the object, which starts as its kind's skeleton.
func (m manifests) overlay(r ref, body json.RawMessage) error {
	var err error
	if m[r] == nil {
		m[r], err = skeleton(r)
		if err != nil {
			return fmt.Errorf("%s: %w", r, err)
		}
	}
	if body == nil {
		return nil
	}
	m[r], err = jsonpatch.MergePatch(m[r], body)
	if err != nil {
		return fmt.Errorf("%s: %w", r, err)
	}
	return nil
}

func skeleton(r ref) ([]byte, error) {
	kind, key, _ := strings.Cut(string(r), "/")
	info, ok := kinds.Lookup(kinds.Kind(kind))
	if !ok {
		return nil, manifest.ErrUnwatchedKind
	}
	// The UID is the key, so that an owner reference can be written by hand.
	head := metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Name: path.Base(key), UID: types.UID(key)}}
	head.SetGroupVersionKind(info.Resource.GroupVersion().WithKind(kind))
	if info.Is(kinds.Namespaced) {
		head.Namespace = metav1.NamespaceDefault
		if namespace, _, ok := strings.Cut(key, "/"); ok {
			head.Namespace = namespace
		}
	}
	identity, err := json.Marshal(head)
	if err != nil {
		return nil, err
	}
	body, err := yaml.YAMLToJSON([]byte(strings.ReplaceAll(cmp.Or(skeletons[info.Kind], "{}"), "NAME", head.Name)))
	if err != nil {
		return nil, err
	}
	return jsonpatch.MergePatch(identity, body)
}

func (m manifests) decode(r ref) (kinds.Object, error) {
	if m[r] == nil {
		return nil, fmt.Errorf("%s does not exist", r)
	}
	object, unknown, err := manifest.Decode(m[r])
	if err != nil {
		return nil, fmt.Errorf("%s: %w", r, err)
	}
	if len(unknown) > 0 {
		return nil, fmt.Errorf("%s: unknown fields %v", r, unknown)
	}
	return object, nil
}

func (m manifests) pod(key string) (*corev1.Pod, error) {
	object, err := m.decode(ref("Pod/" + key))
	pod, _ := object.(*corev1.Pod)
	return pod, err
}

// decodeAll returns the objects in an order in which they can be created.
func (m manifests) decodeAll() ([]kinds.Object, error) {
	var namespaces, others, pods []kinds.Object
	for _, r := range slices.Sorted(maps.Keys(m)) {
		object, err := m.decode(r)
		if err != nil {
			return nil, err
		}
		switch object.(type) {
		case *corev1.Namespace:
			namespaces = append(namespaces, object)
		case *corev1.Pod:
			pods = append(pods, object)
		default:
			others = append(others, object)
		}
	}
	return slices.Concat(namespaces, others, pods), nil
}
