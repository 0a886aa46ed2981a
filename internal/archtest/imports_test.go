// Package archtest checks rules that span the whole module.
package archtest

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/parquetfs/parquetfs/"

// layers lists the product's packages from the top down. A package may import
// only those of later layers.
var layers = [][]string{
	{"cmd/parquetfs"},
	{"s3", "filevalue"},
	{"parquet"},
	{"fs", "fs/tree", "internal/daemon", "internal/store/s3"},
	{"internal/job", "internal/serve"},
	{"internal/workspace", "internal/browse", "internal/job/extract", "internal/job/hub", "internal/job/treediff"},
	{"internal/source", "internal/overlay", "internal/job/scan", "internal/readahead"},
	{"internal/edit"},
	{"internal/source/foreign"},
	{"internal/source/packed", "internal/source/layout", "internal/source/names", "internal/source/catalog"},
	{"internal/source/catalog/delta", "internal/source/catalog/iceberg", "internal/source/catalog/rest", "internal/source/datafile"},
	{"internal/source/selection", "internal/bulk"},
	{"internal/source/catalog/lake", "internal/source/catalog/avrofile", "internal/source/schema", "internal/source/where"},
	{"internal/source/celltext"},
	{"internal/filevalue"},
	{"internal/parquet"},
	{"internal/codec/block", "internal/codec/format", "internal/store/hub"},
	{"internal/publish", "internal/store/hub/xet"},
	{"internal/history"},
	{"internal/store/local", "internal/store/web"},
	{"internal/store/remote"},
	{"internal/store"},
	{"internal/card", "internal/codec/crypt", "internal/codec/encoding", "internal/codec/thrift"},
	{"chunk", "option", "internal/cache", "internal/checksum", "internal/keys", "internal/naming", "internal/sys"},
	{"internal/codec/arrow", "internal/view", "internal/corrupt", "internal/task", "internal/thumbnail"},
	{"change", "internal/gear", "internal/setting"},
}

// soleImporter names the one package that may use each of these libraries.
var soleImporter = map[string]string{
	"github.com/hanwen/go-fuse/": "fs",
	"github.com/aws/":            "internal/store/s3",
	module + "internal/store/s3": "s3",
	module + "s3":                "cmd/parquetfs",
}

func layerOf(name string) int {
	return slices.IndexFunc(layers, func(layer []string) bool { return slices.Contains(layer, name) })
}

func TestImportsPointOneWay(t *testing.T) {
	out, err := exec.Command("go", "list", "-deps", "-f", `{{.ImportPath}} {{join .Imports " "}}`, module+"cmd/parquetfs", module+"fs/tree", module+"filevalue").Output()
	if err != nil {
		t.Fatal(err)
	}
	seen := 0
	for line := range strings.Lines(string(out)) {
		fields := strings.Fields(line)
		name, ours := strings.CutPrefix(fields[0], module)
		if !ours {
			continue
		}
		seen++
		if layerOf(name) < 0 {
			t.Errorf("%s has no layer", name)
			continue
		}
		for _, imported := range fields[1:] {
			if below, ours := strings.CutPrefix(imported, module); ours && layerOf(below) <= layerOf(name) {
				t.Errorf("%s imports %s, which is not below it", name, below)
			}
			for library, importer := range soleImporter {
				if strings.HasPrefix(imported, library) && name != importer {
					t.Errorf("%s imports %s, which only %s may", name, imported, importer)
				}
			}
		}
	}
	if want := len(slices.Concat(layers...)); seen != want {
		t.Errorf("the product has %d packages, and the layers list %d", seen, want)
	}
}
