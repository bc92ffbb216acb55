package manifest_test

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-sched/berth/engine/manifest"
)

// FuzzDecodeDumped checks that the quick decoder of dumps agrees with the careful one, and lets more through only for
// an object that a cluster has stored.
func FuzzDecodeDumped(f *testing.F) {
	for _, c := range defaults {
		f.Add(object(f, c.kind, c.given))
	}
	for _, c := range invalid {
		f.Add(object(f, c.kind, c.fields))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var meta metav1.TypeMeta
		if json.Unmarshal(data, &meta) != nil {
			return
		}
		want, wantUnknown, wantErr := manifest.DecodeAs(meta, data)
		got, unknown, err := manifest.DecodeDumped(meta, data)
		if wantErr != nil {
			if err == nil && got.GetResourceVersion() == "" {
				t.Errorf("accepted, but for: %v", wantErr)
			}
			return
		}
		if diff := cmp.Diff(want, got) + cmp.Diff(wantUnknown, unknown); err != nil || diff != "" {
			t.Errorf("%v (-careful +quick):\n%s", err, diff)
		}
	})
}

// FuzzQuantity checks that a quantity is read as Kubernetes reads it, unless it is too large to be read in time.
func FuzzQuantity(f *testing.F) {
	for _, seed := range []string{
		"500m", " 1Gi", "+.5e3", "1E", "1e999", "1e-999999999", "e0001000", "e00710", "-1", "1.2.3", strings.Repeat("9", 1001),
	} {
		f.Add(seed)
	}
	hugeExponent := regexp.MustCompile(`[eE][+-]?0*[1-9]\d{3}`)
	f.Fuzz(func(t *testing.T, text string) {
		quoted, _ := json.Marshal(text)
		pod, _, err := manifest.DecodePod(fmt.Appendf(nil, `{"spec": {"overhead": {"memory": %s}}}`, quoted))
		if err != nil && !strings.Contains(err.Error(), "spec.overhead[memory]") {
			t.Fatalf("the error does not name the field: %v", err)
		}
		if hugeExponent.MatchString(text) {
			if err == nil {
				t.Errorf("%q is accepted", text)
			}
			return
		}
		var want resource.Quantity
		isValid := want.UnmarshalJSON(quoted) == nil && want.Sign() >= 0
		want.RoundUp(resource.Milli)
		switch {
		case err == nil && (!isValid || !want.Equal(pod.Spec.Overhead[corev1.ResourceMemory])):
			t.Errorf("%q is read as %v, want %v", text, pod.Spec.Overhead.Memory(), &want)
		case err != nil && isValid && want.CmpInt64(1<<50) < 0 && len(text) < 1000:
			t.Errorf("%q: %v", text, err)
		}
	})
}
