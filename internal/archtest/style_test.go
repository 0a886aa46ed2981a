package archtest

import (
	"go/ast"
	"go/parser"
	"go/token"
	"os/exec"
	"regexp"
	"strings"
	"testing"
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
