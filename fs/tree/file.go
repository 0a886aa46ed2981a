package tree

import (
	"context"
	"io"
	"io/fs"
	"path"
	"syscall"
	"time"

	"github.com/parquetfs/parquetfs/internal/view"
)

type info struct {
	name string
	attr view.Attr
}

func (i info) Name() string       { return i.name }
func (i info) Size() int64        { return i.attr.Size }
func (i info) Mode() fs.FileMode  { return view.FileMode(i.attr.Mode) }
func (i info) ModTime() time.Time { return i.attr.Mtime }
func (i info) IsDir() bool        { return i.Mode().IsDir() }
func (i info) Sys() any           { return nil }

// opened holds nothing that needs closing.
type opened struct {
	name string
	stat fs.FileInfo
}

func (o opened) Stat() (fs.FileInfo, error) { return o.stat, nil }
func (o opened) Close() error               { return nil }

type file struct {
	opened
	*io.SectionReader
}

type directory struct {
	opened
	tree *FS
	id   view.ID
	next uint64
}

func (d *directory) Read([]byte) (int, error) { return 0, pathError("read", d.name, syscall.EISDIR) }

func (d *directory) ReadDir(count int) (entries []fs.DirEntry, err error) {
	err = d.tree.source.List(context.Background(), d.id, d.next, func(e view.Entry) bool {
		entries, d.next = append(entries, dirEntry{d, e}), e.Next
		return len(entries) != count
	})
	if err == nil && count > 0 && len(entries) == 0 {
		return nil, io.EOF
	}
	return entries, pathError("readdir", d.name, err)
}

// dirEntry puts off Stat, which for another writer's table may decode a page.
type dirEntry struct {
	in    *directory
	entry view.Entry
}

func (e dirEntry) Name() string      { return e.entry.Name }
func (e dirEntry) IsDir() bool       { return e.Type().IsDir() }
func (e dirEntry) Type() fs.FileMode { return view.FileMode(e.entry.Type) }
func (e dirEntry) String() string    { return fs.FormatDirEntry(e) }

func (e dirEntry) Info() (fs.FileInfo, error) {
	attr, err := e.in.tree.source.Stat(context.Background(), e.entry.ID)
	if err != nil {
		return nil, pathError("stat", path.Join(e.in.name, e.entry.Name), err)
	}
	return info{e.entry.Name, attr}, nil
}
