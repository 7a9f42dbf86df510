package a

type event interface{ decide() }

type state struct {
	next    func()          // want "cannot be cloned"
	pending map[int][]event // want "cannot be cloned"
	error                   // want "cannot be cloned"
}
