package a

import (
	f "fmt"
	. "iter"
	_ "os" // want "os is not among the pure packages"
	"time" // want "time is not among the pure packages"
)

func impure(s Seq[int]) {
	_ = time.Now()
	p := f.Println // want "fmt.Println is not allowed"
	p()
	Pull(s)   // want "iter.Pull is not allowed"
	println() // want "standard error"
}
