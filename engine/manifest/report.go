package manifest

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation/field"
)

// maxFaults keeps the answer to a hopeless object short.
const maxFaults = 20

// checks is a set of the sorts of fault to look for.
type checks uint8

const (
	// validity is what an API server checks too.
	validity checks = 1 << iota
	// limits are the Max constants, and the range of an int64 for amounts.
	limits
)

// report collects the faults of one object. Checks name fields relative to the
// value they were given, and each and within complete the paths on the way out,
// so a valid object builds none.
type report struct {
	faults field.ErrorList
	checks checks
	// stored says that an API server has accepted the object, perhaps an older one.
	stored bool

	selectorTerms, selectorValues, topologyTerms int
	// share is the sum of all amounts, each as a share of the most that fits.
	share float64
}

// here is the path of the value being checked itself.
var here = field.NewPath("")

func (r *report) add(fault *field.Error) {
	if r.checks&validity != 0 {
		r.record(fault)
	}
}

func (r *report) addExceeded(fault *field.Error) {
	if r.checks&limits != 0 {
		r.record(fault)
	}
}

func (r *report) record(fault *field.Error) {
	if len(r.faults) < maxFaults {
		r.faults = append(r.faults, fault)
	}
}

// prefix puts parent before the paths of the faults from the given one on.
func (r *report) prefix(from int, parent string) {
	for _, fault := range r.faults[from:] {
		if fault.Field == here.String() {
			fault.Field = parent
		} else {
			fault.Field = parent + "." + fault.Field
		}
	}
}

// within checks a field, if it is set.
func within[T any](r *report, name string, value *T, check func(*report, *T)) {
	if value != nil {
		before := len(r.faults)
		check(r, value)
		r.prefix(before, name)
	}
}

// each checks the items of a list.
func each[T any](r *report, name string, items []T, check func(*report, *T)) {
	for i := 0; i < len(items) && len(r.faults) < maxFaults; i++ {
		before := len(r.faults)
		check(r, &items[i])
		if len(r.faults) > before {
			r.prefix(before, fmt.Sprintf("%s[%d]", name, i))
		}
	}
}

// oneOf checks an enumeration.
func oneOf[T ~string](r *report, name string, value T, allowed ...T) {
	if !slices.Contains(allowed, value) {
		r.add(field.NotSupported(field.NewPath(name), string(value), slices.Clone(allowed)))
	}
}

// unsetOrOneOf checks an optional enumeration.
func unsetOrOneOf[T ~string](r *report, name string, value *T, allowed ...T) {
	if value != nil {
		oneOf(r, name, *value, allowed...)
	}
}

func (r *report) required(name, value string) {
	if value == "" {
		r.add(field.Required(field.NewPath(name), ""))
	}
}

func (r *report) atLeast(name string, value, least int32) {
	if value < least {
		r.add(field.Invalid(field.NewPath(name), value, fmt.Sprintf("must be at least %d", least)))
	}
}

func (r *report) between(name string, value, least, most int32) {
	if value < least || value > most {
		r.add(field.Invalid(field.NewPath(name), value, fmt.Sprintf("must be between %d and %d", least, most)))
	}
}

// spend adds n to one of the object's totals, and blames the field that takes
// it past its limit.
func (r *report) spend(name string, total *int, n, limit int, what string) {
	if *total <= limit && *total+n > limit {
		r.addExceeded(field.Forbidden(field.NewPath(name), fmt.Sprintf("an object may have at most %d %s", limit, what)))
	}
	*total += n
}
