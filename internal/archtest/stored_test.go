package archtest

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// Journals, markers and histories store some structs by their fields' names or tags, and a
// decoder passes over a field that it does not know. So a renamed field would lose what an
// earlier release stored, and no fixture can give every field a value.
func TestStoredFieldsKeepTheirNamesAndTypes(t *testing.T) {
	data, err := os.ReadFile("../../testdata/stored-fields.txt")
	if err != nil {
		t.Fatal(err)
	}
	recorded := strings.Split(strings.TrimSpace(string(data)), "\n")
	var structs, present []string
	for _, line := range recorded {
		name, _, _ := strings.Cut(line, " ")
		structs = append(structs, name)
	}
	for _, name := range slices.Compact(structs) {
		present = append(present, storedFields(t, name)...)
	}
	for _, line := range recorded {
		if !slices.Contains(present, line) {
			t.Errorf("a release stores this field, which has changed or gone: %s", line)
		}
	}
	for _, line := range present {
		if !slices.Contains(recorded, line) {
			t.Errorf("add this to testdata/stored-fields.txt:\n%s", line)
		}
	}
}

// storedFields describes the exported and embedded fields of a struct such as "edit.pin".
func storedFields(t *testing.T, name string) (lines []string) {
	dir, typeName, _ := strings.Cut(name, ".")
	paths, _ := filepath.Glob(filepath.Join("..", dir, "*.go"))
	for _, path := range slices.DeleteFunc(paths, func(path string) bool { return strings.HasSuffix(path, "_test.go") }) {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		if err != nil {
			t.Fatal(err)
		}
		for node := range ast.Preorder(file) {
			spec, isType := node.(*ast.TypeSpec)
			if !isType || spec.Name.Name != typeName {
				continue
			}
			for _, field := range spec.Type.(*ast.StructType).Fields.List {
				described := types.ExprString(field.Type)
				if field.Tag != nil {
					described += " " + field.Tag.Value
				}
				if field.Names == nil {
					lines = append(lines, name+" "+described)
				}
				for _, id := range field.Names {
					if id.IsExported() && !strings.HasSuffix(described, "`json:\"-\"`") {
						lines = append(lines, fmt.Sprintf("%s %s %s", name, id.Name, described))
					}
				}
			}
		}
	}
	return lines
}
