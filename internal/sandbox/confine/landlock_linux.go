package confine

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
)

// The versions of Landlock's ABI that brought each ability.
const (
	ABIRename   = 2
	ABITruncate = 3
	ABITCP      = 4
	ABIScopes   = 6
	ABISockets  = 9
	ABIUDP      = 10
)

const (
	firstRights = unix.LANDLOCK_ACCESS_FS_REFER - 1
	readRights  = unix.LANDLOCK_ACCESS_FS_EXECUTE | unix.LANDLOCK_ACCESS_FS_READ_FILE
	fileRights  = readRights | unix.LANDLOCK_ACCESS_FS_WRITE_FILE |
		unix.LANDLOCK_ACCESS_FS_TRUNCATE | unix.LANDLOCK_ACCESS_FS_RESOLVE_UNIX
	writeRights = ^uint64(unix.LANDLOCK_ACCESS_FS_MAKE_BLOCK | unix.LANDLOCK_ACCESS_FS_MAKE_CHAR)
)

// LandlockABI returns the kernel's version of Landlock, or 0 if it has none.
func LandlockABI() int {
	abi, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	if errno != 0 {
		return 0
	}
	return int(abi)
}

// ruleset is a Landlock ruleset. It is made with the system calls themselves
// because it is enforced on single threads, and go-landlock enforces on all.
type ruleset struct {
	fd      int
	handled uint64
}

func handledBy(abi int, noNetwork bool) unix.LandlockRulesetAttr {
	attr := unix.LandlockRulesetAttr{Handled_access_fs: firstRights}
	if abi >= ABIRename {
		attr.Handled_access_fs |= unix.LANDLOCK_ACCESS_FS_REFER
	}
	if abi >= ABITruncate {
		attr.Handled_access_fs |= unix.LANDLOCK_ACCESS_FS_TRUNCATE
	}
	if abi >= ABITCP && noNetwork {
		attr.Handled_access_net |= unix.LANDLOCK_ACCESS_NET_BIND_TCP | unix.LANDLOCK_ACCESS_NET_CONNECT_TCP
	}
	if abi >= ABIScopes {
		attr.Scoped = unix.LANDLOCK_SCOPE_SIGNAL | unix.LANDLOCK_SCOPE_ABSTRACT_UNIX_SOCKET
	}
	if abi >= ABISockets {
		attr.Handled_access_fs |= unix.LANDLOCK_ACCESS_FS_RESOLVE_UNIX
	}
	if abi >= ABIUDP && noNetwork {
		attr.Handled_access_net |= unix.LANDLOCK_ACCESS_NET_BIND_UDP | unix.LANDLOCK_ACCESS_NET_CONNECT_SEND_UDP
	}
	return attr
}

func emptyRuleset(attr unix.LandlockRulesetAttr) (*ruleset, error) {
	fd, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&attr)), unsafe.Sizeof(attr), 0)
	if errno != 0 {
		return nil, fmt.Errorf("make a Landlock ruleset: %w", errno)
	}
	return &ruleset{fd: int(fd), handled: attr.Handled_access_fs}, nil
}

func newRuleset(p Plan, abi int) (*ruleset, error) {
	alone := p.Level == Landlock
	if alone && p.NoNetwork && abi < ABITCP {
		return nil, errors.New("--no-network needs user namespaces or Linux 6.7")
	}
	set, err := emptyRuleset(handledBy(abi, alone && p.NoNetwork))
	if err != nil {
		return nil, err
	}
	// Listing is allowed everywhere: a right on a folder reaches all beneath
	// it, and tools list the folders above their own.
	err = set.allow("/", unix.LANDLOCK_ACCESS_FS_READ_DIR)
	if hasWritableProc(p) {
		err = errors.Join(err, set.allow("/proc", unix.LANDLOCK_ACCESS_FS_WRITE_FILE|unix.LANDLOCK_ACCESS_FS_TRUNCATE))
	}
	if !p.NoNetwork {
		for _, path := range []string{"/run/nscd", "/run/systemd/resolve", "/run/systemd/userdb", "/var/lib/sss/pipes/nss"} {
			err = errors.Join(err, set.allow(path, unix.LANDLOCK_ACCESS_FS_RESOLVE_UNIX))
		}
	}
	for _, r := range append([]Rule{Governing(p.Rules, "/")}, p.Rules...) {
		var exceptions []Rule
		if alone { // otherwise mounts make the exceptions
			exceptions = p.Rules
		}
		if r.Access >= Read {
			err = errors.Join(err, set.allowExcept(r.Path, readRights, below(exceptions, Read)))
		}
		if r.Access == Write {
			err = errors.Join(err, set.allowExcept(r.Path, writeRights, below(exceptions, Write)))
		}
	}
	return set, err
}

// below returns the paths of the rules that give less than access.
func below(rules []Rule, access Access) []string {
	var paths []string
	for _, r := range rules {
		if r.Access < access {
			paths = append(paths, r.Path)
		}
	}
	return paths
}

// allowExcept allows all of path but the denied paths. Landlock can only
// allow, so it allows the siblings along the way to each.
func (s *ruleset) allowExcept(path string, rights uint64, denied []string) error {
	if slices.Contains(denied, path) {
		return nil
	}
	if !slices.ContainsFunc(denied, func(d string) bool { return Within(d, path) }) {
		return s.allow(path, rights)
	}
	entries, _ := os.ReadDir(path) // what cannot be listed stays denied
	for _, e := range entries {
		if e.Type()&os.ModeSymlink != 0 {
			continue
		}
		if err := s.allowExcept(filepath.Join(path, e.Name()), rights, denied); err != nil {
			return err
		}
	}
	return nil
}

func (s *ruleset) allow(path string, rights uint64) error {
	fd, err := unix.Open(path, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil // what cannot be opened stays denied
	}
	defer unix.Close(fd)
	if !isDir(fd) {
		rights &= fileRights
	}
	attr := unix.LandlockPathBeneathAttr{Allowed_access: rights & s.handled, Parent_fd: int32(fd)}
	if attr.Allowed_access == 0 {
		return nil
	}
	_, _, errno := unix.Syscall6(unix.SYS_LANDLOCK_ADD_RULE, uintptr(s.fd), unix.LANDLOCK_RULE_PATH_BENEATH, uintptr(unsafe.Pointer(&attr)), 0, 0, 0)
	if errno != 0 && errno != unix.EBADFD { // EBADFD: a kernel-internal file, which Landlock leaves alone
		return fmt.Errorf("allow %q in Landlock: %w", path, errno)
	}
	return nil
}

func (s *ruleset) enforceOnThread() error {
	if _, _, errno := unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, uintptr(s.fd), 0, 0); errno != 0 {
		return fmt.Errorf("enforce Landlock: %w", errno)
	}
	return nil
}
