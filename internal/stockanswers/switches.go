package stockanswers

import (
	"iter"
	"reflect"
)

// WithoutEachSwitch yields, for each boolean field in which features differs from defaults,
// its name and a copy of features with that one field as in defaults. The type is a
// parameter because the engine's own tests import this package.
func WithoutEachSwitch[Features comparable](features, defaults Features) iter.Seq2[string, Features] {
	return func(yield func(string, Features) bool) {
		for _, field := range reflect.VisibleFields(reflect.TypeFor[Features]()) {
			if field.Type.Kind() != reflect.Bool {
				continue
			}
			without := features
			reflect.ValueOf(&without).Elem().FieldByIndex(field.Index).Set(reflect.ValueOf(defaults).FieldByIndex(field.Index))
			if without != features && !yield(field.Name, without) {
				return
			}
		}
	}
}
