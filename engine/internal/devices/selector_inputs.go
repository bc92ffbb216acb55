package devices

import (
	"slices"
	"strconv"
	"strings"

	celgo "github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/utils/ptr"
)

// inputs names the attributes and capacities that an expression reads. Devices differ in their
// serial numbers and addresses, but few expressions read those, so one evaluation serves thousands.
type inputs struct{ attributes, capacities []string }

// inputsOf returns nil unless every use of the variable device spells out what it reads.
func inputsOf(env *celgo.Env, expression string) *inputs {
	parsed, issues := env.Parse(expression)
	if issues.Err() != nil {
		return nil
	}
	in := &inputs{}
	for _, use := range ast.MatchDescendants(ast.NavigateAST(parsed.NativeRep()), ast.KindMatcher(ast.IdentKind)) {
		if strings.TrimPrefix(use.AsIdent(), ".") != "device" {
			continue
		}
		switch path := pathFrom(use); {
		case len(path) > 0 && (path[0] == "driver" || path[0] == "allowMultipleAllocations"):
		case len(path) > 2 && path[0] == "attributes":
			in.attributes = append(in.attributes, path[1]+"/"+path[2])
		case len(path) > 2 && path[0] == "capacity":
			in.capacities = append(in.capacities, path[1]+"/"+path[2])
		default:
			return nil
		}
	}
	in.attributes = slices.Compact(slices.Sorted(slices.Values(in.attributes)))
	in.capacities = slices.Compact(slices.Sorted(slices.Values(in.capacities)))
	return in
}

// pathFrom lists the fields and constant keys that follow an expression, as in x.a["b"].?c.
func pathFrom(expression ast.NavigableExpr) (path []string) {
	for {
		parent, found := expression.Parent()
		if !found {
			return path
		}
		key, found := keyInto(expression, parent)
		if !found {
			return path
		}
		path = append(path, key)
		expression = parent
	}
}

func keyInto(operand, parent ast.Expr) (key string, found bool) {
	if parent.Kind() == ast.SelectKind {
		return parent.AsSelect().FieldName(), true
	}
	if parent.Kind() != ast.CallKind {
		return "", false
	}
	call := parent.AsCall()
	switch call.FunctionName() {
	case operators.Index, operators.OptIndex, operators.OptSelect:
		if args := call.Args(); args[0].ID() == operand.ID() && args[1].Kind() == ast.LiteralKind {
			key, found = args[1].AsLiteral().Value().(string)
		}
	}
	return key, found
}

// appendValues appends a text that is equal only for devices on which the expression gives the same.
func (in *inputs) appendValues(text []byte, device *Device) []byte {
	text = appendString(text, device.Slice.Pool.Driver)
	text = strconv.AppendBool(text, ptr.Deref(device.AllowMultipleAllocations, false))
	for _, name := range in.attributes {
		attribute, _ := lookUp(device, device.Attributes, name)
		text = appendAttribute(text, &attribute)
	}
	for _, name := range in.capacities {
		capacity, found := lookUp(device, device.Capacity, name)
		if found {
			text = append(text, capacity.Value.String()...)
		}
		text = append(text, ';')
	}
	return text
}

// appendAttribute appends a text that is equal only for attributes of the same type and value.
func appendAttribute(text []byte, attribute *resourcev1.DeviceAttribute) []byte {
	size := attribute.Size()
	text = append(strconv.AppendInt(text, int64(size), 10), ':')
	text = append(text, make([]byte, size)...)
	_, _ = attribute.MarshalToSizedBuffer(text) // generated code, which fills the end and cannot fail
	return text
}

func appendString(text []byte, value string) []byte {
	text = append(strconv.AppendInt(text, int64(len(value)), 10), ':')
	return append(text, value...)
}
