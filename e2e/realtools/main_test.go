//go:build realtools && linux

package realtools

import (
	_ "embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/harness/harness/internal/modeltest/peers"
	"github.com/harness/harness/internal/modeltest/rig"
)

// withoutNamespacesFlag makes the test binary execute its other arguments with
// user namespaces forbidden.
const withoutNamespacesFlag = "--without-user-namespaces"

//go:embed package.json
var manifest []byte

// fixture holds the paths that all runs share. An unprivileged user can use them.
var fixture struct{ harness, launcher, home, nodeModules, path string }

func TestMain(m *testing.M) {
	if len(os.Args) > 2 && os.Args[1] == withoutNamespacesFlag {
		fmt.Fprintln(os.Stderr, execWithoutUserNamespaces(os.Args[2:]))
		os.Exit(1)
	}
	// Outside /tmp, as a real home directory and project are.
	directory, err := os.MkdirTemp("/var/tmp", "realtools-")
	if err == nil {
		err = createFixture(directory)
	}
	status := 1
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
	} else {
		status = m.Run()
	}
	_ = rig.Remove(directory)
	os.Exit(status)
}

func createFixture(directory string) (err error) {
	packages, err := peers.InstallManifest(manifest)
	if err != nil {
		return err
	}
	fixture.launcher, fixture.home = filepath.Join(directory, "launcher"), filepath.Join(directory, "home")
	fixture.nodeModules = filepath.Join(directory, "node_modules")
	// Programs under root's home directory are out of another user's reach.
	fixture.path = strings.Join(slices.DeleteFunc(filepath.SplitList(os.Getenv("PATH")), func(entry string) bool {
		return os.Geteuid() == 0 && strings.HasPrefix(entry, os.Getenv("HOME")+"/")
	}), ":")
	setup := exec.Command("bash", "-ec", `mkdir "$2/home"; cp -a "$1/node_modules" "$2"; cp "$3" "$2/launcher"; chmod -R a+rX "$2"
		[ "$(id -u)" != 0 ] || chown 65534:65534 "$2/home"`, "setup", string(packages), directory, os.Args[0])
	if output, err := setup.CombinedOutput(); err != nil {
		return fmt.Errorf("create the fixture: %w\n%s", err, output)
	}
	fixture.harness, err = rig.Build(directory)
	return errors.Join(err, os.Setenv("TMPDIR", "/var/tmp"))
}

// execWithoutUserNamespaces executes argv under a seccomp filter that refuses
// CLONE_NEWUSER, as a container's default profile does.
func execWithoutUserNamespaces(argv []string) error {
	const load, ifEqual, ifSet, answer = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, unix.BPF_JMP | unix.BPF_JEQ, unix.BPF_JMP | unix.BPF_JSET, unix.BPF_RET
	const numberOffset, firstArgumentOffset = 0, 16
	filter := []unix.SockFilter{
		{Code: load, K: numberOffset},
		{Code: ifEqual, K: unix.SYS_CLONE3, Jf: 1},
		{Code: answer, K: unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)},
		{Code: ifEqual, K: unix.SYS_CLONE, Jt: 1},
		{Code: ifEqual, K: unix.SYS_UNSHARE, Jf: 3},
		{Code: load, K: firstArgumentOffset},
		{Code: ifSet, K: unix.CLONE_NEWUSER, Jf: 1},
		{Code: answer, K: unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)},
		{Code: answer, K: unix.SECCOMP_RET_ALLOW},
	}
	runtime.LockOSThread()
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return err
	}
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, uintptr(unsafe.Pointer(&program))); errno != 0 {
		return errno
	}
	return unix.Exec(argv[0], argv, os.Environ())
}
