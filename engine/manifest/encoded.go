package manifest

import (
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/berth-sched/berth/internal/kinds"
)

// DecodeEncoded reads the result of an object's Marshal method and validates it.
// It applies no defaults, since such objects come from an API server.
func DecodeEncoded(kind kinds.Kind, data []byte) (kinds.Object, error) {
	obj, err := unmarshalEncoded(kind, data)
	if err != nil {
		return nil, err
	}
	if errs := Validate(obj); len(errs) > 0 {
		return nil, errs.ToAggregate()
	}
	return obj, nil
}

func refuseOversized(path *field.Path, text []byte) error {
	if oversized(text) {
		return field.Invalid(path, excerpt(text), oversizedDetail)
	}
	return nil
}

func unmarshalEncoded(kind kinds.Kind, data []byte) (kinds.Object, error) {
	info, ok := kinds.Lookup(kind)
	if !ok {
		return nil, fmt.Errorf("%q is %w", kind, ErrUnwatchedKind)
	}
	obj := info.New()
	message, ok := obj.(interface{ Unmarshal([]byte) error })
	if !ok {
		return nil, fmt.Errorf("%s has no protobuf encoding", kind)
	}
	if err := quantityRoutes[kind].walk(data); err != nil {
		return nil, err
	}
	if err := message.Unmarshal(data); err != nil {
		return nil, err
	}
	return obj, nil
}

// route leads through a protobuf message to the quantities in it. A message
// without any has a nil route.
type route struct {
	// path is the message's field, without indexes or keys.
	path *field.Path
	next map[protowire.Number]*route
	// text marks a quantity's own string, and entry an entry of a map.
	text, entry bool
}

var quantityRoutes = func() map[kinds.Kind]*route {
	routes := map[kinds.Kind]*route{}
	for _, info := range kinds.All {
		routes[info.Kind] = routeOf(reflect.TypeOf(info.New()), nil)
	}
	return routes
}()

// routeOf relies on no watched type containing itself.
func routeOf(t reflect.Type, path *field.Path) *route {
	const quantityText, entryValue = 1, 2
	r := &route{path: path, next: map[protowire.Number]*route{}}
	follow := func(number protowire.Number, next *route) {
		if next != nil {
			r.next[number] = next
		}
	}
	switch {
	case t == quantityType:
		follow(quantityText, &route{path: path, text: true})
	case t.Kind() == reflect.Pointer, t.Kind() == reflect.Slice:
		return routeOf(t.Elem(), path)
	case t.Kind() == reflect.Map:
		r.entry = true
		follow(entryValue, routeOf(t.Elem(), path))
	case t.Kind() == reflect.Struct:
		for f := range t.Fields() {
			_, tag, _ := strings.Cut(f.Tag.Get("protobuf"), ",")
			tag, _, _ = strings.Cut(tag, ",")
			number, err := strconv.ParseInt(tag, 10, 32)
			if err != nil {
				continue
			}
			child := path
			if name := jsonName(f); name != "" {
				child = path.Child(name)
			}
			follow(protowire.Number(number), routeOf(f.Type, child))
		}
	}
	if len(r.next) == 0 {
		return nil
	}
	return r
}

var errMalformed = errors.New("malformed protobuf")

// walk fails at the first oversized quantity in a message.
func (r *route) walk(data []byte) error {
	if r == nil {
		return nil
	}
	if r.text {
		return refuseOversized(r.path, data)
	}
	for len(data) > 0 {
		number, wireType, length := protowire.ConsumeField(data)
		// Generated code ignores wire types within map entries, so with a wrong
		// one it would find fields where this walk sees none.
		if length < 0 || r.entry && wireType != protowire.BytesType {
			return errMalformed
		}
		if next := r.next[number]; next != nil && wireType == protowire.BytesType {
			_, _, tagLength := protowire.ConsumeTag(data)
			value, _ := protowire.ConsumeBytes(data[tagLength:])
			if err := next.walk(value); err != nil {
				return err
			}
		}
		data = data[length:]
	}
	return nil
}
