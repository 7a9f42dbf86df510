package filetool

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/harness/harness/budgets"
)

// copyMetadata gives staged the target's mode and, where this user may set
// them, its owner, group and extended attributes, which include its ACL.
// isComplete is false if one of those differs.
func (t target) copyMetadata(staged *os.File) (isComplete bool, err error) {
	source, _, err := openRegular(Confined(t.root), t.name)
	if err != nil {
		return false, err
	}
	defer source.Close()
	expected := t.info.Sys().(*syscall.Stat_t)
	if staged.Chown(int(expected.Uid), int(expected.Gid)) != nil {
		_ = staged.Chown(-1, int(expected.Gid)) // the Stat below detects a failure
	}
	hasAttributes := copyAttributes(int(source.(*os.File).Fd()), int(staged.Fd()))
	if err := staged.Chmod(t.info.Mode()); err != nil {
		return false, err
	}
	info, err := staged.Stat()
	if err != nil {
		return false, err
	}
	actual := info.Sys().(*syscall.Stat_t)
	return hasAttributes && actual.Uid == expected.Uid && actual.Gid == expected.Gid, nil
}

// copyAttributes makes the extended attributes of destinationFD equal to those
// of sourceFD, and reports whether it succeeded.
func copyAttributes(sourceFD, destinationFD int) bool {
	expected, sourceErr := readAttributes(sourceFD)
	actual, destinationErr := readAttributes(destinationFD)
	isEqual := sourceErr == nil && destinationErr == nil
	for name := range actual {
		if _, isExpected := expected[name]; !isExpected && name == "system.posix_acl_access" { // inherited from the directory
			isEqual = unix.Fremovexattr(destinationFD, name) == nil && isEqual
		}
	}
	for name, value := range expected {
		if current, isSet := actual[name]; !isSet || !bytes.Equal(current, value) {
			isEqual = unix.Fsetxattr(destinationFD, name, value, 0) == nil && isEqual
		}
	}
	return isEqual
}

// readAttributes returns the extended attributes of fd, apart from those that
// describe its content and that the kernel resets on any write.
func readAttributes(fd int) (map[string][]byte, error) {
	names, err := readSized(func(buffer []byte) (int, error) { return unix.Flistxattr(fd, buffer) })
	if errors.Is(err, unix.ENOTSUP) {
		return nil, nil
	}
	attributes := map[string][]byte{}
	for name := range strings.SplitSeq(string(names), "\x00") {
		switch name {
		case "", "security.capability", "security.ima", "security.evm":
			continue
		}
		value, getErr := readSized(func(buffer []byte) (int, error) { return unix.Fgetxattr(fd, name, buffer) })
		if err = errors.Join(err, getErr); getErr == nil {
			attributes[name] = value
		}
	}
	return attributes, err
}

// readSized calls read with no buffer to get a size, and then with a buffer of that size.
func readSized(read func(buffer []byte) (int, error)) ([]byte, error) {
	size, err := read(nil)
	if err != nil || size == 0 {
		return nil, err
	}
	buffer := make([]byte, size)
	if size, err = read(buffer); err != nil {
		return nil, err
	}
	return buffer[:size], nil
}

// openInPlace opens the target for writing. It returns nil if that is denied,
// or if the write would also change other hard links.
func (t target) openInPlace() *os.File {
	if t.info.Sys().(*syscall.Stat_t).Nlink != 1 {
		return nil
	}
	file, err := t.root.OpenFile(t.name, os.O_WRONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil
	}
	return file
}

// writeInPlace overwrites file, the open target, with content. The staged copy
// at stagedPath is removed only afterwards, so an interruption loses no bytes.
func (j *job) writeInPlace(t target, file *os.File, stagedPath string, content []byte) error {
	j.resp.Written = append(j.resp.Written, valid(t.name))
	j.resp.Work.Charge(budgets.BytesCopied, int64(len(content)))
	j.resp.Work.Charge(budgets.Syncs, 1)
	_, err := file.Write(content)
	if err == nil {
		err = file.Truncate(int64(len(content)))
	}
	if err == nil {
		err = file.Sync()
	}
	if err != nil {
		return fmt.Errorf("the file may be partly written (%s); its complete new content is in %s", explain(err), display(stagedPath))
	}
	return t.root.Remove(stagedPath)
}
