package conform

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/harness/harness/internal/check"
	"github.com/harness/harness/internal/modeltest/rig"
)

// verdicts runs conform on a shell script, and returns what it printed.
func verdicts(t *testing.T, script string, only ...string) string {
	t.Helper()
	bin := filepath.Join(t.TempDir(), "impostor")
	if err := os.WriteFile(bin, []byte("#!/bin/sh\n"+script+"\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	var out strings.Builder
	err := Run(t.Context(), &out, check.Options{Bin: bin, Only: only})
	if _, violated := errors.AsType[*check.Violation](err); !violated {
		t.Fatalf("got %v, want a violation, after:\n%s", err, &out)
	}
	return strings.Join(strings.Fields(out.String()), " ")
}

func TestABinaryThatDoesNothingFailsEveryScenario(t *testing.T) {
	if got := verdicts(t, "exit 0"); strings.Count(got, "FAILED") != len(scenarios()) || len(scenarios()) < 16 {
		t.Errorf("of %d scenarios: %s", len(scenarios()), got)
	}
}

func TestAMergeAndAnArchiveThatOnlyClaimSuccessAreRejected(t *testing.T) {
	bin, err := rig.Build(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	got := verdicts(t, `case "$1" in merge|archive) echo "$1d $2"; exit 0;; esac; exec '`+bin+`' "$@"`,
		"merge-keeps-users-edits", "undo-keeps-later-edits", "archive-drains-and-freezes", "pause-holds-mail")
	const want = "merge-keeps-users-edits FAILED undo-keeps-later-edits ok archive-drains-and-freezes FAILED pause-holds-mail ok"
	if !strings.HasPrefix(got, want) {
		t.Errorf("got %s\nwant %s", got, want)
	}
}

func TestAnUnknownScenarioIsAnError(t *testing.T) {
	if err := Run(t.Context(), io.Discard, check.Options{Only: []string{"exec-child", "nonesuch"}}); err == nil {
		t.Error("it passed")
	}
}
