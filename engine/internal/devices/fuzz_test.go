package devices

import (
	"testing"
	"unique"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// FuzzSelectorInputs checks that a verdict is shared only among devices on which the expression gives the same.
func FuzzSelectorInputs(f *testing.F) {
	for _, seed := range []string{
		`device.attributes["d"].a == 1`,
		`device.attributes.d["b"] > 0 && device.driver == "d"`,
		`device.attributes["e"].?a.orValue(0) == 1`,
		`has(device.attributes.d.b) || "a" in device.attributes["e"]`,
		`cel.bind(x, device.attributes["d"], x.a == 1)`,
		`["a", "b"].all(k, device.attributes["d"][k] == 0)`,
		`device.capacity["d"].c.compareTo(quantity("1")) >= 0`,
	} {
		f.Add(seed)
	}
	// The devices have every combination of each attribute being 0, 1 or absent, and of two capacities.
	names := []resourcev1.QualifiedName{"a", "d/b", "e/a"}
	object := &resourcev1.ResourceSlice{Spec: resourcev1.ResourceSliceSpec{Driver: "d", AllNodes: new(true)}}
	for combination := range int64(3 * 3 * 3 * 2) {
		device := resourcev1.Device{Attributes: map[resourcev1.QualifiedName]resourcev1.DeviceAttribute{}}
		for _, name := range names {
			if value := combination % 3; value < 2 {
				device.Attributes[name] = resourcev1.DeviceAttribute{IntValue: &value}
			}
			combination /= 3
		}
		device.Capacity = map[resourcev1.QualifiedName]resourcev1.DeviceCapacity{
			"c": {Value: *resource.NewQuantity(combination, resource.DecimalSI)},
		}
		object.Spec.Devices = append(object.Spec.Devices, device)
	}
	slice := NewSlice(object)

	f.Fuzz(func(t *testing.T, expression string) {
		s := &Selector{expression: unique.Make(expression), byInputs: map[string]verdict{}}
		s.compileProgram()
		compiled := s.program.Load()
		if compiled.Error != nil || compiled.inputs == nil {
			return
		}
		for i := range slice.Devices {
			got, _ := s.judge(compiled, &slice.Devices[i], NewBudget(t.Context()))
			want, _ := compiled.run(&slice.Devices[i], NewBudget(t.Context()))
			if got.matches != want.matches || (got.err == nil) != (want.err == nil) {
				t.Fatalf("device %d gets %+v, and by itself %+v", i, got, want)
			}
		}
	})
}
