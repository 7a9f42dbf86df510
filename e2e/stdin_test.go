package e2e

import (
	"io"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/harness/harness/internal/modeltest/rig"
	"github.com/harness/harness/internal/modeltest/stage"
)

func addHarnessToPath(s *stage.Stage) {
	s.Env = append(s.Env, "PATH="+filepath.Dir(s.Bin)+":"+os.Getenv("PATH"))
}

func formatStdinAttachment(text string) string {
	return "\n\n<attachment name=\"stdin\">\n" + text + "\n</attachment>"
}

func TestStdinIsAppendedUnlessTheCallerReadsIt(t *testing.T) {
	t.Parallel()
	appended := "Review" + formatStdinAttachment("one\ntwo") + "\n"
	const loop = `while IFS= read -r line; do harness run --run "$line" "$line"; done`
	for name, c := range map[string]struct {
		script, expected string
		needsProc        bool
	}{
		"pipe":            {script: `cat input | harness run Review`, expected: appended},
		"file":            {script: `harness run Review <input`, expected: appended},
		"wrapper":         {script: `cat input | sh wrapper.sh`, expected: appended},
		"attached":        {script: `harness run Review --attach - <input`, expected: appended},
		"empty pipe":      {script: `true | harness run Review`, expected: "Review\n"},
		"closed":          {script: `harness run Review <&-`, expected: "Review\n"},
		"directory":       {script: `harness run Review <.`, expected: "Review\n"},
		"loop on a file":  {script: loop + ` <input`, expected: "two\n"},
		"loop on a pipe":  {script: `cat input | ` + loop, expected: "two\n", needsProc: true},
		"loop in scripts": {script: `cat input | bash loop.sh`, expected: "two\n", needsProc: true},
	} {
		t.Run(name, func(t *testing.T) {
			if c.needsProc && runtime.GOOS != "linux" {
				t.Skip("it needs /proc")
			}
			behaves(t, func(s *stage.Stage) {
				addHarnessToPath(s)
				s.Must(s.Write("input", "one\ntwo\n"))
				s.Must(s.Write("wrapper.sh", "harness run Review\nexit\n"))
				s.Must(s.Write("loop.sh", "while read -r line; do sh -c 'harness run \"$0\"; exit' \"$line\"; done\n"))
				s.Sh(c.script)
				s.Equal("the last prompt", s.Heard("root"), c.expected)
			})
		})
	}
}

func TestSendAndSpawnAppendOnlyStdinThatIsRedirectedToThem(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("it needs /proc")
	}
	behaves(t, func(s *stage.Stage) {
		addHarnessToPath(s)
		s.Sh(`echo patch | harness spawn --name a Review; harness wait a`)
		s.Equal("the task", s.Heard("a"), "Review"+formatStdinAttachment("patch")+"\n")
		s.Sh(`echo log | harness send a Again; harness wait a`)
		s.Has(s.Heard("a"), "Again"+formatStdinAttachment("log"))
		shared := s.Shell(`echo unread | { harness send a Last >&2; cat; }; harness wait a >&2`)
		s.Equal("what the caller read", shared.Stdout, "unread\n")
		s.Has(s.Shell(`echo text | harness send a - --attach -`).Stderr, "only once")
		s.Has(s.Shell(`printf 'caf\351' | harness send a Bad`).Stderr, "line 1 is not valid UTF-8", "</dev/null")
	})
}

func TestASilentStdinTimesOutUnlessItIsAttachedOrHasBegun(t *testing.T) {
	behaves(t, func(s *stage.Stage) {
		begin := func(args ...string) (*rig.Process, *os.File) {
			fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
			s.Must(err)
			syscall.CloseOnExec(fds[0])
			syscall.CloseOnExec(fds[1])
			cmd, stdin := s.Command(s.Bin, args...), os.NewFile(uintptr(fds[0]), "stdin")
			defer stdin.Close()
			cmd.Stdin = stdin
			return rig.Launch(cmd), os.NewFile(uintptr(fds[1]), "producer")
		}
		write := func(producer *os.File, text string) {
			_, err := io.WriteString(producer, text)
			s.Must(err)
		}
		attached, attachedProducer := begin("run", "--attach", "-", stage.Task("attached"))
		slow, slowProducer := begin("run", stage.Task("slow"))
		write(slowProducer, "early ")
		silent, silentProducer := begin("run", stage.Task("silent"))
		defer silentProducer.Close()
		s.Has(s.Ends(0, silent).Stderr, "stdin was silent for 3s", "--attach -")

		for _, producer := range []*os.File{attachedProducer, slowProducer} {
			write(producer, "late")
			s.Must(syscall.Shutdown(int(producer.Fd()), syscall.SHUT_WR))
			s.Must(producer.Close())
		}
		s.Ends(0, attached)
		s.Ends(0, slow)
		s.Has(s.Heard("attached"), formatStdinAttachment("late"))
		s.Has(s.Heard("slow"), formatStdinAttachment("early late"))
	})
}

func TestTheGuidesCrontabLineWorksEveryNight(t *testing.T) {
	behaves(t, func(s *stage.Stage) {
		guide, err := os.ReadFile("../docs/guide.md")
		s.Must(err)
		line := regexp.MustCompile(`(?m)^0 3 \* \* \* (.*)$`).FindSubmatch(guide)
		if line == nil {
			s.Failf("docs/guide.md has no crontab line")
		}
		// cron ends a command at a % that has no backslash before it, and removes that backslash.
		s.Count(string(line[1]), "%", strings.Count(string(line[1]), `\%`))
		command := strings.ReplaceAll(string(line[1]), `\%`, "%")
		s.Sh(`ln -s "$PWD" ~/project; mkdir -p ~/.config`)
		for _, night := range []struct {
			date         string
			requestCount int
		}{{"2027-01-08", 1}, {"2027-01-08", 1}, {"2027-01-09", 2}} {
			environment := "PATH=" + filepath.Dir(s.Bin) + ":$PATH; date() { echo " + night.date + "; }"
			s.Must(os.WriteFile(filepath.Join(s.Dir, "home", ".config", "nightly.env"), []byte(environment), 0o600))
			s.Must(rig.Launch(s.Command("sh", "-c", "cd; "+command)).Wait().Err())
			s.Equal("the request count on "+night.date, len(s.Requests("root")), night.requestCount)
		}
	})
}
