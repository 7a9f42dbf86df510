package a

import "fmt"

type node struct{ next *node }

func refuse(format string, args ...any) error { return fmt.Errorf(format, args...) }

func show(n node, s []int) {
	_ = fmt.Sprintf("%-8p", s)  // want "%p prints an address"
	_ = fmt.Sprintf("%"+"p", s) // want "%p prints an address"
	_ = fmt.Sprintf("%v", n)    // want "can print an address"
	_ = refuse("%v", show)      // want "can print an address"
}
