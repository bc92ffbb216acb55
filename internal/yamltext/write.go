package yamltext

import (
	"bytes"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
)

// maxSimpleKey is safely below the 1,024 characters that YAML allows a key without "? ".
const maxSimpleKey = 1000

// FromJSON converts JSON to YAML in kubectl's style, with keys in the order given. It copies
// tokens, where YAML libraries build a tree, and take ten times as long as writing the JSON did.
func FromJSON(data []byte) ([]byte, error) {
	w := writers.Get().(*writer)
	defer writers.Put(w)
	w.in.Reset(bytes.NewBuffer(data), jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	w.out = w.out[:0]
	err := w.value(0, false)
	return slices.Clone(w.out), err
}

type writer struct {
	in  jsontext.Decoder
	out []byte
	// text is the last string that was read.
	text []byte
}

var writers = sync.Pool{New: func() any { return &writer{} }}

// value writes the next value and ends its last line. Its members get indent. They start
// on a new line after a key, and on the current one otherwise.
func (w *writer) value(indent int, afterKey bool) error {
	opening := w.in.PeekKind()
	if opening != '{' && opening != '[' {
		w.space(afterKey)
		err := w.scalar()
		w.out = append(w.out, '\n')
		return err
	}
	if _, err := w.in.ReadToken(); err != nil {
		return err
	}
	if opening == '[' && afterKey {
		indent -= 2 // dashes line up with their key
	}
	members := 0
	for next := w.in.PeekKind(); next != '}' && next != ']'; next = w.in.PeekKind() {
		if members == 0 && afterKey {
			w.out = append(w.out, '\n')
		}
		if members > 0 || afterKey {
			w.indent(indent)
		}
		if err := w.member(opening, indent); err != nil {
			return err
		}
		members++
	}
	closing, err := w.in.ReadToken()
	if members == 0 {
		w.space(afterKey)
		w.out = append(w.out, byte(opening), byte(closing.Kind()), '\n')
	}
	return err
}

func (w *writer) member(opening jsontext.Kind, indent int) error {
	if opening == '[' {
		w.out = append(w.out, "- "...)
		return w.value(indent+2, false)
	}
	start := len(w.out)
	if err := w.scalar(); err != nil {
		return err
	}
	if len(w.out)-start > maxSimpleKey {
		w.out = append(slices.Insert(w.out, start, '?', ' '), '\n')
		w.indent(indent)
	}
	w.out = append(w.out, ':')
	return w.value(indent+2, true)
}

func (w *writer) scalar() error {
	raw, err := w.in.ReadValue()
	if err != nil || raw.Kind() != '"' {
		w.out = append(w.out, raw...)
		return err
	}
	if inner := raw[1 : len(raw)-1]; isPlain(inner) {
		w.out = append(w.out, inner...)
		return nil
	}
	w.text, _ = jsontext.AppendUnquote(w.text[:0], raw) // it replaces invalid UTF-8, and reports that
	w.out = strconv.AppendQuote(w.out, string(w.text))  // YAML has all of Go's escapes
	return nil
}

func (w *writer) space(wanted bool) {
	if wanted {
		w.out = append(w.out, ' ')
	}
}

func (w *writer) indent(width int) {
	for range width {
		w.out = append(w.out, ' ')
	}
}

var (
	// keywords are booleans or null to some version of YAML.
	keywords = []string{"y", "n", "yes", "no", "on", "off", "true", "false", "null"}
	// units turn a number into a string.
	units = []string{"m", "k", "M", "G", "T", "Ki", "Mi", "Gi", "Ti"}
)

// isPlain reports whether text is certain to be read as that string without quotes.
func isPlain(text []byte) bool {
	if unit := bytes.TrimLeft(text, "0123456789"); len(unit) < len(text) {
		return slices.Contains(units, string(unit))
	}
	if len(text) == 0 || !isLetter(text[0]) {
		return false
	}
	for i, c := range text {
		switch {
		case isLetter(c), c >= '0' && c <= '9', c == '-', c == '.', c == '/', c == '_':
		case (c == ':' || c == ' ') && i+1 < len(text) && text[i+1] != ' ':
		default:
			return false
		}
	}
	return len(text) > len("false") || !slices.Contains(keywords, strings.ToLower(string(text)))
}

func isLetter(c byte) bool { return c >= 'a' && c <= 'z' || c >= 'A' && c <= 'Z' }
