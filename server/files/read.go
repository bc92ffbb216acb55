package files

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/berth-sched/berth/engine/manifest"
	"github.com/berth-sched/berth/internal/yamltext"
)

// Stdin is the path that stands for standard input.
const Stdin = "-"

// Read returns every object in a file, a folder or Stdin, of whatever kind, in
// the order written and with lists unpacked. It neither decodes nor defaults them.
func Read(path string, stdin io.Reader) ([]Document, error) {
	values, err := readValues(path, stdin)
	if err != nil {
		return nil, err
	}
	return documentsOf(values)
}

// readValues parses the documents in a file, a folder or Stdin.
func readValues(path string, stdin io.Reader) ([]value, error) {
	aliases := &yamltext.AliasBudget{}
	if path == Stdin {
		data, err := io.ReadAll(stdin)
		if err != nil {
			return nil, fmt.Errorf("reading standard input: %w", err)
		}
		return parseFile(displayName(path), data, aliases)
	}
	paths, err := manifestsAt(path)
	if err != nil {
		return nil, err
	}
	values, err := inParallel(paths, func(path string) ([]value, error) {
		data, err := os.ReadFile(filepath.Clean(path))
		if err != nil {
			return nil, err
		}
		return parseFile(displayName(path), data, aliases)
	})
	return slices.Concat(values...), err
}

func displayName(path string) string {
	if path == Stdin {
		return "<stdin>"
	}
	return manifest.Printable(path)
}

// manifestsAt lists the files that a path stands for.
func manifestsAt(path string) ([]string, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.IsDir() {
		return []string{path}, nil
	}
	paths, err := manifestsUnder(path, map[string]bool{})
	if err == nil && len(paths) == 0 {
		return nil, fmt.Errorf("%s holds no .yaml, .yml or .json files", path)
	}
	return paths, err
}

// manifestsUnder lists a folder's manifests by name, following links but
// visiting nothing twice. Hidden entries are left out: .git, editors' lock
// files, and the ..data folders behind the links in a mounted ConfigMap.
func manifestsUnder(folder string, visited map[string]bool) ([]string, error) {
	first, err := firstVisit(folder, visited)
	if !first {
		return nil, err
	}
	entries, err := os.ReadDir(folder)
	if err != nil {
		return nil, err
	}
	var paths []string
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), ".") {
			continue
		}
		path := filepath.Join(folder, entry.Name())
		if info, err := os.Stat(path); err == nil && info.IsDir() {
			below, err := manifestsUnder(path, visited)
			if err != nil {
				return nil, err
			}
			paths = append(paths, below...)
			continue
		}
		if !slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(path))) {
			continue
		}
		first, err := firstVisit(path, visited)
		if err != nil {
			return nil, err
		}
		if first {
			paths = append(paths, path)
		}
	}
	return paths, nil
}

func firstVisit(path string, visited map[string]bool) (bool, error) {
	target, err := filepath.Abs(path)
	if err == nil {
		target, err = filepath.EvalSymlinks(target)
	}
	if err != nil {
		return false, fmt.Errorf("%s: %w", path, err)
	}
	first := !visited[target]
	visited[target] = true
	return first, nil
}

func parseFile(name string, data []byte, aliases *yamltext.AliasBudget) ([]value, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	file := passage{text: plainLineEnds(text), place: Place{File: name, Line: 1}}
	values, err := inParallel(splitDocuments(file), yamlParser{aliases}.parseDocument)
	return slices.Concat(values...), err
}

var jsonOpening = regexp.MustCompile(`^[\s\[]*\{\s*"`)

// maxLooseJSON is the size up to which broken JSON is tried as YAML. What is
// larger was not written by hand.
const maxLooseJSON = 1 << 20

// parseDocument reads YAML, or any number of JSON values.
func (y yamlParser) parseDocument(p passage) ([]value, error) {
	if !jsonOpening.Match(p.text) {
		v, err := y.parse(p)
		return []value{v}, err
	}
	values, err := parseJSON(p)
	if err != nil && len(p.text) <= maxLooseJSON {
		// YAML in flow style begins the same way.
		v, yamlErr := y.parse(p)
		if yamlErr == nil || errors.Is(yamlErr, yamltext.ErrExcessiveAliasing) {
			return []value{v}, yamlErr
		}
	}
	return values, err
}
