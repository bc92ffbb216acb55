package files

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-sched/berth/internal/kinds"
)

// Document is one Kubernetes object from a file, of any kind.
type Document struct {
	// TypeMeta is the object's own, or for an item of a typed list the list's.
	metav1.TypeMeta
	// JSON is the object, converted if the file is YAML.
	JSON  []byte
	Place Place
	// RepeatedKeys are the keys that a YAML mapping gave twice. As with kubectl,
	// the last value counts.
	RepeatedKeys []string

	// extent stands in for JSON while a large file is loaded.
	extent extent
}

// extent is where a value lies in its source.
type extent struct {
	source     io.ReaderAt
	start, end int64
}

// read returns the value in buffer's memory, if that is large enough.
func (e extent) read(buffer []byte) ([]byte, error) {
	size := int(e.end - e.start)
	buffer = slices.Grow(buffer[:0], size)[:size]
	_, err := e.source.ReadAt(buffer, e.start)
	return buffer, err
}

// Place is where an object begins.
type Place struct {
	File string
	Line int
	// Item is the position within a list, such as "items[3]", or empty.
	Item string
}

func (p Place) String() string {
	if p.Item == "" {
		return fmt.Sprintf("%s:%d", p.File, p.Line)
	}
	return fmt.Sprintf("%s:%d (%s)", p.File, p.Line, p.Item)
}

// Error is a fault at a place in a file.
type Error struct {
	Place Place
	Err   error
}

func (e *Error) Error() string { return e.Place.String() + ": " + e.Err.Error() }
func (e *Error) Unwrap() error { return e.Err }

// value is a parsed value that may turn out to be an object, a list or neither.
type value struct {
	Document
	// items are the members of a bare array, or of an object's "items".
	items    []value
	hasItems bool
	// badItems is set if "items" is neither an array nor null.
	badItems bool
	// opening says which sort of JSON value it is.
	opening jsontext.Kind
	// hasMetadata and hasBody say that it has an object's metadata, and its spec or status.
	hasMetadata, hasBody bool
}

func (v *value) isList() bool {
	return v.hasItems && (v.Kind == "" || strings.HasSuffix(v.Kind, "List"))
}

var errNotObject = errors.New("not a Kubernetes object: expected a mapping with apiVersion and kind")

// unpacker finds the objects among values and their lists.
type unpacker struct {
	// onStray, if set, hears of the values that are no objects. Otherwise they are
	// errors, as they always are within a Kubernetes list.
	onStray func(*value)

	documents []Document
	// listed has the kind of each list's items, which is empty for a List.
	listed []kinds.Kind
}

func (u *unpacker) unpack(values []value) error {
	for i := range values {
		if err := u.add(&values[i], u.onStray != nil); err != nil {
			return err
		}
	}
	return nil
}

// add adds v, or its items if it is a list.
func (u *unpacker) add(v *value, mayStray bool) error {
	switch {
	case v.opening == 'n': // null
	case mayStray && v.Kind == "" && (v.badItems || !v.hasItems && (v.APIVersion == "" || !v.hasMetadata)):
		u.onStray(v)
	case v.isList() && v.badItems:
		return &Error{v.Place, errors.New("items must be a list")}
	case v.isList():
		return u.addItems(v, mayStray && v.Kind == "")
	case v.Kind == "List":
		return &Error{v.Place, errors.New("a List must have items")}
	case v.Kind == "" && v.APIVersion == "":
		return &Error{v.Place, errNotObject}
	default:
		u.documents = append(u.documents, v.Document)
	}
	return nil
}

func (u *unpacker) addItems(list *value, mayStray bool) error {
	kind := strings.TrimSuffix(list.Kind, "List")
	if list.Kind != "" {
		u.listed = append(u.listed, kinds.Kind(kind))
	}
	first := len(u.documents)
	u.documents = slices.Grow(u.documents, len(list.items))
	for i := range list.items {
		item := &list.items[i]
		item.Place.Item = strings.TrimPrefix(fmt.Sprintf("%s.items[%d]", list.Place.Item, i), ".")
		// An API server leaves the type out of the items of a PodList.
		if kind != "" && item.opening == '{' {
			item.Kind = cmp.Or(item.Kind, kind)
			item.APIVersion = cmp.Or(item.APIVersion, list.APIVersion)
		}
		if err := u.add(item, mayStray); err != nil {
			return err
		}
	}
	if len(u.documents) > first {
		u.documents[first].RepeatedKeys = append(u.documents[first].RepeatedKeys, list.RepeatedKeys...)
	}
	return nil
}
