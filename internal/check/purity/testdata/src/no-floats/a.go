package a

import "math"

type ratio float32 // want "floating-point"

func scale(n int) int {
	factor := 1.5            // want "floating-point"
	_ = factor               // want "floating-point"
	return int(math.Sqrt(2)) // want "floating-point"
}
