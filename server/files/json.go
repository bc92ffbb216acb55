package files

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
)

// maxListDepth limits lists within lists.
const maxListDepth = 16

// jsonReader finds the values in a stream of JSON, and the items in them, in one
// pass. The values share the stream's memory.
type jsonReader struct {
	text    []byte
	decoder *json.Decoder
	// place is that of the byte at offset.
	place  Place
	offset int
}

func parseJSON(p passage) ([]value, error) {
	r := &jsonReader{text: p.text, decoder: json.NewDecoder(bytes.NewReader(p.text)), place: p.place}
	var values []value
	for len(bytes.TrimSpace(r.text[r.decoder.InputOffset():])) > 0 {
		start := r.next()
		place := r.placeOf(start)
		v, err := r.value(0)
		if _, placed := errors.AsType[*Error](err); placed {
			return nil, err
		} else if err != nil {
			return nil, syntaxError(passage{text: r.text[start:], place: place}, err)
		}
		values = append(values, v)
	}
	return values, nil
}

// syntaxError finds the line of a fault. The offsets in a Decoder's own errors
// do not count the bytes that Token has read.
func syntaxError(p passage, err error) error {
	if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(p.text, &ignored{})); ok {
		p.place.Line += countLines(p.text[:max(syntax.Offset-1, 0)])
		err = syntax
	}
	return &Error{p.place, fmt.Errorf("invalid JSON: %w", err)}
}

// next returns the offset of the next value.
func (r *jsonReader) next() int {
	return len(r.text) - len(bytes.TrimLeft(r.text[r.decoder.InputOffset():], " \t\n,:"))
}

// peek returns the first byte of the next value, or zero at the end.
func (r *jsonReader) peek() byte {
	if next := r.next(); next < len(r.text) {
		return r.text[next]
	}
	return 0
}

// placeOf must be called with offsets that never decrease.
func (r *jsonReader) placeOf(offset int) Place {
	r.place.Line += countLines(r.text[r.offset:offset])
	r.offset = offset
	return r.place
}

func (r *jsonReader) value(depth int) (v value, err error) {
	start := r.next()
	v.Place = r.placeOf(start)
	switch opening := r.peek(); {
	case depth > maxListDepth:
		err = &Error{v.Place, fmt.Errorf("lists are nested more than %d deep", maxListDepth)}
	case opening == '{':
		err = r.members(func() error { return r.field(&v, depth) })
	case opening == '[':
		err = r.items(&v, depth)
	default:
		err = r.decoder.Decode(&ignored{})
	}
	if err == nil {
		v.JSON = r.text[start:r.decoder.InputOffset()]
	}
	return v, err
}

// members reads an object or array, calling read for each of its members.
func (r *jsonReader) members(read func() error) error {
	if _, err := r.decoder.Token(); err != nil {
		return err
	}
	for r.decoder.More() {
		if err := read(); err != nil {
			return err
		}
	}
	_, err := r.decoder.Token()
	return err
}

func (r *jsonReader) field(v *value, depth int) error {
	key, err := r.decoder.Token()
	switch opening := r.peek(); {
	case err != nil:
		return err
	case key == "apiVersion" && opening == '"':
		return r.decoder.Decode(&v.APIVersion)
	case key == "kind" && opening == '"':
		return r.decoder.Decode(&v.Kind)
	case key == "items" && opening == '[':
		return r.items(v, depth)
	case key == "items":
		v.hasItems = true
		v.badItems = opening != 'n' // null
	}
	return r.decoder.Decode(&ignored{})
}

func (r *jsonReader) items(list *value, depth int) error {
	list.hasItems = true
	return r.members(func() error {
		item, err := r.value(depth + 1)
		list.items = append(list.items, item)
		return err
	})
}

// ignored accepts any JSON value without keeping it.
type ignored struct{}

func (*ignored) UnmarshalJSON([]byte) error { return nil }
