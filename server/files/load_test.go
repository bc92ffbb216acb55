package files_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/yaml"

	"github.com/berth-sched/berth/engine/manifest"
	"github.com/berth-sched/berth/internal/kinds"
	"github.com/berth-sched/berth/server/files"
)

// load reads one document a line, given in flow style without its braces.
func load(t *testing.T, documents ...string) *files.Contents {
	t.Helper()
	contents, err := files.Load(files.Stdin, strings.NewReader("--- {"+strings.Join(documents, "}\n--- {")+"}"))
	if err != nil {
		t.Fatal(err)
	}
	return contents
}

func byName[T kinds.Object](contents *files.Contents) map[string]T {
	found := map[string]T{}
	for _, obj := range contents.Objects {
		if typed, ok := obj.(T); ok {
			found[obj.GetName()] = typed
		}
	}
	return found
}

const (
	aPod      = "apiVersion: v1, kind: Pod, "
	aNode     = "apiVersion: v1, kind: Node, "
	aClaim    = "apiVersion: v1, kind: PersistentVolumeClaim, "
	aClass    = "apiVersion: storage.k8s.io/v1, kind: StorageClass, "
	aPriority = "apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, "
)

var broken = []struct{ name, text, want string }{
	{"a tab", twoNodes + "\tlabels: {}\n", "<stdin>:10: invalid YAML"},
	{"a fault within an item", list(item("", node("a")), item("", node("b")+"spec: a: b\n")), "<stdin>:11: invalid YAML"},
	{"a fault after the items", list(item("", node("a"))) + "a: b: c\n", "<stdin>:10: invalid YAML"},
	{"a misindented item", list(item("  ", node("a")), item("", node("b"))), "invalid YAML"},
	{"a misindented field", list(item("", node("a")), " spec: {}\n"), "invalid YAML"},
	{"objects run together", node("a") + node("b"), `<stdin>:5: invalid YAML: key "apiVersion" already set in map; put "---" between objects`},
	{"lists run together", list(item("", node("a"))) + list(item("", node("b"))), `put "---" between objects`},
	{"flow objects run together", "{apiVersion: v1, kind: Node, metadata: {name: a}}\n{apiVersion: v1}", "invalid YAML"},
	{"text after an indented object", "  apiVersion: v1\n  kind: Node\n  metadata: {name: a}\nspec: {}\n", "invalid YAML"},
	{"a missing comma", jsonNode("a") + "\n{\n\"items\": [\n" + jsonNode("b") + "\n" + jsonNode("c") + "]}", "<stdin>:5: invalid JSON"},
	{"JSON cut short", "{\"items\": [\n" + jsonNode("a") + ",\n{\"kind\"", "<stdin>:3: invalid JSON"},
	{"text after JSON", jsonNode("a") + "\nerror: timed out", "<stdin>:2: invalid JSON"},
	{"commas between JSON objects", jsonNode("a") + ",\n" + jsonNode("b"), "<stdin>:1: invalid JSON"},
	{"a table", "NAME   STATUS\nn1     Ready\n", "<stdin>:1: not a Kubernetes object"},
	{"chart values", "replicas: 3\n", "<stdin>:1: not a Kubernetes object"},
	{"a List without items", "apiVersion: v1\nkind: List\nitem: []\n", "a List must have items"},
	{"items without dashes", "apiVersion: v1\nkind: List\nitems:\n  kind: Node\n", "items must be a list"},
	{"nested lists", strings.Repeat("[", 20) + strings.Repeat("]", 20), "nested more than 16"},
	{"no kind", "apiVersion: v1\nmetadata: {name: a}\n", `<stdin>:1: "a": kind: Required value`},
	{"no name", "apiVersion: v1\nkind: Node\nmetadata: {title: a}\n", `Node: metadata.name: Required value (unknown fields: ["metadata.title"])`},
	{"a bad value", list(item("", node("a")), item("", node("b")+"status: {capacity: {memory: 4GB}}\n")),
		`<stdin>:7 (items[1]): Node "b": status.capacity[memory]: Invalid value: "4GB"`},
	{"an invalid value", node("a") + "spec: {taints: [{key: k, effect: Never}]}\n", `Node "a": spec.taints[0].effect: Unsupported value`},
	{"nothing", "# only a comment\n", "<stdin>:1: is empty"},
	{"a list cut short", "apiVersion: v1\nitems:\n" + item("", node("a")), "<stdin>:1: the list has no \"kind: List\""},
	{"a dumped object that no cluster holds", node("a") + "  resourceVersion: '1'\nspec: {taints: [{key: k}]}\n", "spec.taints[0].effect"},
	{"a written object past the limits", node("a") + "status: {capacity: {memory: 10E}}\n", "must be at most"},
	{"aliases that multiply", aliasBomb(), "excessive aliasing"},
}

func aliasBomb() string {
	text := "a0: &a0 [x]\n"
	for i := range 12 {
		text += fmt.Sprintf("a%d: &a%d [%s]\n", i+1, i+1, strings.Repeat(fmt.Sprintf("*a%d,", i), 9))
	}
	return text
}

func TestBrokenFilesAreRefusedWithTheirPlace(t *testing.T) {
	for _, c := range broken {
		t.Run(c.name, func(t *testing.T) {
			contents, err := files.Load(files.Stdin, strings.NewReader(c.text))
			if contents != nil || err == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %v, %v\nwant an error with %q", contents, err, c.want)
			}
		})
	}
}

func TestSkippedKindsAndWarningsAreCounted(t *testing.T) {
	contents := load(t,
		aPod+"metadata: {name: a}, spec: {containers: [{novel: 1}]}",
		aPod+"metadata: {name: b}, spec: {containers: [{}, {novel: 1}]}",
		aNode+"metadata: {name: c, labels: {zone: east, zone: west}}",
		"apiVersion: v1, kind: Secret, metadata: {name: d}, novel: 1",
		"apiVersion: v1, kind: Secret, metadata: {name: e}",
		"apiVersion: serving.knative.dev/v1, kind: Service, metadata: {name: f}",
	)
	if diff := cmp.Diff(map[string]int{"Secret": 2, "Service.serving.knative.dev": 1}, contents.Skipped); diff != "" {
		t.Error(diff)
	}
	if diff := cmp.Diff([]string{
		`unknown field "spec.containers[].novel" in Pod is ignored: <stdin>:1 and 1 more`,
		`key "zone" is given twice in Node; the last value counts: <stdin>:3`,
	}, contents.Warnings); diff != "" {
		t.Error(diff)
	}
	if zone := byName[*corev1.Node](contents)["c"].Labels["zone"]; zone != "west" {
		t.Errorf("zone is %q", zone)
	}
}

func TestDoubtsAboutHandWrittenObjects(t *testing.T) {
	contents := load(t,
		aNode+"metadata: {name: n1.}",
		aPod+"metadata: {name: dumped, uid: u, resourceVersion: '1'}, spec: {runtimeClassName: kata}",
		aPod+"metadata: {name: written}, spec: {runtimeClassName: kata}",
		"apiVersion: v1, kind: LimitRange, metadata: {name: usual}",
		"apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: kata}",
	)
	if diff := cmp.Diff([]string{
		`a Node has a name that Kubernetes would refuse: "n1." at <stdin>:1`,
		"the default requests of a LimitRange are not applied to pods written by hand: <stdin>:3",
		"the overhead and scheduling of a RuntimeClass are not applied to pods written by hand: <stdin>:3",
	}, contents.Warnings); diff != "" {
		t.Error(diff)
	}
}

func TestDuplicates(t *testing.T) {
	contents := load(t,
		aNode+"metadata: {name: same}",
		aNode+"metadata: {name: same}",
		aNode+"metadata: {name: edited}",
		aNode+"metadata: {name: edited}, spec: {unschedulable: true}",
		aNode+"metadata: {name: dumped, resourceVersion: '10'}, spec: {unschedulable: true}",
		aNode+"metadata: {name: dumped, resourceVersion: '9'}",
	)
	nodes := byName[*corev1.Node](contents)
	if len(contents.Objects) != 3 || !nodes["edited"].Spec.Unschedulable || !nodes["dumped"].Spec.Unschedulable {
		t.Errorf("kept %v", contents.Objects)
	}
	want := []string{`a Node is defined twice, differently: "edited" at <stdin>:4, which replaces the one at <stdin>:3 and 1 more`}
	if diff := cmp.Diff(want, contents.Warnings); diff != "" {
		t.Error(diff)
	}
}

func TestPodsGetNamesAndStableUIDs(t *testing.T) {
	documents := []string{
		aClaim + "metadata: {name: a-scratch, ownerReferences: [{kind: Pod, name: a, controller: true}]}",
		aPod + "metadata: {name: a}",
		aPod + "metadata: {name: b, uid: mine}",
		aPod + "metadata: {generateName: job-}",
		aPod + "metadata: {generateName: job-}",
	}
	contents := load(t, documents...)
	if diff := cmp.Diff(contents, load(t, documents...)); diff != "" {
		t.Errorf("a second load differs:\n%s", diff)
	}
	pods, uids := byName[*corev1.Pod](contents), sets.New[string]()
	for _, pod := range pods {
		uids.Insert(string(pod.UID))
	}
	if uids.Len() != 4 || uids.Has("") || !uids.Has("mine") {
		t.Errorf("UIDs are %q", sets.List(uids))
	}
	if owner := byName[*corev1.PersistentVolumeClaim](contents)["a-scratch"].OwnerReferences[0]; owner.UID != pods["a"].UID {
		t.Errorf("the claim's owner is %q, the pod %q", owner.UID, pods["a"].UID)
	}
}

func TestPriorityClassesAreResolved(t *testing.T) {
	contents := load(t,
		aPod+"metadata: {name: named}, spec: {priorityClassName: polite}",
		aPod+"metadata: {name: plain}",
		aPod+"metadata: {name: system}, spec: {priorityClassName: system-node-critical}",
		aPod+"metadata: {name: resolved}, spec: {priorityClassName: deleted, priority: 3}",
		aPod+"metadata: {name: lost}, spec: {priorityClassName: missing}",
		aPriority+"metadata: {name: polite}, value: 100, preemptionPolicy: Never",
		aPriority+"metadata: {name: usual}, value: 10, globalDefault: true",
	)
	got := map[string]string{}
	for name, pod := range byName[*corev1.Pod](contents) {
		got[name] = fmt.Sprint(ptr.Deref(pod.Spec.Priority, 0), ptr.Deref(pod.Spec.PreemptionPolicy, ""))
	}
	if diff := cmp.Diff(map[string]string{"named": "100Never", "plain": "10PreemptLowerPriority", "system": "2000001000", "resolved": "3", "lost": "0"}, got); diff != "" {
		t.Error(diff)
	}
	if diff := cmp.Diff([]string{`PriorityClass "missing" is not in the files, so its pods have priority 0: <stdin>:5`}, contents.Warnings); diff != "" {
		t.Error(diff)
	}
}

func TestClaimsAreCompleted(t *testing.T) {
	const isDefault = "annotations: {storageclass.kubernetes.io/is-default-class: 'true'}"
	claims := byName[*corev1.PersistentVolumeClaim](load(t,
		aClass+"metadata: {name: old, creationTimestamp: '2020-01-01T00:00:00Z', "+isDefault+"}",
		aClass+"metadata: {name: recent, creationTimestamp: '2024-01-01T00:00:00Z', "+isDefault+"}",
		aClass+"metadata: {name: special, creationTimestamp: '2025-01-01T00:00:00Z'}",
		aClaim+"metadata: {name: plain}",
		aClaim+"metadata: {name: none}, spec: {storageClassName: ''}",
		aClaim+"metadata: {name: annotated, annotations: {volume.beta.kubernetes.io/storage-class: special}}",
		aClaim+"metadata: {name: dumped, uid: u}",
		aClaim+"metadata: {name: bound}, spec: {volumeName: v}, status: {phase: Bound}",
	))
	got := map[string]string{}
	for name, claim := range claims {
		got[name] = ptr.Deref(claim.Spec.StorageClassName, "unset") + " " + claim.Annotations["pv.kubernetes.io/bind-completed"]
	}
	if diff := cmp.Diff(map[string]string{"plain": "recent ", "none": " ", "annotated": "unset ", "dumped": "unset ", "bound": "unset yes"}, got); diff != "" {
		t.Error(diff)
	}
}

func TestNamespacesAreImplied(t *testing.T) {
	got := map[string]map[string]string{}
	for name, namespace := range byName[*corev1.Namespace](load(t,
		aPod+"metadata: {name: a}",
		aPod+"metadata: {name: a, namespace: team}",
		"apiVersion: v1, kind: Namespace, metadata: {name: team, labels: {tier: gold}}",
	)) {
		got[name] = namespace.Labels
	}
	if diff := cmp.Diff(map[string]map[string]string{
		"default": {corev1.LabelMetadataName: "default"},
		"team":    {corev1.LabelMetadataName: "team", "tier": "gold"},
	}, got); diff != "" {
		t.Error(diff)
	}
}

// FuzzLoad checks that a load gives either a fault with its place, or valid and
// distinct objects.
func FuzzLoad(f *testing.F) {
	for _, c := range readable {
		f.Add(c.text)
	}
	for _, c := range broken {
		f.Add(c.text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		contents, err := files.Load(files.Stdin, strings.NewReader(text))
		if err != nil {
			if fault, ok := errors.AsType[*files.Error](err); !ok || fault.Place.Line < 1 || contents != nil {
				t.Fatalf("got %v, %v; want only an error with a place", contents, err)
			}
			return
		}
		seen := sets.New[string]()
		for _, obj := range contents.Objects {
			id := fmt.Sprintf("%T %q %q", obj, obj.GetNamespace(), obj.GetName())
			faults := manifest.Validate(obj)
			if obj.GetResourceVersion() != "" {
				faults = nil // it may be past the limits
			}
			if len(faults) > 0 || seen.Has(id) || obj.GetName() == "" {
				t.Errorf("%s is invalid, nameless or repeated: %v", id, faults)
			}
			seen.Insert(id)
		}
	})
}

func BenchmarkLoad(b *testing.B) {
	items := make([]string, 5000)
	for i := range items {
		items[i] = item("", fmt.Sprintf(`apiVersion: v1
kind: Pod
metadata:
  labels:
    app: web
  name: web-%d
  namespace: shop
spec:
  containers:
  - image: example.com/web:1
    name: web
    resources:
      requests:
        cpu: 100m
        memory: 128Mi
  nodeName: node-%d
status:
  phase: Running
`, i, i/30))
	}
	asYAML := list(items...)
	asJSON, err := yaml.YAMLToJSON([]byte(asYAML))
	if err != nil {
		b.Fatal(err)
	}
	for format, text := range map[string]string{"yaml": asYAML, "json": string(asJSON)} {
		b.Run(format, func(b *testing.B) {
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				if _, err := files.Load(files.Stdin, strings.NewReader(text)); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
