package a

import (
	"maps"
	"slices"
)

type set map[int]bool

type anyMap[K comparable] interface{ ~map[K]bool }

func direct(s set) {
	for range s { // want "no fixed order"
	}
	_ = slices.Collect(maps.Keys(s))                                     // want "maps.Keys goes in map order"
	_ = slices.SortedFunc(maps.Keys(s), func(a, b int) int { return 0 }) // want "maps.Keys goes in map order"
	all := maps.All[set]                                                 // want "maps.All goes in map order"
	_ = all
	maps.DeleteFunc(s, func(int, bool) bool { return true }) // want "maps.DeleteFunc goes in map order"
}

func generic[M ~map[int]bool, N anyMap[int]](m M, n N) {
	for range m { // want "no fixed order"
	}
	for range n { // want "no fixed order"
	}
}
