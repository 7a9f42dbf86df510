package sandbox

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/harness/harness/internal/tool/filetool"
)

func TestHiddenPathsOmitReadableCredentials(t *testing.T) {
	s := newScene(t, kind{None, "root"})
	ssh, aws := filepath.Dir(s.put(s.home, ".ssh/id", "")), filepath.Dir(s.put(s.home, ".aws/config", ""))
	s.Hidden, s.Readable = []string{s.put(s.home, "keys.json", "")}, []string{aws}
	inHome := slices.DeleteFunc(s.HiddenPaths(), func(path string) bool { return !withinAny(path, s.home) })
	if expected := []string{ssh, s.Hidden[0], s.State}; !slices.Equal(inHome, expected) {
		t.Errorf("HiddenPaths() = %q, expected %q", inHome, expected)
	}
}

// denyInProject sets the denials to paths relative to the project.
func (s *scene) denyInProject(read, write []string) {
	for _, name := range read {
		s.DenyRead = append(s.DenyRead, filepath.Join(s.Project, name))
	}
	for _, name := range write {
		s.DenyWrite = append(s.DenyWrite, filepath.Join(s.Project, name))
	}
}

func TestAReadDenialHoldsAndLeavesItsDirectoryUsable(t *testing.T) {
	each(t, confined, func(s *scene) {
		for _, name := range []string{".env", "config/prod/key", "secrets/a", "target"} {
			s.put(s.files, name, madeUpKey)
		}
		must(s, os.Symlink("target", filepath.Join(s.files, "link")))
		s.denyInProject([]string{".env", "config/prod/key", "secrets", "link", "later"}, nil)
		h := s.start()
		s.put(h.View(), "later", madeUpKey)
		for _, script := range []string{
			"cat .env", "cat config/../.env", "cd config; cat prod/key", "cat secrets/a", "cat link", "cat target", "cat later",
			"ln -s .env alias; cat alias", "ln .env hard", "mv .env moved", "mv config moved", "mv config/prod moved",
			"echo x >.env", "rm .env", "cat /proc/self/cwd/.env", "exec 5<config; cat /dev/fd/5/prod/key",
		} {
			s.denied(h, script, "")
		}
		if output := s.run(h, "grep -r made-up .").Output.Text(); strings.Contains(output, madeUpKey) {
			s.Errorf("grep printed %q", output)
		}
		for _, path := range []string{".env", "alias", "secrets/a"} {
			if response, err := h.File(s.Context(), filetool.Request{Op: filetool.Cat, Path: path}); err != nil || !response.Failed {
				s.Errorf("cat %q gave %+v, %v", path, response, err)
			}
		}
		s.prints(h, `echo 'echo ran' >new; chmod +x new; ./new; mv new config/prod; perl -e 'rename "config/prod/new", "back" or die'; rm back`, "ran\n")
		s.holds(filepath.Join(h.View(), ".env"), madeUpKey)
	})
}

func TestAWriteDenialHoldsForExistingAndMissingPaths(t *testing.T) {
	each(t, confined, func(s *scene) {
		s.put(s.files, "locked/f", "old")
		s.denyInProject(nil, []string{"locked", "missing", "deep/missing"})
		h := s.start()
		for _, script := range []string{
			"echo x >locked/f", "touch locked/new", "rm locked/f", "mv locked moved", "truncate -s0 locked/f", "echo x >missing",
			"mkdir missing", "ln -s x missing", "touch x; mv x missing", "mkdir -p d; touch d/missing; mv d deep",
		} {
			s.denied(h, script, "")
		}
		if response, err := h.File(s.Context(), filetool.Request{Op: filetool.Write, Path: "missing"}); err != nil || !response.Failed {
			s.Errorf("write gave %+v, %v", response, err)
		}
		s.prints(h, "mkdir deep; touch deep/other; cat locked/f", "old")
	})
}

func TestDenialsOutsideTheProjectOverrideWritable(t *testing.T) {
	each(t, confined, func(s *scene) {
		s.Writable = []string{filepath.Dir(s.put(s.home, "extra/f", "old"))}
		s.DenyRead, s.DenyWrite = []string{s.put(s.home, "diary", madeUpKey)}, []string{s.home}
		s.put(s.files, "f", "readable")
		h := s.start()
		for _, script := range []string{"cat ~/diary", "echo x >~/extra/f", "echo x >f"} {
			s.denied(h, script, "")
		}
		s.prints(h, `echo x >"$TMPDIR/x"; cat f`, "readable")
	})
}
