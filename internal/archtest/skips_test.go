package archtest

import (
	"go/ast"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// A test that skips by itself would pass in CI without having run. testutil's
// functions fail there instead, but for Long.
func TestOnlyTestutilSkips(t *testing.T) {
	var allowed []string
	err := filepath.WalkDir(repository, func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") {
			return err
		}
		file := parse(path)
		if !slices.ContainsFunc(file.Imports, func(spec *ast.ImportSpec) bool { return spec.Path.Value == `"testing"` }) {
			return nil
		}
		for _, declaration := range file.Decls {
			for node := range ast.Preorder(declaration) {
				call, ok := node.(*ast.SelectorExpr)
				if !ok || !slices.Contains([]string{"Skip", "Skipf", "SkipNow"}, call.Sel.Name) {
					continue
				}
				if function, ok := declaration.(*ast.FuncDecl); ok && file.Name.Name == "testutil" {
					allowed = append(allowed, function.Name.Name)
				} else {
					t.Errorf("%s: call testutil.Missing, which fails in CI, instead of %s", positions.Position(call.Pos()), call.Sel.Name)
				}
			}
		}
		return nil
	})
	slices.Sort(allowed)
	if err != nil || !slices.Equal(allowed, []string{"Long", "Missing"}) {
		t.Errorf("in testutil, only Long and Missing may skip, but these do: %v (%v)", allowed, err)
	}
}
