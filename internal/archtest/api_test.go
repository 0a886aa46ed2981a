package archtest

import (
	"flag"
	"fmt"
	"go/token"
	"go/types"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/clitest"
)

func TestMain(m *testing.M) { clitest.Main(m) }

var promise = flag.Bool("promise", false, "add what is newly exported to api.txt")

// api.txt has a line for each exported name, and each flag of each command. A line is never changed or removed.
func TestTheAPIOnlyGrows(t *testing.T) {
	promised := strings.FieldsFunc(readFile(t, "api.txt"), func(r rune) bool { return r == '\n' })
	current := append(exportedAPI(t), commandLine(t)...)
	for _, line := range promised {
		if !slices.Contains(current, line) {
			t.Errorf("incompatible change; this was promised: %s", line)
		}
	}
	for _, line := range current {
		if strings.Contains(line, "internal/") {
			t.Errorf("an internal type is exposed: %s", line)
		}
		if slices.Contains(promised, line) {
			continue
		}
		promised = append(promised, line)
		if !*promise {
			t.Errorf("newly exported; if it is meant for good, run this test with -promise: %s", line)
		}
	}
	if *promise {
		slices.Sort(promised)
		if err := os.WriteFile(repository+"/api.txt", []byte(strings.Join(promised, "\n")+"\n"), 0o644); err != nil {
			t.Fatal(err)
		}
	}
}

func commandLine(t *testing.T) (lines []string) {
	cli := clitest.New(t)
	for _, command := range regexp.MustCompile(`(?m)^  ([a-z]+)  `).FindAllStringSubmatch(cli.Must("--help").Stdout, -1) {
		lines = append(lines, "parquetfs "+command[1])
		for _, flag := range regexp.MustCompile(`(?m)^ +((?:-\w, )?--[a-z-]+)`).FindAllStringSubmatch(cli.Must(command[1], "--help").Stdout, -1) {
			lines = append(lines, "parquetfs "+command[1]+" "+flag[1])
		}
	}
	return lines
}

func exportedAPI(t *testing.T) (lines []string) {
	packages, imports := listPackages(t)
	for _, listed := range packages {
		if !listed.public() {
			continue
		}
		pkg := testutil.Must(imports.Import(listed.ImportPath))
		for _, name := range pkg.Scope().Names() {
			if object := pkg.Scope().Lookup(name); object.Exported() {
				for _, line := range describe(object) {
					lines = append(lines, listed.shortPath()+": "+line)
				}
			}
		}
	}
	return lines
}

func describe(object types.Object) (lines []string) {
	format := func(t types.Type) string {
		if signature, ok := t.(*types.Signature); ok {
			t = types.NewSignatureType(nil, nil, nil, unnamed(signature.Params()), unnamed(signature.Results()), signature.Variadic())
		}
		return types.TypeString(t, func(p *types.Package) string {
			if p == object.Pkg() {
				return ""
			}
			return strings.TrimPrefix(p.Path(), module)
		})
	}
	name := object.Name()
	if constant, ok := object.(*types.Const); ok {
		return []string{fmt.Sprintf("%s %s = %v", name, format(object.Type()), constant.Val())}
	}
	if _, ok := object.(*types.TypeName); !ok {
		return []string{name + " " + format(object.Type())}
	}
	fields, isStruct := object.Type().Underlying().(*types.Struct)
	if !isStruct {
		lines = append(lines, "type "+name+" "+format(object.Type().Underlying()))
	} else {
		lines = append(lines, "type "+name+" struct")
		open := true
		for field := range fields.Fields() {
			open = open && field.Exported()
			if field.Exported() {
				lines = append(lines, name+"."+field.Name()+" "+format(field.Type()))
			}
		}
		if open && types.Comparable(object.Type()) {
			lines = append(lines, name+" is comparable")
		}
	}
	for method := range types.NewMethodSet(types.NewPointer(object.Type())).Methods() {
		if method.Obj().Exported() {
			receiver := "*" + name
			if types.NewMethodSet(object.Type()).Lookup(object.Pkg(), method.Obj().Name()) != nil {
				receiver = name
			}
			lines = append(lines, fmt.Sprintf("(%s).%s %s", receiver, method.Obj().Name(), format(method.Type())))
		}
	}
	return lines
}

// unnamed drops the names of parameters, which are free to change.
func unnamed(tuple *types.Tuple) *types.Tuple {
	var vars []*types.Var
	for v := range tuple.Variables() {
		vars = append(vars, types.NewParam(token.NoPos, nil, "", v.Type()))
	}
	return types.NewTuple(vars...)
}
