// Package disk is the one seam between durable state and the filesystem.
//
// What a call does is visible at once, and survives the death of the process.
// It survives a loss of power only after a sync: [File.Sync] for a file's
// bytes and size, and [FS.SyncDir] for the names in a folder. After a failed
// File.Sync the bytes may stay visible although no later sync will store
// them, until they are written again.
package disk

import "io"

// FS is a filesystem. It is safe for concurrent use, and its errors match
// [io/fs.ErrNotExist] and [io/fs.ErrExist] as those of package os do.
type FS interface {
	Open(path string, mode Mode) (File, error)
	Stat(path string) (Info, error)
	Mkdir(path string) error
	Rename(from, to string) error
	Remove(path string) error
	SyncDir(path string) error
}

// File is an open file. Reads may run beside a write or a sync.
type File interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
	Stat() (Info, error)
	Truncate(size int64) error
	Sync() error
}

// Mode says how a file is opened. No mode truncates it.
type Mode uint8

// The ways to open a file.
const (
	Read   Mode = iota // an existing file, for reading
	Write              // an existing file, for reading and writing
	Create             // as Write, making an empty file if there is none
)

// Info describes a file or a folder.
type Info struct {
	ID     uint64 // differs between two files that exist in one folder at once
	Size   int64
	Sector int64 // a loss of power keeps or loses aligned runs of this many bytes
}
