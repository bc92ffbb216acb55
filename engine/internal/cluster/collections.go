package cluster

import "slices"

// Each index has one function that both adds an object and removes it, chosen by
// its parameter add, so that the two cannot drift apart. These are their parts.

// sign is 1 for adding and -1 for removing.
func sign(add bool) int32 {
	if add {
		return 1
	}
	return -1
}

// putInList appends item to the list under key or removes it, and keeps no empty list.
func putInList[K, T comparable](lists map[K][]T, key K, item T, add bool) {
	if add {
		lists[key] = append(lists[key], item)
		return
	}
	lists[key] = without(lists[key], item)
	if len(lists[key]) == 0 {
		delete(lists, key)
	}
}

// without removes the first occurrence of item, in place.
func without[T comparable](list []T, item T) []T {
	if at := slices.Index(list, item); at >= 0 {
		return slices.Delete(list, at, at+1)
	}
	return list
}

// extend pads column with zeros up to size.
func extend[S ~[]T, T any](column S, size int) S {
	return append(column, make(S, size-len(column))...)
}

// put sets a key of m, or deletes it.
func put[K comparable, V any](m map[K]V, key K, value V, add bool) {
	if add {
		m[key] = value
	} else {
		delete(m, key)
	}
}
