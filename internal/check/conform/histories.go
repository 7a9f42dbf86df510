package conform

import (
	"os"
	"path/filepath"

	"github.com/harness/harness/internal/modeltest/stage"
)

func histories() []scenario {
	return []scenario{
		{"import-resumes", imported},
		{"repair-mends-a-history", func(s *stage.Stage) { repaired(s, "agents/root/history.jsonl") }},
		{"repair-mends-the-journal", func(s *stage.Stage) { repaired(s, "journal.jsonl") }},
	}
}

func imported(s *stage.Stage) {
	chat := filepath.Join(s.Dir, "chat.jsonl")
	row := `{"id":"u","role":"user","parts":[{"type":"text","text":"` + stage.Task("root") + ` Long ago."}],"metadata":{"historySequence":0}}`
	s.Must(os.WriteFile(chat, []byte(row+"\n"), 0o600))
	s.Exits(0, "history", "import", chat)
	s.Equal("the number of requests", len(s.Requests("root")), 0)
	s.Exits(0, "resume", "--approve", "all")
	s.Has(s.Heard("root"), "Long ago.")
}

// repaired flips a bit in one of a run's logs.
func repaired(s *stage.Stage, file string) {
	s.Exits(0, run()...)
	path := filepath.Join(s.Folder(), file)
	data, err := os.ReadFile(path)
	s.Must(err)
	data[len(data)*3/4] ^= 1
	s.Must(os.WriteFile(path, data, 0o600))
	s.Exits(1, "history", "verify")
	s.Exits(0, "history", "repair")
	s.Exits(0, "history", "verify")
	s.Exits(3, "resume", "--auto")
	s.Exits(0, "send", "root", stage.Task("mended"))
	s.Equal("the answer", s.Exits(0, "wait", "root").Stdout, "done\n")
}
