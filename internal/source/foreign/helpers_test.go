package foreign_test

import (
	"bytes"
	"context"
	"io"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/fstest"

	"github.com/parquetfs/parquetfs/internal/source"
	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/clitest"
	"github.com/parquetfs/parquetfs/internal/view"
	"github.com/parquetfs/parquetfs/option"
	"github.com/parquetfs/parquetfs/parquet"
)

func TestMain(m *testing.M) { clitest.Main(m) }

func wantError(t testing.TB, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("got the error %v, want one with %q", err, part)
		}
	}
}

// notices collects what the user is told.
type notices struct {
	mu    sync.Mutex
	lines []string
}

func (n *notices) add(line string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.lines = append(n.lines, line)
}

func (n *notices) want(t testing.TB, part string, times int) {
	t.Helper()
	if got := strings.Count(strings.Join(n.lines, "\n"), part); got != times {
		t.Errorf("%q was said %d times, want %d, in %q", part, got, times, n.lines)
	}
}

func tryOpen(t testing.TB, path string, o option.Read) (*source.Source, error) {
	if o.CacheDir == "" {
		o.CacheDir = t.TempDir()
	}
	opened, err := source.Open([]string{path}, o)
	if err == nil {
		t.Cleanup(func() { _ = opened.Close() })
	}
	return opened, err
}

func open(t testing.TB, path string, o option.Read) *source.Source {
	t.Helper()
	opened, err := tryOpen(t, path, o)
	testutil.Check(t, err)
	return opened
}

// item is all that a tree shows of an entry.
type item struct {
	id     view.ID
	attr   view.Attr
	data   string // or a link's target
	xattrs []view.Xattr
	err    error
}

func (i *item) fileType() uint32 { return i.attr.Mode & syscall.S_IFMT }

func read(tree view.Tree, id view.ID, fileType uint32) *item {
	i := &item{id: id}
	if i.attr, i.err = tree.Stat(context.Background(), id); i.err == nil {
		i.xattrs, i.err = tree.Xattrs(context.Background(), id)
	}
	switch {
	case i.err != nil:
		i.attr.Mode = fileType
	case fileType == syscall.S_IFLNK:
		i.data, i.err = tree.Readlink(context.Background(), id)
	case fileType == syscall.S_IFREG:
		var data []byte
		data, i.err = io.ReadAll(view.Content(context.Background(), tree, id, i.attr.Size))
		i.data = string(data)
	}
	return i
}

func snapshot(t testing.TB, tree view.Tree) map[string]*item {
	t.Helper()
	items := map[string]*item{".": read(tree, view.Root, syscall.S_IFDIR)}
	testutil.Check(t, view.Walk(t.Context(), tree, view.Root, ".", func(name string, e view.Entry) error {
		i := read(tree, e.ID, e.Type)
		if id, err := view.Resolve(t.Context(), tree, name); items[name] != nil || id != e.ID || i.err == nil && (i.attr.Ino != e.Ino || i.fileType() != e.Type) {
			t.Fatalf("%q is listed twice, or its lookup (%d, %v) or stat disagrees with the listing", name, id, err)
		}
		items[name] = i
		return nil
	}))
	return items
}

// files returns the content of each regular file.
func files(t testing.TB, tree view.Tree) map[string]string {
	t.Helper()
	contents := map[string]string{}
	for name, i := range snapshot(t, tree) {
		if testutil.Check(t, i.err); i.fileType() == syscall.S_IFREG {
			contents[name] = i.data
		}
	}
	return contents
}

func wantFiles(t testing.TB, tree view.Tree, want map[string]string) {
	t.Helper()
	if got := files(t, tree); !maps.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

// wantSame ignores inode numbers and link counts.
func wantSame(t testing.TB, got, want map[string]*item) {
	t.Helper()
	if got, want := slices.Sorted(maps.Keys(got)), slices.Sorted(maps.Keys(want)); !slices.Equal(got, want) {
		t.Fatalf("got the names %q\nwant %q", got, want)
	}
	for name, w := range want {
		g := got[name]
		sameXattrs := slices.EqualFunc(g.xattrs, w.xattrs, func(a, b view.Xattr) bool { return a.Name == b.Name && bytes.Equal(a.Value, b.Value) })
		if g.err != nil || g.data != w.data || !sameXattrs || g.attr.Size != int64(len(w.data)) ||
			g.attr.Mode != w.attr.Mode || g.attr.UID != w.attr.UID || g.attr.GID != w.attr.GID || !g.attr.Mtime.Equal(w.attr.Mtime) {
			t.Fatalf("%q: got %+v %q %.20q (%v)\nwant %+v %q %.20q", name, g.attr, g.xattrs, g.data, g.err, w.attr, w.xattrs, w.data)
		}
	}
}

// python runs a script in a directory, with pyarrow as pa and pq.
func python(t testing.TB, dir, script string) {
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

// madeTables is what testdata/tables.py wrote when it was first needed.
var madeTables struct {
	sync.Mutex
	files fstest.MapFS
}

// pyarrowTables writes the tables of testdata/tables.py into a new directory.
func pyarrowTables(t testing.TB) string {
	madeTables.Lock()
	defer madeTables.Unlock()
	dir := t.TempDir()
	if madeTables.files != nil {
		testutil.Check(t, os.CopyFS(dir, madeTables.files))
		return dir
	}
	python(t, dir, string(testutil.Must(os.ReadFile("testdata/tables.py"))))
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

func binaryField(name string) *parquet.Node {
	return &parquet.Node{Name: name, Type: parquet.ByteArray, Repetition: parquet.Optional}
}

// writeTable writes flat rows, in which nil is a null.
func writeTable(t testing.TB, path string, options parquet.WriterOptions, fields []*parquet.Node, rows ...[][]byte) string {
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

// writeNamed writes the columns name and data, from pairs of those.
func writeNamed(t testing.TB, path string, options parquet.WriterOptions, pairs ...string) string {
	var rows [][][]byte
	for pair := range slices.Chunk(pairs, 2) {
		rows = append(rows, [][]byte{[]byte(pair[0]), []byte(pair[1])})
	}
	return writeTable(t, path, options, []*parquet.Node{binaryField("name"), binaryField("data")}, rows...)
}

func temporary(t testing.TB) string { return filepath.Join(t.TempDir(), "t.parquet") }

// copyOf copies a folder of the shared test data, and returns a file in it.
func copyOf(t testing.TB, folder, name string) string {
	dir := t.TempDir()
	testutil.Check(t, os.CopyFS(dir, os.DirFS(testutil.Testdata(folder))))
	return filepath.Join(dir, name)
}
