package manifest_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/berth-sched/berth/engine"
	"github.com/berth-sched/berth/engine/manifest"
	"github.com/berth-sched/berth/internal/kinds"
)

func toJSON(t testing.TB, text string) []byte {
	t.Helper()
	data, err := yaml.YAMLToJSON([]byte(text))
	if err != nil {
		t.Fatalf("bad fixture: %v\n%s", err, text)
	}
	return data
}

// object is the manifest of an object named x, given its other fields in YAML.
func object(t testing.TB, kind kinds.Kind, fields string) []byte {
	t.Helper()
	info, _ := kinds.Lookup(kind)
	if !strings.Contains(fields, "metadata: {name") {
		fields = "metadata: {name: x}, " + fields
	}
	return toJSON(t, "{apiVersion: "+info.Resource.GroupVersion().String()+", kind: "+string(kind)+", "+fields+"}")
}

func faultPaths(err error) []string {
	var paths []string
	for _, fault := range manifest.FieldErrors(err) {
		paths = append(paths, fault.Field)
	}
	return paths
}

func TestDecodeReadsEveryWatchedKind(t *testing.T) {
	required := map[kinds.Kind]string{
		kinds.DeviceTaintRule: ", spec: {taint: {key: broken, effect: NoSchedule}}",
		kinds.ResourceSlice:   ", spec: {driver: d, allNodes: true, pool: {name: p, resourceSliceCount: 1}}",
	}
	for _, info := range kinds.All {
		obj, unknown, err := manifest.Decode(object(t, info.Kind, "metadata: {name: x, namespace: team}"+required[info.Kind]))
		if err != nil || unknown != nil {
			t.Fatalf("%s: unknown fields %q, error %v", info.Kind, unknown, err)
		}
		if kind, _ := kinds.Of(obj); kind != info.Kind {
			t.Errorf("%s decoded as %T", info.Kind, obj)
		}
		if got := obj.GetNamespace() == "team"; got != info.Is(kinds.Namespaced) {
			t.Errorf("%s has namespace %q", info.Kind, obj.GetNamespace())
		}
	}
}

func TestDecodeTellsUnrelatedKindsFromSlips(t *testing.T) {
	const accepted, unwatched = "accepted", "unwatched"
	for header, want := range map[string]string{
		"apiVersion: v1, kind: ConfigMap":                              unwatched,
		"apiVersion: serving.knative.dev/v1, kind: Service":            unwatched,
		"apiVersion: storage.k8s.io/v1beta1, kind: CSIStorageCapacity": accepted,
		"apiVersion: v1, kind: StorageClass":                           "apiVersion",
		"apiVersion: apps/v1, kind: Pod":                               "apiVersion",
		"apiVersion: v2, kind: Pod":                                    "apiVersion",
		"kind: Pod":                                                    "apiVersion",
		"apiVersion: v1, kind: pod":                                    "kind",
		"apiVersion: v1, Kind: Pod":                                    "kind",
		"apiVersion: v1, kind: 7":                                      "kind",
	} {
		_, _, err := manifest.Decode(toJSON(t, "{metadata: {name: x}, "+header+"}"))
		got := strings.Join(faultPaths(err), " ")
		if err == nil {
			got = accepted
		} else if errors.Is(err, manifest.ErrUnwatchedKind) {
			got = unwatched
		}
		if got != want {
			t.Errorf("%s: got %q (%v), want %q", header, got, err, want)
		}
	}
}

func TestOnlyDecodePodDoesWithoutTypeAndName(t *testing.T) {
	pod, _, err := manifest.DecodePod([]byte(`{"spec": {"containers": [{"resources": {"limits": {"cpu": 2}}}]}}`))
	if err != nil {
		t.Fatal(err)
	}
	if pod.Namespace != "default" || pod.Spec.Containers[0].Resources.Requests.Cpu().Value() != 2 {
		t.Errorf("not defaulted: %v", pod)
	}
	if _, _, err := manifest.Decode([]byte(`{"apiVersion": "v1", "kind": "Pod"}`)); !slices.Equal(faultPaths(err), []string{"metadata.name"}) {
		t.Errorf("Decode of a nameless pod: %v", err)
	}
	if _, _, err := manifest.DecodePod([]byte(`{"apiVersion": "apps/v1", "kind": "Deployment"}`)); !slices.Equal(faultPaths(err), []string{"kind"}) {
		t.Errorf("DecodePod of a Deployment: %v", err)
	}
}

func TestUnknownFieldsAreNamed(t *testing.T) {
	pod, unknown, err := manifest.DecodePod([]byte(`{"spec": {"NodeName": "n1", "containers": [{"resource": {}}]}}`))
	if err != nil || pod.Spec.NodeName != "" {
		t.Fatalf("got %v, %v", pod, err)
	}
	if diff := cmp.Diff([]string{"spec.NodeName", "spec.containers[0].resource"}, unknown); diff != "" {
		t.Error(diff)
	}

	_, unknown, err = manifest.DecodePod(toJSON(t, `spec: {topologySpreadConstraints: [{maxskew: 1, topologyKey: z, whenUnsatisfiable: DoNotSchedule}]}`))
	if err == nil || !slices.Equal(unknown, []string{"spec.topologySpreadConstraints[0].maxskew"}) {
		t.Errorf("the misspelling behind %v is not named: %q", err, unknown)
	}
}

func requesting(cpu string) string {
	return `{"spec": {"containers": [{}, {"resources": {"requests": {"cpu": ` + cpu + `}}}]}}`
}

var undecodable = []struct{ name, json, want string }{
	{"bad quantity", requesting(`"2 cores"`), `spec.containers[1].resources.requests[cpu]: Invalid value: "2 cores": must be a quantity`},
	{"tiny exponent", requesting(`"1e-999999999"`), "requests[cpu]: Invalid value"},
	{"tiny exponent as a number", requesting(`1E-999999999`), "in its exponent"},
	{"huge exponent", requesting(`"12345678901234567890123e+999999999"`), "in its exponent"},
	{"huge exponent of zero", requesting(`"0e999999999"`), "in its exponent"},
	{"padded exponent", requesting("\"\u00a0 1e-000999999999 \""), "in its exponent"},
	{"exponent behind a repeated key", requesting(`"1e-999999999", "cpu": 1`), "in its exponent"},
	{"exponent in an inlined field", `{"spec": {"volumes": [{"emptyDir": {"sizeLimit": "1e-999999999"}}]}}`, "spec.volumes[0].emptyDir.sizeLimit"},
	{"endless digits", requesting(strings.Repeat("7", 5000)), "at most 1000 digits"},
	{"number for a string", `{"spec": {"nodeSelector": {"gpu": 1}}}`, `spec.nodeSelector[gpu]: Invalid value: "1": must be a string`},
	{"string for a number", `{"spec": {"priority": "1"}}`, "spec.priority: Invalid value: \"1\": must be a 32-bit integer"},
	{"object for a list", `{"spec": {"containers": {}}}`, "spec.containers: Invalid value: \"{}\": must be a list"},
	{"bad time", `{"metadata": {"creationTimestamp": "today"}}`, "metadata.creationTimestamp"},
	{"control characters", `{"spec": {"nodeSelector": {"\u001b[2J": 1}}}`, `nodeSelector["\x1b[2J"]`},
	{"repeated field", `{"spec": {"nodeName": "a", "nodeName": "b"}}`, "spec.nodeName: Forbidden: is given twice"},
	{"deep nesting", `{"x": ` + strings.Repeat("[", 100) + strings.Repeat("]", 100) + "}", "the limit is 100"},
	{"cut short", `{"spec": {"nodeName": "a\`, "invalid character"},
}

func TestUndecodableValuesAreLocated(t *testing.T) {
	for _, c := range undecodable {
		t.Run(c.name, func(t *testing.T) {
			if _, _, err := manifest.DecodePod([]byte(c.json)); err == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %v, want %q", err, c.want)
			}
		})
	}
}

func TestTextThatLooksOversizedIsKept(t *testing.T) {
	brackets := strings.Repeat(`\"[`, 200)
	pod, _, err := manifest.DecodePod([]byte(`{"metadata": {"labels": {"commit": "12e4567"}, "annotations": {"a": "` + brackets + `"}}}`))
	if err != nil || pod.Labels["commit"] != "12e4567" {
		t.Errorf("got %v, %v", pod, err)
	}
}

// FuzzDecode checks that whatever is accepted is valid, fully defaulted, and
// usable by the engine.
func FuzzDecode(f *testing.F) {
	for _, c := range undecodable {
		f.Add([]byte(c.json))
	}
	for _, c := range defaults {
		f.Add(object(f, c.kind, c.given))
	}
	for _, c := range invalid {
		f.Add(object(f, c.kind, c.fields))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		obj, _, err := manifest.Decode(data)
		if err != nil {
			var pod *corev1.Pod
			if pod, _, err = manifest.DecodePod(data); err != nil {
				return
			}
			obj = pod
		}
		again := obj.DeepCopyObject().(kinds.Object)
		manifest.Default(again)
		if diff := cmp.Diff(obj, again); diff != "" {
			t.Errorf("a second Default changed the object:\n%s", diff)
		}
		if record := engine.NewRecord(obj); record.Name() != obj.GetName() {
			t.Errorf("record is named %q, object %q", record.Name(), obj.GetName())
		}
	})
}
