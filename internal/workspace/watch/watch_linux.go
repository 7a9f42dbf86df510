package watch

import (
	"bytes"
	"encoding/binary"
	"errors"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// Watcher is an inotify instance. It is used directly, not through fsnotify,
// because a caller must be able to read all the events so far at a given instant.
type Watcher struct {
	fd          int
	file        *os.File
	directories map[int]Directory
	buffer      [16 << 10]byte
}

// Start returns a watcher, or nil if the system gives none. It calls onReadable,
// if that is not nil, from a goroutine when events have arrived.
func Start(onReadable func()) *Watcher {
	fd, err := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
	if err != nil {
		return nil
	}
	w := &Watcher{fd: fd, file: os.NewFile(uintptr(fd), "inotify"), directories: map[int]Directory{}}
	if onReadable == nil {
		return w
	}
	conn, err := w.file.SyscallConn()
	if err != nil {
		w.Close()
		return nil
	}
	go func() {
		burstCount, last := 0, time.Now()
		// The callback never reports success, so this returns when the file is closed.
		_ = conn.Read(func(uintptr) bool {
			if burstCount++; time.Since(last) > 100*time.Millisecond {
				burstCount = 0
			}
			if burstCount > 100 {
				time.Sleep(10 * time.Millisecond) // a stream of writes is read in batches
			}
			onReadable()
			last = time.Now()
			return false
		})
	}()
	return w
}

// Close does not wait: the kernel takes milliseconds to free an instance.
func (w *Watcher) Close() { go w.file.Close() }

// Add watches d, and reports false if the system's limit is reached.
func (w *Watcher) Add(d Directory) bool {
	const mask = unix.IN_CREATE | unix.IN_DELETE | unix.IN_MOVE | unix.IN_MODIFY | unix.IN_CLOSE_WRITE | unix.IN_ATTRIB |
		unix.IN_ONLYDIR | unix.IN_DONT_FOLLOW | unix.IN_EXCL_UNLINK
	descriptor, err := unix.InotifyAddWatch(w.fd, d.Absolute, mask)
	if err == nil {
		w.directories[descriptor] = d
	}
	return !errors.Is(err, unix.ENOSPC) && !errors.Is(err, unix.ENOMEM)
}

// Read calls onEvent for each event that has arrived, and reports whether none was lost.
func (w *Watcher) Read(onEvent func(Event)) (isComplete bool) {
	for isComplete = true; ; {
		size, err := unix.Read(w.fd, w.buffer[:])
		if errors.Is(err, unix.EINTR) {
			continue
		} else if err != nil {
			return isComplete && errors.Is(err, unix.EAGAIN)
		}
		for data := w.buffer[:size]; len(data) > 0; {
			descriptor, mask := int(int32(binary.NativeEndian.Uint32(data))), binary.NativeEndian.Uint32(data[4:])
			end := unix.SizeofInotifyEvent + int(binary.NativeEndian.Uint32(data[12:]))
			name := bytes.TrimRight(data[unix.SizeofInotifyEvent:end], "\x00")
			data = data[end:]
			in, isKnown := w.directories[descriptor]
			switch {
			case mask&unix.IN_Q_OVERFLOW != 0:
				isComplete = false
			case mask&unix.IN_IGNORED != 0:
				delete(w.directories, descriptor)
			case isKnown && len(name) > 0:
				onEvent(Event{in, string(name), mask&unix.IN_ISDIR != 0, mask&(unix.IN_DELETE|unix.IN_MOVED_FROM) != 0, mask&unix.IN_ATTRIB != 0})
			}
		}
	}
}

// IsLocal reports whether path is on a filesystem that only this kernel writes.
// A network or shared one raises no event for another machine's changes.
func IsLocal(path string) bool {
	const zfsMagic = 0x2fc12fc1
	var st unix.Statfs_t
	if unix.Statfs(path, &st) != nil {
		return false
	}
	switch uint32(st.Type) {
	case unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.F2FS_SUPER_MAGIC, unix.TMPFS_MAGIC, unix.OVERLAYFS_SUPER_MAGIC, zfsMagic:
		return true
	}
	return false
}
