package userdata

import (
	"cmp"
	"maps"
	"slices"
)

// set is an unordered collection of distinct values.
type set[T comparable] map[T]bool

func (s set[T]) addAll(other set[T]) { maps.Copy(s, other) }

// filter returns the members of s for which keep returns true.
func (s set[T]) filter(keep func(T) bool) set[T] {
	result := set[T]{}
	for member := range s {
		if keep(member) {
			result[member] = true
		}
	}
	return result
}

// subtract returns the members of s that are not in other.
func (s set[T]) subtract(other set[T]) set[T] {
	return s.filter(func(member T) bool { return !other[member] })
}

// intersect returns the members of s that are also in other.
func (s set[T]) intersect(other set[T]) set[T] {
	return s.filter(func(member T) bool { return other[member] })
}

func sortKeys[K cmp.Ordered, V any](m map[K]V) []K { return slices.Sorted(maps.Keys(m)) }
