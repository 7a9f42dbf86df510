package confine

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

// mountAll rearranges the process's own mount namespace: everything becomes
// read-only, and each rule becomes a mount on top. With an overlay it returns a
// writable handle on that mount, whatever the rules say.
func mountAll(p Plan) (view *os.File, err error) {
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return nil, fmt.Errorf("make the mounts private: %w", err)
	}
	// Sources are taken first, while they are neither covered nor read-only.
	trees := map[string]int{}
	defer closeTrees(trees)
	optional, err := takeSources(p, trees)
	if err != nil {
		return nil, err
	}
	if p.Overlay != nil {
		if view, err = takeOverlay(p, trees); err != nil {
			return nil, err
		}
	}
	if Governing(p.Rules, "/").Access != Write {
		if err := restrictMount(unix.AT_FDCWD, "/", unix.AT_RECURSIVE, unix.MOUNT_ATTR_RDONLY); err != nil {
			return nil, fmt.Errorf("make the mounts read-only: %w", err)
		}
	}
	if err := attachAll(p.Rules, trees); err != nil {
		return nil, err
	}
	for _, r := range optional {
		_ = attachAll([]Rule{r}, trees) // its source may have been deleted since
	}
	flags := uintptr(unix.MS_NOSUID | unix.MS_NODEV | unix.MS_NOEXEC)
	if !hasWritableProc(p) {
		flags |= unix.MS_RDONLY
	}
	if err := unix.Mount("proc", "/proc", "proc", flags, ""); err != nil {
		return nil, fmt.Errorf("mount /proc: %w", err)
	}
	return view, nil
}

// takeSources adds to trees what each rule of p will show, except an overlay
// workspace. It returns the rules that takeLayer adds.
func takeSources(p Plan, trees map[string]int) (optional []Rule, err error) {
	overlays := map[string]func() (int, error){}
	for _, r := range p.Rules {
		if r.Layer != "" && r.Access == Write {
			overlays[r.Path] = sync.OnceValues(func() (int, error) { return openOverlay(r.LayerOverlay()) })
			go func(open func() (int, error)) { _, _ = open() }(overlays[r.Path]) // takeLayer gets the result
		}
	}
	for _, r := range p.Rules {
		if overlays[r.Path] == nil && (p.Overlay == nil || r.Path != p.WorkDir) {
			err = errors.Join(err, takeSource(r, trees))
		}
	}
	for _, r := range p.Rules {
		if open := overlays[r.Path]; open != nil {
			hostEntries, layerErr := takeLayer(r, open, p.Rules, trees)
			optional, err = append(optional, hostEntries...), errors.Join(err, layerErr)
		}
	}
	return optional, err
}

// hasWritableProc reports whether commands may write to their own /proc, as a
// browser does to set up its sandbox. Only uid 0 could change the kernel's settings there.
func hasWritableProc(p Plan) bool { return p.Level == Namespaces && p.UID != 0 }

func closeTrees(trees map[string]int) {
	for _, fd := range trees {
		unix.Close(fd)
	}
}

// Renew mounts again over each protected path that has been replaced from
// outside, as the user's own `git config` does: the kernel then drops our mount.
// It also covers the denied paths that have appeared.
func (j *Jail) Renew() error {
	if j.hasPrivateTmp {
		refreshLayer("/tmp")
	}
	j.resolveSupervised()
	var lapsed []Rule
	trees := map[string]int{}
	defer closeTrees(trees)
	for _, r := range j.protected {
		var st unix.Statx_t
		if unix.Statx(unix.AT_FDCWD, r.Path, unix.AT_SYMLINK_NOFOLLOW, unix.STATX_TYPE, &st) != nil ||
			st.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0 || st.Mode&unix.S_IFMT == unix.S_IFLNK {
			continue
		}
		if err := takeSource(r, trees); err != nil {
			return err
		}
		lapsed = append(lapsed, r)
	}
	if err := attachAll(lapsed, trees); err != nil || j.denials == nil {
		return err
	}
	return j.denials.mountNew()
}

// takeSource adds to trees a detached copy of what the rule will show. A
// hidden folder needs none; a hidden file shows a device that cannot be opened.
func takeSource(r Rule, trees map[string]int) error {
	source, attr := r.Path, uint64(0)
	switch {
	case r.Path == "/" || privateMount(r.Path) != nil:
		return nil
	case r.Access == Hidden:
		if info, err := os.Lstat(r.Path); err != nil || info.IsDir() {
			return nil
		}
		source, attr = os.DevNull, unix.MOUNT_ATTR_RDONLY|unix.MOUNT_ATTR_NODEV
	case r.Access == Read:
		attr = unix.MOUNT_ATTR_RDONLY
	}
	if r.Source != "" {
		source = r.Source
	}
	fd, err := cloneTree(source)
	if err != nil {
		return err
	}
	trees[r.Path] = fd
	if attr == 0 {
		return nil
	}
	return restrictMount(fd, "", unix.AT_EMPTY_PATH|unix.AT_RECURSIVE, attr)
}

func cloneTree(path string) (int, error) {
	fd, err := unix.OpenTree(unix.AT_FDCWD, path, unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_RECURSIVE)
	if err != nil {
		return -1, &fs.PathError{Op: "bind", Path: path, Err: err}
	}
	return fd, nil
}

func restrictMount(dir int, path string, flags uint, attr uint64) error {
	return unix.MountSetattr(dir, path, flags, &unix.MountAttr{Attr_set: attr})
}

func takeOverlay(p Plan, trees map[string]int) (*os.File, error) {
	if err := mountOverlay(*p.Overlay, p.WorkDir); err != nil {
		return nil, fmt.Errorf("mount the overlay: %w", err)
	}
	if err := takeSource(Governing(p.Rules, p.WorkDir), trees); err != nil {
		return nil, err
	}
	fd, err := cloneTree(p.WorkDir)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), "view"), nil
}

// mountOverlay names each layer by a descriptor's number, so that no character
// in a path needs escaping and the kernel's 500 layers fit its page of options.
func mountOverlay(o Overlay, target string) error {
	var names []string
	for _, layer := range append([]string{o.Upper, o.Work}, o.Lower...) {
		fd, err := unix.Open(layer, unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
		if err != nil {
			return &fs.PathError{Op: "open", Path: layer, Err: err}
		}
		defer unix.Close(fd)
		names = append(names, strconv.Itoa(fd))
	}
	if err := os.Chdir("/proc/self/fd"); err != nil {
		return err
	}
	options := fmt.Sprintf("userxattr,volatile,index=off,metacopy=off,upperdir=%s,workdir=%s,lowerdir=%s",
		names[0], names[1], strings.Join(names[2:], ":"))
	defer Overlay{Work: names[1]}.unlockWork()
	return unix.Mount("overlay", target, "overlay", unix.MS_NOSUID|unix.MS_NODEV, options)
}

// attachAll mounts the rules, outermost first. The empty filesystems that
// cover hidden folders stay writable until all mount points in them are made.
func attachAll(rules []Rule, trees map[string]int) error {
	var covers []string
	pinned := map[string]bool{}
	for i, r := range rules {
		if r.Path == "/" || goneFromFork(r, rules[i+1:]) {
			continue
		}
		tree, bound := trees[r.Path]
		err := makeMountPoint(r.Path, !bound || isDir(tree))
		if outer := Governing(rules[:i], r.Path); err == nil && outer.Access == Write && r.Access != Write {
			err = pin(outer.Path, filepath.Dir(r.Path), pinned)
		}
		switch private := privateMount(r.Path); {
		case err != nil:
		case bound:
			err = attach(tree, r.Path)
		case private != nil:
			err = unix.Mount(private.kind, r.Path, private.kind, unix.MS_NOSUID, private.options)
		default:
			covers = append(covers, r.Path)
			err = cover(r.Path)
		}
		if err != nil {
			return fmt.Errorf("mount %q: %w", r.Path, err)
		}
	}
	for _, path := range covers {
		if err := restrictMount(unix.AT_FDCWD, path, 0, unix.MOUNT_ATTR_RDONLY); err != nil {
			return fmt.Errorf("make %q read-only: %w", path, err)
		}
	}
	return nil
}

// goneFromFork reports whether a rule hides something that the mounts so far
// do not show anyway, and no later rule needs it as a mount point.
func goneFromFork(r Rule, later []Rule) bool {
	if r.Access != Hidden || slices.ContainsFunc(later, func(l Rule) bool { return Within(l.Path, r.Path) }) {
		return false
	}
	_, err := os.Lstat(r.Path)
	return errors.Is(err, fs.ErrNotExist)
}

func isDir(fd int) bool {
	var st unix.Stat_t
	return unix.Fstat(fd, &st) == nil && st.Mode&unix.S_IFMT == unix.S_IFDIR
}

func makeMountPoint(path string, dir bool) error {
	if _, err := os.Lstat(path); err == nil {
		return nil
	}
	if dir {
		return os.MkdirAll(path, 0o755)
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return unix.Mknod(path, unix.S_IFREG|0o600, 0)
}

func attach(tree int, path string) error {
	return unix.MoveMount(tree, "", unix.AT_FDCWD, path, unix.MOVE_MOUNT_F_EMPTY_PATH)
}

// pin makes a mount point of each folder below top, down to dir. A mount point
// cannot be renamed, so what is protected beneath it cannot be swapped out.
func pin(top, dir string, pinned map[string]bool) error {
	if dir == top || pinned[dir] {
		return nil
	}
	if err := pin(top, filepath.Dir(dir), pinned); err != nil {
		return err
	}
	pinned[dir] = true
	return unix.Mount(dir, dir, "", unix.MS_BIND|unix.MS_REC, "")
}

func cover(path string) error {
	if err := unix.Mount("hidden", path, "tmpfs", unix.MS_NOSUID|unix.MS_NODEV, "mode=755,size=4k"); err != nil {
		return err
	}
	if path != "/dev" {
		return nil
	}
	return errors.Join(
		os.Symlink("/proc/self/fd", "/dev/fd"),
		os.Symlink("/proc/self/fd/0", "/dev/stdin"),
		os.Symlink("/proc/self/fd/1", "/dev/stdout"),
		os.Symlink("/proc/self/fd/2", "/dev/stderr"),
		os.Symlink("pts/ptmx", "/dev/ptmx"),
	)
}

type filesystem struct{ kind, options string }

// privateMount returns the new filesystem that stands in for a shared one.
func privateMount(path string) *filesystem {
	switch path {
	case "/dev/pts":
		return &filesystem{"devpts", "newinstance,ptmxmode=666,mode=600"}
	case "/dev/shm":
		return &filesystem{"tmpfs", "mode=1777"}
	}
	return nil
}

// raiseLoopback brings up the one interface of a new network namespace.
func raiseLoopback() error {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP | unix.IFF_LOOPBACK | unix.IFF_RUNNING)
	return unix.IoctlIfreq(fd, unix.SIOCSIFFLAGS, request)
}
