// Package purity checks the source of the module in the working directory.
//
// [Analyzer] keeps I/O, clocks, randomness, goroutines, map order and hidden
// state out of core and every package of ours that it imports. The import
// table keeps production code, the specification and the checks apart. Test
// files are exempt from both, and no comment switches a rule off.
package purity

import (
	"context"
	"errors"
	"fmt"
	"go/token"
	"io"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/tools/go/analysis"
	"golang.org/x/tools/go/analysis/checker"
	"golang.org/x/tools/go/packages"

	"github.com/harness/harness/internal/check"
)

// The invariants, by the names that violations and [check.Options] use.
const (
	PureImports = "pure-imports"
	Sequential  = "sequential"
	NoMapOrder  = "no-map-order"
	NoGlobals   = "no-global-state"
	NoAddresses = "no-addresses"
	NoFloats    = "no-floats"
	PlainState  = "plain-state"
	AllVisible  = "all-code-visible"
	ImportTable = "import-table"
)

type finding struct {
	invariant string
	at        token.Position
	message   string
}

// Run prints each finding and what was covered. Its scenarios are "core" and "imports".
func Run(ctx context.Context, out io.Writer, opts check.Options) error {
	if !opts.Selects("core") && !opts.Selects("imports") {
		return errors.New("purity checked nothing: its scenarios are core and imports")
	}
	m, err := findModule(ctx)
	if err != nil {
		return fmt.Errorf("purity: find the module: %w", err)
	}
	var all []finding
	for _, scenario := range []struct {
		name string
		run  func(context.Context, module) ([]finding, string, error)
	}{{"core", checkCore}, {"imports", checkImports}} {
		if !opts.Selects(scenario.name) {
			continue
		}
		found, covered, err := scenario.run(ctx, m)
		if err != nil {
			return fmt.Errorf("purity of %s: %w", scenario.name, err)
		}
		fmt.Fprintf(out, "purity: %s: %s\n", scenario.name, covered)
		all = append(all, found...)
	}
	return report(out, m, slices.DeleteFunc(all, func(f finding) bool { return !opts.Enforces(f.invariant) }))
}

func report(out io.Writer, m module, found []finding) error {
	var first error
	for _, f := range found {
		f.at.Filename = strings.TrimPrefix(f.at.Filename, m.dir+string(filepath.Separator))
		detail := fmt.Sprintf("%v: %s", f.at, f.message)
		fmt.Fprintf(out, "%s (%s)\n", detail, f.invariant)
		if first == nil {
			first = &check.Violation{Invariant: f.invariant, Detail: detail}
		}
	}
	return first
}

type module struct{ path, dir string }

func findModule(ctx context.Context) (module, error) {
	listed, err := exec.CommandContext(ctx, "go", "list", "-m", "-f", "{{.Path}} {{.Dir}}").Output()
	path, dir, _ := strings.Cut(strings.TrimSuffix(string(listed), "\n"), " ")
	if err == nil && dir == "" {
		err = errors.New("there is no go.mod here or above; run it in a checkout")
	}
	return module{path, dir}, err
}

// folder returns a package's folder in the module, if it is one of ours.
func (m module) folder(importPath string) (string, bool) {
	if importPath == m.path {
		return ".", true
	}
	return strings.CutPrefix(importPath, m.path+"/")
}

func (m module) load(ctx context.Context, mode packages.LoadMode, patterns ...string) ([]*packages.Package, error) {
	loaded, err := packages.Load(&packages.Config{Context: ctx, Dir: m.dir, Mode: mode}, patterns...)
	if err == nil && len(loaded) == 0 {
		err = fmt.Errorf("%s matches no package", strings.Join(patterns, " "))
	}
	for _, p := range loaded {
		if err == nil && len(p.Errors) > 0 {
			err = p.Errors[0]
		}
	}
	return loaded, err
}

// checkCore runs the analyzer on core and on what it imports from the module.
func checkCore(ctx context.Context, m module) ([]finding, string, error) {
	roots, err := m.load(ctx, packages.NeedName|packages.NeedImports|packages.NeedDeps, "./core/...")
	if err != nil {
		return nil, "", err
	}
	var ours []string
	for p := range packages.Postorder(roots) {
		if _, ok := m.folder(p.PkgPath); ok {
			ours = append(ours, p.PkgPath)
		}
	}
	pure, err := m.load(ctx, packages.LoadSyntax|packages.NeedModule, ours...)
	if err != nil {
		return nil, "", err
	}
	graph, err := checker.Analyze([]*analysis.Analyzer{Analyzer}, pure, nil)
	if err != nil {
		return nil, "", err
	}
	var found []finding
	files := 0
	for _, action := range graph.Roots {
		if action.Err != nil {
			return nil, "", action.Err
		}
		files += len(action.Package.Syntax)
		for _, d := range action.Diagnostics {
			found = append(found, finding{d.Category, action.Package.Fset.Position(d.Pos), d.Message})
		}
	}
	return found, fmt.Sprintf("analysed %d files in %d packages", files, len(pure)), nil
}
