package e2e

import (
	"fmt"
	"hash/crc32"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/harness/harness/internal/log"
	"github.com/harness/harness/internal/modeltest/stage"
)

// waitUntilUnowned waits until every owner in the scenario's project has exited.
func waitUntilUnowned(s *stage.Stage) {
	s.Until("no run has an owner", func() bool { return !strings.Contains(s.Exits(0, "runs", "--json").Stdout, `"owned":true`) })
}

// readRegularFiles returns the content of each regular file under root, by relative path.
func readRegularFiles(s *stage.Stage, root string) map[string]string {
	files := map[string]string{}
	s.Must(fs.WalkDir(os.DirFS(root), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil && entry != nil && entry.Name() == "work" {
			return fs.SkipDir // an overlay's work directory has mode 0
		} else if err != nil || !entry.Type().IsRegular() {
			return err
		}
		content, err := os.ReadFile(filepath.Join(root, path))
		files[path] = string(content)
		return err
	}))
	return files
}

// listChangedFiles returns the sorted paths that differ between two results of readRegularFiles.
func listChangedFiles(before, after map[string]string) []string {
	paths := slices.Concat(slices.Collect(maps.Keys(before)), slices.Collect(maps.Keys(after)))
	slices.Sort(paths)
	return slices.DeleteFunc(slices.Compact(paths), func(path string) bool {
		oldContent, existed := before[path]
		newContent, exists := after[path]
		return existed == exists && oldContent == newContent
	})
}

func TestRunOfANewerFormatVersionIsRefusedAndNeverRepaired(t *testing.T) {
	t.Parallel()
	err := stage.Play(bin, func(s *stage.Stage) {
		s.Exits(0, "run", "Work.")
		path := filepath.Join(s.Folder(), "journal.jsonl")
		original := readRegularFiles(s, s.Folder())["journal.jsonl"]
		newerRow := fmt.Sprintf(`{"kind":"future","log":{"v":%d,"at":%d,"synced":0,"crc":"`, log.Version+1, len(original))
		newerRow += fmt.Sprintf("%08x\"}}\n", crc32.ChecksumIEEE([]byte(newerRow)))
		requireRefusal := func(journal string, commands ...string) {
			s.Must(os.WriteFile(path, []byte(journal), 0o600))
			before := readRegularFiles(s, s.Folder())
			for _, command := range commands {
				s.Has(s.Exits(1, strings.Fields(command)...).Stderr, fmt.Sprintf("format version %d", log.Version+1), "upgrade it")
			}
			s.Equal("the changed files", strings.Join(listChangedFiles(before, readRegularFiles(s, s.Folder())), " "), "")
		}
		requireRefusal(original+newerRow, "ls", "log", "resume", "send root text", "gc", "history verify", "history repair")
		requireRefusal(strings.Replace(original, "Work.", "Wxrk.", 1)+newerRow, "history verify", "history repair")

		// A corrupt version number fails the checksum, so it is damage and can be repaired.
		s.Must(os.WriteFile(path, []byte(strings.Replace(original, `"log":{"v":`, `"log":{"v":9`, 1)), 0o600))
		s.Exits(0, "history", "repair")
		s.Exits(0, "history", "verify")
	})
	if err != nil {
		t.Fatal(err)
	}
}
