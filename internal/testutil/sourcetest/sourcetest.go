// Package sourcetest has what the tests of sources, packed trees and jobs share.
package sourcetest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/parquetfs/parquetfs/internal/source"
	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/view"
	"github.com/parquetfs/parquetfs/option"
)

// Shown is all that a tree says about one entry.
type Shown struct {
	Attr    view.Attr
	Content string // of a file or a link
	Xattrs  []view.Xattr
	Err     error
}

func (s Shown) String() string {
	return fmt.Sprintf("%o %d:%d %d %v %q %q", s.Attr.Mode, s.Attr.UID, s.Attr.GID, s.Attr.Size, s.Attr.Mtime.UTC(), s.Xattrs, s.Content)
}

// Same reports whether two entries print the same.
func (s Shown) Same(other Shown) bool {
	sameContent := s.Content == other.Content
	s.Content, other.Content = "", ""
	return sameContent && s.String() == other.String()
}

func show(t view.Tree, id view.ID) (s Shown) {
	s.Attr, s.Err = t.Stat(context.Background(), id)
	if s.Err != nil {
		return s
	}
	var err error
	switch s.Attr.Mode & syscall.S_IFMT {
	case syscall.S_IFLNK:
		s.Content, err = t.Readlink(context.Background(), id)
	case syscall.S_IFREG:
		var content []byte
		content, err = io.ReadAll(view.Content(context.Background(), t, id, s.Attr.Size))
		s.Content = string(content)
	}
	s.Xattrs, s.Err = t.Xattrs(context.Background(), id)
	s.Err = errors.Join(err, s.Err)
	return s
}

// ShowPath shows one entry.
func ShowPath(t view.Tree, name string) Shown {
	id, err := view.Resolve(context.Background(), t, name)
	if err != nil {
		return Shown{Err: err}
	}
	return show(t, id)
}

// ShowAll fails if a listing does.
func ShowAll(t view.Tree) (map[string]Shown, error) {
	all := map[string]Shown{".": show(t, view.Root)}
	return all, view.Walk(context.Background(), t, view.Root, ".", func(name string, e view.Entry) error {
		s := show(t, e.ID)
		if id, err := view.Resolve(context.Background(), t, name); err != nil || id != e.ID {
			s.Err = errors.Join(s.Err, err, errors.New("a lookup does not find it"))
		}
		all[name] = s
		return nil
	})
}

// ShowFile returns nil if the source is refused, or a listing fails.
func ShowFile(location string, read option.Read) map[string]Shown {
	opened, err := source.Open([]string{location}, read)
	if err != nil {
		return nil
	}
	defer opened.Close()
	all, err := ShowAll(opened)
	if err != nil {
		return nil
	}
	return all
}

// SmallTree makes a directory with an entry of each kind.
func SmallTree(t *testing.T) string {
	dir := t.TempDir()
	testutil.Check(t, os.MkdirAll(filepath.Join(dir, "d/C:"), 0o750))
	for i, name := range []string{"a", "b", "d/c\xff", "d/empty", `d/C:/back\slash`, "z"} {
		testutil.Check(t, os.WriteFile(filepath.Join(dir, name), bytes.Repeat([]byte{byte('0' + i)}, []int{9, 9, 40, 0, 9, 90}[i]), 0o600+os.FileMode(i)))
	}
	testutil.Check(t, os.Symlink("a", filepath.Join(dir, "link")))
	for _, name := range []string{"user.one", "user.two"} {
		if err := unix.Setxattr(filepath.Join(dir, "z"), name, []byte(name), 0); err != nil {
			testutil.Missing(t, "the temporary directory has no xattrs: "+err.Error())
		}
	}
	return dir
}

// WriteKeyFile makes a file with the keys kf and kc.
func WriteKeyFile(t testing.TB) string {
	name := filepath.Join(t.TempDir(), "keys")
	testutil.Check(t, os.WriteFile(name, []byte("kf="+strings.Repeat("0a", 16)+"\nkc="+strings.Repeat("0b", 32)+"\n"), 0o600))
	return name
}

// TinyLayouts spread a small tree over many pages, row groups and shards.
var TinyLayouts = map[string]option.Write{
	"default":  {},
	"portable": {PageSize: 2048, PageRowLimit: 5, RowGroupSize: 40 << 10},
	"file":     {Format: "file", PageSize: 2048, PageRowLimit: 40, PageVersion: 2, RowGroupSize: 60 << 10, Codec: "snappy"},
	"arrow":    {Chunking: "arrow", ChunkMin: new(int64(64)), ChunkMax: new(int64(4096)), Codec: "none"},
	"gcm":      {Format: "file", PageSize: 2048, RowGroupSize: 40 << 10, FooterKey: "kf", ColumnKeys: map[string]string{"file": "kc"}},
	"ctr":      {Format: "file", PageSize: 2048, PageVersion: 2, FooterKey: "kf", Cipher: "ctr", PlaintextFooter: true},
	"shards":   {Format: "file", PageSize: 4096, RowGroupSize: 8 << 10, ShardSize: 16 << 10},
}

// Format1Tree is what each of the fixtures holds.
func Format1Tree() map[string]Shown {
	entry := func(mode uint32, content string, xattrs ...view.Xattr) Shown {
		attr := view.Attr{Mode: mode, UID: 1000, GID: 4_000_000_000, Size: int64(len(content)), Mtime: time.Unix(1_790_000_000, 123_456_789)}
		return Shown{Attr: attr, Content: content, Xattrs: xattrs}
	}
	var frames strings.Builder
	for i := range 12_000 {
		fmt.Fprintf(&frames, "line %d of several frames\n", i%700)
	}
	tree := map[string]Shown{
		".":               entry(syscall.S_IFDIR|0o750, ""),
		"-first":          entry(syscall.S_IFREG|0o4755, "sorts before the top directory"),
		"docs":            entry(syscall.S_IFDIR|0o755, "", view.Xattr{Name: "user.kind", Value: []byte("folder")}),
		"docs/empty":      entry(syscall.S_IFREG|0o600, ""),
		"docs/caf\xe9":    entry(syscall.S_IFREG|0o644, "Latin-1", view.Xattr{Name: "user.\xe9", Value: []byte{0, 1}}),
		"docs/frames.txt": entry(syscall.S_IFREG|0o644, frames.String()),
		"latest":          entry(syscall.S_IFLNK|0o777, "docs/frames.txt"),
	}
	for i := range 8 {
		tree[fmt.Sprintf("note-%d.txt", i)] = entry(syscall.S_IFREG|0o644, strings.Repeat(fmt.Sprint(i), 500*i))
	}
	return tree
}

// RequireSameTree ends the test at the first difference.
func RequireSameTree(t *testing.T, got, want map[string]Shown) {
	t.Helper()
	for name, s := range want {
		if got[name].Err != nil || !got[name].Same(s) {
			t.Fatalf("%q is %.200v (%v), want %.200v", name, got[name], got[name].Err, s)
		}
	}
	if len(got) != len(want) {
		t.Fatalf("%d entries, want %d", len(got), len(want))
	}
}

// IsDir reports whether the entry is a directory.
func (s Shown) IsDir() bool { return s.Attr.Mode&syscall.S_IFMT == syscall.S_IFDIR }
