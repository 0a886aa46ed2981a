package archtest

import (
	"bytes"
	"encoding/json"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
)

var positions = token.NewFileSet()

// listedPackage is what go list says about a package.
type listedPackage struct {
	ImportPath, Name, Dir, Export string
	GoFiles                       []string
}

func (p listedPackage) shortPath() string { return strings.TrimPrefix(p.ImportPath, module) }

func (p listedPackage) public() bool {
	return p.Name != "main" && !strings.Contains(p.ImportPath, "/internal/")
}

var goList = sync.OnceValues(func() ([]byte, error) {
	command := exec.Command("go", "list", "-deps", "-export", "-json=ImportPath,Name,Dir,Export,GoFiles", module+"...")
	command.Stderr = os.Stderr
	return command.Output()
})

// listPackages returns the module's packages, and an importer for them and all they import.
func listPackages(t *testing.T) (ours []listedPackage, imports types.Importer) {
	out, err := goList()
	archives := map[string]string{}
	for decoder := json.NewDecoder(bytes.NewReader(out)); err == nil && decoder.More(); {
		var p listedPackage
		err = decoder.Decode(&p)
		archives[p.ImportPath] = p.Export
		if strings.HasPrefix(p.ImportPath, module) {
			ours = append(ours, p)
		}
	}
	if err != nil || len(ours) == 0 {
		t.Fatalf("go list gave %d packages: %v", len(ours), err)
	}
	return ours, importer.ForCompiler(positions, "gc", func(path string) (io.ReadCloser, error) { return os.Open(archives[path]) })
}
