package manifest

import (
	"bytes"
	"encoding/json"
	"iter"
	"reflect"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

var (
	quantityType    = reflect.TypeFor[resource.Quantity]()
	unmarshalerType = reflect.TypeFor[json.Unmarshaler]()
)

// locateFault walks JSON beside the type it is meant for, and returns the first
// value that the type cannot hold. The decoder itself names no field for a bad
// quantity or time, and no index for the rest. This is the slow path: it runs
// after a failure, or to clear a value that scanJSON suspects.
func locateFault(data []byte, t reflect.Type, path *field.Path) *field.Error {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	data = bytes.TrimSpace(data)
	custom := reflect.PointerTo(t).Implements(unmarshalerType)
	switch {
	case !custom && bytes.HasPrefix(data, []byte("{")) && (t.Kind() == reflect.Struct || t.Kind() == reflect.Map),
		!custom && bytes.HasPrefix(data, []byte("[")) && t.Kind() == reflect.Slice:
		return locateWithin(data, t, path)
	case path == nil:
		return nil
	case t == quantityType && oversized(bytes.Trim(data, `"`)):
		return field.Invalid(path, excerpt(data), oversizedDetail)
	}
	err := json.Unmarshal(data, reflect.New(t).Interface())
	switch {
	case err == nil:
		return nil
	case t == quantityType:
		return field.Invalid(path, excerpt(data), "must be a quantity, such as 2, 500m or 4Gi")
	case custom:
		return field.Invalid(path, excerpt(data), Printable(err.Error()))
	}
	return field.TypeInvalid(path, excerpt(data), "must be "+describe(t))
}

func locateWithin(data []byte, t reflect.Type, path *field.Path) *field.Error {
	index := 0
	for key, value := range members(data) {
		var fault *field.Error
		switch t.Kind() {
		case reflect.Slice:
			fault = locateFault(value, t.Elem(), path.Index(index))
		case reflect.Map:
			fault = locateFault(value, t.Elem(), path.Key(Printable(key)))
		default:
			if member := fieldType(t, key); member != nil {
				fault = locateFault(value, member, path.Child(key))
			}
		}
		if fault != nil {
			return fault
		}
		index++
	}
	return nil
}

// members yields those of an object or array in the order written, repeated keys
// included. The values share data's memory. It stops at broken syntax, which is
// for the decoder to report.
func members(data []byte) iter.Seq2[string, json.RawMessage] {
	return func(yield func(string, json.RawMessage) bool) {
		decoder := json.NewDecoder(bytes.NewReader(data))
		opening, err := decoder.Token()
		for err == nil && decoder.More() {
			var token json.Token
			if opening == json.Delim('{') {
				token, err = decoder.Token()
			}
			key, _ := token.(string)
			var value json.RawMessage
			if err != nil || decoder.Decode(&value) != nil {
				return
			}
			end := int(decoder.InputOffset())
			if !yield(key, data[end-len(value):end]) {
				return
			}
		}
	}
}

// fieldType returns the type of the field with the given JSON name, or nil.
func fieldType(t reflect.Type, key string) reflect.Type {
	for f := range t.Fields() {
		name := jsonName(f)
		if name == "" && f.Anonymous && f.Type.Kind() == reflect.Struct {
			if inlined := fieldType(f.Type, key); inlined != nil {
				return inlined
			}
		} else if name != "" && name == key {
			return f.Type
		}
	}
	return nil
}

func jsonName(f reflect.StructField) string {
	name, _, _ := strings.Cut(f.Tag.Get("json"), ",")
	return name
}

func describe(t reflect.Type) string {
	switch t.Kind() {
	case reflect.String:
		return "a string; quote it if it looks like a number or a boolean"
	case reflect.Bool:
		return "true or false, without quotes"
	case reflect.Int32, reflect.Int64:
		return "a " + strconv.Itoa(t.Bits()) + "-bit integer, without quotes"
	case reflect.Slice:
		return "a list"
	default:
		return "an object"
	}
}

// excerpt is the start of a JSON value, for an error message.
func excerpt(data []byte) string {
	const length = 40
	text := bytes.Trim(data, `"`)
	if len(text) > length {
		return string(text[:length]) + "..."
	}
	return string(text)
}

// Printable escapes what could steer a terminal or forge a line in a log.
func Printable(text string) string {
	if strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsPrint(r) }) {
		return strconv.Quote(text)
	}
	return text
}
