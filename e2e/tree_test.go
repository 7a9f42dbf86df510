package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/harness/harness/internal/modeltest"
	"github.com/harness/harness/internal/modeltest/rig"
)

func TestATreeMergesItsWorkBesideTheUsers(t *testing.T) {
	goroot, err := exec.Command("go", "env", "GOROOT").Output()
	if err != nil {
		t.Fatal(err)
	}
	source := os.DirFS(filepath.Join(strings.TrimSpace(string(goroot)), "src", "net"))
	for api, fork := range map[modeltest.API]string{modeltest.Anthropic: "auto", modeltest.Responses: "copy", modeltest.Chat: "auto"} {
		t.Run(string(api), func(t *testing.T) {
			t.Parallel()
			s := newScene(t, modeltest.Config{Respond: rig.Steps(map[string][]modeltest.Reply{
				"root": {
					rig.Calls(rig.Spawn("url", "Edit the URL parser."), rig.Spawn("mail", "Edit the mail parser.")),
					rig.Calls(rig.Wait("url", "mail")),
					rig.Calls(rig.FS("diff agents/url"), rig.FS("merge agents/url"), rig.FS("merge agents/mail")),
					rig.Answer("All merged."),
				},
				"url": {
					rig.Calls(rig.Edit("url/url.go", "\npackage url\n", "\npackage url // by url\n"), rig.Spawn("deep", "Add a file.")),
					rig.Calls(rig.Wait("deep"), rig.FS("merge agents/deep")),
				},
				"url.deep": {rig.Calls(rig.Bash(`grep -h 'by url' url/url.go > url/deep.txt && cat notes.txt >> url/deep.txt && rm url/example_test.go`))},
				"mail":     {rig.Calls(rig.Bash(`echo '// by mail' >> mail/message.go && git commit -qam mail`))},
			})})
			s.must(os.CopyFS(s.Project, source))
			s.must(s.Commit())
			s.must(s.Shell(`sed -i '1i // by the user' mail/message.go && echo staged >> ip.go && git add ip.go && echo untracked > notes.txt`).Err())
			s.must(s.Unprivileged())
			before := s.Shell(`git rev-parse HEAD; git diff --cached`).Stdout

			o := s.exits(0, "run", "--model", api.Model(), "--fork", fork, "Improve the parsers.")

			if o.Stdout != "All merged.\n" {
				t.Errorf("the answer is %q", o.Stdout)
			}
			s.contains("the child's edit", s.Read("url/url.go"), "package url // by url")
			s.contains("the grandchild's file", s.Read("url/deep.txt"), "package url // by url\nuntracked\n")
			s.contains("the user's edit", s.Read("mail/message.go"), "// by the user\n")
			s.contains("the committed edit", s.Read("mail/message.go"), "// by mail\n")
			want := "M  ip.go\n M mail/message.go\n D url/example_test.go\n M url/url.go\n?? notes.txt\n?? url/deep.txt\n"
			if got := s.Shell(`git status --porcelain`).Stdout; got != want {
				t.Errorf("git status is\n%s\nwant\n%s", got, want)
			}
			if after := s.Shell(`git rev-parse HEAD; git diff --cached`).Stdout; after != before || before == "" {
				t.Errorf("HEAD and the index went from\n%s\nto\n%s", before, after)
			}
			s.exits(0, "history", "verify")
		})
	}
}
