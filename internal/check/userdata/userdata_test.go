package userdata

import (
	"errors"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/harness/harness/internal/check"
	"github.com/harness/harness/internal/modeltest/rig"
)

func TestSeedFixesAHistoryThatParsesBack(t *testing.T) {
	verbs := set[string]{}
	for seed := range uint64(defaultHistoryCount) {
		generated := generateHistory(seed, forkKinds)
		if again := generateHistory(seed, forkKinds); !reflect.DeepEqual(again, generated) {
			t.Fatalf("seed %d gave %v, and then %v", seed, generated, again)
		}
		if parsed, err := parseHistory(generated.String()); err != nil || !reflect.DeepEqual(parsed, generated) {
			t.Fatalf("parseHistory(%q) = %v, %v", generated, parsed, err)
		}
		for _, s := range generated.steps {
			verbs[s.verb] = true
		}
	}
	for _, op := range listOperations() {
		if !verbs[op.verb] {
			t.Errorf("none of %d histories has the verb %s", defaultHistoryCount, op.verb)
		}
	}
}

func TestParseHistoryNamesTheError(t *testing.T) {
	for text, expected := range map[string]string{
		"copy":                      "followed by steps",
		"user:gc user:gc":           "followed by steps",
		"copy user":                 "expected ACTOR:VERB",
		"copy user:undo":            `has no operation "undo"`,
		"copy user:edit":            "takes 1 arguments, got 0",
		"copy user:edit:../outside": `got "../outside"`,
		"copy user:gc@256":          "from 0 to 255",
	} {
		if _, err := parseHistory(text); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("parseHistory(%q) returned the error %v, expected one with %q", text, err, expected)
		}
	}
}

func FuzzParseHistory(f *testing.F) {
	f.Add(generateHistory(0, forkKinds).String())
	f.Add("copy a1:move:src/a:results/b@007")
	f.Fuzz(func(t *testing.T, text string) {
		parsed, err := parseHistory(text)
		if err != nil {
			return
		}
		if again, err := parseHistory(parsed.String()); err != nil || !reflect.DeepEqual(again, parsed) {
			t.Fatalf("%q parsed as %v, which parsed as %v, %v", text, parsed, again, err)
		}
	})
}

func TestShrinkKeepsOnlyTheNecessarySteps(t *testing.T) {
	original, err := parseHistory("copy user:gc A:edit:src/a@7 user:commit A:kill@3 B:undo user:write:src/c@9 A:finish A:undo@5 A:redo")
	if err != nil {
		t.Fatal(err)
	}
	necessary := []step{original.steps[3], original.steps[7]}
	shrunk := shrinkHistory(original, func(h history) bool {
		return slices.Contains(h.steps, necessary[0]) && slices.ContainsFunc(h.steps, func(s step) bool { return s.actor == "A" && s.verb == "undo" })
	})
	if expected := "copy A:kill@3 A:undo"; shrunk.String() != expected {
		t.Errorf("shrunk to %q, expected %q", shrunk, expected)
	}
}

// TestOracleRejectsFaultyBinaries wraps the real binary in a script that adds one fault to one subcommand.
func TestOracleRejectsFaultyBinaries(t *testing.T) {
	binary, err := rig.Build(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	const merge = "copy a1:edit:src/a user:edit:src/a@20 a1:merge"
	for _, test := range []struct{ subcommand, fault, history, expectedKind string }{
		{"merge", ":", merge + " a1:unmerge", ""},
		{"merge", "exit 0", merge, "completeness: change-not-merged"},
		{"merge", "rm notes/a", merge, "conservation: merge-removed-line"},
		{"undo", "rm notes/b", "copy A:edit:src/a A:kill user:write:notes/b A:undo", "attribution: edit-while-interrupted-reversed"},
		{"discard", "exit 1", "copy a1:spawn a1:discard", "way-out: discard-failed"},
	} {
		t.Run(test.subcommand+" "+test.fault, func(t *testing.T) {
			t.Parallel()
			wrapper := filepath.Join(t.TempDir(), "harness")
			// Another process writes the script, so that no fork of this one holds it open for writing.
			script := fmt.Sprintf("#!/bin/sh\nif [ \"$1\" = %s ]; then %s; fi\nexec %s \"$@\"\n", test.subcommand, test.fault, quote(binary))
			if err := writeExecutable(wrapper, script); err != nil {
				t.Fatal(err)
			}
			err := (&Config{}).Run(t.Context(), io.Discard, check.Options{Bin: wrapper, Only: []string{test.history}})
			if test.expectedKind == "" && err == nil {
				return
			}
			if v, found := errors.AsType[*check.Violation](err); !found || test.expectedKind == "" || !strings.Contains(v.Error(), test.expectedKind) {
				t.Errorf("got %v, expected the violation %q", err, test.expectedKind)
			}
		})
	}
}

func writeExecutable(filePath, content string) error {
	return exec.Command("sh", "-c", `printf %s "$1" >"$0" && chmod +x "$0"`, filePath, content).Run()
}
