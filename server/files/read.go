package files

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/berth-sched/berth/engine/manifest"
	"github.com/berth-sched/berth/internal/yamltext"
)

// Stdin is the path that stands for standard input.
const Stdin = "-"

// Read returns every object in a file, a folder or Stdin, of whatever kind, in
// the order written and with lists unpacked. It neither decodes nor defaults them.
// Unlike Load it refuses whatever is not an object.
func Read(path string, stdin io.Reader) ([]Document, error) {
	found, err := inputsAt(path)
	if err != nil {
		return nil, err
	}
	aliases := &yamltext.AliasBudget{}
	values, err := inParallel(found.manifests, func(path string) ([]value, error) {
		text, err := readText(path, stdin)
		if err != nil {
			return nil, err
		}
		return parseText(displayName(path), text, aliases)
	})
	if err != nil {
		return nil, err
	}
	var u unpacker
	if err := u.unpack(slices.Concat(values...)); err != nil {
		return nil, err
	}
	return u.documents, nil
}

func displayName(path string) string {
	if path == Stdin {
		return "<stdin>"
	}
	return manifest.Printable(path)
}

// readText returns a file or Stdin in UTF-8, with plain line ends.
func readText(path string, stdin io.Reader) (data []byte, err error) {
	if path == Stdin {
		data, err = io.ReadAll(stdin)
		if err != nil {
			return nil, fmt.Errorf("reading standard input: %w", err)
		}
	} else {
		data, err = os.ReadFile(filepath.Clean(path))
		if err != nil {
			return nil, err
		}
	}
	if err := checkUnpacked(data); err != nil {
		return nil, &Error{Place{File: displayName(path), Line: 1}, err}
	}
	if !utf8.Valid(data) || bytes.HasPrefix(data, []byte("\ufeff")) {
		data, _, err = transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), data)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", displayName(path), err)
		}
	}
	return plainLineEnds(data), nil
}

func parseText(name string, text []byte, aliases *yamltext.AliasBudget) ([]value, error) {
	file, err := withoutLogs(passage{text: text, place: Place{File: name, Line: 1}})
	if err != nil {
		return nil, err
	}
	values, err := inParallel(splitDocuments(file), yamlParser{aliases}.parseDocument)
	return slices.Concat(values...), err
}

var jsonOpening = regexp.MustCompile(`^[\s\[]*\{\s*"`)

// maxByHand is the size up to which what fails to parse is tried in another way. What is
// larger was not written by hand.
const maxByHand = 1 << 20

// parseDocument reads YAML, or any number of JSON values.
func (y yamlParser) parseDocument(p passage) ([]value, error) {
	if !jsonOpening.Match(p.text) {
		v, err := y.parse(p)
		return []value{v}, err
	}
	values, err := parseJSON(p)
	if err != nil && len(p.text) <= maxByHand {
		// YAML in flow style begins the same way.
		v, yamlErr := y.parse(p)
		if yamlErr == nil || errors.Is(yamlErr, yamltext.ErrExcessiveAliasing) {
			return []value{v}, yamlErr
		}
	}
	return values, err
}
