package report

import (
	"cmp"
	"slices"
)

// Median returns the middle one of figures, or the greater of two. There must be at least one.
func Median[T cmp.Ordered](figures []T) T {
	return slices.Sorted(slices.Values(figures))[len(figures)/2]
}
