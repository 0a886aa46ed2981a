package archtest

import (
	"go/ast"
	"go/types"
	"slices"
	"strings"
	"testing"
)

// parsers are the packages, with all below them, that handle a table's bytes.
var parsers = []string{"parquet", "filevalue", "internal/codec", "internal/source", "internal/job"}

// A panic on a goroutine that nothing catches would end a mount, and the program of a library's user.
func TestGoroutinesThatParseGoThroughTask(t *testing.T) {
	packages, imports := listPackages(t)
	caught := 0
	for _, p := range packages {
		if !slices.ContainsFunc(parsers, func(top string) bool { return strings.HasPrefix(p.shortPath()+"/", top+"/") }) {
			continue
		}
		files, info := p.parse(), &types.Info{Uses: map[*ast.Ident]types.Object{}}
		if _, err := (&types.Config{Importer: imports}).Check(p.ImportPath, positions, files, info); err != nil {
			t.Fatal(err)
		}
		for _, file := range files {
			for node := range ast.Preorder(file) {
				switch starts, home := startsGoroutine(node, info); {
				case !starts:
				case home == module+"internal/task", mentions(node, "task", "Catch"):
					caught++
				default:
					t.Errorf("%s: use task.Group, or task.Catch inside the goroutine", positions.Position(node.Pos()))
				}
			}
		}
	}
	if caught == 0 {
		t.Error("no goroutine was found at all")
	}
}

// startsGoroutine also returns the package of the method that does it, if one does.
func startsGoroutine(node ast.Node, info *types.Info) (starts bool, home string) {
	if call, ok := node.(*ast.CallExpr); ok {
		if method, ok := call.Fun.(*ast.SelectorExpr); ok && slices.Contains([]string{"Go", "TryGo", "AfterFunc"}, method.Sel.Name) {
			return true, info.Uses[method.Sel].Pkg().Path()
		}
	}
	_, starts = node.(*ast.GoStmt)
	return starts, ""
}

// mentions reports whether there is an x.name anywhere in a node.
func mentions(node ast.Node, x, name string) bool {
	for n := range ast.Preorder(node) {
		if s, ok := n.(*ast.SelectorExpr); ok && types.ExprString(s.X) == x && s.Sel.Name == name {
			return true
		}
	}
	return false
}
