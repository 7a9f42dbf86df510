package rig

import (
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"sync"
)

// readSources lists the module's folders. The go command sees that, and so does
// not reuse a test's result once the source of the binary under test has changed.
var readSources = sync.OnceFunc(func() {
	_, file, _, _ := runtime.Caller(0)
	top := os.DirFS(filepath.Join(file, "../../../.."))
	if _, err := fs.Stat(top, "go.mod"); err != nil {
		return // this program was built elsewhere
	}
	for _, folder := range []string{"budgets", "cmd", "core", "internal"} {
		_ = fs.WalkDir(top, folder, func(string, fs.DirEntry, error) error { return nil })
	}
})
