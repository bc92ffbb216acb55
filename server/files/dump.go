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
	"strings"

	"github.com/berth-sched/berth/internal/kinds"
	"github.com/berth-sched/berth/internal/yamltext"
)

// dump is the objects in a file, a folder or standard input. Tools that gather a cluster's
// state write much else beside them, which is passed over.
type dump struct {
	path      string
	documents []Document
	// listed are the kinds that have a list of their own, such as PodList, be it empty.
	listed []kinds.Kind
	// strayFiles hold no objects, and strays are the other values among objects.
	strayFiles []string
	strays     []Place
	// archives are the compressed files of a folder, which may hold objects.
	archives []string
	// open are the files that documents are yet to be read from.
	open []*os.File
}

// readDump returns a dump that the caller must close, even with an error.
func readDump(path string, stdin io.Reader) (*dump, error) {
	whole := &dump{path: path}
	found, err := inputsAt(path)
	if err != nil {
		return whole, err
	}
	aliases := &yamltext.AliasBudget{}
	parts := make([]*dump, len(found.manifests))
	for i, path := range found.manifests {
		parts[i] = &dump{path: path}
	}
	_, err = inParallel(parts, func(part *dump) (*dump, error) { return part, part.read(stdin, found.isFolder, aliases) })
	for _, part := range parts {
		whole.documents = append(whole.documents, part.documents...)
		whole.listed = append(whole.listed, part.listed...)
		whole.strayFiles = append(whole.strayFiles, part.strayFiles...)
		whole.strays = append(whole.strays, part.strays...)
		whole.open = append(whole.open, part.open...)
	}
	if err == nil && len(whole.strayFiles) == len(parts) {
		err = fmt.Errorf("%s holds no Kubernetes objects%s", displayName(path), found.compressionHint())
	}
	whole.archives = found.archives
	whole.strayFiles = append(whole.strayFiles, found.others...)
	return whole, err
}

func (d *dump) close() {
	for _, file := range d.open {
		_ = file.Close() // it was only read
	}
}

// read fills an empty dump from one file.
func (d *dump) read(stdin io.Reader, inFolder bool, aliases *yamltext.AliasBudget) error {
	path := d.path
	if d.index() {
		return nil
	}
	text, err := readText(path, stdin)
	if err != nil {
		return err
	}
	values, err := parseText(displayName(path), text, aliases)
	if err == nil && len(values) == 0 {
		// A command that failed leaves such a file. An empty cluster is an empty List.
		err = &Error{Place{File: displayName(path), Line: 1}, errors.New("is empty, or was cut short")}
	}
	if err == nil {
		err = d.sift(values)
	}
	if err != nil && inFolder && !mayHoldObjects(text, err) {
		*d = dump{path: path, strayFiles: []string{displayName(path)}}
		return nil
	}
	return err
}

// index reads a large file of JSON without holding it in memory. It reports false for any
// other file, and on any fault, which reading it whole will describe.
func (d *dump) index() bool {
	path := d.path
	if path == Stdin {
		return false
	}
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() || info.Size() <= maxByHand {
		return false
	}
	file, err := os.Open(filepath.Clean(path))
	if err != nil {
		return false
	}
	d.open = append(d.open, file)
	values, err := indexJSON(io.NewSectionReader(file, 0, info.Size()), Place{File: displayName(path), Line: 1})
	if err == nil && len(values) > 0 && d.sift(values) == nil {
		return true
	}
	d.close()
	*d = dump{path: path}
	return false
}

// errNoObjects is errNotObject about every value of a file.
var errNoObjects = fmt.Errorf("%w", errNotObject)

// sift adds the objects among the values of one file.
func (d *dump) sift(values []value) error {
	var fragment *value
	u := unpacker{
		onStray: func(v *value) {
			d.strays = append(d.strays, v.Place)
			if fragment == nil && (v.hasMetadata || v.hasBody) {
				fragment = v
			}
		},
	}
	if err := u.unpack(values); err != nil {
		return err
	}
	d.documents = u.documents
	d.listed = u.listed
	switch {
	case len(d.documents) == 0 && len(d.listed) == 0 && len(d.strays) > 0:
		return &Error{d.strays[0], errNoObjects}
	case fragment != nil: // such as the half of an object after a stray "---"
		return &Error{fragment.Place, errNotObject}
	}
	return nil
}

var kindField = regexp.MustCompile(`\bkind"?\s*:\s*["']?(\w+)`)

// mayHoldObjects reports whether a file that failed with err could have had an object that decisions read.
func mayHoldObjects(text []byte, err error) bool {
	if errors.Is(err, yamltext.ErrExcessiveAliasing) || errors.Is(err, errCutShort) && bytes.Contains(text, []byte("metadata:")) {
		return true
	}
	if errors.Is(err, errNoObjects) {
		return false // it was read to its end, and at most names some
	}
	for i, match := range kindField.FindAllSubmatch(text, -1) {
		kind, isList := strings.CutSuffix(string(match[1]), "List")
		switch {
		case isRead(kind):
			return true
		case i == 0 && isList:
			return kind == "" // Events name pods, but an EventList has none.
		}
	}
	return false
}

// isRead ignores case, so that a slip is refused and not skipped.
func isRead(kind string) bool {
	return slices.ContainsFunc(kinds.All, func(info kinds.Info) bool { return strings.EqualFold(kind, string(info.Kind)) })
}

// warn says what was passed over.
func (d *dump) warn(w *warnings) {
	for _, name := range d.archives {
		w.addExample("a compressed file is skipped; unpack it if it holds objects", func() string { return name })
	}
	if count := len(d.strayFiles); count == 1 {
		w.addExample("skipped 1 file that holds no Kubernetes objects", func() string { return d.strayFiles[0] })
	} else if count > 1 {
		text := fmt.Sprintf("skipped %d files that hold no Kubernetes objects", count)
		w.addExample(text, func() string { return d.strayFiles[0] + ", among others" })
	}
	for _, place := range d.strays {
		w.add(place, "skipped what is not a Kubernetes object")
	}
}
