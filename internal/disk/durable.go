package disk

import (
	"errors"
	"io"
	"io/fs"
	"path/filepath"
	"syscall"
)

// MkdirAll makes a folder and its missing parents, durably.
//
// Each folder's name is synced before anything is made inside it. So of the
// folders that an interrupted call leaves, only the deepest can be unsynced,
// and the next call syncs that one. Folders made in any other way are not
// covered by this.
func MkdirAll(fsys FS, dir string) error {
	dir = filepath.Clean(dir)
	parent := filepath.Dir(dir)
	_, err := fsys.Stat(dir)
	if err == nil {
		return syncIfOurs(fsys, parent)
	}
	if !errors.Is(err, fs.ErrNotExist) || parent == dir {
		return err
	}
	if err := MkdirAll(fsys, parent); err != nil {
		return err
	}
	if err := fsys.Mkdir(dir); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return fsys.SyncDir(parent)
}

// syncIfOurs syncs a folder, unless it is one in which we could not have made
// anything, such as an unreadable /home or a read-only root.
func syncIfOurs(fsys FS, dir string) error {
	err := fsys.SyncDir(dir)
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EROFS) || errors.Is(err, syscall.EINVAL) {
		return nil
	}
	return err
}

// Replace durably makes data the content of a file. At any moment, and after
// any crash, the path holds either all of the old content or all of the new.
//
// It works through ".NAME.tmp" beside the file, so a crash leaves at most that
// one behind, and calls for one path must not overlap.
func Replace(fsys FS, path string, data []byte) error {
	dir := filepath.Dir(path)
	temp := filepath.Join(dir, "."+filepath.Base(path)+".tmp")
	err := writeSynced(fsys, temp, data)
	if err == nil {
		err = fsys.Rename(temp, path)
	}
	if err != nil {
		_ = fsys.Remove(temp) // only gives the space back
		return err
	}
	return fsys.SyncDir(dir)
}

func writeSynced(fsys FS, path string, data []byte) error {
	f, err := fsys.Open(path, Create)
	if err != nil {
		return err
	}
	defer f.Close()
	if _, err := f.WriteAt(data, 0); err != nil {
		return err
	}
	if err := f.Truncate(int64(len(data))); err != nil {
		return err
	}
	return f.Sync()
}

// ReadFile returns the content of a file.
func ReadFile(fsys FS, path string) ([]byte, error) {
	f, err := fsys.Open(path, Read)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	return ReadRange(f, 0, info.Size)
}

// ReadRange returns length bytes from an offset, or fewer if the file ends first.
func ReadRange(f File, offset, length int64) ([]byte, error) {
	data := make([]byte, length)
	n, err := f.ReadAt(data, offset)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	return data[:n], nil
}
