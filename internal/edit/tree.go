package edit

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"path"
	"syscall"

	"github.com/parquetfs/parquetfs/internal/filevalue"
	"github.com/parquetfs/parquetfs/internal/naming"
	"github.com/parquetfs/parquetfs/internal/source/datafile"
	"github.com/parquetfs/parquetfs/internal/view"
)

// A Version is a datafile.Tree: its pins, over the names of its tables.

// directory returns a directory's path, and where a table's names have it, if any do.
func (v *Version) directory(id view.ID) (at string, t *table, own view.ID, err error) {
	p, t, own, err := v.split(id)
	switch {
	case err != nil:
		return "", nil, 0, err
	case p == nil:
		at, err = v.Path(id)
		return at, t, own, err
	case p.Kind != folderKind:
		return "", nil, 0, syscall.ENOTDIR
	}
	t = v.tableAround(p.Path)
	if t == nil {
		return p.Path, nil, 0, nil
	}
	own, found, err := t.find(p.Path)
	if !found || err != nil {
		return p.Path, nil, 0, err
	}
	described, err := t.names.Describe(own)
	if err != nil || described.Type != syscall.S_IFDIR || described.Hidden && own != view.Root {
		return p.Path, nil, 0, err
	}
	return p.Path, t, own, nil
}

// Lookup implements view.Tree.
func (v *Version) Lookup(ctx context.Context, dir view.ID, name string) (view.ID, error) {
	at, t, own, err := v.directory(dir)
	if err != nil {
		return 0, err
	}
	if !view.IsName(name) {
		return 0, syscall.ENOENT
	}
	at = naming.Join(at, name)
	if index, isPinned := v.pins.byPath[at]; isPinned {
		return pinID(index), nil
	}
	if t == nil || v.pins.gone[at] {
		return 0, syscall.ENOENT
	}
	own, err = t.names.Lookup(ctx, own, name)
	return t.idOf(own), err
}

// List implements view.Tree. A directory's pins come first.
func (v *Version) List(ctx context.Context, dir view.ID, from uint64, yield func(view.Entry) bool) error {
	at, t, own, err := v.directory(dir)
	if err != nil {
		return err
	}
	index, isPinned := v.pins.byPath[at]
	var pinned []int
	if isPinned {
		pinned = v.pins.children[index]
	}
	count := uint64(len(pinned))
	for ; from < count; from++ {
		p := &v.pins.all[pinned[from]]
		e := view.Entry{Name: path.Base(p.Path), ID: pinID(pinned[from]), Type: p.fileType(), Ino: naming.Ino(p.Path, nil), Next: from + 1}
		if !yield(e) {
			return nil
		}
	}
	if t == nil {
		return nil
	}
	return t.names.List(ctx, own, from-count, func(e view.Entry) bool {
		e.ID, e.Next = t.idOf(e.ID), e.Next+count
		return isPinned && v.pins.covers(naming.Join(at, e.Name)) || yield(e)
	})
}

// Stat implements view.Tree.
func (v *Version) Stat(ctx context.Context, id view.ID) (view.Attr, error) {
	p, t, own, err := v.split(id)
	switch {
	case err != nil:
		return view.Attr{}, err
	case p == nil:
		return t.stat(ctx, own)
	}
	attr := p.Attr.view()
	attr.Ino = naming.Ino(p.Path, nil)
	return attr, nil
}

// stat lets the owner write, and keeps the times that an entry had before any commit.
func (t *table) stat(ctx context.Context, own view.ID) (view.Attr, error) {
	attr, err := t.names.Stat(ctx, own)
	if err != nil {
		return attr, err
	}
	described, err := t.names.Describe(own)
	if err != nil {
		return attr, err
	}
	if !t.names.StoresMode(own) {
		attr.Mode |= 0o200
	}
	if !described.HasRow {
		attr.Mtime = t.mtime
	} else if s, _ := t.spans.find(described.Row); s != nil && attr.Mtime.Equal(s.Object.Info().ModTime) {
		attr.Mtime = s.mtime
	}
	return attr, nil
}

// sized is the bytes of a pinned file.
type sized interface {
	io.ReaderAt
	Size() int64
}

// read calls use with the bytes of a pinned file.
func (v *Version) read(p *pin, use func(sized) error) error {
	switch {
	case p.Kind == folderKind:
		return syscall.EISDIR
	case p.fileType() != syscall.S_IFREG:
		return syscall.EINVAL
	case p.HasContent:
		return use(bytes.NewReader(p.Content))
	}
	at, err := v.locateContent(p)
	if err != nil {
		return err
	}
	r := at.shard.takeReader()
	defer at.shard.readers.Put(r)
	if at.column == nil {
		text, _, err := r.Text(at.shard.layout.Sidecars[p.Sidecar].Node, at.row)
		if err != nil {
			return err
		}
		return use(bytes.NewReader(text))
	}
	content, err := r.open(at.row, at.slot)
	if err != nil {
		return err
	}
	return use(content)
}

// locateContent gives no column for a sidecar that shows text.
func (v *Version) locateContent(p *pin) (stored, error) {
	at, err := v.locate(p.Address)
	if err == nil && p.Kind == sidecarKind {
		at.slot = slot{column: at.shard.sidecarColumn(p.Sidecar)}
	}
	return at, err
}

// sidecarColumn returns nil unless a sidecar shows a column of files.
func (f *shardFile) sidecarColumn(number int) *column {
	if files := f.layout.Sidecars[number].Payload; files != nil {
		return f.column(files.Node.Path())
	}
	return nil
}

// ReadAt implements view.Tree.
func (v *Version) ReadAt(ctx context.Context, id view.ID, buffer []byte, off int64) (n int, err error) {
	p, t, own, err := v.split(id)
	switch {
	case err != nil:
		return 0, err
	case p == nil:
		return t.names.ReadAt(ctx, own, buffer, off)
	case off < 0:
		return 0, syscall.EINVAL
	}
	err = v.read(p, func(content sized) error {
		length := min(int64(len(buffer)), content.Size()-off)
		if length <= 0 {
			return nil
		}
		n, err = content.ReadAt(buffer[:length], off)
		if int64(n) == length && errors.Is(err, io.EOF) {
			return nil
		}
		return err
	})
	return n, err
}

// Data implements view.Tree.
func (v *Version) Data(ctx context.Context, id view.ID, off int64) (view.Range, error) {
	if _, t, own, _ := v.split(id); t != nil {
		return t.names.Data(ctx, own, off)
	}
	return view.Rest(ctx, v, id, off)
}

// Readlink implements view.Tree.
func (v *Version) Readlink(ctx context.Context, id view.ID) (string, error) {
	p, t, own, err := v.split(id)
	switch {
	case err != nil:
		return "", err
	case p == nil:
		return t.names.Readlink(ctx, own)
	case p.fileType() != syscall.S_IFLNK:
		return "", syscall.EINVAL
	}
	return p.Target, nil
}

// Xattrs implements view.Tree.
func (v *Version) Xattrs(ctx context.Context, id view.ID) ([]view.Xattr, error) {
	p, t, own, err := v.split(id)
	switch {
	case err != nil:
		return nil, err
	case p == nil:
		return t.names.Xattrs(ctx, own)
	}
	return append([]view.Xattr(nil), p.Xattrs...), nil
}

// Xattr implements view.Tree, for stored attributes.
func (v *Version) Xattr(ctx context.Context, id view.ID, name string) ([]byte, error) {
	return datafile.StoredXattr(ctx, v, id, name)
}

// Origin implements datafile.Tree.
func (v *Version) Origin(ctx context.Context, id view.ID) (datafile.Origin, error) {
	p, t, own, err := v.split(id)
	switch {
	case err != nil:
		return datafile.Origin{}, err
	case p == nil:
		return t.names.Origin(ctx, own)
	case !p.HasRow:
		return datafile.Origin{}, nil
	}
	at, err := v.locateContent(p)
	if err != nil {
		return datafile.Origin{}, err
	}
	origin := datafile.Origin{File: at.shard.shown, Row: at.row, TableRow: p.Address.Row}
	if at.column == nil || p.HasContent {
		return origin, nil
	}
	r := at.shard.takeReader()
	defer at.shard.readers.Put(r)
	value, err := r.valueAt(at.row, at.slot)
	if err != nil || value.stored == nil {
		return origin, err
	}
	columns, err := filevalue.Find(origin.File.Schema(), at.column.Node.Path())
	if err != nil {
		return origin, err
	}
	origin.Column, origin.Entry, origin.Placement = columns[0], at.nth, value.stored.Placement
	origin.ContentType, origin.Checksum = value.stored.ContentType, value.stored.Checksum
	return origin, nil
}

// Path implements datafile.Tree.
func (v *Version) Path(id view.ID) (string, error) {
	p, t, own, err := v.split(id)
	switch {
	case err != nil:
		return "", err
	case p != nil:
		return p.Path, nil
	}
	inTable, err := t.names.Path(own)
	return path.Join(t.Path, inTable), err
}

// Verify implements datafile.Tree.
func (v *Version) Verify(ctx context.Context, id view.ID) error {
	p, t, own, err := v.split(id)
	switch {
	case err != nil:
		return err
	case p == nil:
		return t.names.Verify(ctx, own)
	case p.fileType() != syscall.S_IFREG:
		return nil
	}
	origin, originErr := v.Origin(ctx, id)
	return cmp.Or(originErr, v.read(p, func(content sized) error {
		if stored, isStored := content.(*filevalue.Content); isStored {
			return stored.Verify(origin.Checksum)
		}
		return nil
	}))
}

// StoresMode implements datafile.Tree.
func (v *Version) StoresMode(id view.ID) bool {
	p, t, own, err := v.split(id)
	if err != nil || p != nil && !p.HasRow {
		return false
	}
	if p == nil {
		return t.names.StoresMode(own)
	}
	at, err := v.locate(p.Address)
	return err == nil && at.column.Mode != nil
}
