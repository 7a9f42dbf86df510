package volume

import (
	"golang.org/x/sys/unix"

	"github.com/harness/harness/core"
)

// Folder is one folder of the volume, at a glance.
type Folder struct {
	Agent core.AgentID
	Bare  bool // it is known to hold no control and no message, new or old
}

// Survey looks into every folder with few system calls, so that a run of many
// agents need sweep only those that are not bare.
func (in Intake) Survey() []Folder {
	top, err := unix.Open(in.Run.Agents(), dirFlags, 0)
	if err == nil {
		defer unix.Close(top)
	}
	var folders []Folder
	buffer := make([]byte, 1024)
	for _, id := range in.Folders() {
		dir := string(id) + "/"
		bare := unix.Fstatat(top, dir+ControlFile, new(unix.Stat_t), unix.AT_SYMLINK_NOFOLLOW) == unix.ENOENT &&
			empty(top, dir+ControlsDir, buffer) && empty(top, dir+InboxDir, buffer)
		folders = append(folders, Folder{id, bare})
	}
	return folders
}

const dirFlags = unix.O_RDONLY | unix.O_DIRECTORY | unix.O_CLOEXEC

// empty is false if it cannot tell.
func empty(top int, path string, buffer []byte) bool {
	dir, err := unix.Openat(top, path, dirFlags, 0)
	if err != nil {
		return false
	}
	defer unix.Close(dir)
	for {
		n, err := unix.ReadDirent(dir, buffer)
		if n <= 0 {
			return err == nil
		}
		if _, count, _ := unix.ParseDirent(buffer[:n], 1, nil); count > 0 {
			return false
		}
	}
}
