package a // want "a_plan9.go is not Go, or is built only on some systems" "a.s is not Go"

func elsewhere() // want "without a body"
