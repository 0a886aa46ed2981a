package archtest

import (
	"go/ast"
	"go/doc"
	"go/parser"
	"go/types"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/parquetfs/parquetfs/internal/testutil"
)

func (p listedPackage) parse() (files []*ast.File) {
	for _, name := range p.GoFiles {
		files = append(files, parse(filepath.Join(p.Dir, name)))
	}
	return files
}

func parse(path string) *ast.File {
	return testutil.Must(parser.ParseFile(positions, path, nil, parser.ParseComments))
}

// isOpaque reports whether a type is a struct through which a user can reach no
// field, and no method of an embedded one.
func isOpaque(t types.Type) bool {
	fields, isStruct := t.Underlying().(*types.Struct)
	if !isStruct {
		return false
	}
	for field := range fields.Fields() {
		if field.Exported() || field.Embedded() && !isOpaque(field.Type()) {
			return false
		}
	}
	for method := range types.NewMethodSet(types.NewPointer(fields)).Methods() {
		if method.Obj().Exported() {
			return false
		}
	}
	return true
}

// go doc shows neither the fields nor the methods behind an alias, nor the fields
// of a type that is defined as another package's.
func TestGoDocExplainsEveryPublicName(t *testing.T) {
	packages, imports := listPackages(t)
	for _, p := range packages {
		if !p.public() {
			continue
		}
		files, comments := p.parse(), 0
		for _, file := range files {
			if file.Doc != nil {
				comments++
			}
		}
		if comments != 1 {
			t.Errorf("%s has %d package comments", p.shortPath(), comments)
		}
		need := func(name, comment string) {
			if strings.TrimSpace(comment) == "" {
				t.Errorf("%s: %s has no comment", p.shortPath(), name)
			}
		}
		needAll := func(functions []*doc.Func, values []*doc.Value) {
			for _, f := range functions {
				need(f.Recv+" "+f.Name, f.Doc)
			}
			for _, group := range values {
				for _, spec := range group.Decl.Specs {
					value := spec.(*ast.ValueSpec)
					need(value.Names[0].Name, group.Doc+value.Doc.Text()+value.Comment.Text())
				}
			}
		}
		docs := testutil.Must(doc.NewFromFiles(positions, files, p.ImportPath))
		needAll(docs.Funcs, slices.Concat(docs.Consts, docs.Vars))
		for _, typ := range docs.Types {
			need(typ.Name, typ.Doc)
			needAll(slices.Concat(typ.Funcs, typ.Methods), slices.Concat(typ.Consts, typ.Vars))
			spec := typ.Decl.Specs[0].(*ast.TypeSpec)
			if spec.Assign.IsValid() {
				t.Errorf("%s: %s is an alias", p.shortPath(), typ.Name)
			}
			var members []*ast.Field
			switch body := spec.Type.(type) {
			case *ast.StructType:
				members = body.Fields.List
			case *ast.InterfaceType:
				members = body.Methods.List
			case *ast.SelectorExpr:
				if !isOpaque(testutil.Must(imports.Import(p.ImportPath)).Scope().Lookup(typ.Name).Type()) {
					t.Errorf("%s: go doc does not show what %s has from %s", p.shortPath(), typ.Name, types.ExprString(body))
				}
			}
			for _, member := range members {
				if member.Names != nil {
					need(typ.Name+"."+member.Names[0].Name, member.Doc.Text()+member.Comment.Text())
				}
			}
		}
	}
}
