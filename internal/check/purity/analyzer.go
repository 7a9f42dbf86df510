package purity

import (
	"fmt"
	"go/ast"
	"go/constant"
	"go/token"
	"go/types"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/tools/go/analysis"
	"golang.org/x/tools/go/types/typeutil"
)

// Analyzer reports whatever could make one package's results depend on more
// than its inputs. Each diagnostic's category is an invariant. It lets the
// package import others of its module, so it must be run on those too.
var Analyzer = &analysis.Analyzer{
	Name: "purity",
	Doc:  "report I/O, clocks, randomness, concurrency, map order and hidden state",
	Run:  analyze,
}

// pureSymbols returns what may be used of a standard package: all of it, if
// the list is empty. A package that is not named here may not be imported.
func pureSymbols(importPath string) ([]string, bool) {
	switch importPath {
	case "bytes", "cmp", "crypto/sha256", "encoding/binary", "encoding/hex", "errors", "hash/crc32",
		"maps", "math", "math/bits", "slices", "sort", "strconv", "strings", "unicode", "unicode/utf8":
		return nil, true
	case "fmt":
		return []string{"Appendf", "Errorf", "Sprintf"}, true
	case "iter":
		return []string{"Seq", "Seq2"}, true
	}
	return nil, false
}

type inspector struct {
	*analysis.Pass
	sorted map[*ast.Ident]bool // the names of functions whose result goes straight to slices.Sorted
	said   map[string]bool     // each invariant is reported once a line
}

func analyze(pass *analysis.Pass) (any, error) {
	if strings.HasSuffix(pass.Pkg.Path(), ".test") && pass.Pkg.Name() == "main" {
		return nil, nil // the program that go test generates
	}
	in := inspector{pass, map[*ast.Ident]bool{}, map[string]bool{}}
	for _, file := range pass.Files {
		if !isTest(pass.Fset.File(file.Pos()).Name()) {
			ast.Inspect(file, in.visit)
		}
	}
	for _, name := range slices.Concat(pass.IgnoredFiles, pass.OtherFiles) {
		if !isTest(name) && len(pass.Files) > 0 {
			pass.Report(analysis.Diagnostic{Pos: pass.Files[0].Package, Category: AllVisible,
				Message: filepath.Base(name) + " is not Go, or is built only on some systems, so it cannot be checked"})
		}
	}
	return nil, nil
}

func isTest(filename string) bool { return strings.HasSuffix(filename, "_test.go") }

func (in inspector) flag(n ast.Node, invariant, message string) {
	at := in.Fset.PositionFor(n.Pos(), false)
	if key := fmt.Sprint(invariant, at.Filename, at.Line); !in.said[key] {
		in.said[key] = true
		in.Report(analysis.Diagnostic{Pos: n.Pos(), Category: invariant, Message: message})
	}
}

func (in inspector) visit(node ast.Node) bool {
	if e, ok := node.(ast.Expr); ok {
		in.expression(e)
	}
	in.globalUse(node)
	switch n := node.(type) {
	case *ast.ImportSpec:
		in.importSpec(n)
	case *ast.Ident:
		in.symbol(n)
	case *ast.GoStmt:
		in.flag(n, Sequential, "a goroutine runs in no fixed order")
	case *ast.SelectStmt:
		in.flag(n, Sequential, "select chooses at random")
	case *ast.RangeStmt:
		if mayBe[*types.Map](in.TypesInfo.TypeOf(n.X)) {
			in.flag(n, NoMapOrder, "a map has no fixed order; range over slices.Sorted(maps.Keys(m))")
		}
	case *ast.CallExpr:
		in.call(n)
	case *ast.FuncDecl:
		in.function(n)
	case *ast.StructType:
		in.fields(n)
	}
	return true
}

func (in inspector) importSpec(spec *ast.ImportSpec) {
	path, _ := strconv.Unquote(spec.Path.Value)
	ours := in.Module != nil && in.Module.Path != "" && strings.HasPrefix(path, in.Module.Path+"/")
	if _, pure := pureSymbols(path); !pure && !ours {
		in.flag(spec, PureImports, path+" is not among the pure packages")
	}
}

// symbol judges a name by what it resolves to, so an alias hides nothing.
func (in inspector) symbol(id *ast.Ident) {
	obj := in.TypesInfo.Uses[id]
	if obj == nil || obj.Pkg() == in.Pkg {
		return
	}
	if _, builtin := obj.(*types.Builtin); builtin && (id.Name == "print" || id.Name == "println") {
		in.flag(id, PureImports, id.Name+" writes to standard error")
	}
	if obj.Pkg() == nil || obj.Parent() != obj.Pkg().Scope() {
		return
	}
	name := obj.Pkg().Path() + "." + obj.Name()
	if allowed, _ := pureSymbols(obj.Pkg().Path()); allowed != nil && !slices.Contains(allowed, obj.Name()) {
		in.flag(id, PureImports, name+" is not allowed; of its package use only "+strings.Join(allowed, ", "))
	}
	if obj.Pkg().Path() == "maps" && !in.sorted[id] && !slices.Contains([]string{"Clone", "Collect", "Copy", "Equal", "Insert"}, obj.Name()) {
		in.flag(id, NoMapOrder, name+" goes in map order; use slices.Sorted(maps.Keys(m))")
	}
}

func (in inspector) expression(e ast.Expr) {
	tv, ok := in.TypesInfo.Types[e]
	if !ok {
		return
	}
	if mayBe[*types.Chan](tv.Type) {
		in.flag(e, Sequential, "a channel is for goroutines")
	}
	if basic, ok := tv.Type.Underlying().(*types.Basic); ok && basic.Info()&(types.IsFloat|types.IsComplex) != 0 && basic.Info()&types.IsUntyped == 0 {
		in.flag(e, NoFloats, "floating-point results differ between processors")
	}
	if tv.Value != nil && tv.Value.Kind() == constant.String && hasPointerVerb(constant.StringVal(tv.Value)) {
		in.flag(e, NoAddresses, "%p prints an address")
	}
}

func hasPointerVerb(format string) bool {
	for _, verb := range strings.Split(strings.ReplaceAll(format, "%%", ""), "%")[1:] {
		if strings.HasPrefix(strings.TrimLeft(verb, "+-#.*[]0123456789"), "p") {
			return true
		}
	}
	return false
}

func (in inspector) call(call *ast.CallExpr) {
	// Only Sorted will do: SortedFunc leaves ties in the order they came.
	if fn := typeutil.StaticCallee(in.TypesInfo, call); fn != nil && fn.FullName() == "slices.Sorted" {
		if inner, ok := ast.Unparen(call.Args[0]).(*ast.CallExpr); ok {
			if selector, ok := inner.Fun.(*ast.SelectorExpr); ok {
				in.sorted[selector.Sel] = true
			}
		}
	}
	if signature, ok := in.TypesInfo.TypeOf(call.Fun).(*types.Signature); ok && formats(signature) {
		for _, arg := range call.Args[min(signature.Params().Len()-1, len(call.Args)):] {
			if printsAddress(in.TypesInfo.TypeOf(arg)) {
				in.flag(arg, NoAddresses, "formatting this value can print an address")
			}
		}
	}
}

func (in inspector) function(decl *ast.FuncDecl) {
	if decl.Recv == nil && decl.Name.Name == "init" {
		in.flag(decl, NoGlobals, "init can only set up global state")
	}
	if decl.Body == nil {
		in.flag(decl, AllVisible, "a function without a body cannot be checked")
	}
}

func (in inspector) fields(s *ast.StructType) {
	for _, field := range s.Fields.List {
		if holds(in.TypesInfo.TypeOf(field.Type), isOpaque) {
			in.flag(field, PlainState, "a func or interface in a field cannot be cloned or encoded")
		}
	}
}

// globalUse keeps package variables constant. They may hold no reference, so
// the only ways to change one are to assign to it or to take its address.
func (in inspector) globalUse(node ast.Node) {
	switch n := node.(type) {
	case *ast.Ident:
		v, ok := in.TypesInfo.Defs[n].(*types.Var)
		if ok && v.Parent() == in.Pkg.Scope() && !types.Identical(v.Type(), errorType()) && holds(v.Type(), isReference) {
			in.flag(n, NoGlobals, "a copy of "+n.Name+" could change it; use an array, or a function that returns the value")
		}
	case *ast.AssignStmt:
		in.mayChange("is assigned to", n.Lhs...)
	case *ast.IncDecStmt:
		in.mayChange("is assigned to", n.X)
	case *ast.RangeStmt:
		in.mayChange("is assigned to", n.Key, n.Value)
	case *ast.UnaryExpr:
		if n.Op == token.AND {
			in.mayChange("has its address taken", n.X)
		}
	case *ast.SliceExpr:
		if mayBe[*types.Array](in.TypesInfo.TypeOf(n.X)) {
			in.mayChange("has its address taken", n.X)
		}
	case *ast.SelectorExpr:
		if s := in.TypesInfo.Selections[n]; s != nil && s.Kind() == types.MethodVal &&
			mayBe[*types.Pointer](s.Obj().(*types.Func).Signature().Recv().Type()) {
			in.mayChange("has its address taken", n.X)
		}
	}
}

func (in inspector) mayChange(how string, targets ...ast.Expr) {
	for _, target := range targets {
		if v := in.global(target); v != nil {
			in.flag(target, NoGlobals, "the package variable "+v.Name()+" "+how)
		}
	}
}

// global returns the package variable that e is, or is a part of.
func (in inspector) global(e ast.Expr) *types.Var {
	switch e := ast.Unparen(e).(type) {
	case *ast.Ident:
		if v, ok := in.TypesInfo.Uses[e].(*types.Var); ok && v.Kind() == types.PackageVar {
			return v
		}
	case *ast.SelectorExpr:
		if in.TypesInfo.Selections[e] == nil {
			return in.global(e.Sel)
		}
		return in.global(e.X)
	case *ast.IndexExpr:
		return in.global(e.X)
	case *ast.StarExpr:
		return in.global(e.X)
	}
	return nil
}
