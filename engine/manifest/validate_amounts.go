package manifest

import (
	"math"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

type amount struct {
	resource corev1.ResourceName
	quantity resource.Quantity
}

// amounts checks the entries of a resource list, and reports them by name.
func (r *report) amounts(name string, list corev1.ResourceList, check func(*report, amount)) {
	if r.checks&validity == 0 {
		return // CheckLimits judges cost, and a large amount costs no more than a small one
	}
	first := len(r.faults)
	for resourceName, quantity := range list {
		before := len(r.faults)
		check(r, amount{resourceName, quantity})
		if len(r.faults) > before {
			r.prefix(before, name+"["+Printable(string(resourceName))+"]")
		}
	}
	slices.SortStableFunc(r.faults[first:], func(a, b *field.Error) int { return strings.Compare(a.Field, b.Field) })
}

// size checks a number of bytes, if it is set.
func (r *report) size(name string, size *resource.Quantity, check func(*report, amount)) {
	within(r, name, size, func(r *report, size *resource.Quantity) { check(r, amount{corev1.ResourceStorage, *size}) })
}

func (r *report) amount(a amount) {
	if a.quantity.Sign() < 0 {
		r.add(field.Invalid(here, field.OmitValueType{}, "must not be negative"))
		return
	}
	r.representable(a)
}

// representable checks that the amount fits an int64 in the unit that schedulers
// count it in. It compares exactly only near the edge, since that takes time in
// proportion to the exponent.
func (r *report) representable(a amount) {
	if r.checks&limits == 0 || isHarmlessZero(a.quantity) {
		return
	}
	scale := resource.Scale(0)
	largest := float64(math.MaxInt64)
	if a.resource == corev1.ResourceCPU {
		scale = resource.Milli
		largest /= 1000
	}
	share := math.Abs(a.quantity.AsApproximateFloat64()) / largest
	r.share += share
	if share < 0.5 {
		return
	}
	most := resource.NewScaledQuantity(math.MaxInt64, scale)
	if share < 2 && a.quantity.Cmp(*most) <= 0 {
		return
	}
	r.add(field.Invalid(here, field.OmitValueType{}, "must be at most "+most.String()))
}

// isHarmlessZero holds for 0e710, which as a float is not a number, and not for 0e999999999, which stalls a comparison.
func isHarmlessZero(q resource.Quantity) bool {
	return q.IsZero() && q.AsDec().Scale() > -maxQuantityDigits
}

// containerResource catches names such as "Memory", which a scheduler ignores.
func (r *report) containerResource(a amount) {
	switch name := a.resource; {
	case name == corev1.ResourceCPU, name == corev1.ResourceMemory, name == corev1.ResourceEphemeralStorage:
	case isHugePages(name), strings.Contains(string(name), "/"):
	default:
		r.add(field.Invalid(here, string(name),
			"must be cpu, memory, ephemeral-storage, hugepages-SIZE or a name with a domain, such as example.com/gpu"))
	}
}

func (r *report) request(a amount) {
	r.containerResource(a)
	r.amount(a)
}

// requirements leaves limits alone: they count only once copied to requests.
func (r *report) requirements(resources *corev1.ResourceRequirements) {
	r.amounts("requests", resources.Requests, (*report).request)
}

// reported checks what a kubelet says a container or pod has been given.
func (r *report) reported(allocated corev1.ResourceList, actual *corev1.ResourceRequirements) {
	r.amounts("allocatedResources", allocated, (*report).representable)
	if actual != nil {
		r.amounts("resources.requests", actual.Requests, (*report).representable)
	}
}
