package catalog_test

import (
	"bytes"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/parquetfs/parquetfs/fs/tree"
	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/option"
)

func put[T string | []byte](t testing.TB, dir, name string, data T) {
	t.Helper()
	path := filepath.Join(dir, name)
	testutil.Check(t, os.MkdirAll(filepath.Dir(path), 0o755))
	testutil.Check(t, os.WriteFile(path, []byte(data), 0o644))
}

func textColumn(name string) *parquet.Node {
	return &parquet.Node{Name: name, Type: parquet.ByteArray, Annotation: parquet.AsString}
}

// table returns a file whose columns are all required.
func table(t testing.TB, fields []*parquet.Node, rows ...[]string) []byte {
	var out bytes.Buffer
	w := testutil.Must(parquet.NewWriter(&out, testutil.Must(parquet.NewSchema(fields...)), parquet.WriterOptions{Codec: "none"}))
	for _, row := range rows {
		for i, column := range w.Schema().Columns() {
			testutil.Check(t, w.Append(column, parquet.Entry{Value: []byte(row[i])}))
		}
	}
	testutil.Check(t, w.Close())
	return out.Bytes()
}

// dataFile has a row for each name, which is its content too.
func dataFile(t testing.TB, names ...string) []byte {
	var rows [][]string
	for _, name := range names {
		rows = append(rows, []string{name, name})
	}
	return table(t, []*parquet.Node{textColumn("path"), {Name: "content", Type: parquet.ByteArray}}, rows...)
}

// show returns all the files of a source.
func show(t testing.TB, source string, o option.Read) (map[string]string, error) {
	o.CacheDir = t.TempDir()
	opened, err := tree.Open(o, source)
	if err != nil {
		return nil, err
	}
	defer opened.Close()
	files := map[string]string{}
	return files, fs.WalkDir(opened, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			var data []byte
			data, err = fs.ReadFile(opened, name)
			files[name] = string(data)
		}
		return err
	})
}

// expectPaths is for sources made of dataFiles.
func expectPaths(t *testing.T, source string, o option.Read, paths ...string) {
	t.Helper()
	want := map[string]string{}
	for _, path := range paths {
		want[path] = filepath.Base(path)
	}
	if got, err := show(t, source, o); err != nil || !maps.Equal(got, want) {
		t.Errorf("got %q (%v), want %q", got, err, want)
	}
}

func expectRefusal(t *testing.T, source string, o option.Read, want string) {
	t.Helper()
	if got, err := show(t, source, o); err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %q and %v, want an error with %q", got, err, want)
	}
}
