package foreign_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/parquetfs/parquetfs/internal/source"
	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/clitest"
	"github.com/parquetfs/parquetfs/internal/view"
	"github.com/parquetfs/parquetfs/option"
)

func TestMain(m *testing.M) { clitest.Main(m) }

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
	i.attr, i.err = tree.Stat(context.Background(), id)
	if i.err == nil {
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
	hasFault := false
	err := view.Walk(t.Context(), tree, view.Root, ".", func(name string, e view.Entry) error {
		i := read(tree, e.ID, e.Type)
		if id, err := view.Resolve(t.Context(), tree, name); items[name] != nil || id != e.ID || i.err == nil && (i.attr.Ino != e.Ino || i.fileType() != e.Type) {
			t.Fatalf("%q is listed twice, or its lookup (%d, %v) or stat disagrees with the listing", name, id, err)
		}
		items[name] = i
		hasFault = hasFault || i.err != nil
		return nil
	})
	// Listings may be in doubt only because of a file that fails.
	if loss, ok := errors.AsType[*view.Loss](err); !hasFault || !ok || !loss.IsTableWide {
		testutil.Check(t, err)
	}
	return items
}

// files returns the content of each regular file.
func files(t testing.TB, tree view.Tree) map[string]string {
	t.Helper()
	contents := map[string]string{}
	for name, i := range snapshot(t, tree) {
		testutil.Check(t, i.err)
		if i.fileType() == syscall.S_IFREG {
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

func temporary(t testing.TB) string { return filepath.Join(t.TempDir(), "t.parquet") }
