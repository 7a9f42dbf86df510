package client_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/harness/harness/internal/client"
	"github.com/harness/harness/internal/home"
	"github.com/harness/harness/internal/owner"
	"github.com/harness/harness/internal/sandbox"
	"github.com/harness/harness/internal/wire"
)

func TestMain(m *testing.M) {
	sandbox.Main()
	os.Exit(m.Run())
}

func TestAFollowerSetsAPassiveOwnerWorking(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	project, err := home.NewProject(t.TempDir(), t.TempDir())
	must(err)
	script := filepath.Join(t.TempDir(), "model.json")
	must(os.WriteFile(script, []byte(`{"*": [{"text": "Done."}]}`), 0o600))
	c := client.Client{Run: project.NewRun(), Environ: []string{"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir()}}

	// A private owner accepts the message, and starts nothing.
	first, err := owner.Open(owner.Config{Run: c.Run, Environ: c.Environ, Private: true})
	must(err)
	_, err = first.Handle(t.Context(), wire.Request{Op: wire.Send, ID: "task", Text: "Work."}, nil)
	must(err)
	first.Leave()
	must(first.Wait())

	look := wire.Request{Op: wire.List}
	look.Settings.Model = "script/" + script
	passive, err := owner.Open(owner.Config{Run: c.Run, Environ: c.Environ, First: &look})
	must(err)
	resp, err := c.Follow(t.Context(), nil, false, func(wire.Update) {})
	passive.Leave()
	must(passive.Wait())
	must(err)
	if len(resp.Seen) != 1 || resp.Seen[0].Result == nil || resp.Seen[0].Result.Text != "Done." {
		t.Fatalf("the follower saw %+v", resp.Seen)
	}
}
