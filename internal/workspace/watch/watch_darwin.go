package watch

// Watcher is never made on macOS: FSEvents needs cgo, and kqueue a descriptor for each file.
type Watcher struct{}

// Start returns nil.
func Start(func()) *Watcher { return nil }

// Close does nothing.
func (*Watcher) Close() {}

// Add reports false.
func (*Watcher) Add(Directory) bool { return false }

// Read reports false.
func (*Watcher) Read(func(Event)) bool { return false }

// IsLocal reports false.
func IsLocal(string) bool { return false }
