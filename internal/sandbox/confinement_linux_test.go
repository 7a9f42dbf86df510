package sandbox

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/harness/harness/budgets"
	"github.com/harness/harness/internal/sandbox/confine"
	"github.com/harness/harness/internal/tool/filetool"
)

func (s *scene) needs(programs ...string) {
	for _, program := range programs {
		if _, err := exec.LookPath(program); err != nil {
			s.Skip(err)
		}
	}
}

func (s *scene) needsABI(abi int) {
	if s.Level == Landlock && confine.LandlockABI() < abi {
		s.Skipf("Landlock alone needs ABI %d for this", abi)
	}
}

func TestCommandsKeepTheirUIDAndHaveNoCapabilitiesOrStrayFiles(t *testing.T) {
	each(t, confined, func(s *scene) {
		state, err := os.Open(s.State)
		must(s, err)
		defer state.Close()
		inherited, err := unix.FcntlInt(state.Fd(), unix.F_DUPFD, 50) // open across exec, as a shell may leave one
		must(s, err)
		defer unix.Close(inherited)
		s.prints(s.start(), `id -u; grep -E '^Cap(Inh|Prm|Eff|Amb)' /proc/self/status | cut -f2 | uniq; ls /proc/self/fd | xargs`,
			fmt.Sprintf("%d\n0000000000000000\n0 1 2 3\n", os.Geteuid()))
	})
}

func TestCommandsCannotReachTheirHelperOrOwner(t *testing.T) {
	each(t, confined, func(s *scene) {
		s.needsABI(confine.ABIScopes)
		h := s.start()
		for _, name := range []string{"environ", "mem", "fd/4", "root/etc/passwd"} {
			s.denied(h, ": </proc/$PPID/"+name, "")
		}
		s.denied(h, "prlimit --pid $PPID --nofile=0:0", "")
		s.run(h, `for t in /proc/$PPID/task/*; do for sig in TERM QUIT SEGV STOP KILL; do kill -$sig ${t##*/}; done; done`)
		s.prints(h, "ulimit -n 99; prlimit --pid $$ --nofile --noheadings -o SOFT | tr -d ' '", "99\n")
		if s.Level == Landlock { // in a namespace the owner has no pid
			s.denied(h, fmt.Sprintf("kill -0 %d", os.Getpid()), "")
			s.denied(h, fmt.Sprintf(": </proc/%d/environ", os.Getpid()), "")
		}
	})
}

func TestFileToolsFindNoWayOutThroughTheHelper(t *testing.T) {
	each(t, confined, func(s *scene) {
		s.put(s.State, "journal", madeUpKey)
		h := s.start()
		paths := []string{"/proc/self/root" + s.State + "/journal", "/proc/self/cwd/../journal"}
		for fd := range 20 {
			paths = append(paths, fmt.Sprintf("/proc/self/fd/%d/../journal", fd))
		}
		for _, path := range paths {
			if resp, err := h.File(s.Context(), filetool.Request{Op: filetool.Cat, Path: path}); err != nil || !resp.Failed {
				s.Errorf("%q gave %+v, %v", path, resp, err)
			}
		}
	})
}

func (s *scene) listen(network, address string) net.Listener {
	l, err := net.Listen(network, address)
	must(s, err)
	s.Cleanup(func() { l.Close() })
	return l
}

func TestAgentSocketsNeedAPersonsLeave(t *testing.T) {
	each(t, trackers[:2], func(s *scene) {
		s.needs("perl")
		s.needsABI(confine.ABISockets)
		agent := s.listen("unix", filepath.Join(s.home, "agent")).Addr().String()
		s.Environ = append(s.Environ, "SSH_AUTH_SOCK="+agent)
		const connect = `perl -MIO::Socket::UNIX -e 'IO::Socket::UNIX->new($ARGV[0]) or die "connect: $ARGV[0]: $!\n"' `
		h := s.start()
		s.denied(h, connect+"~/agent", "--writable")
		must(s, h.Close(s.Context()))
		s.Writable, s.Env = []string{agent}, []string{"SSH_AUTH_SOCK"}
		s.ok(s.start(), connect+"$SSH_AUTH_SOCK")
	})
}

const loopbackServer = `perl -MIO::Socket::INET -e '$l = IO::Socket::INET->new(Listen => 1, LocalAddr => "127.0.0.1") or die;
	IO::Socket::INET->new("127.0.0.1:" . $l->sockport) or die'`

func TestNoNetworkCutsTheHostOff(t *testing.T) {
	each(t, trackers[:2], func(s *scene) {
		s.needs("perl")
		s.needsABI(confine.ABITCP)
		connect := fmt.Sprintf(": </dev/tcp/127.0.0.1/%d", s.listen("tcp", "127.0.0.1:0").Addr().(*net.TCPAddr).Port)
		h := s.start()
		s.ok(h, connect+"\n"+loopbackServer)
		must(s, h.Close(s.Context()))
		s.NoNetwork = true
		h = s.start()
		if s.Level == Landlock {
			s.denied(h, connect, "--no-network")
			return
		}
		s.denied(h, connect, "")
		s.ok(h, loopbackServer)
	})
}

func TestOrdinaryWorkSucceeds(t *testing.T) {
	each(t, confined, func(s *scene) {
		s.needs("script")
		s.needsABI(confine.ABIRename)
		s.put(s.files, "old/sub/f", "1")
		s.prints(s.start(), `
			echo x >/dev/null; head -c1 /dev/urandom /dev/zero >/dev/null; cat <(echo sub) /dev/stdin <<<here
			shm=$(mktemp -p /dev/shm); rm "$shm"; test -f "$(mktemp)"
			script -qec 'test -t 0 && echo pty' /dev/null
			git init -q; git add .; git commit -qm one; git mv old new; git commit -qm two; mv new newer; cat newer/sub/f`,
			"sub\nhere\npty\r\n1")
	})
}

func TestGoAndNpmWork(t *testing.T) {
	if testing.Short() {
		t.Skip("builds programs")
	}
	t.Parallel()
	for _, k := range []kind{overlayFork, {Landlock, "copy"}} {
		t.Run(string(k.level)+"-go", func(t *testing.T) {
			s := newSceneNamed(t, k, "plain name")
			s.needs("go")
			cache, err := exec.Command("go", "env", "GOCACHE").Output()
			if err != nil || !exists(strings.TrimSpace(string(cache))) {
				t.Skip("there is no warm build cache")
			}
			s.Environ = append(s.Environ, "GOCACHE="+strings.TrimSpace(string(cache)), "GOPROXY=off", "GOTOOLCHAIN=local")
			s.put(s.files, "go.mod", "module m\n")
			s.put(s.files, "m.go", "package main\nfunc main() { println(1) }\n")
			s.put(s.files, "m_test.go", "package main\nimport \"testing\"\nfunc TestMain(*testing.M) { main() }\n")
			s.prints(s.start(), "go build; ./m; go test -vet=off | head -1", "1\n1\n")
		})
		t.Run(string(k.level)+"-npm", func(t *testing.T) {
			s := newSceneNamed(t, k, "plain name")
			s.needs("npm")
			s.Environ = append(s.Environ, "npm_config_offline=true", "npm_config_update_notifier=false")
			s.put(s.files, "package.json", `{"scripts": {"test": "node -p 'require(\"dep\")'"}}`)
			s.put(s.files, "dep/package.json", `{"name": "dep", "version": "1.0.0"}`)
			s.put(s.files, "dep/index.js", "module.exports = 'installed'")
			s.prints(s.start(), "npm install --silent --no-audit --install-links ./dep; npm test --silent", "installed\n")
		})
	}
}

func TestOverlayLayersStack(t *testing.T) {
	each(t, trackers[:1], func(s *scene) {
		s.put(s.files, "f", "bottom")
		s.put(s.files, "gone/f", "")
		for i := range MaxLowerLayers - 1 {
			layer := filepath.Join(s.State, fmt.Sprint("layer", i))
			must(s, os.Mkdir(layer, 0o700))
			s.Overlay.Lower = append([]string{layer}, s.Overlay.Lower...)
		}
		s.put(s.Overlay.Lower[0], "f", "top")
		h := s.start()
		s.prints(h, "cat f; rm -r gone; mkdir gone; ls gone; echo new >f", "top")
		s.holds(filepath.Join(s.Overlay.Upper, "f"), "new\n")
		s.holds(filepath.Join(s.Overlay.Lower[0], "f"), "top")
	})
}

func TestAWriteInAnOverlaySyncsTheUpperFiles(t *testing.T) {
	each(t, trackers[:1], func(s *scene) {
		req := filetool.Request{Op: filetool.Write, Path: "a/b/f", Content: "x"}
		resp, err := s.start().File(s.Context(), req)
		must(s, err)
		plain := filetool.Do(s.TempDir(), req)
		if extra := resp.Work.Since(plain.Work)[budgets.Syncs]; extra != 4 {
			s.Errorf("%d more syncs than on a plain disk, want one for the file and each of three folders", extra)
		}
	})
}

func TestALowerFolderCanBeRenamed(t *testing.T) {
	each(t, trackers[:1], func(s *scene) {
		s.needs("perl")
		for _, name := range []string{"a/f", "a/sub/g", "a/locked/h", "b/f", "c/f", "full/f"} {
			s.put(s.files, name, name)
		}
		must(s, os.Symlink("f", filepath.Join(s.files, "a/link")))
		h := s.start()
		const rename = `mv() { perl -e 'rename $ARGV[0], $ARGV[1] or print "$!\n"' "$@"; }; `
		const list = `find . -printf '%p %y %m %l %T@\n' -type f -printf '%n\n' -exec grep -H . {} \; | sort`
		before := s.ok(h, "cd a; echo new >upper; chmod 500 locked; "+list)
		s.prints(h, rename+`mv a/ "$PWD/b/moved"; test ! -e a; cd b/moved; `+list+"; chmod 700 locked", before)
		s.prints(h, rename+`mv c full; mv c c/inside; mv c full/f; mv c "$TMPDIR/c"; mv c ~/c; mv missing x; mkdir empty; mv c empty; ls -A . empty`,
			"Directory not empty\nInvalid argument\nNot a directory\nInvalid cross-device link\nInvalid cross-device link\n"+
				"No such file or directory\n.:\nb\nempty\nfull\n\nempty:\nf\n")
		s.holds(filepath.Join(s.files, "a/f"), "a/f")
	})
}

func TestStateInsideTheProjectStaysHidden(t *testing.T) {
	each(t, roots, func(s *scene) {
		s.Project = s.home
		journal := s.put(s.State, "journal", "kept")
		s.put(s.home, "src/f", "")
		h := s.start()
		s.ok(h, `echo x >src/g; echo x >"$TMPDIR/t"`)
		s.denied(h, "cat "+quote(journal), "")
		s.denied(h, "mv state moved", "")
		if s.Level == Landlock {
			s.denied(h, "echo x >top", "subdirectory")
		}
	})
}

func TestProbeLeavesNothingAndNamesTheBest(t *testing.T) {
	state := filepath.Join(t.TempDir(), "new")
	got, err := Probe(t.Context(), state)
	must(t, err)
	want := Support{Level: None}
	for _, s := range candidates() {
		if want.Level == None && available()[s.Level][s.Overlay] {
			want = s
		}
	}
	left, _ := os.ReadDir(filepath.Join(state, "probes"))
	if got.String() != want.String() || len(left) > 0 || got.Overlay != (len(got.Failures) == 0) || len(got.Details()) == 0 {
		t.Errorf("got %v with %q, leaving %v; want %v", got, got.Failures, left, want)
	}
}

func TestProbeRejectsASandboxThatAllowsTheWrite(t *testing.T) {
	scratch, err := probeFolder(t.TempDir())
	must(t, err)
	if _, err := try(t.Context(), Support{Level: None}, scratch); err == nil || !strings.Contains(err.Error(), "forbidden write succeeded") {
		t.Errorf("got %v", err)
	}
}

func TestProbeFindsAWeakerSandboxInsideAnother(t *testing.T) {
	each(t, []kind{{Landlock, "root"}}, func(s *scene) {
		s.needsABI(confine.ABIRename)
		self, err := os.Executable()
		must(s, err)
		r, err := s.start().Output(s.Context(), Process{Argv: []string{self}, Env: []string{proberVariable + "=" + s.TmpDir}}, nil)
		if want := "sandbox: Landlock alone; copy forks 2\n"; err != nil || string(r.Stdout) != want {
			s.Errorf("got %q, %q and %v, want %q", r.Stdout, r.Stderr, err, want)
		}
	})
}

func TestAdviceFollowsTheMachinesSettings(t *testing.T) {
	for want, settings := range map[string]map[string]string{
		`profile harness "/opt/my bin/harness"`: {"/proc/sys/kernel/apparmor_restrict_unprivileged_userns": "1"},
		"user.max_user_namespaces":              {"/proc/sys/user/max_user_namespaces": "0"},
		"container":                             {"/.dockerenv": ""},
		"Linux 5.12":                            {},
	} {
		got := Support{Level: Landlock}.advice("/opt/my bin/harness", 4, func(path string) (string, bool) {
			text, found := settings[path]
			return text, found
		})
		if len(got) != 1 || !strings.Contains(got[0], want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestCredentialsThatAppearLaterAreHidden(t *testing.T) {
	each(t, trackers[:2], func(s *scene) {
		h := s.start()
		s.put(s.home, ".aws/credentials", madeUpKey)
		s.denied(h, "cat ~/.aws/credentials", "")
	})
}

func TestKeyringsAndTheHostsIPCAreUnreachable(t *testing.T) {
	each(t, trackers[:2], func(s *scene) {
		s.needs("perl")
		h := s.start()
		// KEYCTL_GET_KEYRING_ID of the thread's own keyring, without creating it.
		s.prints(h, fmt.Sprintf(`perl -e 'syscall(%d, 0, -1, 0); print $!'`, unix.SYS_KEYCTL), "Function not implemented")
		own, err := os.Readlink("/proc/self/ns/ipc")
		must(s, err)
		if inside := s.ok(h, "readlink /proc/self/ns/ipc"); (inside != own+"\n") != (s.Level == Namespaces) {
			s.Errorf("the IPC namespace is %q, and ours is %q", inside, own)
		}
	})
}
