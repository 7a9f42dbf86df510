package disk

import (
	"io/fs"
	"os"
	"syscall"
)

// smallestSector divides the sector size of every real device.
const smallestSector = 512

// OS is the real filesystem. What it makes is private to the user: folders
// have mode 0700, and files 0600.
type OS struct{}

// Open implements [FS].
func (OS) Open(path string, mode Mode) (File, error) {
	flags := [...]int{Read: os.O_RDONLY, Write: os.O_RDWR, Create: os.O_RDWR | os.O_CREATE}[mode]
	// Without O_NONBLOCK, a FIFO at the path would hang the caller.
	f, err := os.OpenFile(path, flags|syscall.O_NONBLOCK, 0o600)
	if err != nil {
		return nil, err
	}
	return osFile{f}, nil
}

// Stat implements [FS].
func (OS) Stat(path string) (Info, error) { return describe(os.Stat(path)) }

// Mkdir implements [FS].
func (OS) Mkdir(path string) error { return os.Mkdir(path, 0o700) }

// Rename implements [FS].
func (OS) Rename(from, to string) error { return os.Rename(from, to) }

// Remove implements [FS].
func (OS) Remove(path string) error { return os.Remove(path) }

// SyncDir implements [FS].
func (OS) SyncDir(path string) error {
	dir, err := os.OpenFile(path, os.O_RDONLY|syscall.O_DIRECTORY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer dir.Close()
	return dir.Sync()
}

// osFile takes its Sync from [os.File], which on macOS is F_FULLFSYNC. Linux
// has a cheaper one.
type osFile struct{ *os.File }

func (f osFile) Stat() (Info, error) { return describe(f.File.Stat()) }

func describe(info fs.FileInfo, err error) (Info, error) {
	if err != nil {
		return Info{}, err
	}
	return Info{ID: info.Sys().(*syscall.Stat_t).Ino, Size: info.Size(), Sector: smallestSector}, nil
}
