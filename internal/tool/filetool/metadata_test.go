package filetool_test

import (
	"errors"
	"testing"

	"golang.org/x/sys/unix"
)

func TestAChangeKeepsExtendedAttributes(t *testing.T) {
	a := newAgent(t, map[string]string{"f": "one\n"})
	err := unix.Setxattr(a.abs("f"), "user.origin", []byte("kept"), 0)
	if errors.Is(err, unix.ENOTSUP) {
		t.Skip("the temporary directory has no extended attributes")
	}
	must(t, err)
	a.ok(read("f"))
	a.ok(edit("f", "one", "two"))
	a.ok(write("f", "three\n"))
	value := make([]byte, 16)
	size, err := unix.Getxattr(a.abs("f"), "user.origin", value)
	if err != nil || string(value[:size]) != "kept" {
		t.Errorf("user.origin is %q (%v), expected \"kept\"", value, err)
	}
}
