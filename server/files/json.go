package files

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/go-json-experiment/json/jsontext"
)

// maxListDepth limits lists within lists.
const maxListDepth = 16

// jsonReader finds the values in a stream of JSON, and the items in them, in one pass.
// It keeps where each is, and none of the text.
type jsonReader struct {
	source  io.ReaderAt
	decoder *jsontext.Decoder
	// ahead is what the decoder has read from offset on, and place is that of its first byte.
	ahead  bytes.Buffer
	offset int64
	place  Place
}

// parseJSON returns values that share the passage's memory.
func parseJSON(p passage) ([]value, error) {
	values, err := indexJSON(io.NewSectionReader(bytes.NewReader(p.text), 0, int64(len(p.text))), p.place)
	attach(values, p.text)
	return values, err
}

func attach(values []value, text []byte) {
	for i := range values {
		v := &values[i]
		v.JSON = text[v.extent.start:v.extent.end]
		attach(v.items, text)
	}
}

// indexJSON returns values that have an extent and no JSON.
func indexJSON(source *io.SectionReader, start Place) ([]value, error) {
	r := &jsonReader{source: source, place: start}
	// Decoding an object finds its repeated keys, and can name them.
	r.decoder = jsontext.NewDecoder(io.TeeReader(source, &r.ahead),
		jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	var values []value
	for {
		v, err := r.value(0)
		if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
			r.advance(syntax.ByteOffset)
			return nil, &Error{r.place, fmt.Errorf("invalid JSON: %w", syntax.Err)}
		}
		if errors.Is(err, io.EOF) {
			return values, nil
		}
		if err != nil {
			return nil, err
		}
		values = append(values, v)
	}
}

// advance moves offset and place on. It cannot go back.
func (r *jsonReader) advance(to int64) {
	passed := r.ahead.Next(int(max(to-r.offset, 0)))
	r.place.Line += countLines(passed)
	r.offset += int64(len(passed))
}

func (r *jsonReader) value(depth int) (v value, err error) {
	v.opening = r.decoder.PeekKind()
	r.advance(r.decoder.InputOffset())
	separators := r.ahead.Len() - len(bytes.TrimLeft(r.ahead.Bytes(), " \t\r\n,"))
	if v.opening != 0 { // or the next read fails, perhaps at a separator
		r.advance(r.offset + int64(separators))
	}
	v.Place = r.place
	start := r.offset
	switch {
	case depth > maxListDepth:
		err = &Error{v.Place, fmt.Errorf("lists are nested more than %d deep", maxListDepth)}
	case v.opening == '{':
		err = r.members(func() error { return r.field(&v, depth) })
	case v.opening == '[':
		err = r.items(&v, depth)
	default:
		_, err = r.decoder.ReadValue()
	}
	v.extent = extent{r.source, start, r.decoder.InputOffset()}
	return v, err
}

// members reads an object or array, calling read for each of its members.
func (r *jsonReader) members(read func() error) error {
	if _, err := r.decoder.ReadToken(); err != nil {
		return err
	}
	for next := r.decoder.PeekKind(); next != '}' && next != ']'; next = r.decoder.PeekKind() {
		if err := read(); err != nil {
			return err
		}
	}
	_, err := r.decoder.ReadToken()
	return err
}

func (r *jsonReader) field(v *value, depth int) error {
	token, err := r.decoder.ReadToken()
	if err != nil {
		return err
	}
	key := token.String()
	switch opening := r.decoder.PeekKind(); {
	case key == "apiVersion" && opening == '"':
		return r.text(&v.APIVersion)
	case key == "kind" && opening == '"':
		return r.text(&v.Kind)
	case key == "items" && opening == '[':
		return r.items(v, depth)
	case key == "items":
		v.hasItems = true
		v.badItems = opening != 'n' // null
	case key == "metadata" && opening == '{':
		v.hasMetadata = true
	case (key == "spec" || key == "status") && opening == '{':
		v.hasBody = true
	}
	_, err = r.decoder.ReadValue()
	return err
}

func (r *jsonReader) text(into *string) error {
	token, err := r.decoder.ReadToken()
	if err == nil {
		*into = token.String()
	}
	return err
}

func (r *jsonReader) items(list *value, depth int) error {
	list.hasItems = true
	return r.members(func() error {
		item, err := r.value(depth + 1)
		list.items = append(list.items, item)
		return err
	})
}
