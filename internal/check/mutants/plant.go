package mutants

import (
	"encoding/json/v2"
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// selector is the variable that names the mutant to switch on.
const selector = "HARNESS_MUTANT"

// plant writes an overlay in which each mutated function begins with a faulty
// copy of its own body, taken only when the selector names that mutant. One
// build then serves every mutant, and the source is never touched.
func plant(source, scratch string, all []mutant) (overlay string, err error) {
	byFile := map[string][]mutant{}
	for _, m := range all {
		byFile[m.file] = append(byFile[m.file], m)
	}
	replace := map[string]string{}
	put := func(path, content string) {
		replace[path] = filepath.Join(scratch, fmt.Sprintf("%d.go", len(replace)))
		err = errors.Join(err, os.WriteFile(replace[path], []byte(content), 0o600))
	}
	for file, some := range byFile {
		path := filepath.Join(source, file)
		text, readErr := os.ReadFile(path)
		planted, pkg, plantErr := plantIn(string(text), some)
		if err = errors.Join(err, readErr, plantErr); readErr != nil || plantErr != nil {
			continue
		}
		put(path, planted)
		if switchFile := filepath.Join(filepath.Dir(path), "planted_mutant.go"); replace[switchFile] == "" {
			put(switchFile, fmt.Sprintf("package %s\n\nimport \"os\"\n\nvar plantedMutant = os.Getenv(%q)\n", pkg, selector))
		}
	}
	data, jsonErr := json.Marshal(struct{ Replace map[string]string }{replace})
	overlay = filepath.Join(scratch, "overlay.json")
	return overlay, errors.Join(err, jsonErr, os.WriteFile(overlay, data, 0o600))
}

// plantIn returns a file's text with its mutants in it, and its package's name.
func plantIn(text string, some []mutant) (planted, pkg string, err error) {
	file, err := parser.ParseFile(token.NewFileSet(), some[0].file, text, parser.SkipObjectResolution)
	if err != nil {
		return "", "", err
	}
	var out strings.Builder
	copied, left := 0, slices.Clone(some)
	for _, decl := range file.Decls {
		f, isFunc := decl.(*ast.FuncDecl)
		if !isFunc || f.Body == nil {
			continue
		}
		start, end := int(f.Body.Lbrace-file.FileStart)+1, int(f.Body.Rbrace-file.FileStart)
		out.WriteString(text[copied:start])
		copied = start
		left = slices.DeleteFunc(left, func(m mutant) bool {
			if m.function != nameOf(f) {
				return false
			}
			body, editErr := m.apply(text[start:end])
			if err = errors.Join(err, editErr); f.Type.Results == nil {
				body += "\nreturn\n"
			}
			// The line directives make a compiler's error name the mutant.
			fmt.Fprintf(&out, "\n//line mutant-%s:1\nif plantedMutant == %q {%s}\n//line %s:%d\n",
				m.name, m.name, body, filepath.Base(m.file), 1+strings.Count(text[:start], "\n"))
			return true
		})
	}
	for _, m := range left {
		err = errors.Join(err, fmt.Errorf("mutant %s: %s has no function %s", m.name, m.file, m.function))
	}
	return out.String() + text[copied:], file.Name.Name, err
}

func (m mutant) apply(body string) (string, error) {
	for _, e := range m.edits {
		if n := strings.Count(body, e.old); n != 1 || e.old == e.new {
			return "", fmt.Errorf("mutant %s: %q occurs %d times in %s, and must occur once and be changed", m.name, e.old, n, m.function)
		}
		body = strings.Replace(body, e.old, e.new, 1)
	}
	return body, nil
}

// nameOf spells a function as Name, and a method as Type.Name.
func nameOf(f *ast.FuncDecl) string {
	name := f.Name.Name
	if f.Recv == nil {
		return name
	}
	var receiver string
	ast.Inspect(f.Recv.List[0].Type, func(n ast.Node) bool {
		if id, is := n.(*ast.Ident); is && receiver == "" {
			receiver = id.Name
		}
		return receiver == ""
	})
	return receiver + "." + name
}
