package sandbox

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
)

var withNamespaces = []kind{{Namespaces, "root"}, overlayFork, {Namespaces, "copy"}}

// createHostTmpFile creates a file directly in the host's /tmp.
func (s *scene) createHostTmpFile(content string) string {
	file, err := os.CreateTemp("/tmp", "host")
	must(s, err)
	file.Close()
	s.Cleanup(func() { _ = os.Remove(file.Name()) })
	return s.put("/", file.Name(), content)
}

func TestTmpIsPrivateAndShowsTheHostsFiles(t *testing.T) {
	each(t, withNamespaces, func(s *scene) {
		existing, later := s.createHostTmpFile("host"), s.createHostTmpFile("")
		must(s, os.Remove(later))
		h := s.start()
		s.prints(h, fmt.Sprintf("cat %s; echo private >%[1]s; echo new >%[1]s.new; test ! -e %s", existing, later), "host")
		s.put("/", later, "later")
		s.prints(h, "cat "+later, "later")
		must(s, h.Close(s.Context()))
		s.prints(s.start(), fmt.Sprintf("cat %s %[1]s.new", existing), "private\nnew\n")
		s.holds(existing, "host")
		if exists(existing + ".new") {
			s.Error("a command's file is in the host's /tmp")
		}
	})
}

func TestSixteenChildrenUseOnePathInTmp(t *testing.T) {
	each(t, trackers[:1], func(s *scene) {
		helpers := make([]*Helper, 16)
		for i := range helpers {
			child := newScene(s.T, overlayFork)
			helpers[i] = child.start()
			s.ok(helpers[i], fmt.Sprintf("mkdir /tmp/fixed-test-path; echo %d >/tmp/fixed-test-path/f", i))
		}
		for i, h := range helpers {
			s.prints(h, "cat /tmp/fixed-test-path/f", fmt.Sprintln(i))
		}
	})
}

func TestTmpWorksWhereItsOverlayCannotBeMounted(t *testing.T) {
	each(t, withNamespaces[:1], func(s *scene) {
		if entries, _ := os.ReadDir("/tmp"); len(entries) > 200 {
			s.Skip("/tmp has more entries than are bound")
		}
		existing := s.createHostTmpFile("host")
		s.put(s.Folder, "private/tmp/work", "not a directory")
		for _, expected := range []string{"hostx\n", "hostx\nx\n"} {
			h := s.start()
			s.prints(h, fmt.Sprintf("echo x >>%s.new; cat %[1]s %[1]s.new", existing), expected)
			s.denied(h, "echo x >"+existing, "")
			must(s, h.Close(s.Context()))
		}
		must(s, RemoveTemporaryFiles(s.Folder))
		s.put(s.Folder, "private", "as if the disk were full")
		s.prints(s.start(), fmt.Sprintf(`echo x >"$TMPDIR/x"; echo y >%s.new; cat %[1]s %[1]s.new`, existing), "hosty\n")
	})
}

func TestWritableTmpIsTheHosts(t *testing.T) {
	each(t, trackers[:2], func(s *scene) {
		existing := s.createHostTmpFile("host")
		s.Writable = []string{"/tmp"}
		s.ok(s.start(), `echo x >"$TMPDIR/x"; echo changed >`+existing)
		s.holds(existing, "changed\n")
	})
}

func TestHostSocketsInTmpAreUnreachable(t *testing.T) {
	each(t, withNamespaces[:1], func(s *scene) {
		s.needs("perl")
		socket := s.listen("unix", s.createHostTmpFile("")+".sock").Addr().String()
		s.denied(s.start(), `perl -MIO::Socket::UNIX -e 'IO::Socket::UNIX->new($ARGV[0]) or die "connect: $ARGV[0]: $!\n"' `+socket, "--writable")
	})
}

func TestUIDZeroWorksOnAnotherUsersProject(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("requires uid 0")
	}
	each(t, confined, func(s *scene) {
		note, key := s.put(s.home, "note", "old"), s.put(s.home, ".ssh/id", "key")
		s.put(s.files, "sub/f", "old\n")
		must(s, filepath.WalkDir(s.home, func(path string, _ fs.DirEntry, err error) error {
			must(s, err)
			return os.Chown(path, 12345, 12345)
		}))
		h := s.start()
		s.prints(h, "echo new >>sub/f; chmod +x sub/f; mkdir d; mv sub/f d; cat d/f", "old\nnew\n")
		s.denied(h, "echo x >"+quote(note), "--writable")
		s.denied(h, "cat "+quote(key), "--readable")
		s.prints(h, "grep CapEff /proc/self/status | cut -f2", "000000000000000b\n")
	})
}
