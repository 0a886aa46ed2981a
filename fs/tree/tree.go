// Package tree reads, writes and edits the files that are stored in Parquet tables,
// from within a Go program. It needs no FUSE.
//
// [Open] shows a source as an [io/fs.FS], with the same paths and bytes as
// `parquetfs mount`. A source is a Parquet file, a folder of them, or a Delta or
// Iceberg table, given by path or by URL. For s3:// URLs, also import package s3.
//
//	files, err := tree.Open(option.Read{}, "photos.parquet")
//	...
//	photo, err := fs.ReadFile(files, "2024/cat.jpg")
//
// Each value that is not null is one file, and [option.Read] says how the files are
// chosen and named. A value that cannot be read is still listed, and reading it
// gives an error: it never looks like an empty file.
//
// [Pack] writes a directory as a new table. [Edit] changes the files and columns of
// a table, and stores all of the changes at once.
package tree

import (
	"context"
	"io/fs"
	"path"

	"github.com/parquetfs/parquetfs/internal/source"
	"github.com/parquetfs/parquetfs/internal/view"
	"github.com/parquetfs/parquetfs/option"
)

// FS is the tree of a source. It is safe for concurrent use. Its files implement
// [io.ReaderAt] and [io.Seeker]. A symbolic link is followed only inside the tree.
type FS struct {
	source *source.Source
}

var (
	_ fs.StatFS     = (*FS)(nil)
	_ fs.ReadLinkFS = (*FS)(nil)
)

// Open opens one or more sources as a tree.
func Open(options option.Read, sources ...string) (*FS, error) {
	src, err := source.Open(sources, options)
	if err != nil {
		return nil, err
	}
	return &FS{src}, nil
}

// Close releases the tree's descriptors and its cache. Its files fail afterwards.
func (t *FS) Close() error { return t.source.Close() }

func (t *FS) find(op, name string, followLast bool) (view.ID, error) {
	if !isValidName(name) {
		return 0, &fs.PathError{Op: op, Path: name, Err: fs.ErrInvalid}
	}
	id, _, err := view.Follow(context.Background(), t.source, name, followLast)
	return id, pathError(op, name, err)
}

func pathError(op, name string, err error) error {
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: op, Path: name, Err: err}
}

func (t *FS) stat(op, name string, followLast bool) (view.ID, fs.FileInfo, error) {
	id, err := t.find(op, name, followLast)
	if err != nil {
		return 0, nil, err
	}
	attr, err := t.source.Stat(context.Background(), id)
	if err != nil {
		return 0, nil, pathError(op, name, err)
	}
	return id, info{path.Base(name), attr}, nil
}

// Open implements [fs.FS].
func (t *FS) Open(name string) (fs.File, error) {
	id, stat, err := t.stat("open", name, true)
	if err != nil {
		return nil, err
	}
	if stat.IsDir() {
		return &directory{opened: opened{name, stat}, tree: t, id: id}, nil
	}
	return &file{opened{name, stat}, view.Content(context.Background(), t.source, id, stat.Size()).SectionReader}, nil
}

// Stat implements [fs.StatFS].
func (t *FS) Stat(name string) (fs.FileInfo, error) {
	_, stat, err := t.stat("stat", name, true)
	return stat, err
}

// Lstat implements [fs.ReadLinkFS].
func (t *FS) Lstat(name string) (fs.FileInfo, error) {
	_, stat, err := t.stat("lstat", name, false)
	return stat, err
}

// ReadLink implements [fs.ReadLinkFS].
func (t *FS) ReadLink(name string) (string, error) {
	id, err := t.find("readlink", name, false)
	if err != nil {
		return "", err
	}
	target, err := t.source.Readlink(context.Background(), id)
	if view.IsAnswer(err) {
		err = fs.ErrInvalid
	}
	return target, pathError("readlink", name, err)
}

// Xattr returns an extended attribute: a stored one, "user.mime_type", or
// "user.parquetfs." followed by "checksum", "row", "source", "placement" or
// "column.NAME". The error for one that is not there matches [syscall.ENODATA].
func (t *FS) Xattr(name, attribute string) ([]byte, error) {
	id, err := t.find("getxattr", name, false)
	if err != nil {
		return nil, err
	}
	value, err := t.source.Xattr(context.Background(), id, attribute)
	return value, pathError("getxattr", name, err)
}
