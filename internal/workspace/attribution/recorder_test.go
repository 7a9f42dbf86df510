package attribution

import (
	"bytes"
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"github.com/harness/harness/internal/workspace/dirfd"
)

func TestAChangeThatNoWatchSawIsAttributedByItsTime(t *testing.T) {
	const second = int64(time.Second)
	start, end := 10*second+1, 20*second+1
	for name, c := range map[string]struct {
		tool       interval
		changeTime int64
		expected   Author
	}{
		"before a command":                {interval{isCommand: true}, start - 2, User},
		"during a command":                {interval{isCommand: true}, start + 1, Timed},
		"after a command":                 {interval{isCommand: true}, end + 1, Unknown},
		"rounded into a command":          {interval{isCommand: true}, 19 * second, Unknown},
		"during a file tool":              {interval{}, start + 1, User},
		"during a watched command":        {interval{isCommand: true, isWatched: true}, start + 1, Unknown},
		"after a watched command":         {interval{isCommand: true, isWatched: true}, end + 1, User},
		"while a killed command may live": {interval{isCommand: true, isWatched: true, isKilled: true}, end + 1, Unknown},
		"after a killed command":          {interval{isCommand: true, isWatched: true, isKilled: true}, end + killGrace + 1, User},
	} {
		e := newEvidence(0, false)
		c.tool.start, c.tool.end = start, end
		e.intervals = []interval{c.tool}
		if got := e.GetAuthor("f", ChangeTime{Time: c.changeTime, IsOwn: true}); got != c.expected {
			t.Errorf("%s: author %d, expected %d", name, got, c.expected)
		}
	}
}

// A crash may cut the log anywhere. What is left may forget the root's changes, but must never claim the user's.
func TestNoPrefixOfTheLogClaimsAUsersFile(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux has watches")
	}
	config := Config{
		Disk: &dirfd.Disk{}, Project: t.TempDir(), LogPath: filepath.Join(t.TempDir(), "log"), Watch: true,
		Skip: func(string, string) bool { return false },
	}
	times := map[string]ChangeTime{}
	write := func(name string) {
		if err := os.WriteFile(filepath.Join(config.Project, name), nil, 0o644); err != nil {
			t.Fatal(err)
		}
		times[name] = ChangeTime{Time: time.Now().UnixNano(), IsOwn: true}
	}
	r := Start(config)
	r.Watch("")
	write("before")
	r.BeginTool()
	write("by \xff command\n")
	r.EndTool(ToolResult{IsCommand: true})
	write("between")
	r.BeginTool()
	write("by write")
	r.EndTool(ToolResult{Written: []string{"by write"}})
	r.Close()
	whole, err := os.ReadFile(config.LogPath)
	if err != nil {
		t.Fatal(err)
	}
	var e *Evidence
	for size := range len(whole) + 1 {
		if err := os.WriteFile(config.LogPath, bytes.Clone(whole[:size]), 0o600); err != nil {
			t.Fatal(err)
		}
		e = readLog(config.LogPath, 0)
		for _, name := range []string{"before", "between"} {
			if author := e.GetAuthor(name, times[name]); author == Exact || author == Timed {
				t.Errorf("%d bytes of the log attribute %q to the root", size, name)
			}
		}
	}
	for name, expected := range map[string]Author{"by \xff command\n": Timed, "by write": Exact, "between": User} {
		if got := e.GetAuthor(name, times[name]); got != expected {
			t.Errorf("the whole log gives %q the author %d, expected %d", name, got, expected)
		}
	}
}

func TestAUsersChangeIsPendingUntilItsSnapshotHasEnded(t *testing.T) {
	r := Start(Config{LogPath: filepath.Join(t.TempDir(), "log")})
	defer r.Close()
	r.evidence.idle.Add("f")
	taken, _ := r.Take()
	if !r.HasUserChanges() {
		t.Error("a tool may start while the user's change is still being saved")
	}
	if r.Finish(taken, true); r.HasUserChanges() {
		t.Error("a saved change is still pending")
	}
}
