package e2e

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/harness/harness/internal/modeltest"
	"github.com/harness/harness/internal/modeltest/rig"
)

// talkative runs one command in each turn, and keeps its latest request.
func talkative(t *testing.T) (scene, *atomic.Pointer[modeltest.Request]) {
	last := new(atomic.Pointer[modeltest.Request])
	return newScene(t, modeltest.Config{Respond: func(req *modeltest.Request) modeltest.Reply {
		last.Store(req)
		if req.Rows[len(req.Rows)-1].CallID == "" {
			return rig.Calls(rig.Bash("echo one"), rig.Bash("echo two"))
		}
		return rig.Answer("ok")
	}}), last
}

func (s scene) turn(args ...string) {
	s.t.Helper()
	s.exits(0, append([]string{"send"}, args...)...)
	s.exits(0, "resume", "--auto")
}

// Each row of either log is damaged in turn, in a copy of one run.
func TestNoDamagedRowEndsARunOrLiftsItsPrivacyFloor(t *testing.T) {
	t.Parallel()
	s, last := talkative(t)
	s.exits(0, "run", "the secret is swordfish")
	s.turn("--reset", "root", "a fresh start")
	run := s.Path()
	pristine := filepath.Join(s.Dir, "pristine")
	s.must(s.Command("cp", "-a", run, pristine).Run())
	for _, name := range []string{"journal.jsonl", "agents/root/history.jsonl", "agents/root/archive.jsonl"} {
		data, err := os.ReadFile(filepath.Join(pristine, name))
		s.must(err)
		offset := 0
		for line := range bytes.Lines(data) {
			s.must(os.RemoveAll(run))
			s.must(s.Command("cp", "-a", pristine, run).Run())
			damaged := bytes.Clone(data)
			damaged[offset+12] ^= 1
			s.must(os.WriteFile(filepath.Join(run, name), damaged, 0o600))
			t.Logf("%s at %d: %.60s", name, offset, line)
			offset += len(line)

			s.exits(1, "history", "verify")
			s.contains("the repair", s.exits(0, "history", "repair").Stdout, "Lost")
			s.exits(0, "history", "verify")
			s.exits(3, "resume", "--auto")
			copies, _ := filepath.Glob(filepath.Join(run, "repair-backups", "*", name))
			if kept, _ := os.ReadFile(strings.Join(copies, "")); !bytes.Equal(kept, damaged) {
				t.Fatalf("the damaged file was not kept: %q", copies)
			}
			s.turn("root", "go on")
			s.exits(0, "history", "verify")
			if words := said(last.Load()); strings.Contains(words, "swordfish") || !strings.Contains(words, "go on") {
				t.Fatalf("after the repair the model was sent:\n%s", words)
			}
		}
	}
}

// Runs of the journal's rows are lost, from the one that publishes the secret.
func TestALostResetIsStillAPrivacyFloor(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name   string
		secret int // the turn that holds it
		damage func(rows []byte) []byte
	}{
		{"overwritten", 0, func(rows []byte) []byte { return append(bytes.Repeat([]byte("x"), len(rows)-1), '\n') }},
		{"cut off, as if by a tear", 1, func([]byte) []byte { return nil }},
	} {
		s, last := talkative(t)
		words := []string{"hello", "hello"}
		words[c.secret] = "the secret is swordfish"
		s.exits(0, "run", words[0])
		s.turn("root", words[1])
		s.turn("--reset", "root", "a fresh start")
		path := filepath.Join(s.Path(), "journal.jsonl")
		data, err := os.ReadFile(path)
		s.must(err)
		at := bytes.Index(data, []byte("swordfish"))
		at += bytes.Index(data[at:], []byte(`{"kind":"commit"`))
		s.must(os.WriteFile(path, append(data[:at:at], c.damage(data[at:])...), 0o600))

		s.exits(1, "history", "verify")
		s.contains(c.name, s.exits(0, "history", "repair").Stdout, "its pending messages (1)")
		s.turn("root", "go on")
		s.exits(0, "history", "verify")
		if words := said(last.Load()); strings.Contains(words, "swordfish") || !strings.Contains(words, "go on") {
			t.Errorf("%s: after the repair the model was sent:\n%s", c.name, words)
		}
	}
}

func TestARepairEndsTheLostTurnOfAnArchivedChild(t *testing.T) {
	t.Parallel()
	s, _ := talkative(t)
	s.exits(0, "spawn", "--name", "a", "work")
	s.exits(0, "wait", "a")
	s.exits(0, "archive", "a")
	s.exits(0, "resume", "--auto") // returns once the background owner has nothing left to write
	path := filepath.Join(s.Path(), "journal.jsonl")
	data, err := os.ReadFile(path)
	s.must(err)
	s.must(os.WriteFile(path, bytes.Replace(data, []byte(`"answered"`), []byte(`"answerXd"`), 1), 0o600))
	s.contains("the repair", s.exits(0, "history", "repair").Stdout, "a: the result of turn 1")
	s.exits(0, "history", "verify")
}

func TestARepairOfASoundRunChangesNothing(t *testing.T) {
	t.Parallel()
	s, _ := talkative(t)
	s.exits(0, "run", "hello")
	before, err := os.ReadFile(filepath.Join(s.Path(), "journal.jsonl"))
	s.must(err)
	s.contains("the repair", s.exits(0, "history", "repair").Stdout, "nothing")
	if after, _ := os.ReadFile(filepath.Join(s.Path(), "journal.jsonl")); !bytes.Equal(before, after) {
		t.Error("the journal changed")
	}
}

const muxChat = `{"id":"u0","role":"user","parts":[{"type":"text","text":"the secret is swordfish"}],"metadata":{"historySequence":0}}
{"id":"r1","role":"assistant","parts":[],"metadata":{"historySequence":1,"contextBoundaryKind":"reset"}}
{"id":"u2","role":"user","parts":[{"type":"text","text":"list the files"}],"metadata":{"historySequence":2}}
{"id":"a3","role":"assistant","parts":[{"type":"reasoning","text":"hmm"},{"type":"dynamic-tool","toolCallId":"c:1","toolName":"bash","input":{"script":"ls"},"state":"output-available","output":{"output":"a.txt"}},{"type":"dynamic-tool","toolCallId":"c:2","toolName":"file_read","input":{},"state":"input-available"}],"metadata":{"historySequence":3}}
`

func TestAnImportedHistoryResumesHoweverItWasSaved(t *testing.T) {
	t.Parallel()
	var first string
	for i, saved := range []string{
		muxChat, strings.ReplaceAll(muxChat, "\n", "\r\n"), "\uFEFF" + muxChat,
		strings.ReplaceAll(muxChat, "\n", "\n\n"), muxChat + `{"id":"u4","role":"user","par`,
	} {
		s, last := talkative(t)
		path := filepath.Join(s.Dir, "chat.jsonl")
		s.must(os.WriteFile(path, []byte(saved), 0o600))
		s.exits(0, "history", "import", path)
		if n := s.Server.Stats().Requests; n != 0 {
			t.Fatalf("the import made %d model requests", n)
		}
		s.exits(0, "resume", "--model", modeltest.APIs()[i%3].Model())
		s.exits(0, "history", "verify")
		words := strings.Join(strings.Fields(strings.ReplaceAll(said(last.Load()), "Error:", "")), " ")
		if i == 0 {
			first = words
		}
		if words != first || strings.Contains(words, "swordfish") || !strings.Contains(words, "a.txt") {
			t.Errorf("variant %d sent the model:\n%s\nand the first:\n%s", i, words, first)
		}
	}
}
