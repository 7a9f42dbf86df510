package drain

// NewMark returns 0: macOS has no way to mark a process. Commands inherit the
// lock instead, so it is held until the last that keeps it open has ended.
func NewMark() uint64 { return 0 }

// Identify returns the record of a helper that has just been started.
func Identify(pid int, _ uint64, _ bool) (Record, error) {
	return Record{boot: "darwin", pid: pid}, nil
}

// survivors has nothing to add to the lock.
func (Record) survivors() error { return nil }
