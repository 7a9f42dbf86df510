package e2e

import (
	"archive/tar"
	"compress/gzip"
	"encoding/json/v2"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/harness/harness/internal/check/audit"
	"github.com/harness/harness/internal/home"
	"github.com/harness/harness/internal/modeltest/stage"
)

// version1Fixtures holds runs that commit 9d78507 wrote. They must never be
// regenerated with a later commit. release_fixtures_test.go is their generator.
const version1Fixtures = "testdata/format1"

// extractFixture extracts the archive at archivePath into outputDirectory.
func extractFixture(archivePath, outputDirectory string) error {
	file, err := os.Open(archivePath)
	if err != nil {
		return err
	}
	defer file.Close()
	decompressed, err := gzip.NewReader(file)
	if err != nil {
		return err
	}
	for archive := tar.NewReader(decompressed); err == nil; {
		var header *tar.Header
		if header, err = archive.Next(); errors.Is(err, io.EOF) {
			return nil
		} else if err == nil {
			err = extractEntry(filepath.Join(outputDirectory, header.Name), header, archive)
		}
	}
	return err
}

func extractEntry(path string, header *tar.Header, content io.Reader) error {
	switch mode := header.FileInfo().Mode().Perm(); header.Typeflag {
	case tar.TypeDir:
		return os.MkdirAll(path, mode)
	case tar.TypeSymlink:
		return os.Symlink(header.Linkname, path)
	default:
		data, err := io.ReadAll(content)
		return errors.Join(err, os.WriteFile(path, data, mode), os.Chtimes(path, header.ModTime, header.ModTime))
	}
}

// openFixture installs the named fixture as the project and the only run of s. It
// requires that the run is valid, and is displayed as the released binary displayed it.
func openFixture(s *stage.Stage, name string) {
	root := filepath.Join(s.Dir, "fixture")
	s.Must(os.Mkdir(root, 0o755))
	s.Must(extractFixture(filepath.Join(version1Fixtures, name+".tar.gz"), root))
	s.Project = filepath.Join(root, "project")
	stateDirectory := home.Project{Path: s.Project, Home: s.State}.Dir()
	s.Must(os.MkdirAll(filepath.Dir(stateDirectory), 0o700))
	s.Must(os.Rename(filepath.Join(root, "state"), stateDirectory))
	s.Must(os.WriteFile(filepath.Join(stateDirectory, "path"), []byte(s.Project), 0o600))

	s.Must(audit.Run(io.Discard, s.Folder()))
	s.Exits(0, "history", "verify")
	expectedStatuses := s.Decode[[]stage.Status](s.Read("../ls.json"))
	if statuses := s.Decode[[]stage.Status](s.Exits(0, "ls", "--json").Stdout); !slices.Equal(statuses, expectedStatuses) {
		s.Failf("ls gives %+v, expected %+v", statuses, expectedStatuses)
	}
	s.Equal("the output of log", s.Exits(0, "log", "--json").Stdout, s.Read("../log.jsonl"))
}

// testFixture runs scenario on the named fixture, and then verifies the run,
// whose logs by then have rows of both releases.
func testFixture(t *testing.T, name string, scenario func(*stage.Stage)) {
	behaves(t, func(s *stage.Stage) {
		openFixture(s, name)
		scenario(s)
		s.Exits(0, "history", "verify")
	})
}

func TestVersion1FinishedRunContinuesAndMerges(t *testing.T) {
	testFixture(t, "finished", func(s *stage.Stage) {
		s.Has(s.Exits(0, "resume").Stdout, "Merged one child.")
		s.Equal("the request count", len(s.Requests("root")), 0)
		s.Exits(0, "merge", "unmerged")
		s.Equal("the merged files", s.Read("merged.txt")+s.Read("unmerged.txt")+s.Read("hook.log"), "merged\nunmerged\nhook\n")
		s.Exits(0, "send", "root", "After the upgrade.")
		s.Exits(0, "wait", "root")
		s.Has(s.Heard("root"), "Delegate the work.", "Merged one child.", "After the upgrade.")
		s.Equal("the state of the cancelled child", s.Status("unmerged").State, "cancelled")
	})
}

func TestVersion1CrashedRunResumesWithoutRepeatingItsCommand(t *testing.T) {
	testFixture(t, "crashed", func(s *stage.Stage) {
		s.Exits(0, "resume", "--auto")
		s.Has(s.Heard("root"), "Work until killed.", "outcome unknown", "Sent before the crash.")
		s.Equal("count.txt", s.Read("count.txt"), "ran\n")
		s.Equal("the child's request count", len(s.Requests("worker")), 1)
		s.Exits(0, "merge", "worker")
		s.Equal("worker.txt", s.Read("worker.txt"), "worker\n")
	})
}

func TestVersion1StoppedRunStaysStoppedUntilResumed(t *testing.T) {
	testFixture(t, "stopped", func(s *stage.Stage) {
		s.Exits(3, "resume", "--auto")
		s.Equal("the request count", len(s.Requests("root")), 0)
		s.Exits(0, "resume")
		s.Has(s.Heard("root"), "Work until stopped.", "Held by the Stop.")
		s.Equal("count.txt", s.Read("count.txt"), "ran\n")
	})
}

func TestVersion1CompactedRunContinuesFromItsSummary(t *testing.T) {
	testFixture(t, "compacted", func(s *stage.Stage) {
		s.Exits(0, "send", "root", "After the upgrade.")
		s.Exits(0, "wait", "root")
		s.Has(s.Heard("root"), "The stored summary.", "After the upgrade.")
		s.Count(s.Heard("root"), "Before the reset.", 0)
		s.Exits(0, "compact")
		s.Has(s.View("root/archive.jsonl"), "Before the reset.", "The stored summary.", "After the upgrade.")
	})
}

func TestVersion1PausedRunKeepsItsApprovalAndItsQueuedMessage(t *testing.T) {
	testFixture(t, "paused", func(s *stage.Stage) {
		s.Exits(4, "resume", "--auto")
		s.Exits(4, "resume")
		s.Equal("count.txt before the approval", s.Read("count.txt"), "first\n")
		s.Exits(0, "approve", "2")
		s.Exits(0, "wait", "root")
		s.Equal("count.txt", s.Read("count.txt"), "first\nsecond\n")
		s.Count(s.Heard("root"), "Queued during the pause.", 1)
	})
}

func TestVersion1RepairedRunResumes(t *testing.T) {
	testFixture(t, "repaired", func(s *stage.Stage) {
		s.Exits(3, "resume", "--auto")
		s.Exits(0, "send", "root", "After the upgrade.")
		s.Exits(0, "wait", "root")
		s.Has(s.Heard("root"), "Before the repair.", "After the upgrade.")
	})
}

func TestVersion1FixturesContainEveryKindOfRow(t *testing.T) {
	t.Parallel()
	// The kinds of format version 1, as stored. Later kinds do not belong here.
	expectedKinds := map[string]string{
		"journal.jsonl": "body open configure spawn admit accept commit reply compact charge start outcome ask approve " +
			"hook hooked result settle pause resume stop lift repeat transfer transferred chore drop adopt",
		"agents/*/[ah]*.jsonl": "setup input reply result omit boundary",
	}
	root := t.TempDir()
	archives, _ := filepath.Glob(filepath.Join(version1Fixtures, "*.tar.gz"))
	for _, archive := range archives {
		outputDirectory := filepath.Join(root, filepath.Base(archive))
		if err := errors.Join(os.Mkdir(outputDirectory, 0o755), extractFixture(archive, outputDirectory)); err != nil {
			t.Fatal(err)
		}
	}
	readFiles := func(pattern string) string {
		var content strings.Builder
		paths, _ := filepath.Glob(filepath.Join(root, "*/state/runs/*", pattern))
		for _, path := range paths {
			data, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			content.Write(data)
		}
		return content.String()
	}
	for pattern, kinds := range expectedKinds {
		var storedKinds []string
		for line := range strings.Lines(readFiles(pattern)) {
			var row struct {
				Kind string `json:"kind"`
			}
			if err := json.Unmarshal([]byte(line), &row); err != nil || !strings.Contains(line, `,"log":{"v":1,`) {
				t.Fatalf("%s has a row that is not of version 1 (error %v): %.200s", pattern, err, line)
			}
			storedKinds = append(storedKinds, row.Kind)
		}
		stored, expected := slices.Compact(slices.Sorted(slices.Values(storedKinds))), slices.Sorted(strings.FieldsSeq(kinds))
		if !slices.Equal(stored, expected) {
			t.Errorf("%s has the kinds %q, expected %q", pattern, stored, expected)
		}
	}
	if readFiles("checkpoint.json") == "" {
		t.Error("no fixture has a checkpoint")
	}
}
