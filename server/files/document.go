package files

import (
	"errors"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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
}

func (v *value) isList() bool {
	return v.hasItems && (v.Kind == "" || strings.HasSuffix(v.Kind, "List"))
}

var errNotObject = errors.New("not a Kubernetes object: expected a mapping with apiVersion and kind")

// documentsOf unpacks the lists among values.
func documentsOf(values []value) (documents []Document, err error) {
	for i := range values {
		documents, err = values[i].appendDocuments(documents)
		if err != nil {
			return nil, err
		}
	}
	return documents, nil
}

// appendDocuments appends v, or its items if it is a list.
func (v *value) appendDocuments(documents []Document) ([]Document, error) {
	switch {
	case v.isList() && v.badItems:
		return nil, &Error{v.Place, errors.New("items must be a list")}
	case v.isList():
	case v.Kind == "List":
		return nil, &Error{v.Place, errors.New("a List must have items")}
	case string(v.JSON) == "null":
		return documents, nil
	case v.JSON[0] != '{' || v.Kind == "" && v.APIVersion == "":
		return nil, &Error{v.Place, errNotObject}
	default:
		return append(documents, v.Document), nil
	}
	first := len(documents)
	for i := range v.items {
		item := &v.items[i]
		item.Place.Item = strings.TrimPrefix(fmt.Sprintf("%s.items[%d]", v.Place.Item, i), ".")
		// An API server leaves the type out of the items of a PodList.
		if kind := strings.TrimSuffix(v.Kind, "List"); kind != "" {
			if item.Kind == "" {
				item.Kind = kind
			}
			if item.APIVersion == "" {
				item.APIVersion = v.APIVersion
			}
		}
		var err error
		documents, err = item.appendDocuments(documents)
		if err != nil {
			return nil, err
		}
	}
	if len(documents) > first {
		documents[first].RepeatedKeys = append(documents[first].RepeatedKeys, v.RepeatedKeys...)
	}
	return documents, nil
}
