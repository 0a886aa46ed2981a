package archtest

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/parquetfs/parquetfs/internal/testutil"
)

// eachProductNode visits the syntax of the packages that the binary is built from.
func eachProductNode(t *testing.T, visit func(pkg string, at token.Position, node ast.Node)) {
	const files = `{{range .GoFiles}}{{$.ImportPath}} {{$.Dir}}/{{.}}{{"\n"}}{{end}}`
	out, err := exec.Command("go", "list", "-deps", "-f", files, module+"cmd/parquetfs").Output()
	if err != nil {
		t.Fatal(err)
	}
	set := token.NewFileSet()
	for line := range strings.Lines(string(out)) {
		importPath, path, _ := strings.Cut(strings.TrimSpace(line), " ")
		pkg, ours := strings.CutPrefix(importPath, module)
		if !ours {
			continue
		}
		file, err := parser.ParseFile(set, path, nil, parser.SkipObjectResolution)
		if err != nil {
			t.Fatal(err)
		}
		for node := range ast.Preorder(file) {
			visit(pkg, set.Position(node.Pos()), node)
		}
	}
}

func TestOnlyTheCommandNamesFlags(t *testing.T) {
	flag := regexp.MustCompile(`(^|[^\w-])--[a-z]{2}`)
	othersFlags := regexp.MustCompile("`(tar|hf|--device|--cap-add) [^`]*`")
	eachProductNode(t, func(pkg string, at token.Position, node ast.Node) {
		literal, ok := node.(*ast.BasicLit)
		if ok && pkg != "cmd/parquetfs" && flag.MatchString(othersFlags.ReplaceAllString(literal.Value, "")) {
			t.Errorf("%s: %s names a flag; use package setting", at, literal.Value)
		}
	})
}

// An error's wording is for people, and may change. Where another library or a server
// gives only text, a comment with the words "only text" excuses the line below it.
func TestNothingDecidesOnAnErrorsText(t *testing.T) {
	search := regexp.MustCompile(`^(strings\.(Contains|Has|Index|Equal|Count|CutPrefix|CutSuffix)|.*\.(Match|Find)String)`)
	isText := func(e ast.Expr) bool { return strings.HasSuffix(types.ExprString(e), ".Error()") }
	eachProductNode(t, func(_ string, at token.Position, node ast.Node) {
		var compared []ast.Expr
		switch node := node.(type) {
		case *ast.CallExpr:
			if search.MatchString(types.ExprString(node.Fun)) {
				compared = node.Args
			}
		case *ast.BinaryExpr:
			if node.Op == token.EQL || node.Op == token.NEQ {
				compared = []ast.Expr{node.X, node.Y}
			}
		case *ast.SwitchStmt:
			if node.Tag != nil {
				compared = []ast.Expr{node.Tag}
			}
		}
		if !slices.ContainsFunc(compared, isText) {
			return
		}
		lines := strings.Split(string(testutil.Must(os.ReadFile(at.Filename))), "\n")
		if !strings.Contains(lines[at.Line-2]+lines[at.Line-1], "only text") {
			t.Errorf("%s: this decides on an error's text; use errors.Is or errors.As", at)
		}
	})
}
