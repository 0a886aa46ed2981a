// Package tabletest supplies other writers' tables to the tests that read and edit them.
package tabletest

import (
	"bytes"
	_ "embed"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/fstest"

	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/testutil"
)

// Python runs a script in a directory, with pyarrow as pa and pq.
func Python(t testing.TB, dir, script string) {
	t.Helper()
	if !strings.Contains(script, "import datasets") {
		script = testutil.WithoutPandas + script
	}
	cmd := exec.Command(testutil.Python(t), "-c", "import pyarrow as pa, pyarrow.parquet as pq\n"+script)
	cmd.Dir = dir
	cmd.Env = append(os.Environ(), "HF_HUB_OFFLINE=1", "HF_DATASETS_OFFLINE=1", "HF_HUB_DISABLE_TELEMETRY=1", "DO_NOT_TRACK=1", "HF_HOME="+t.TempDir())
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
}

//go:embed shapes.py
var shapes string

// madeTables is what shapes.py wrote when it was first needed.
var madeTables struct {
	sync.Mutex
	files fstest.MapFS
}

// Shapes writes the tables of shapes.py into a new directory.
func Shapes(t testing.TB) string {
	madeTables.Lock()
	defer madeTables.Unlock()
	dir := t.TempDir()
	if madeTables.files != nil {
		testutil.Check(t, os.CopyFS(dir, madeTables.files))
		return dir
	}
	Python(t, dir, shapes)
	made := fstest.MapFS{}
	testutil.Check(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, e fs.DirEntry, err error) error {
		if err == nil && !e.IsDir() {
			made[name] = &fstest.MapFile{Data: testutil.Must(os.ReadFile(filepath.Join(dir, name)))}
		}
		return err
	}))
	madeTables.files = made
	return dir
}

// Binary is an optional column of bytes.
func Binary(name string) *parquet.Node {
	return &parquet.Node{Name: name, Type: parquet.ByteArray, Repetition: parquet.Optional}
}

// Write writes flat rows, in which nil is a null.
func Write(t testing.TB, path string, options parquet.WriterOptions, fields []*parquet.Node, rows ...[][]byte) string {
	t.Helper()
	schema, err := parquet.NewSchema(fields...)
	testutil.Check(t, err)
	var out bytes.Buffer
	w, err := parquet.NewWriter(&out, schema, options)
	testutil.Check(t, err)
	for _, row := range rows {
		for i, leaf := range schema.Columns() {
			e := parquet.Entry{Def: leaf.MaxDef(), Value: row[i]}
			if row[i] == nil {
				e.Def--
			}
			testutil.Check(t, w.Column(leaf).Append(e))
		}
	}
	testutil.Check(t, w.Close())
	testutil.Check(t, os.MkdirAll(filepath.Dir(path), 0o755))
	testutil.Check(t, os.WriteFile(path, out.Bytes(), 0o644))
	return path
}

// WriteNamed writes the columns name and data, from pairs of those.
func WriteNamed(t testing.TB, path string, options parquet.WriterOptions, pairs ...string) string {
	var rows [][][]byte
	for pair := range slices.Chunk(pairs, 2) {
		rows = append(rows, [][]byte{[]byte(pair[0]), []byte(pair[1])})
	}
	return Write(t, path, options, []*parquet.Node{Binary("name"), Binary("data")}, rows...)
}

// Copy copies a folder of the shared test data, and returns a file in it.
func Copy(t testing.TB, folder, name string) string {
	dir := t.TempDir()
	testutil.Check(t, os.CopyFS(dir, os.DirFS(testutil.Testdata(folder))))
	return filepath.Join(dir, name)
}
