package files_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/berth-sched/berth/engine"
	"github.com/berth-sched/berth/internal/kinds"
	"github.com/berth-sched/berth/server/files"
)

func typedList(kind string, names ...string) string {
	var items []string
	for _, name := range names {
		items = append(items, `{"metadata": {"name": "`+name+`"}}`)
	}
	return `{"kind": "` + kind + `List", "apiVersion": "v1", "items": [` + strings.Join(items, ", ") + "]}\n"
}

func names(contents *files.Contents) string {
	var found []string
	for _, object := range contents.Objects {
		if kind, _ := kinds.Of(object); kind != kinds.Namespace {
			found = append(found, object.GetName())
		}
	}
	slices.Sort(found)
	return strings.Join(found, " ")
}

func loadFolder(t *testing.T, contents map[string]string) (*files.Contents, error) {
	t.Helper()
	root := t.TempDir()
	write(t, root, contents)
	return files.Load(root, nil)
}

func TestAPrintedDumpLosesItsLogs(t *testing.T) {
	log := func(text string) string {
		return "==== START logs for container c of pod default/p ====\n" + text + "==== END logs for container c of pod default/p ====\n"
	}
	logs := log("ready\n---\n"+jsonNode("logged")+"\n") + log("") + log("no newline \xff")
	asYAML := func(kind, name string) string {
		return "apiVersion: v1\nitems:\n- metadata:\n    name: " + name + "\nkind: " + kind + "List\n"
	}
	asJSON := typedList("Node", "n1") + typedList("Pod", "p") + logs + typedList("Pod", "q")
	for format, text := range map[string]string{
		"JSON": asJSON,
		"CRLF": strings.ReplaceAll(asJSON, "\n", "\r\n"),
		"YAML": asYAML("Node", "n1") + "---\n" + asYAML("Pod", "p") + logs + "---\n" + asYAML("Pod", "q"),
	} {
		contents, err := files.Load(files.Stdin, strings.NewReader(text))
		if err != nil || names(contents) != "n1 p q" {
			t.Fatalf("%s: got %+v, %v", format, contents, err)
		}
		if unlisted := contents.Unlisted; !slices.Contains(unlisted, kinds.PersistentVolumeClaim) || slices.Contains(unlisted, kinds.Node) {
			t.Errorf("%s: got the unlisted kinds %v", format, unlisted)
		}
	}
	for want, text := range map[string]string{
		"<stdin>:3: this log has no end": strings.Split(asJSON, "ready")[0],
		"<stdin>:13: invalid JSON":       asJSON + "error: timed out\n",
	} {
		if _, err := files.Load(files.Stdin, strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestFoldersAsToolsGatherThem(t *testing.T) {
	for name, c := range map[string]struct {
		contents map[string]string
		skipped  string
	}{
		"kubectl cluster-info dump": {map[string]string{
			"nodes.json":          typedList("Node", "n1"),
			"default/pods.json":   typedList("Pod", "p"),
			"default/events.json": `{"kind": "EventList", "apiVersion": "v1", "items": [{"involvedObject": {"kind": "Pod"`,
			"default/p/logs.txt":  "ready",
		}, "skipped 2 files"},
		"a support bundle": {map[string]string{
			"cluster-resources/nodes.json":              typedList("Node", "n1"),
			"cluster-resources/pods/default.json":       typedList("Pod", "p"),
			"cluster-resources/resources.json":          `[{"kind": "APIResourceList", "groupVersion": "v1", "resources": [{"kind": "Pod"}]}]`,
			"cluster-resources/groups.json":             `[{"name": "apps", "versions": [{"version": "v1"}]}]`,
			"cluster-resources/pvcs-errors.json":        `["forbidden"]`,
			"cluster-resources/auth-cani/shop.json":     `{"metadata": {}, "spec": {"namespace": "shop"}, "status": {}}`,
			"cluster-info/cluster_version.json":         `{"string": "v1.37.0"}`,
			"analysis.json":                             `[{"involvedObject": {"apiVersion": "v1", "kind": "Pod", "name": "p"}}]`,
			"host-collectors/system/block-devices.json": "",
		}, "skipped 6 files"},
		"must-gather": {map[string]string{
			"image/cluster-scoped-resources/core/nodes/n1.yaml": "---\n" + node("n1"),
			"image/namespaces/default/core/pods.yaml":           "---\napiVersion: v1\nitems:\n- metadata: {name: p}\nkind: PodList\n",
			"image/namespaces/default/pods/p/p.yaml":            "---\napiVersion: v1\nkind: Pod\nmetadata: {name: p}\n",
			"image/namespaces/default/core/services.yaml":       "---\napiVersion: v1\nitems: null\nkind: ServiceList\n",
			"image/monitoring/rules.json":                       `{"status": "success", "data": {}}`,
			"image/etcd_info/members.json":                      "Error: {no: [leader",
			"image/audit_logs/audit.log.gz":                     "\x1f\x8b",
			"timestamp":                                         "2026-01-01",
		}, "skipped 4 files"},
		"one object a line": {map[string]string{
			"all.jsonl":  jsonNode("n1") + "\n" + `{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "p"}}` + "\n",
			"Chart.yaml": "apiVersion: v2\nname: shop\n",
		}, "skipped 1 file that holds"},
	} {
		t.Run(name, func(t *testing.T) {
			contents, err := loadFolder(t, c.contents)
			if err != nil || names(contents) != "n1 p" || len(contents.Warnings) != 1 || !strings.HasPrefix(contents.Warnings[0], c.skipped) {
				t.Errorf("got %+v, %v; want n1, p and %q", contents, err, c.skipped)
			}
		})
	}
}

func TestDamageInAFolderStillFails(t *testing.T) {
	for name, text := range map[string]string{
		"JSON cut short":    typedList("Pod", "p")[:60],
		"a List cut short":  `{"kind": "List", "apiVersion": "v1", "items": [`,
		"YAML cut short":    "apiVersion: v1\nitems:\n- metadata:\n    name: p\n",
		"a bad value":       node("b") + "status: {capacity: {cpu: lots}}\n",
		"no apiVersion":     "kind: Pod\nmetadata: {name: p}\n",
		"a stray in a list": list(item("", node("b")), "- 7\n"),
		"half an object":    node("b") + "---\nspec: {unschedulable: true}\n",
	} {
		_, err := loadFolder(t, map[string]string{"a.yaml": node("a"), "damaged.yaml": text})
		if err == nil || !strings.Contains(err.Error(), "damaged.yaml:") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestAStrayDocumentAmongObjectsIsSkipped(t *testing.T) {
	contents := load(t, aNode+"metadata: {name: n1}", "build: {major: '1'}")
	if diff := cmp.Diff([]string{"skipped what is not a Kubernetes object: <stdin>:2"}, contents.Warnings); diff != "" {
		t.Error(diff)
	}
	if _, err := files.Read(files.Stdin, strings.NewReader(node("a")+"---\nreplicas: 3\n")); err == nil {
		t.Error("manifests to apply may have a stray document")
	}
}

func TestCompressionIsNamed(t *testing.T) {
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	_, _ = writer.Write([]byte(node("a")))
	_ = writer.Close()
	for want, data := range map[string]string{
		"compressed with gzip": packed.String(),
		"compressed with zstd": "\x28\xb5\x2f\xfd\x00",
		"zip archive":          "PK\x03\x04\x00",
		"tar archive":          strings.Repeat("\x00", 257) + "ustar\x0000",
	} {
		if _, err := files.Load(files.Stdin, strings.NewReader(data)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	for want, contents := range map[string]map[string]string{
		"bundle.tar.gz is compressed":        {"bundle.tar.gz": packed.String()},
		"pods.json:1: is compressed with gz": {"a.yaml": node("a"), "pods.json": packed.String()},
	} {
		if _, err := loadFolder(t, contents); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	contents, err := loadFolder(t, map[string]string{"a.yaml": node("a"), "pods.json.gz": packed.String()})
	if err != nil || len(contents.Warnings) != 1 || !strings.Contains(contents.Warnings[0], "a compressed file is skipped") {
		t.Errorf("got %+v, %v", contents, err)
	}
}

// A large file is read in pieces, and its bound pods are kept as records.
func TestALargeFileGivesTheSameCluster(t *testing.T) {
	items := []string{jsonNode("n1")}
	for i := range 300 {
		spec := []string{`"nodeName": "n1"`, `"nodeName": "n1", "priorityClassName": "system-node-critical"`, `"novel": 1`}[i%3]
		items = append(items, fmt.Sprintf(`{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "p%d", "annotations": {"a": %q}},`+
			"\r\n"+`"spec": {%s}}`, i%290, strings.Repeat("x", 4000), spec))
	}
	text := `{"apiVersion": "v1", "items": [` + "\n" + strings.Join(items, ",\n") + `], "kind": "List"}`
	root := t.TempDir()
	write(t, root, map[string]string{"whole.json": text, "cut.json": text[:len(text)-30]})
	path := filepath.Join(root, "whole.json")

	state := func(contents *files.Contents, err error) (map[kinds.Key]string, *files.Contents) {
		if err != nil {
			t.Fatal(err)
		}
		records := slices.Clone(contents.BoundPods)
		for _, object := range contents.Objects {
			records = append(records, engine.NewRecord(object))
		}
		encoded := map[kinds.Key]string{}
		for _, record := range records {
			encoded[record.Key()] += string(kinds.Marshal(record.Object()))
		}
		return encoded, contents
	}
	want, whole := state(files.Load(files.Stdin, strings.NewReader(text)))
	got, compact := state(files.LoadCompact(path, nil))
	warnings := strings.ReplaceAll(strings.Join(compact.Warnings, "\n"), path, "<stdin>")
	if !cmp.Equal(want, got) || len(compact.BoundPods) == 0 || warnings != strings.Join(whole.Warnings, "\n") {
		t.Errorf("got %d records and %q, want the cluster of %q", len(compact.BoundPods), warnings, whole.Warnings)
	}
	if _, err := files.LoadCompact(filepath.Join(root, "cut.json"), nil); err == nil || !strings.Contains(err.Error(), "cut.json:602: invalid JSON") {
		t.Errorf("got %v", err)
	}
}
