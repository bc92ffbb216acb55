package manifest

import (
	"encoding/json"
	"reflect"
	"testing"

	jsonv2 "github.com/go-json-experiment/json"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/randfill"

	"github.com/berth-sched/berth/internal/kinds"
)

// A type that the quick decoder could not read would only make loading slow, and so go unnoticed.
func TestBothDecodersReadEveryKindAlike(t *testing.T) {
	filler := randfill.NewWithSeed(1).NilChance(0.2).NumElements(0, 2).Funcs(
		func(q *resource.Quantity, c randfill.Continue) {
			*q = *resource.NewMilliQuantity(c.Int63n(1e9), resource.DecimalSI)
		},
		func(v *intstr.IntOrString, c randfill.Continue) { *v = intstr.FromInt32(c.Int31()) },
		func(f *metav1.FieldsV1, _ randfill.Continue) { _ = f.UnmarshalJSON([]byte(`{"f:a":{}}`)) },
		func(e *runtime.RawExtension, _ randfill.Continue) { e.Raw = []byte(`{"a":1}`) },
	)
	for _, info := range kinds.All {
		for range 10 {
			random := info.New()
			filler.Fill(random)
			data, err := json.Marshal(random)
			if err != nil {
				t.Fatal(err)
			}
			quick, careful := info.New(), info.New()
			if err := jsonv2.Unmarshal(data, quick, quickOptions); err != nil {
				t.Fatalf("%s: %v", info.Kind, err)
			}
			if _, err := Unmarshal(data, careful); err != nil || !reflect.DeepEqual(quick, careful) {
				t.Fatalf("%s: the decoders differ (%v) on %s", info.Kind, err, data)
			}
		}
	}
}
