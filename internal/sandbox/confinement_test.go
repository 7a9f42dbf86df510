package sandbox

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/harness/harness/internal/tool/filetool"
)

const madeUpKey = "made-up-key-0123456789"

func TestCommandsWriteOnlyWhereAllowed(t *testing.T) {
	each(t, confined, func(s *scene) {
		note, extra := s.put(s.home, "note", "mine"), filepath.Dir(s.put(s.home, "extra/f", ""))
		s.Writable = []string{extra, filepath.Join(s.home, "missing")}
		h := s.start()
		s.prints(h, `echo 1 >new; mkdir d; mv new "$TMPDIR/t"; mv "$TMPDIR/t" d/new; echo 2 >~/extra/g; echo 3 >"${XDG_CACHE_HOME:-$HOME/.cache}/c"; cat ~/note`, "mine")
		s.holds(filepath.Join(h.View(), "d/new"), "1\n")
		s.holds(filepath.Join(extra, "g"), "2\n")
		s.denied(h, "echo x >~/note", "--writable")
		s.denied(h, "mkdir ~/../beside", "--writable")
		s.denied(h, "rm -f ~/note", "--writable")
		s.denied(h, "ln -s ~/note l; echo x >l", "")
		s.denied(h, "ln ~/note hard", "")
		s.holds(note, "mine")
	})
}

func TestStateAndCredentialsAreOutOfReach(t *testing.T) {
	each(t, confined, func(s *scene) {
		s.Environ, s.Secrets = append(s.Environ, "PROVIDER="+madeUpKey), []string{"PROVIDER"}
		s.Writable = []string{s.home, s.State} // widening opens none of them
		secrets := []string{
			s.put(s.State, "journal", madeUpKey), s.put(s.State, "sibling/f", madeUpKey), s.put(s.Folder, "out", madeUpKey),
			s.put(s.home, ".ssh/id", madeUpKey), s.put(s.home, ".netrc", madeUpKey), s.put(s.home, ".config/gh/hosts", madeUpKey),
			s.put(s.home, ".bashrc", madeUpKey), s.put(s.home, ".npmrc", "_authToken="+madeUpKey),
		}
		h := s.start()
		for _, path := range secrets {
			before, _ := os.ReadFile(path)
			s.denied(h, "cat "+quote(path), "")
			s.denied(h, "echo x >"+quote(path), "")
			s.denied(h, "mv "+quote(filepath.Dir(path))+" ~/moved", "")
			resp, err := h.File(s.Context(), filetool.Request{Op: filetool.Read, Path: path})
			if err != nil || !resp.Failed || !strings.Contains(resp.Text, "sandbox hides") {
				s.Errorf("read %q gave %+v, %v", path, resp, err)
			}
			s.holds(path, string(before))
		}
		must(s, os.Rename(s.put(s.home, "newer", madeUpKey), filepath.Join(s.home, ".netrc")))
		s.denied(h, "cat ~/.netrc", "--readable")
		s.denied(h, "mv ~/state ~/moved", "")
		s.denied(h, "cat ~/.ssh/id", "--readable")
	})
}

func TestReadableOpensAHiddenPath(t *testing.T) {
	each(t, confined, func(s *scene) {
		s.put(s.home, ".ssh/id", "secret")
		s.Readable = []string{s.put(s.home, ".ssh/known_hosts", "a"), filepath.Dir(s.put(s.home, ".aws/config", "b")), s.put(s.State, "shared/f", "c")}
		h := s.start()
		s.prints(h, "cat ~/.ssh/known_hosts ~/.aws/config "+quote(s.Readable[2]), "abc")
		s.denied(h, "cat ~/.ssh/id", "--readable")
		s.denied(h, "echo x >~/.aws/config", "--writable")
	})
}

func TestAForkNeverChangesItsParent(t *testing.T) {
	each(t, forks, func(s *scene) {
		parent := s.put(s.Project, "sub/f", "parent")
		s.put(s.files, "sub/f", "fork")
		s.Writable = []string{s.home, filepath.Dir(parent)}
		h := s.start()
		s.prints(h, `cat sub/f; test "$PWD" = `+quote(h.WorkDir()), "fork")
		s.run(h, "cd "+quote(s.Project)+" && { echo x >sub/f; echo x >new; }")
		s.holds(parent, "parent")
		if exists(filepath.Join(s.Project, "new")) || (s.Level == Namespaces) != (h.WorkDir() == s.Project) {
			s.Errorf("the parent changed, or commands run in %q", h.WorkDir())
		}
	})
}

func TestALostForkIsAnError(t *testing.T) {
	each(t, forks, func(s *scene) {
		must(s, os.Remove(s.files))
		if _, err := Start(s.Context(), s.Config); err == nil || !strings.Contains(err.Error(), "no such file") {
			s.Errorf("got %v", err)
		}
		must(s, Drained(s.Context(), s.Folder))
	})
}

func TestAReadOnlyWorkspaceIsReadOnlyToBash(t *testing.T) {
	each(t, confined, func(s *scene) {
		s.put(s.files, "f", "old")
		s.ReadOnly, s.Writable = true, []string{s.home}
		h := s.start()
		s.denied(h, "echo x >f", "read-only")
		s.denied(h, "rm -f f", "read-only")
		s.denied(h, "mkdir d", "read-only")
		if resp, err := h.File(s.Context(), filetool.Request{Op: filetool.Write, Path: "g"}); err != nil || !resp.Failed {
			s.Errorf("write gave %+v, %v", resp, err)
		}
		s.put(h.View(), "merged", "new")
		s.prints(h, `echo x >"$TMPDIR/x"; cat f merged`, "oldnew")
	})
}

func TestFileToolsAndCommandsSeeTheSameFiles(t *testing.T) {
	each(t, append(confined, kind{None, "copy"}), func(s *scene) {
		s.put(s.files, "a/old", "one\n")
		h := s.start()
		for _, req := range []filetool.Request{
			{Op: filetool.Write, Path: "a/b/new", Content: "é\n"},
			{Op: filetool.Edit, Path: filepath.Join(s.Project, "a/old"), OldString: "one", NewString: "two"},
		} {
			if resp, err := h.File(s.Context(), req); err != nil || resp.Failed {
				s.Fatalf("%+v gave %+v, %v", req, resp, err)
			}
		}
		s.prints(h, "cat a/b/new a/old; echo three >c", "é\ntwo\n")
		if resp, err := h.File(s.Context(), filetool.Request{Op: filetool.Cat, Path: "c"}); err != nil || !strings.Contains(resp.Text, "three") {
			s.Errorf("cat gave %+v, %v", resp, err)
		}
	})
}

func TestKeysStayOutOfTheEnvironment(t *testing.T) {
	each(t, trackers, func(s *scene) {
		s.Environ = append(s.Environ, "PROVIDER="+madeUpKey, "HEADER=Bearer "+madeUpKey, "GH_TOKEN=a", "NPM_TOKEN=b",
			"TOKENIZERS_PARALLELISM=c", "GIT_CONFIG_KEY_0=d", "GIT_DIR=/elsewhere")
		s.Secrets, s.Env, s.Port = []string{"PROVIDER"}, []string{"NPM_TOKEN"}, 4100
		h := s.start()
		s.prints(h, `echo "$PROVIDER$HEADER$GH_TOKEN$GIT_DIR$GOMAXPROCS $NPM_TOKEN $TOKENIZERS_PARALLELISM $GIT_CONFIG_KEY_0 $HARNESS_PORT"`, " b c d 4100\n")
		if s.Level != None {
			s.denied(h, `echo "set GH_TOKEN first"; false`, "--env GH_TOKEN")
		}
	})
}

func (s *scene) git(dir string, args ...string) string {
	s.Helper()
	cmd := exec.Command("git", args...)
	cmd.Dir, cmd.Env = dir, s.Environ
	out, err := cmd.CombinedOutput()
	if err != nil {
		s.Fatalf("git %v: %v\n%s", args, err, out)
	}
	return string(out)
}

func TestAnAgentCannotWidenTheNextSandbox(t *testing.T) {
	each(t, roots, func(s *scene) {
		other := filepath.Dir(s.put(s.home, "other/f", ""))
		s.git(other, "init", "-q")
		s.put(other, ".git/worktrees/w/gitdir", "/elsewhere/.git\n")
		s.Environ = append(s.Environ, "GOCACHE="+s.home+"/.cache/go-build", "GOMODCACHE="+s.Project+"/mod")
		h := s.start()
		s.ok(h, fmt.Sprintf("echo gitdir: %s/.git/worktrees/w >.git; ln -s ~/other ~/.cache/go-build; ln -s ~/other mod", other))
		must(s, h.Close(s.Context()))
		h = s.start()
		s.denied(h, "echo x >~/other/.git/refs/x", "--writable")
		s.denied(h, "echo x >~/other/f", "--writable")
	})
}

func TestBadConfigsAreRefusedByName(t *testing.T) {
	for want, change := range map[string]func(*Config){
		"unknown sandbox level": func(c *Config) { c.Level = "" },
		"required":              func(c *Config) { c.TmpDir = "" },
		"not absolute":          func(c *Config) { c.Writable = []string{"here"} },
		"--no-network":          func(c *Config) { c.NoNetwork = true },
		"needs namespaces":      func(c *Config) { c.Overlay = &Overlay{} },
		"lower layers":          func(c *Config) { c.Level, c.Overlay = Namespaces, &Overlay{} },
	} {
		c := newScene(t, kind{None, "root"}).Config
		change(&c)
		if _, err := Start(t.Context(), c); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func TestAForkAtItsOwnPathCannotReadItsParent(t *testing.T) {
	each(t, []kind{{Landlock, "copy"}, {Seatbelt, "copy"}}, func(s *scene) {
		s = newSceneNamed(s.T, kind{s.Level, "copy"}, "plain")
		parent, object := s.put(s.Project, "src/f", "parent"), s.put(s.Project, ".git/objects/ab/c", "object ")
		s.put(s.files, "src/f", "fork")
		s.Readable = []string{s.put(s.Project, "data/large", "data ")}
		s.Environ = append(s.Environ, "VIRTUAL_ENV="+s.Project+"/src")
		h := s.start()
		s.prints(h, fmt.Sprintf(`cat %s %s "$VIRTUAL_ENV/f"`, quote(object), quote(s.Readable[0])), "object data fork")
		s.denied(h, "cat "+quote(parent), "")
		if hook, err := h.Run(s.Context(), Command{Script: "cat " + quote(parent), Stdin: []byte("{}")}); err != nil || hook.Output.Text() != "fork" {
			s.Errorf("a hook that names the project's path gave %+v, %v", hook, err)
		}
		if hint := h.hiddenHint(parent); !strings.Contains(hint, "parent's files") {
			s.Errorf("the hint is %q", hint)
		}
	})
}
