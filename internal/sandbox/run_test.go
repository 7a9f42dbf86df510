package sandbox

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

func TestRunReportsHowTheShellEnded(t *testing.T) {
	each(t, trackers, func(s *scene) {
		h := s.start()
		r := s.run(h, "echo a; echo b >&2; echo c >/dev/stdout; exit 3")
		if r.Exit != (Exit{Started: true, Status: 3}) || r.Output != (Output{Head: "a\nb\nc\n", Total: 6}) {
			s.Errorf("got %+v", r)
		}
		if r := s.run(h, "kill -USR1 $$"); r.Exit != (Exit{Started: true, Status: 128 + int(syscall.SIGUSR1), Signal: syscall.SIGUSR1}) {
			s.Errorf("got %+v", r.Exit)
		}
		s.prints(h, `cat; test -t 1 && echo terminal; (: </dev/tty) 2>/dev/null && echo tty; echo $PAGER $GIT_EDITOR`, "cat true\n")
		s.prints(h, `printf 'a\0b\377'`, "a\uFFFDb\uFFFD")
		s.prints(h, `trap -p; yes | head -1`, "y\n")
	})
}

func TestAProcessLeftBehindDoesNotHoldRunUp(t *testing.T) {
	each(t, trackers, func(s *scene) {
		h := s.start()
		s.prints(h, `mkfifo "$TMPDIR/go" "$TMPDIR/done"; (read <"$TMPDIR/go"; head -c 300000 /dev/zero; echo alive >"$TMPDIR/done") & echo left`, "left\n")
		if h.Idle() {
			s.Error("idle with a process left")
		}
		s.prints(h, `echo >"$TMPDIR/go"; cat "$TMPDIR/done"`, "alive\n")
		for !h.Idle() {
			time.Sleep(time.Millisecond)
		}
		s.ok(h, `sleep 1000 & echo $! >"$TMPDIR/pid"`)
		s.ok(h, `kill $(cat "$TMPDIR/pid")`)
	})
}

func TestEndlessOutputIsBounded(t *testing.T) {
	each(t, trackers[:1], func(s *scene) {
		const total = MaxSaved + 3<<20
		r, err := s.start().Run(s.Context(), Command{Script: fmt.Sprint("yes | head -c ", total), OutputFile: "out/1"})
		must(s, err)
		out := r.Output
		info, err := os.Stat(filepath.Join(s.Folder, "out/1"))
		must(s, err)
		if out.Total != total || len(out.Head)+len(out.Tail) != DefaultKeep || out.Saved != MaxSaved || info.Size() > MaxSaved+100 || info.Mode() != 0o600 {
			s.Errorf("total %d, kept %d, saved %d, file %v of %d bytes", out.Total, len(out.Text()), out.Saved, info.Mode(), info.Size())
		}
	})
}

func TestTimeoutReturnsPartialOutput(t *testing.T) {
	each(t, trackers, func(s *scene) {
		h := s.start()
		// On a loaded machine the first timeout may come before the echo.
		for timeout := 20 * time.Millisecond; ; timeout *= 2 {
			r, err := h.Run(s.Context(), Command{Script: "echo early; sleep 1000", Timeout: timeout})
			must(s, err)
			if !r.TimedOut || r.Killed || r.Signal != syscall.SIGTERM {
				s.Fatalf("got %+v", r)
			}
			if r.Output.Head == "early\n" {
				return
			}
		}
	})
}

func TestACancelledCommandNeverStarts(t *testing.T) {
	each(t, trackers[:1], func(s *scene) {
		h := s.start()
		ctx, cancel := context.WithCancel(s.Context())
		cancel()
		if r, err := h.Run(ctx, Command{Script: "touch ran"}); r.Started || !errors.Is(err, context.Canceled) {
			s.Errorf("got %+v, %v", r, err)
		}
		s.prints(h, "ls", "")
		must(s, h.Close(s.Context()))
		if r, err := h.Run(s.Context(), Command{Script: "true"}); r.Started || !errors.Is(err, ErrGone) {
			s.Errorf("after Close, got %+v, %v", r, err)
		}
	})
}

func TestBadCommandsAreRefusedByName(t *testing.T) {
	each(t, trackers[:1], func(s *scene) {
		h := s.start()
		for want, c := range map[string]Command{
			"NUL":                {Script: "echo \x00"},
			"limit":              {Script: strings.Repeat("#", MaxScript+1)},
			"regular expression": {Script: "true", Background: true, WakeOn: "("},
			"needs background":   {Script: "true", WakeOn: "x"},
			"not a directory":    {Script: "true", Background: true, OutputFile: "helper.lock/x"},
		} {
			if r, err := h.Run(s.Context(), c); r.Started || err == nil || !strings.Contains(err.Error(), want) {
				s.Errorf("got %+v and %v, want an error with %q", r.Exit, err, want)
			}
		}
		if r, err := h.Output(s.Context(), Process{Argv: []string{"no-such-program"}}, nil); r.Started || err == nil {
			s.Errorf("got %+v, %v", r, err)
		}
	})
}

func TestALongScriptRunsLikeAShortOne(t *testing.T) {
	each(t, trackers[:1], func(s *scene) {
		body := strings.Repeat("é $x \"'*\\\n", 60_000)
		s.prints(s.start(), "wc -c <<'END' | tr -d ' '\n"+body+"END\nx='a b'; printf '%s,' $# $x", fmt.Sprintf("%d\n0,a,b,", len(body)))
	})
}

func TestABackgroundJobWakesOnce(t *testing.T) {
	each(t, trackers, func(s *scene) {
		h := s.start()
		job := func(script string, timeout time.Duration) Result {
			ctx, cancel := context.WithCancel(s.Context())
			defer cancel()
			r, err := h.Run(ctx, Command{Script: script, Background: true, WakeOn: `^ready \d+$`, Timeout: timeout, OutputFile: "job"})
			must(s, err)
			return r
		}
		s.ok(h, `mkfifo "$TMPDIR/go"`)
		r := job(`read <"$TMPDIR/go"; printf 'not ready 0\nready 1\nready 2\n'; sleep 1000`, 0)
		s.ok(h, `echo >"$TMPDIR/go"`)
		if w := <-r.Wake; !w.Matched || w.Line != "ready 1" || !strings.HasPrefix(w.Result.Output.Head, "not ready 0\n") {
			s.Errorf("a match gave %+v", w)
		}
		if saved, _ := os.ReadFile(r.Output.File); !bytes.HasPrefix(saved, []byte("not ready 0\nready 1\n")) {
			s.Errorf("the file holds %q", saved)
		}
		if w := <-job("echo bye; exit 4", 0).Wake; w.Matched || w.Result.Status != 4 || w.Result.Output.Head != "bye\n" {
			s.Errorf("an end gave %+v", w)
		}
		if w := <-job("echo ready 3", 0).Wake; !w.Matched {
			s.Errorf("a match at the very end gave %+v", w)
		}
		if w := <-job("sleep 1000", time.Millisecond).Wake; w.Matched || !w.Result.TimedOut {
			s.Errorf("a timeout gave %+v", w)
		}
		last := job("sleep 1000", 0)
		must(s, h.Close(s.Context()))
		if w := <-last.Wake; !w.Result.Killed || w.Err != nil {
			s.Errorf("Close gave %+v", w)
		}
		if len(r.Wake) != 0 {
			s.Error("the first job woke twice")
		}
	})
}

func TestStdoutCanBeKeptApart(t *testing.T) {
	each(t, trackers[:1], func(s *scene) {
		r, err := s.start().Run(s.Context(), Command{Script: "cat; echo $X >&2", SplitStdout: true, Stdin: []byte("in"), Env: []string{"X=err"}})
		if err != nil || r.Stdout.Head != "in" || r.Output.Head != "err\n" {
			s.Errorf("got %+v, %v", r, err)
		}
	})
}

func TestOutputPassesBytesThrough(t *testing.T) {
	each(t, trackers, func(s *scene) {
		s.put(s.files, "sub/f", "")
		in := bytes.Repeat([]byte("\x00\xff\n"), 400_000)
		p := Process{Argv: []string{"sh", "-c", `cat; ls >&2; printf %s "$1$LC_ALL"`, "sh", "\xfe"}, Dir: "sub", Env: []string{"LC_ALL=POSIX"}}
		r, err := s.start().Output(s.Context(), p, in)
		if err != nil || !r.OK() || !bytes.Equal(r.Stdout, append(in, "\xfePOSIX"...)) || r.Stderr != "f\n" {
			s.Errorf("got %+v, %d bytes, %q, %v", r.Exit, len(r.Stdout), r.Stderr, err)
		}
	})
}

func TestConcurrentCommandsGetTheirOwnResults(t *testing.T) {
	each(t, trackers, func(s *scene) {
		h := s.start()
		var all sync.WaitGroup
		for i := range 30 {
			all.Go(func() {
				r, err := h.Run(s.Context(), Command{Script: fmt.Sprintf("echo %d; exit %[1]d", i)})
				if err != nil || r.Status != i || r.Output.Head != fmt.Sprintln(i) {
					s.Errorf("command %d gave %+v, %v", i, r, err)
				}
			})
		}
		all.Wait()
		if !h.Idle() {
			s.Error("not idle")
		}
	})
}
