package lines

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // the command line can still override these
	_ = flag.Set("rapid.checks", "250")
	os.Exit(m.Run())
}

// line draws lines as code has them: most are rare, and a few recur.
func line() *rapid.Generator[string] {
	rare := rapid.Map(rapid.Uint64(), func(n uint64) string { return fmt.Sprintf("line %d\n", n*0x9e3779b97f4a7c15>>54) })
	return rapid.OneOf(rare, rare, rapid.SampledFrom([]string{"\n", "}\n", "crlf\r\n", "caf\xe9\n"}))
}

func edited(t *rapid.T, base []string) string {
	text := slices.Clone(base)
	for range rapid.IntRange(1, 3).Draw(t, "edits") {
		at := int(rapid.Uint64().Draw(t, "at") * 0x9e3779b97f4a7c15 >> 32 % uint64(len(text)+1))
		end := min(len(text), at+rapid.IntRange(0, 2).Draw(t, "removed"))
		text = slices.Replace(text, at, end, rapid.SliceOfN(line(), 0, 2).Draw(t, "inserted")...)
	}
	if rapid.IntRange(0, 9).Draw(t, "ending") == 5 {
		return strings.TrimSuffix(strings.Join(text, ""), "\n")
	}
	return strings.Join(text, "")
}

func gitMerge(t *rapid.T, dir string, versions ...string) (merged string, clean bool) {
	cmd := exec.Command("git", "merge-file", "-p", "0", "1", "2")
	cmd.Dir, cmd.Env = dir, []string{"GIT_CONFIG_NOSYSTEM=1"}
	for i, text := range versions {
		if err := os.WriteFile(filepath.Join(dir, fmt.Sprint(i)), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	out, err := cmd.Output()
	if _, conflicts := errors.AsType[*exec.ExitError](err); err != nil && !conflicts {
		t.Fatal(err)
	}
	return string(out), err == nil
}

func TestCleanMergesAgreeWithGit(t *testing.T) {
	dir := t.TempDir()
	oursClean, gitClean := 0, 0
	rapid.Check(t, func(t *rapid.T) {
		base := rapid.SliceOfN(line(), 15, 60).Draw(t, "base")
		old, ours, theirs := strings.Join(base, ""), edited(t, base), edited(t, base)
		got, clean := Merge(old, ours, theirs, Labels{"ours", "theirs"})
		want, ok := gitMerge(t, dir, ours, old, theirs)
		if clean && (!ok || got != want) {
			t.Fatalf("base %q\nours %q\ntheirs %q\n got %q\n git %q", old, ours, theirs, got, want)
		}
		if Marked(got, Labels{"ours", "theirs"}) == clean {
			t.Fatalf("clean is %v for %q", clean, got)
		}
		if clean {
			oursClean++
		}
		if ok {
			gitClean++
		}
	})
	// Refusing every merge would agree with git too.
	if t.Logf("clean: %d, and for git %d", oursClean, gitClean); gitClean < 100 || oursClean < gitClean*9/10 {
		t.Errorf("merged %d cleanly, where git merged %d", oursClean, gitClean)
	}
}

func TestEditsRebuildTheNewText(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		a, b := rapid.SliceOfN(line(), 0, 300).Draw(t, "a"), rapid.SliceOfN(line(), 0, 300).Draw(t, "b")
		got := slices.Clone(a)
		for _, e := range slices.Backward(Diff(a, b)) {
			got = slices.Replace(got, e.Start, e.End, b[e.ReplStart:e.ReplEnd]...)
		}
		if !slices.Equal(got, b) {
			t.Fatalf("got %q", got)
		}
	})
}

func TestThousandsOfSeparateEditsMerge(t *testing.T) {
	var base, ours, theirs, want strings.Builder
	for i := range 2000 {
		// Theirs removes a line that recurs, which a diff cannot set aside.
		fmt.Fprintf(&base, "a%d\nb%[1]d\n}\nc%[1]d\n}\nd%[1]d\n", i)
		fmt.Fprintf(&ours, "A%d\nb%[1]d\n}\nc%[1]d\n}\nd%[1]d\n", i)
		fmt.Fprintf(&theirs, "a%d\nb%[1]d\nc%[1]d\n}\nd%[1]d\n", i)
		fmt.Fprintf(&want, "A%d\nb%[1]d\nc%[1]d\n}\nd%[1]d\n", i)
	}
	if got, clean := Merge(base.String(), ours.String(), theirs.String(), Labels{}); !clean || got != want.String() {
		t.Errorf("clean is %v, with %d bytes for %d", clean, len(got), want.Len())
	}
}

func TestMarkers(t *testing.T) {
	for name, c := range map[string]struct{ base, ours, theirs, want string }{
		"edits that touch": {"1\n2\n", "a\n2\n", "1\nb\n", "<<<<<<< o\na\n2\n=======\n1\nb\n>>>>>>> t\n"},
		"shared lines":     {"", "x\na\ny\n", "x\nb\ny\n", "x\n<<<<<<< o\na\n=======\nb\n>>>>>>> t\ny\n"},
		"CRLF, no ending":  {"1\r\n2", "1\r\na", "1\r\nb", "1\r\n<<<<<<< o\r\na\r\n=======\r\nb\r\n>>>>>>> t\r\n"},
	} {
		if got, clean := Merge(c.base, c.ours, c.theirs, Labels{"o", "t"}); clean || got != c.want {
			t.Errorf("%s: got %q, %v; want %q", name, got, clean, c.want)
		}
	}
}
