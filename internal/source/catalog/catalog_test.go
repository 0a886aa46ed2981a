package catalog_test

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/parquetfs/parquetfs/internal/source/catalog"
	"github.com/parquetfs/parquetfs/internal/source/datafile"
	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/option"
)

func TestAPlainFolderIsSortedByNameAlone(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{"part-1", "part-0", "pets", "data/train-00001-of-00002", "data/train-00000-of-00002", "year=2026/data_0", "_old/x"} {
		file := filepath.Join(dir, name+".parquet")
		testutil.Check(t, errors.Join(os.MkdirAll(filepath.Dir(file), 0o755), os.WriteFile(file, nil, 0o644)))
	}
	s := testutil.Must(datafile.NewEnv(option.Read{CacheDir: t.TempDir()}))
	defer s.Close()
	c := testutil.Must(catalog.List(s, []string{dir}))
	got := map[string]string{}
	for _, d := range c.Directories {
		for _, shard := range d.Shards {
			got[d.Path] += strings.TrimSuffix(filepath.Base(shard.Location), "parquet")
		}
	}
	want := map[string]string{".": "part-0.part-1.", "pets": "pets.", "data/train": "train-00000-of-00002.train-00001-of-00002.", "year=2026": "data_0."}
	if !maps.Equal(got, want) || c.IsOneTable() {
		t.Errorf("got %q", got)
	}
	if _, err := catalog.List(s, []string{t.TempDir()}); !errors.Is(err, catalog.ErrNoTables) {
		t.Errorf("an empty folder: got %v", err)
	}
}
