package volume

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/harness/harness/core"
	"github.com/harness/harness/internal/home"
)

func scratchRun(t *testing.T) home.Run {
	t.Helper()
	run := home.Run{Project: home.Project{Path: "/project", Home: t.TempDir()}, ID: "run"}
	if err := os.MkdirAll(run.Agents(), 0o700); err != nil {
		t.Fatal(err)
	}
	return run
}

func TestAnAnswerWaitsForOneReviewAtMost(t *testing.T) {
	run, made := scratchRun(t), 0
	queued := make(chan struct{})
	w := NewWriter(run, nil, func() bool { return false }, func(core.AgentID) { <-queued; made++ }, func(err error) { t.Error(err) })
	const agents = 50
	for i := range agents {
		w.Review(core.View{Agent: core.AgentID(fmt.Sprint("c", i)), Turns: 1})
	}
	w.Show(core.View{Agent: "c49", Turns: 2})
	before := make(chan int, 1)
	w.Then(func() { before <- made })
	close(queued)
	if n := <-before; n > 2 {
		t.Errorf("the answer waited for %d agents' files", n)
	}
	w.Close()
	if made != agents {
		t.Errorf("%d of %d agents have files", made, agents)
	}
	status, err := os.ReadFile(filepath.Join(run.Agent("c49"), StatusFile))
	if err != nil || !strings.Contains(string(status), `"turns":2`) {
		t.Errorf("a review replaced newer news: %s, %v", status, err)
	}
}

func TestOnlyAFolderWithNothingToTakeIsBare(t *testing.T) {
	run := scratchRun(t)
	for agent, file := range map[core.AgentID]string{"a": StatusFile, "b": ControlFile, "c": "controls/1", "d": "inbox/m.md"} {
		for _, dir := range []string{InboxDir, ControlsDir} {
			if err := os.MkdirAll(filepath.Join(run.Agent(agent), dir), 0o700); err != nil {
				t.Fatal(err)
			}
		}
		if err := os.WriteFile(filepath.Join(run.Agent(agent), file), []byte("x"), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if err := os.Mkdir(run.Agent("e"), 0o700); err != nil {
		t.Fatal(err)
	}
	want := []Folder{{"a", true}, {"b", false}, {"c", false}, {"d", false}, {"e", false}}
	if diff := cmp.Diff(want, Intake{Run: run}.Survey()); diff != "" {
		t.Error(diff)
	}
}
