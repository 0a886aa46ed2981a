package tabletest

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/option"
)

// Fixture is a table from another writer, with that writer's answers.
type Fixture struct {
	Source, File string
	Refuse       bool
	Keys         map[string]string
	AADPrefix    string `json:"aad_prefix"`
	Values       []struct {
		Name, Path, SHA256 string
		Row                int64
		Mtime              int64 `json:"mtime_ns"`
	}
}

// Fixtures lists the readable tables of a folder in testdata.
func Fixtures(t *testing.T, folder string) []Fixture {
	text, err := os.ReadFile(testutil.Testdata(folder, "manifest.json"))
	testutil.Check(t, err)
	var manifest struct{ Cases, Files []Fixture }
	testutil.Check(t, json.Unmarshal(text, &manifest))
	for i := range manifest.Files {
		manifest.Files[i].Source = manifest.Files[i].File
	}
	return slices.DeleteFunc(append(manifest.Cases, manifest.Files...), func(f Fixture) bool { return f.Refuse })
}

// Options are those that open it.
func (f Fixture) Options(t *testing.T) option.Read {
	if f.Keys == nil {
		return option.Read{}
	}
	var lines []byte
	for id, key := range f.Keys {
		lines = fmt.Appendf(lines, "%s=%s\n", id, key)
	}
	path := filepath.Join(t.TempDir(), "keys")
	testutil.Check(t, os.WriteFile(path, lines, 0o600))
	return option.Read{KeyFile: path, AADPrefix: f.AADPrefix}
}
