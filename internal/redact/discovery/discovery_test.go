package discovery_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/harness/harness/budgets"
	"github.com/harness/harness/internal/redact/discovery"
)

func newIndex() *discovery.Index {
	return discovery.NewIndex(func(name string) bool { return name == "node_modules" })
}

func writeFile(t *testing.T, directory, name, content string) {
	t.Helper()
	path := filepath.Join(directory, name)
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o600)); err != nil {
		t.Fatal(err)
	}
}

func checkRedaction(t *testing.T, index *discovery.Index, text, expected string) {
	t.Helper()
	if actual := index.Secrets().Redact(text); actual != expected {
		t.Errorf("Redact(%q) = %q, expected %q", text, actual, expected)
	}
}

func TestScanFindsNestedAndLinkedFiles(t *testing.T) {
	project, outside := t.TempDir(), t.TempDir()
	writeFile(t, project, "packages/api/.env.local", "API_KEY=nested-7431")
	writeFile(t, project, ".env.example", "API_KEY=template-7431")
	writeFile(t, project, "node_modules/left-pad/.env", "API_KEY=vendored-7431")
	writeFile(t, outside, "values", "LINKED_KEY=linked-7431")
	if err := errors.Join(os.Symlink(filepath.Join(outside, "values"), filepath.Join(project, ".env")), os.Symlink(".", filepath.Join(project, "loop")),
		syscall.Mkfifo(filepath.Join(project, ".env.fifo"), 0o600)); err != nil {
		t.Fatal(err)
	}
	index := newIndex()
	index.Scan(project, discovery.Incremental)
	checkRedaction(t, index, "nested-7431 linked-7431 template-7431 vendored-7431", "[redacted:API_KEY] [redacted:LINKED_KEY] template-7431 vendored-7431")
}

func TestScanFollowsChangesAndForgetsNothing(t *testing.T) {
	project, index := t.TempDir(), newIndex()
	for i := range 20 { // consecutive writes of one size may get the same timestamp
		writeFile(t, project, ".env", fmt.Sprintf("API_KEY=value-74%02d", i))
		index.Scan(project, discovery.Incremental)
	}
	writeFile(t, project, "new/package/.env", "NEW_KEY=created-7431")
	if err := os.Remove(filepath.Join(project, ".env")); err != nil {
		t.Fatal(err)
	}
	index.Scan(project, discovery.Incremental)
	checkRedaction(t, index, "value-7400 value-7419 created-7431", "[redacted:API_KEY] [redacted:API_KEY#20] [redacted:NEW_KEY]")
}

func TestTheWorkOfAStepDoesNotGrowWithTheTree(t *testing.T) {
	for _, directoryCount := range []int{100, 400} {
		project := t.TempDir()
		for i := range directoryCount {
			writeFile(t, project, fmt.Sprintf("d%d/file", i), "")
		}
		writeFile(t, project, "d0/.env", "API_KEY=value-7431")
		synctest.Test(t, func(t *testing.T) { // its clock advances only in Sleep
			index := newIndex()
			checkWork := func(mode discovery.Mode, statCount, readCount int) {
				t.Helper()
				if work := index.Scan(project, mode); work[budgets.Items] != int64(statCount) || work[budgets.Reads] != int64(readCount) {
					t.Errorf("mode %d on %d directories did %v, expected %d stat calls and %d reads", mode, directoryCount, work, statCount, readCount)
				}
			}
			checkWork(discovery.Incremental, directoryCount+2, directoryCount+2)
			checkWork(discovery.Incremental, 3, 0)
			checkWork(discovery.Immutable, 0, 0)
			checkWork(discovery.Full, directoryCount+2, 0)
			time.Sleep(time.Duration(directoryCount+2) * discovery.IntervalPerDirectory)
			checkWork(discovery.Incremental, directoryCount+2, 0)
			checkWork(discovery.Incremental, 3, 0)
		})
	}
}
