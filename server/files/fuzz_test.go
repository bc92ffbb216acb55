package files

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"

	"github.com/berth-sched/berth/internal/yamltext"
)

const (
	nodeInYAML = "apiVersion: v1\nkind: Node\nmetadata:\n  name: n1\n"
	podInJSON  = `{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "p"}, "spec": {"nodeName": "n1"}}`
)

func addSamples(f *testing.F) {
	for _, text := range []string{
		"# a cluster\n---\n" + nodeInYAML + "--- # a pod\n" + podInJSON + "\n---\n",
		podInJSON + "\n" + podInJSON,
		`{"kind": "List", "items": [` + "\n" + podInJSON + ",\n null]}",
		"apiVersion: v1\nitems:\n- metadata: {name: a, annotations: {note: \"x\n    y\"}}\n- metadata:\n    name: b\nkind: NodeList\n",
		nodeInYAML + "  annotations:\n    note: |+\n      ---\n\n",
		"[1, \"two\", {\"three\": true}]",
	} {
		f.Add(text)
	}
}

// FuzzParseJSON checks the values in a stream, and the lines that they begin on, against encoding/json.
func FuzzParseJSON(f *testing.F) {
	addSamples(f)
	f.Fuzz(func(t *testing.T, text string) {
		values, err := parseJSON(passage{text: []byte(text), place: Place{Line: 1}})
		if err != nil && strings.Contains(err.Error(), "nested more than") {
			return
		}
		decoder := json.NewDecoder(strings.NewReader(text))
		for i := 0; ; i++ {
			var want json.RawMessage
			if wantErr := decoder.Decode(&want); wantErr != nil {
				if atEnd := errors.Is(wantErr, io.EOF); atEnd != (err == nil) || atEnd && i != len(values) {
					t.Errorf("got %d values and %v, want %d and %v", len(values), err, i, wantErr)
				}
				return
			}
			line := 1 + strings.Count(text[:int(decoder.InputOffset())-len(want)], "\n")
			if err == nil && (i >= len(values) || !bytes.Equal(values[i].JSON, want) || values[i].Place.Line != line) {
				t.Fatalf("value %d should be %s on line %d, in %+v", i, want, line, values)
			}
		}
	})
}

// FuzzSplitDocuments checks the objects of a file against the decoder that kubectl uses, wherever both accept it.
func FuzzSplitDocuments(f *testing.F) {
	addSamples(f)
	f.Fuzz(func(t *testing.T, text string) {
		// kubectl ends the last line for us, and ignores all that follows "...".
		text = string(plainLineEnds([]byte(text + "\n")))
		values, err := parseText("file", []byte(text), &yamltext.AliasBudget{})
		if err != nil || !utf8.ValidString(text) || strings.Contains("\n"+text, "\n...") {
			return
		}
		var got, want []map[string]any
		for _, v := range values {
			var object map[string]any
			if json.Unmarshal(v.JSON, &object) == nil && object != nil && !v.hasItems {
				got = append(got, object)
			}
		}
		decoder := utilyaml.NewYAMLOrJSONDecoder(strings.NewReader(text), 4096)
		for !errors.Is(err, io.EOF) {
			var object map[string]any
			err = decoder.Decode(&object)
			if err != nil && !errors.Is(err, io.EOF) {
				return
			}
			if _, isList := object["items"]; object != nil && !isList { // FuzzSplitItems covers lists
				want = append(want, object)
			}
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("(-kubectl +Berth):\n%s", diff)
		}
	})
}

// summary has each document's place and content, or only the word "refused".
func summary(text string) (lines []string) {
	documents, err := Read(Stdin, strings.NewReader(text))
	if err != nil {
		return []string{"refused"}
	}
	for _, d := range documents {
		lines = append(lines, d.Place.String()+" "+string(d.JSON))
	}
	return lines
}

// FuzzSavedForms checks that line ends, a byte order mark and UTF-16 change nothing.
func FuzzSavedForms(f *testing.F) {
	addSamples(f)
	f.Fuzz(func(t *testing.T, text string) {
		if !utf8.ValidString(text) || strings.ContainsAny(text, "\r\ufeff") || checkUnpacked([]byte(text)) != nil {
			return
		}
		withCRLF := strings.ReplaceAll(text, "\n", "\r\n")
		inUTF16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(withCRLF)
		if err != nil {
			t.Fatal(err)
		}
		want := summary(text)
		for form, saved := range map[string]string{"CRLF": withCRLF, "BOM": "\ufeff" + text, "UTF-16": inUTF16} {
			if diff := cmp.Diff(want, summary(saved)); diff != "" {
				t.Errorf("(-plain +%s):\n%s", form, diff)
			}
		}
	})
}

// FuzzLogsInADump checks that whatever a container has logged, a printed dump reads as if those lines were empty.
func FuzzLogsInADump(f *testing.F) {
	f.Add("started\n")
	f.Add("---\n" + nodeInYAML + podInJSON)
	f.Add("10%\r20%\r" + logStart + "d of pod a/c ====\n" + logEnd + "d of pod a/c ====\n\xff")
	const container = "c of pod a/b ===="
	f.Fuzz(func(t *testing.T, log string) {
		if strings.Contains(log, logEnd+container) {
			return
		}
		printed := logStart + container + "\n" + log + logEnd + container + "\n"
		empty := strings.Repeat("\n", countLines(plainLineEnds([]byte(printed))))
		dump := podInJSON + printed + podInJSON
		if diff := cmp.Diff(summary(podInJSON+empty+podInJSON), summary(dump)); diff != "" && checkUnpacked([]byte(dump)) == nil {
			t.Errorf("(-without +with):\n%s", diff)
		}
	})
}

// FuzzBundle checks that a file in a folder gives the objects that it gives alone, or is said to be skipped.
// The folder is loaded as the command line loads it, with compact pods.
func FuzzBundle(f *testing.F) {
	addSamples(f)
	folder := f.TempDir()
	f.Fuzz(func(t *testing.T, text string) {
		other := `{"apiVersion": "v1", "kind": "Node", "metadata": {"name": "of-another-file"}}`
		for name, content := range map[string]string{"a.yaml": text, "b.json": other} {
			if err := os.WriteFile(filepath.Join(folder, name), []byte(content), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		alone, aloneErr := Load(Stdin, strings.NewReader(text))
		together, err := LoadCompact(folder, nil)
		if err != nil {
			if aloneErr == nil || !strings.Contains(err.Error(), "a.yaml:") {
				t.Errorf("the folder gives %v, and the file %v", err, aloneErr)
			}
			return
		}
		count := len(together.Objects) + len(together.BoundPods) - 1
		isSkipped := slices.ContainsFunc(together.Warnings, func(warning string) bool {
			return strings.Contains(warning, "skipped 1 file")
		})
		if isSkipped != (aloneErr != nil) || isSkipped && count > 0 || !isSkipped && count != len(alone.Objects) {
			t.Errorf("the folder gives %d more objects and %q, and the file %+v and %v", count, together.Warnings, alone, aloneErr)
		}
	})
}
