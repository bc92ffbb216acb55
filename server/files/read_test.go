package files_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/berth-sched/berth/server/files"
)

func node(name string) string {
	return "apiVersion: v1\nkind: Node\nmetadata:\n  name: " + name + "\n"
}

func jsonNode(name string) string {
	return `{"apiVersion": "v1", "kind": "Node", "metadata": {"name": "` + name + `"}}`
}

// item is text as an item of a YAML list, with its dash after indent.
func item(indent, text string) string {
	return indent + "- " + strings.ReplaceAll(strings.TrimSuffix(text, "\n"), "\n", "\n  "+indent) + "\n"
}

func list(items ...string) string {
	return "apiVersion: v1\nitems:\n" + strings.Join(items, "") + "kind: List\nmetadata:\n  resourceVersion: \"\"\n"
}

func utf16(order unicode.Endianness, text string) string {
	encoded, _ := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(text)
	return encoded
}

// outline lists documents as "apiVersion Kind name line item".
func outline(t *testing.T, documents []files.Document) string {
	t.Helper()
	var lines []string
	for _, d := range documents {
		var object metav1.PartialObjectMetadata
		if err := yaml.Unmarshal(d.JSON, &object); err != nil {
			t.Fatal(err)
		}
		lines = append(lines, strings.TrimSpace(fmt.Sprintf("%s %s %s %d %s", d.APIVersion, d.Kind, object.Name, d.Place.Line, d.Place.Item)))
	}
	return strings.Join(lines, "; ")
}

var twoNodes = node("a") + "---\n" + node("b")

var readable = []struct{ name, text, want string }{
	{"nothing", "", ""},
	{"documents", twoNodes, "v1 Node a 1; v1 Node b 6"},
	{"empty documents and comments", "%YAML 1.1\n---\n# one\n--- # two\n\n" + node("a") + "...\n---\nnull\n---\n", "v1 Node a 6"},
	{"content after a marker", "--- " + jsonNode("a") + "\n--- {apiVersion: v1, kind: Node, metadata: {name: b}}", "v1 Node a 1; v1 Node b 2"},
	{"a marker within text", node("a") + "note: |\n  ---\n  items:\n  - x\n", "v1 Node a 1"},
	{"indented", "  apiVersion: v1\n  kind: Node\n  metadata: {name: a}\n", "v1 Node a 1"},
	{"CRLF", strings.ReplaceAll(twoNodes, "\n", "\r\n"), "v1 Node a 1; v1 Node b 6"},
	{"CR", strings.ReplaceAll(twoNodes, "\n", "\r"), "v1 Node a 1; v1 Node b 6"},
	{"byte order mark", "\ufeff" + jsonNode("a"), "v1 Node a 1"},
	{"UTF-16LE", utf16(unicode.LittleEndian, twoNodes), "v1 Node a 1; v1 Node b 6"},
	{"UTF-16BE", utf16(unicode.BigEndian, jsonNode("a")), "v1 Node a 1"},
	{"kubectl's YAML list", list(item("", node("a")), "# b\n\n", item("", node("b"))), "v1 Node a 3 items[0]; v1 Node b 9 items[1]"},
	{"an indented list", list(item("  ", node("a")), item("  ", node("b"))), "v1 Node a 3 items[0]; v1 Node b 7 items[1]"},
	{"dashes and comments within an item", list(item("", node("a")+"note: |\n  - x\n  # y\nlist:\n- z\n"), item("", node("b"))), "v1 Node a 3 items[0]; v1 Node b 12 items[1]"},
	{"empty lists", "apiVersion: v1\nitems: []\nkind: List\n---\n" + list() + "---\n" + `{"kind": "PodList", "items": null}`, ""},
	{"anchors across items", list("- &first {apiVersion: v1, kind: Node, metadata: {name: a}}\n", "- <<: *first\n  metadata: {name: b}\n"), "v1 Node a 1 items[0]; v1 Node b 1 items[1]"},
	{"a list in a list", list(item("", list(item("", node("a"))))), "v1 Node a 3 items[0].items[0]"},
	{"a typed YAML list", "items:\n- metadata: {name: a}\nkind: DeploymentList\napiVersion: apps/v1", "apps/v1 Deployment a 2 items[0]"},
	{"a typed JSON list", `{"items": [{"metadata": {"name": "a"}}], "kind": "PodList", "apiVersion": "v1"}`, "v1 Pod a 1 items[0]"},
	{"kubectl's JSON list", "{\n\"apiVersion\": \"v1\",\n\"items\": [\n" + jsonNode("a") + ",\n" + jsonNode("b") + "\n],\n\"kind\": \"List\"\n}\n", "v1 Node a 4 items[0]; v1 Node b 5 items[1]"},
	{"a JSON stream", jsonNode("a") + jsonNode("b") + "\n\n" + jsonNode("c"), "v1 Node a 1; v1 Node b 1; v1 Node c 3"},
	{"a JSON array", "[\n" + jsonNode("a") + "]", "v1 Node a 2 items[0]"},
	{"a YAML sequence", item("", node("a")), "v1 Node a 1 items[0]"},
	{"JSON with comments", "# before\n" + jsonNode("a") + "\n# after\n", "v1 Node a 2"},
	{"items that are no list", "apiVersion: example.com/v1\nkind: Basket\nmetadata: {name: a}\nitems:\n- 1\n- 2\n", "example.com/v1 Basket a 1"},
	{"a kind that only sounds like a list", "apiVersion: example.com/v1\nkind: AllowList\nmetadata: {name: a}\n", "example.com/v1 AllowList a 1"},
}

func TestRead(t *testing.T) {
	for _, c := range readable {
		t.Run(c.name, func(t *testing.T) {
			documents, err := files.Read(files.Stdin, strings.NewReader(c.text))
			if err != nil {
				t.Fatal(err)
			}
			if got := outline(t, documents); got != c.want {
				t.Errorf("got  %s\nwant %s", got, c.want)
			}
		})
	}
}

func write(t *testing.T, root string, contents map[string]string) {
	t.Helper()
	for name, text := range contents {
		path := filepath.Join(root, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o750); err != nil {
			t.Fatal(err)
		}
		var err error
		if target, link := strings.CutPrefix(text, "-> "); link {
			err = os.Symlink(target, path)
		} else {
			err = os.WriteFile(path, []byte(text), 0o600)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
}

func TestReadFolder(t *testing.T) {
	for name, c := range map[string]struct {
		contents map[string]string
		want     []string
	}{
		"nested": {
			map[string]string{"b.yml": node("b"), "a/c.JSON": jsonNode("c"), "README.md": "# no", ".git/d.yaml": ":", ".#b.yml": "-> gone"},
			[]string{"a/c.JSON", "b.yml"},
		},
		"mounted ConfigMap": {
			map[string]string{
				"..2026_01_01/a.yaml": node("a"), "..2026_01_01/more/b.yaml": node("b"),
				"..data": "-> ..2026_01_01", "a.yaml": "-> ..data/a.yaml", "more": "-> ..data/more",
			},
			[]string{"a.yaml", "more/b.yaml"},
		},
		"links that repeat and loop": {
			map[string]string{"a.yaml": node("a"), "b.yaml": "-> a.yaml", "loop": "-> ."},
			[]string{"a.yaml"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			root := t.TempDir()
			write(t, root, c.contents)
			documents, err := files.Read(root, nil)
			if err != nil {
				t.Fatal(err)
			}
			var got []string
			for _, d := range documents {
				got = append(got, filepath.ToSlash(strings.TrimPrefix(d.Place.File, root)[1:]))
			}
			if diff := cmp.Diff(c.want, got); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestFolderFaultsNameTheFile(t *testing.T) {
	for want, contents := range map[string]map[string]string{
		"holds no .yaml":   {"notes.txt": "hello"},
		"dangling.yaml":    {"a.yaml": node("a"), "dangling.yaml": "-> gone"},
		"b.yaml:2: invali": {"a.yaml": node("a"), "b.yaml": "kind: Node\n\tx: 1\n", "c.yaml": ": ["},
	} {
		root := t.TempDir()
		write(t, root, contents)
		if got, err := files.Load(root, nil); got != nil || err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, %v; want an error with %q", got, err, want)
		}
	}
}
