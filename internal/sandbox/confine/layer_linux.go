package confine

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// maxHostEntries limits the bind mounts that replace an overlay on /tmp.
const maxHostEntries = 256

// takeLayer adds to trees a detached mount that shows r.Path and stores changes
// in r.Layer: the overlay that open returns. Linux refuses an overlay on some filesystems, and on a directory
// that contains mounts. The mount then starts empty, and the result lists the
// entries of /tmp to attach to it read-only.
func takeLayer(r Rule, open func() (int, error), rules []Rule, trees map[string]int) (hostEntries []Rule, err error) {
	overlay := r.LayerOverlay()
	if trees[r.Path], err = open(); err == nil {
		return nil, nil
	}
	if trees[r.Path], err = cloneTree(overlay.Upper); err != nil {
		if trees[r.Path], err = openFilesystem("tmpfs", "mode=1777"); err != nil { // the disk is full
			return nil, err
		}
	}
	if r.Path != "/tmp" {
		return nil, nil
	}
	entries, _ := os.ReadDir(r.Path) // unreadable outside the sandbox too
	for _, entry := range entries {
		host := Rule{Path: filepath.Join(r.Path, entry.Name()), Access: Read}
		if len(hostEntries) < maxHostEntries && isPlainEntry(host.Path, entry) && Governing(rules, host.Path) == r &&
			isUnusedMountPoint(filepath.Join(overlay.Upper, entry.Name())) && takeSource(host, trees) == nil {
			hostEntries = append(hostEntries, host)
		}
	}
	return hostEntries, nil
}

// isPlainEntry reports whether path is a regular file, or a directory with no
// socket directly in it. A bind mount would let commands connect to a socket.
func isPlainEntry(path string, entry fs.DirEntry) bool {
	if !entry.IsDir() {
		return entry.Type().IsRegular()
	}
	children, err := os.ReadDir(path)
	return err == nil && !slices.ContainsFunc(children, func(child fs.DirEntry) bool { return child.Type()&fs.ModeSocket != 0 })
}

// isUnusedMountPoint removes an empty file or directory at path, which an
// earlier helper created as a mount point, and reports whether path is free.
func isUnusedMountPoint(path string) bool {
	info, err := os.Lstat(path)
	return err != nil || (info.IsDir() || info.Size() == 0) && os.Remove(path) == nil
}

// refreshLayer drops the cached lookups of the overlay at path, so that it
// shows the files that were created or replaced in its lower layer since.
func refreshLayer(path string) {
	// A failure leaves the view as it was.
	_ = unix.Mount("", path, "", unix.MS_REMOUNT|unix.MS_NOSUID|unix.MS_NODEV, "")
}

// openOverlay returns a detached mount of o, which has one lower layer. It
// names the layers by descriptor, so that no character needs escaping.
func openOverlay(o Overlay) (int, error) {
	options := []string{"userxattr", "volatile", "index=off", "metacopy=off"}
	for option, path := range map[string]string{"lowerdir": o.Lower[0], "upperdir": o.Upper, "workdir": o.Work} {
		fd, err := unix.Open(path, unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
		if err != nil {
			return -1, err
		}
		defer unix.Close(fd)
		options = append(options, fmt.Sprintf("%s=/proc/self/fd/%d", option, fd))
	}
	defer o.unlockWork()
	return openFilesystem("overlay", options...)
}

// openFilesystem returns a detached mount of a new filesystem.
func openFilesystem(kind string, options ...string) (int, error) {
	context, err := unix.Fsopen(kind, unix.FSOPEN_CLOEXEC)
	if err != nil {
		return -1, err
	}
	defer unix.Close(context)
	for _, option := range options {
		if name, value, hasValue := strings.Cut(option, "="); hasValue {
			err = errors.Join(err, unix.FsconfigSetString(context, name, value))
		} else {
			err = errors.Join(err, unix.FsconfigSetFlag(context, name))
		}
	}
	if err := cmp.Or(err, unix.FsconfigCreate(context)); err != nil {
		return -1, err
	}
	return unix.Fsmount(context, unix.FSMOUNT_CLOEXEC, unix.MOUNT_ATTR_NOSUID|unix.MOUNT_ATTR_NODEV)
}
