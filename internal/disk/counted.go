package disk

import (
	"sync/atomic"

	"github.com/harness/harness/budgets"
)

// Counted is a filesystem that counts the work done through it: syncs of files
// and folders, reads, bytes read, and bytes written (as [budgets.BytesCopied]).
type Counted struct {
	FS
	work [budgets.CounterCount]atomic.Int64
}

// Count wraps a filesystem.
func Count(fsys FS) *Counted { return &Counted{FS: fsys} }

// Ledger returns the work so far.
func (c *Counted) Ledger() budgets.Ledger {
	var ledger budgets.Ledger
	for counter := range budgets.CounterCount {
		ledger.Charge(counter, c.work[counter].Load())
	}
	return ledger
}

// Open implements [FS].
func (c *Counted) Open(path string, mode Mode) (File, error) {
	f, err := c.FS.Open(path, mode)
	if err != nil {
		return nil, err
	}
	return countedFile{f, c}, nil
}

// SyncDir implements [FS].
func (c *Counted) SyncDir(path string) error {
	c.work[budgets.Syncs].Add(1)
	return c.FS.SyncDir(path)
}

type countedFile struct {
	File
	fs *Counted
}

func (f countedFile) ReadAt(p []byte, offset int64) (int, error) {
	n, err := f.File.ReadAt(p, offset)
	f.fs.work[budgets.Reads].Add(1)
	f.fs.work[budgets.BytesRead].Add(int64(n))
	return n, err
}

func (f countedFile) WriteAt(p []byte, offset int64) (int, error) {
	n, err := f.File.WriteAt(p, offset)
	f.fs.work[budgets.BytesCopied].Add(int64(n))
	return n, err
}

func (f countedFile) Sync() error {
	f.fs.work[budgets.Syncs].Add(1)
	return f.File.Sync()
}
