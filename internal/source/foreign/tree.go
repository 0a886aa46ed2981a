package foreign

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"syscall"
	"time"

	"github.com/parquetfs/parquetfs/internal/source/celltext"
	"github.com/parquetfs/parquetfs/internal/source/datafile"
	"github.com/parquetfs/parquetfs/internal/source/schema"
	"github.com/parquetfs/parquetfs/internal/store"
	"github.com/parquetfs/parquetfs/internal/view"
	"github.com/parquetfs/parquetfs/parquet"
)

func idOf(i uint32) view.ID { return view.ID(i) + view.Root }

func indexOf(id view.ID) uint32 { return uint32(id - view.Root) }

func (t *table) entryOf(id view.ID) (*entry, error) {
	if id < view.Root || id > view.ID(len(t.entries)) {
		return nil, syscall.ENOENT
	}
	return &t.entries[indexOf(id)], nil
}

// groupOf returns nil unless a row stands for the entry.
func (t *table) groupOf(e *entry) *group {
	if e.kind == implied || e.group == 0 {
		return nil
	}
	return t.groups[e.group-1]
}

// locate returns an entry with its groupOf.
func (t *table) locate(id view.ID) (*entry, *group, error) {
	if t.indexed != nil {
		return t.indexed.locate(id)
	}
	e, err := t.entryOf(id)
	if err != nil {
		return nil, nil, err
	}
	return e, t.groupOf(e), nil
}

func (t *table) tableRow(e *entry) int64 {
	if e.group == 0 {
		return 0
	}
	g := t.groups[e.group-1]
	return g.file.firstRow + g.rowOf(int(e.slot))
}

func (e *entry) fileType() uint32 {
	switch {
	case e.isDir():
		return syscall.S_IFDIR
	case e.kind == symlink:
		return syscall.S_IFLNK
	}
	return syscall.S_IFREG
}

func (t *table) checkDir(id view.ID) error {
	e, err := t.entryOf(id)
	if err == nil && !e.isDir() {
		return syscall.ENOTDIR
	}
	return err
}

// Lookup implements view.Tree.
func (t *table) Lookup(ctx context.Context, dir view.ID, name string) (view.ID, error) {
	if err := t.checkDir(dir); err != nil {
		return 0, err
	}
	if i := *t.bucket(indexOf(dir), name); i != 0 && t.entries[i].flags&hidden == 0 {
		return idOf(i), nil
	}
	return 0, syscall.ENOENT
}

// List implements view.Tree. Entries come in the order of their rows, which is
// the cheapest one to read them in.
func (t *table) List(ctx context.Context, dir view.ID, from uint64, yield func(view.Entry) bool) error {
	if err := t.checkDir(dir); err != nil {
		return err
	}
	children := t.childrenOf(indexOf(dir))
	for at := from; at < uint64(len(children)); at++ {
		e := &t.entries[children[at]]
		g := t.groupOf(e)
		costly := !e.isDir() && g != nil && store.IsRemote(g.file.Location)
		if !yield(view.Entry{Name: t.nameOf(e), ID: idOf(children[at]), Type: e.fileType(), Ino: e.ino, Next: at + 1, Costly: costly}) {
			break
		}
	}
	return nil
}

// Stat implements view.Tree.
func (t *table) Stat(ctx context.Context, id view.ID) (view.Attr, error) {
	e, g, err := t.locate(id)
	if err != nil {
		return view.Attr{}, err
	}
	attr, err := t.attributesOf(indexOf(id), e, g)
	if e.isDir() && isLasting(err) { // to fail would lose everything below it
		t.env.NotifyOnce("damaged directory", fmt.Sprintf("%v; a directory whose attributes are lost is shown with mode 0700", err))
		attr.Mode, err = syscall.S_IFDIR|0o700, nil
	}
	switch {
	case err != nil:
	case e.kind == regular:
		attr.Size, err = g.size(int(e.slot))
	case e.kind == metadataFile:
		attr.Mtime = t.metadata.mtime
		attr.Size, err = t.metadata.size()
	case e.kind == symlink:
		var target string
		target, err = t.Readlink(ctx, id)
		attr.Size = int64(len(target))
	case !t.hasTreeColumns: // our own tables do not count subdirectories
		attr.Links = 2 + t.subdirectories[indexOf(id)]
	}
	return attr, err
}

// attributes is Stat without the size.
func (t *table) attributes(i uint32) (view.Attr, error) {
	return t.attributesOf(i, &t.entries[i], t.groupOf(&t.entries[i]))
}

func (t *table) attributesOf(i uint32, e *entry, g *group) (view.Attr, error) {
	attr := view.Attr{Ino: e.ino, Mode: t.fileMode, UID: t.env.UID, GID: t.env.GID, Links: 1, Mtime: t.mtime}
	if e.isDir() {
		attr.Mode = dirMode
	}
	var err error
	if g != nil {
		attr.Mtime = g.file.modTime()
		if g.mtime != nil || g.mode != nil {
			r := g.takeReader(int(e.slot))
			err = r.readAttributes(&attr)
			g.readers.Put(r)
		}
	}
	attr.Mode = e.fileType() | attr.Mode&0o7777
	return attr, err
}

func (r *reader) readAttributes(attr *view.Attr) error {
	var values [5][]byte
	for i, n := range [...]*parquet.Node{r.mode, r.uid, r.gid, r.mtime, r.nanos} {
		var err error
		if values[i], err = r.field(n); err != nil {
			return err
		}
	}
	for i, number := range [...]*uint32{&attr.Mode, &attr.UID, &attr.GID} {
		if len(values[i]) > 0 {
			*number = uint32(parquet.Entry{Value: values[i]}.Int())
		}
	}
	if mtime, nanos := values[3], values[4]; len(mtime) > 0 {
		attr.Mtime = celltext.Time(r.mtime, mtime).Add(time.Duration(parquet.Entry{Value: nanos}.Int()))
	}
	return nil
}

// ReadAt implements view.Tree.
func (t *table) ReadAt(ctx context.Context, id view.ID, p []byte, off int64) (int, error) {
	e, g, err := t.locate(id)
	switch {
	case err != nil:
		return 0, err
	case e.isDir():
		return 0, syscall.EISDIR
	case e.kind == symlink || off < 0:
		return 0, syscall.EINVAL
	case e.kind == metadataFile:
		return t.metadata.readAt(p, off)
	}
	r := g.takeReader(int(e.slot))
	defer g.readers.Put(r)
	content, err := r.open()
	if err != nil {
		return 0, err
	}
	return readContent(content, p, off)
}

// Readlink implements view.Tree.
func (t *table) Readlink(ctx context.Context, id view.ID) (string, error) {
	e, g, err := t.locate(id)
	if err != nil {
		return "", err
	}
	if e.kind != symlink {
		return "", syscall.EINVAL
	}
	r := g.takeReader(int(e.slot))
	defer g.readers.Put(r)
	target, err := r.field(g.target)
	return string(target), cmp.Or(err, g.misnamed[int(e.slot)])
}

// Xattrs implements view.Tree.
func (t *table) Xattrs(ctx context.Context, id view.ID) ([]view.Xattr, error) {
	e, g, err := t.locate(id)
	if err != nil {
		return nil, err
	}
	if g == nil || g.xattrName == nil {
		return nil, nil
	}
	r := g.takeReader(int(e.slot))
	defer g.readers.Put(r)
	names, err := r.entries(g.xattrName)
	if err != nil {
		return nil, err
	}
	values, err := r.entries(g.xattrValue)
	if err != nil {
		return nil, err
	}
	if len(values) != len(names) {
		return nil, r.uneven(g.xattrValue)
	}
	var xattrs []view.Xattr
	for i, key := range names {
		if name, valid := schema.XattrName(string(key.Value)); valid {
			xattrs = append(xattrs, view.Xattr{Name: name, Value: bytes.Clone(values[i].Value)})
		}
	}
	return xattrs, nil
}

// Xattr implements view.Tree, for stored attributes.
func (t *table) Xattr(ctx context.Context, id view.ID, name string) ([]byte, error) {
	return datafile.StoredXattr(ctx, t, id, name)
}

// Origin implements datafile.Tree.
func (t *table) Origin(ctx context.Context, id view.ID) (datafile.Origin, error) {
	e, g, err := t.locate(id)
	if err != nil {
		return datafile.Origin{}, err
	}
	if g == nil {
		return datafile.Origin{}, nil
	}
	origin := datafile.Origin{File: g.file.File, Row: g.rowOf(int(e.slot)), TableRow: g.file.firstRow + g.rowOf(int(e.slot))}
	if e.kind != regular || g.slots[e.slot].isNull() {
		return origin, nil
	}
	r := g.takeReader(int(e.slot))
	defer g.readers.Put(r)
	origin.Column, origin.Entry, origin.Placement = g.Column, int(r.slot().nth), r.slot().placement()
	if g.ContentType == nil && g.Checksum == nil {
		return origin, nil
	}
	v, err := r.value()
	if err == nil && v.Placement != origin.Placement {
		err = v.Err
	}
	origin.ContentType, origin.Checksum = v.ContentType, v.Checksum
	return origin, err
}

// Verify implements datafile.Tree.
func (t *table) Verify(ctx context.Context, id view.ID) error {
	origin, err := t.Origin(ctx, id)
	if err != nil {
		return err
	}
	e, g, err := t.locate(id)
	if err != nil {
		return err
	}
	if e.kind == regular {
		r := g.takeReader(int(e.slot))
		defer g.readers.Put(r)
		content, err := r.open()
		if err != nil {
			return err
		}
		return content.Verify(origin.Checksum)
	}
	if _, err := t.attributesOf(indexOf(id), e, g); err != nil {
		return err
	}
	_, err = t.Stat(ctx, id)
	return err
}

// StoresMode implements datafile.Tree.
func (t *table) StoresMode(id view.ID) bool {
	if !t.hasTreeColumns {
		return false
	}
	_, g, err := t.locate(id)
	return err == nil && g != nil && g.mode != nil
}
