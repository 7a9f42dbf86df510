package purity

import (
	"context"
	"errors"
	"fmt"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
)

// under reports whether a folder is one of tops, or below one.
func under(folder string, tops ...string) bool {
	return slices.ContainsFunc(tops, func(top string) bool { return folder == top || strings.HasPrefix(folder, top+"/") })
}

func isProduction(folder string) bool {
	return !under(folder, "spec", "sim", "linearizability", "fuzz", "bench", "e2e", "oracle", "internal/check", "internal/modeltest", "cmd/checker")
}

// isParser reports whether a folder holds a parser, or the types that one takes.
func isParser(folder string) bool {
	return under(folder, "core", "budgets", "internal/disk", "internal/history", "internal/journal", "internal/jsonl", "internal/log",
		"internal/mux", "internal/plain", "internal/provider", "internal/redact", "internal/script", "internal/tool", "internal/volume")
}

// mayImport is the import table. It returns the rule that governs the import too.
func mayImport(from, to string) (bool, string) {
	switch {
	case under(from, "core"):
		return under(to, "core", "budgets"), "of ours, core imports only budgets"
	case under(from, "spec"):
		return under(to, "spec"), "spec imports nothing of ours"
	case under(from, "budgets"):
		return under(to, "budgets"), "budgets imports nothing of ours"
	case under(from, "linearizability"):
		return under(to, "linearizability", "spec"), "of ours, linearizability imports only spec"
	case under(from, "sim"):
		return isProduction(to) || under(to, "sim", "spec", "linearizability") || to == "internal/check",
			"sim imports only production code, spec, linearizability and the top package of internal/check"
	case under(from, "fuzz"):
		return under(to, "fuzz") || isParser(to), "of ours, fuzz imports only the parsers"
	case under(from, "internal/check", "cmd/checker"):
		return true, ""
	case isProduction(from):
		return isProduction(to), "production code never imports the checking code"
	}
	return !under(to, "internal/check"), "only cmd/checker and tests import internal/check"
}

// An edge is one import of a package of ours.
type edge struct {
	from, to string
	at       token.Position
}

func checkImports(_ context.Context, m module) ([]finding, string, error) {
	edges, err := m.edges(os.DirFS(m.dir))
	if err != nil {
		return nil, "", err
	}
	if len(edges) == 0 {
		return nil, "", errors.New("no package of the module imports another")
	}
	var found []finding
	providers := leadingTo("internal/provider", edges)
	for _, e := range edges {
		ok, rule := mayImport(e.from, e.to)
		if ok && under(e.from, "internal/modeltest") && !under(e.to, "internal/modeltest") && providers[e.to] {
			ok, rule = false, "the strict model server shares no code with internal/provider, directly or not"
		}
		if !ok {
			found = append(found, finding{ImportTable, e.at, fmt.Sprintf("%s imports %s: %s", e.from, e.to, rule)})
		}
	}
	return found, fmt.Sprintf("judged %d imports of the module's own packages", len(edges)), nil
}

// leadingTo returns the imported folders that are under top, or import one that is at any remove.
func leadingTo(top string, edges []edge) map[string]bool {
	leads := map[string]bool{}
	for before := -1; before < len(leads); {
		before = len(leads)
		for _, e := range edges {
			if under(e.to, top) || leads[e.to] {
				leads[e.to], leads[e.from] = true, true
			}
		}
	}
	return leads
}

// edges reads the files itself, since a build would leave out those for other systems.
func (m module) edges(source fs.FS) ([]edge, error) {
	var edges []edge
	err := fs.WalkDir(source, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && name != "." && outsideModule(source, name):
			return fs.SkipDir
		case entry.IsDir() || !strings.HasSuffix(name, ".go") || isTest(name):
			return nil
		}
		imports, err := m.fileEdges(source, name)
		edges = append(edges, imports...)
		return err
	})
	return edges, err
}

func outsideModule(source fs.FS, dir string) bool {
	_, err := fs.Stat(source, path.Join(dir, "go.mod"))
	base := path.Base(dir)
	return err == nil || base == "testdata" || base[0] == '.' || base[0] == '_'
}

func (m module) fileEdges(source fs.FS, name string) ([]edge, error) {
	content, err := fs.ReadFile(source, name)
	if err != nil {
		return nil, err
	}
	positions := token.NewFileSet()
	file, err := parser.ParseFile(positions, name, content, parser.ImportsOnly)
	if err != nil {
		return nil, err
	}
	var edges []edge
	for _, spec := range file.Imports {
		importPath, _ := strconv.Unquote(spec.Path.Value)
		if to, ours := m.folder(importPath); ours {
			edges = append(edges, edge{path.Dir(name), to, positions.Position(spec.Pos())})
		}
	}
	return edges, nil
}
