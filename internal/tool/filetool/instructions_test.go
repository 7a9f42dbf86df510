package filetool_test

import (
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/harness/harness/internal/tool/filetool"
)

func TestNestedInstructionsComeOnceOnFirstTouch(t *testing.T) {
	a := newAgent(t, map[string]string{
		"AGENTS.md": "top", "a/AGENTS.md": "outer", "a/CLAUDE.md": "unused", "a/b/c/CLAUDE.md": "inner", "a/b/c/f": "x\n",
		"d/AGENTS.md": "listed", "e/AGENTS.md": "written",
	})
	a.says(read("a/b/c/f"), "     1\tx\n"+
		"\n\n[The project's instructions for work under a/, from AGENTS.md:]\nouter"+
		"\n\n[The project's instructions for work under a/b/c/, from CLAUDE.md:]\ninner")
	a.says(read("a/b/c/f"), "     1\tx\n")
	a.ok(ls("."))
	a.ok(ls("d"))
	a.ok(write("e/new", "x"))
	if want := []string{"a/AGENTS.md", "a/b/c/CLAUDE.md", "d/AGENTS.md", "e/AGENTS.md"}; !slices.Equal(a.known.Instructions, want) {
		t.Errorf("delivered %q, want %q", a.known.Instructions, want)
	}
}

func TestLoadInstructions(t *testing.T) {
	a := newAgent(t, map[string]string{
		"../secret": "secret", "typed/AGENTS.md": "\uFEFFone\r\ntwo\r\n\r\n", "utf16/AGENTS.md": "\xFF\xFEa\x00",
		"huge/CLAUDE.md": strings.Repeat("x", 1<<20), "none/f": "", "in/f": "", "out/f": "", "abs/f": "", "via/f": "", "fifo/f": "",
	})
	a.link("in/AGENTS.md", "../typed/AGENTS.md")
	a.link("out/AGENTS.md", "../../secret")
	a.link("abs/AGENTS.md", a.abs("../secret"))
	a.link("up", "..")
	a.link("via/AGENTS.md", "../up/secret")
	must(t, syscall.Mkfifo(a.abs("fifo/AGENTS.md"), 0o644))
	for dir, want := range map[string]struct{ text, err string }{
		"none": {}, "typed": {text: "one\ntwo"}, "in": {text: "one\ntwo"},
		"huge": {text: strings.Repeat("x", filetool.MaxInstructionBytes) + "\n[Cut here. Read the file for the rest.]"},
		"out":  {err: "leaves the project"}, "abs": {err: "leaves the project"}, "via": {err: "leaves the project"},
		"fifo": {err: "FIFO"}, "utf16": {err: "UTF-16"},
	} {
		got, err := filetool.LoadInstructions(os.DirFS(a.dir), dir)
		if got.Text != want.text || (err != nil) != (want.err != "") || err != nil && !strings.Contains(err.Error(), want.err) {
			t.Errorf("%s: loaded %.40q, error %v; want %.40q", dir, got.Text, err, want)
		}
	}
	if text := a.ok(read("out/f")).Text; !strings.Contains(text, "were not loaded: out/AGENTS.md") {
		t.Errorf("read said %q", text)
	}
}
