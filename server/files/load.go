// Package files reads a cluster from what kubectl prints and what people write:
// YAML or JSON, in a file, a folder or standard input.
package files

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/berth-sched/berth/engine"
	"github.com/berth-sched/berth/engine/manifest"
	"github.com/berth-sched/berth/internal/kinds"
)

// Contents is a cluster read from files.
type Contents struct {
	// Objects are defaulted, valid and distinct. They are in the order written,
	// followed by the namespaces that were only implied.
	Objects []kinds.Object
	// BoundPods are the pods that LoadCompact has kept out of Objects.
	BoundPods []engine.Record
	// Unlisted are the kinds that a snapshot says it could not list, or that a dump has no list of,
	// unless another file has some.
	Unlisted []kinds.Kind
	// Kubernetes is what a snapshot says of the cluster's version.
	Kubernetes Kubernetes
	// Skipped counts by kind the objects that play no part in scheduling.
	Skipped map[string]int
	// Warnings are single lines, one for each cause however often it arose.
	Warnings []string
}

// Load reads a file, a folder or Stdin. It returns everything or, with the first
// fault and its place, nothing.
//
// Objects written by hand are completed as a cluster would complete them. Of two
// with the same name the later counts, unless its resourceVersion is older.
func Load(path string, stdin io.Reader) (*Contents, error) {
	return load(path, stdin, func([]Document) decoder { return decode })
}

// LoadCompact is Load in far less memory, for a caller that only feeds an engine.
// Most pods that have a node are in BoundPods.
func LoadCompact(path string, stdin io.Reader) (*Contents, error) {
	return load(path, stdin, compactor)
}

// decoder keeps none of the document's JSON.
type decoder func(Document) (entry, error)

func load(path string, stdin io.Reader, decoderFor func([]Document) decoder) (*Contents, error) {
	found, err := readDump(path, stdin)
	defer found.close()
	if err != nil {
		return nil, err
	}
	entries, err := inParallel(found.documents, decoderFor(found.documents).reading)
	if err != nil {
		return nil, err
	}
	c := collection{skipped: map[string]int{}, positions: make(map[identity]int, len(entries)), generated: map[string]int{}}
	c.present = sets.New[kinds.Kind]()
	c.entries = entries[:0] // add appends at most the one that it is given
	found.warn(&c.warnings)
	for _, e := range entries {
		c.add(e)
	}
	contents := &Contents{Objects: c.admit(), Unlisted: c.stillUnlisted(found.listed), Skipped: c.skipped}
	contents.Kubernetes = c.kubernetes
	for _, e := range c.entries {
		if e.record != nil {
			contents.BoundPods = append(contents.BoundPods, *e.record)
		}
	}
	contents.Warnings = c.warnings.lines()
	if len(contents.Objects) == 0 {
		contents.Warnings = append(contents.Warnings, "found no objects that scheduling reads")
	}
	return contents, nil
}

var buffers = sync.Pool{New: func() any { return new([]byte) }}

// reading first reads a document that is still in its file.
func (decode decoder) reading(d Document) (e entry, err error) {
	if d.JSON == nil {
		buffer := buffers.Get().(*[]byte)
		defer buffers.Put(buffer)
		*buffer, err = d.extent.read(*buffer)
		if err != nil {
			return e, &Error{d.Place, err}
		}
		d.JSON = *buffer
	}
	return decode(d)
}

// entry is a decoded document. At most one of object, unlisted and kubernetes is set.
type entry struct {
	place      Place
	kind       string
	object     kinds.Object
	unlisted   []kinds.Kind
	kubernetes *Kubernetes
	// record is set for a pod of which object has only the identity.
	record        *engine.Record
	unknownFields []string
	repeatedKeys  []string
}

func decode(d Document) (entry, error) {
	e := entry{place: d.Place, kind: manifest.Printable(d.Kind), repeatedKeys: d.RepeatedKeys}
	var err error
	switch {
	case d.TypeMeta == unlistedType:
		e.unlisted, err = unmarshalUnlisted(d.JSON)
	case d.TypeMeta == kubernetesType:
		e.kubernetes, err = unmarshalKubernetes(d.JSON)
	case d.APIVersion == "" && !isRead(d.Kind): // such as the APIResourceList of the core group
	default:
		e.object, e.unknownFields, err = manifest.DecodeDumped(d.TypeMeta, d.JSON)
	}
	switch {
	case errors.Is(err, manifest.ErrUnwatchedKind):
		if _, namesake := kinds.Lookup(kinds.Kind(d.Kind)); namesake {
			e.kind = manifest.Printable(d.GroupVersionKind().GroupKind().String())
		}
	case err != nil:
		return e, &Error{d.Place, describeFault(d, e.unknownFields, err)}
	case e.object != nil:
		e.object.SetManagedFields(nil)
	}
	return e, nil
}

// describeFault names the object, as far as it can be read.
func describeFault(d Document, unknownFields []string, err error) error {
	var named struct {
		Metadata struct {
			Name string `json:"name"`
		} `json:"metadata"`
	}
	subject := manifest.Printable(d.Kind)
	if _, unreadable := manifest.Unmarshal(d.JSON, &named); unreadable == nil && named.Metadata.Name != "" {
		subject = strings.TrimSpace(fmt.Sprintf("%s %q", subject, named.Metadata.Name))
	}
	if len(unknownFields) > 0 {
		err = fmt.Errorf("%w (unknown fields: %q)", err, unknownFields)
	}
	if subject == "" {
		return err
	}
	return fmt.Errorf("%s: %w", subject, err)
}

type identity struct{ kind, namespace, name string }

// collection gathers entries into one cluster.
type collection struct {
	entries    []entry
	positions  map[identity]int
	unlisted   []kinds.Kind
	kubernetes Kubernetes
	// generated counts the names made from each generateName.
	generated map[string]int
	skipped   map[string]int
	// present are the kinds among the entries.
	present  sets.Set[kinds.Kind]
	warnings warnings
}

var listIndex = regexp.MustCompile(`\[\d+\]`)

func (c *collection) add(e entry) {
	if e.unlisted != nil {
		c.unlisted = append(c.unlisted, e.unlisted...)
		return
	}
	if e.kubernetes != nil {
		c.setKubernetes(e.place, *e.kubernetes)
		return
	}
	if e.object == nil {
		c.skipped[e.kind]++
		return
	}
	for _, path := range e.unknownFields {
		path = listIndex.ReplaceAllString(path, "[]")
		c.warnings.add(e.place, fmt.Sprintf("unknown field %q in %s is ignored", path, e.kind))
	}
	for _, key := range e.repeatedKeys {
		c.warnings.add(e.place, fmt.Sprintf("key %q is given twice in %s; the last value counts", key, e.kind))
	}

	c.present.Insert(kinds.Kind(e.kind))
	obj := e.object
	if prefix := obj.GetGenerateName(); obj.GetName() == "" {
		c.generated[prefix]++
		obj.SetName(fmt.Sprintf("%s%05d", prefix, c.generated[prefix]))
		manifest.Default(obj) // A namespace has its name as a label.
	}
	// Such a name is usually a typing mistake, and what refers to the object will miss it.
	if !manifest.Stored(obj) && len(validation.IsDNS1123Subdomain(strings.ToLower(obj.GetName()))) > 0 {
		c.warnings.addExample("a "+e.kind+" has a name that Kubernetes would refuse", func() string {
			return fmt.Sprintf("%+q at %s", obj.GetName(), e.place)
		})
	}
	id := identity{e.kind, obj.GetNamespace(), obj.GetName()}
	position, seen := c.positions[id]
	if !seen {
		c.positions[id] = len(c.entries)
		c.entries = append(c.entries, e)
		return
	}
	// Overlapping dumps repeat objects unchanged, which needs no warning.
	kept, dropped := e, c.entries[position]
	if equality.Semantic.DeepEqual(kept.content(), dropped.content()) {
		return
	}
	order, err := resourceversion.CompareResourceVersion(obj.GetResourceVersion(), dropped.object.GetResourceVersion())
	if err == nil && order < 0 {
		kept, dropped = dropped, kept
	}
	c.entries[position] = kept
	c.warnings.addExample("a "+e.kind+" is defined twice, differently", func() string {
		return fmt.Sprintf("%q at %s, which replaces the one at %s", obj.GetName(), kept.place, dropped.place)
	})
}
