package purity

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"golang.org/x/tools/go/analysis/analysistest"

	"github.com/harness/harness/internal/check"
)

// Each folder of test data is named after the one invariant that it breaks.
func TestEachRuleFlagsItsOwnFaults(t *testing.T) {
	invariants := []string{PureImports, Sequential, NoMapOrder, NoGlobals, NoAddresses, NoFloats, PlainState, AllVisible}
	flagged := map[string]bool{}
	for _, result := range analysistest.Run(t, analysistest.TestData(), Analyzer, append(invariants, "clean")...) {
		for _, d := range result.Action.Diagnostics {
			if flagged[d.Category] = true; d.Category != result.Action.Package.PkgPath {
				t.Errorf("%s: %q is filed under %s", result.Action.Package.PkgPath, d.Message, d.Category)
			}
		}
	}
	if len(flagged) != len(invariants) {
		t.Errorf("only these invariants were flagged: %v", flagged)
	}
}

func TestImportTable(t *testing.T) {
	for from, to := range map[string]struct{ allowed, refused string }{
		"core":                 {"budgets core/sub", "spec internal/log"},
		"spec":                 {"spec/sub", "core budgets"},
		"budgets":              {"", "core"},
		"linearizability":      {"spec", "core sim"},
		"sim/world":            {"core internal/log spec linearizability sim/disk internal/check", "internal/check/crash internal/modeltest fuzz"},
		"fuzz":                 {"internal/volume internal/jsonl/shape", "internal/owner sim internal/check"},
		"internal/check/crash": {"sim internal/check internal/modeltest", ""},
		"cmd/checker":          {"internal/check/crash", ""},
		"internal/owner":       {"core internal/checkpoint", "spec sim/disk linearizability fuzz internal/check internal/modeltest"},
		"cmd/harness":          {"internal/cli", "internal/check sim"},
		"bench":                {"internal/modeltest", "internal/check/crash"},
	} {
		for want, folders := range map[bool]string{true: to.allowed, false: to.refused} {
			for folder := range strings.FieldsSeq(folders) {
				if got, _ := mayImport(from, folder); got != want {
					t.Errorf("%s importing %s: got %v", from, folder, got)
				}
			}
		}
	}
}

// inModule moves into a small sound module, with some files added or replaced.
func inModule(t *testing.T, changes map[string]string) {
	t.Helper()
	files := fstest.MapFS{
		"go.mod":             {Data: []byte("module example.com/m\n\ngo 1.27\n")},
		"core/a.go":          {Data: []byte(`package core; import _ "example.com/m/budgets"`)},
		"budgets/a.go":       {Data: []byte("package budgets")},
		"spec/spec_test.go":  {Data: []byte(`package spec; import _ "example.com/m/core"`)},
		"spec/testdata/a.go": {Data: []byte("not Go")},
	}
	for name, content := range changes {
		files[name] = &fstest.MapFile{Data: []byte(content)}
	}
	dir := t.TempDir()
	if err := os.CopyFS(dir, files); err != nil {
		t.Fatal(err)
	}
	t.Chdir(filepath.Join(dir, "core"))
}

func TestRunNamesTheInvariantAndPassesWithItOff(t *testing.T) {
	for name, c := range map[string]struct {
		files            map[string]string
		invariant, where string
	}{
		"in what core imports": {map[string]string{"budgets/b.go": "package budgets\nfunc F() { go F() }"}, Sequential, "budgets/b.go:2"},
		"on another system":    {map[string]string{"spec/a_plan9.go": `package spec; import _ "example.com/m/core"`}, ImportTable, "spec/a_plan9.go:1"},
		"at a remove": {map[string]string{
			"internal/modeltest/a.go": `package modeltest; import _ "example.com/m/internal/via"`,
			"internal/via/a.go":       `package via; import _ "example.com/m/internal/provider"`,
		}, ImportTable, "internal/modeltest/a.go:1"},
	} {
		t.Run(name, func(t *testing.T) {
			inModule(t, c.files)
			var out strings.Builder
			err := Run(t.Context(), &out, check.Options{})
			if v, ok := errors.AsType[*check.Violation](err); !ok || v.Invariant != c.invariant || !strings.Contains(v.Detail, c.where) {
				t.Errorf("got %v, want %s at %s", err, c.invariant, c.where)
			}
			if err := Run(t.Context(), &out, check.Options{Off: []string{c.invariant}}); err != nil {
				t.Errorf("with the invariant off: %v", err)
			}
			if !strings.Contains(out.String(), " files in 2 packages") {
				t.Errorf("it printed %q", out.String())
			}
		})
	}
}

func TestRunFailsWhenItCannotCheck(t *testing.T) {
	inModule(t, map[string]string{"core/b.go": "package core\nvar n int = \"\""})
	for _, opts := range []check.Options{{}, {Only: []string{"nothing"}}} {
		err := Run(t.Context(), &strings.Builder{}, opts)
		if _, violation := errors.AsType[*check.Violation](err); err == nil || violation {
			t.Errorf("%+v gave %v", opts, err)
		}
	}
}
