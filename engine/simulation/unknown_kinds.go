package simulation

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/berth-sched/berth/engine/manifest"
)

// makeNoPods are built-in kinds that can look as if they did.
var makeNoPods = []schema.GroupKind{
	{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"},
	{Kind: "PodTemplate"},
}

// addUnknown notes a manifest of a kind that Berth does not read, if it seems to ask for room.
func (m *Manifests) addUnknown(header *metav1.PartialObjectMetadata, data []byte) (counts bool, err error) {
	kind := header.GroupVersionKind().GroupKind()
	if slices.Contains(makeNoPods, kind) {
		return false, nil
	}
	var fields map[string]any
	if err := json.Unmarshal(data, &fields); err != nil {
		return false, err
	}
	delete(fields, "metadata")
	delete(fields, "status")
	what, path := findDemand(fields)
	if what == "" {
		return false, nil
	}
	ref := refOf(header)
	reason := fmt.Sprintf("%s holds %s at %s, and Berth does not know what pods a %s makes", ref, what, path[1:], kind)
	m.unjudged = append(m.unjudged, Unjudged{UnknownKind, ref, manifest.Printable(reason)})
	return true, nil
}

// findDemand looks through decoded JSON for a pod template or resource requests. The path begins with a dot.
func findDemand(value any) (what, path string) {
	switch value := value.(type) {
	case []any:
		for i, item := range value {
			if what, path := findDemand(item); what != "" {
				return what, fmt.Sprintf("[%d]%s", i, path)
			}
		}
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			if what := demandIn(key, value[key]); what != "" {
				return what, "." + key
			}
			if what, path := findDemand(value[key]); what != "" {
				return what, "." + key + path
			}
		}
	}
	return "", ""
}

func demandIn(key string, value any) string {
	fields, _ := value.(map[string]any)
	items, _ := value.([]any)
	switch key {
	case "containers":
		// A list of names only refers to containers.
		if slices.ContainsFunc(items, isObject) {
			return "a pod template"
		}
	case "podTemplate", "podTemplateSpec", "podSpec":
		if len(fields) > 0 {
			return "a pod template"
		}
	case "requests", "limits", "resources":
		if slices.ContainsFunc(slices.Collect(maps.Keys(fields)), isResourceName) {
			return "resource requests"
		}
	}
	return ""
}

func isObject(value any) bool {
	_, ok := value.(map[string]any)
	return ok
}

func isResourceName(name string) bool {
	return slices.Contains([]string{"cpu", "memory", "storage", "ephemeral-storage"}, name) ||
		strings.HasPrefix(name, "hugepages-") || strings.Contains(name, "/")
}
