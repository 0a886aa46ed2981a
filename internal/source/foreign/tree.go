package foreign

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"syscall"
	"time"

	"github.com/parquetfs/parquetfs/internal/naming"
	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/source/celltext"
	"github.com/parquetfs/parquetfs/internal/source/datafile"
	"github.com/parquetfs/parquetfs/internal/source/names"
	"github.com/parquetfs/parquetfs/internal/source/packed"
	"github.com/parquetfs/parquetfs/internal/source/schema"
	"github.com/parquetfs/parquetfs/internal/view"
)

// dirMode lets the owner write, so that a copy of a directory can be deleted.
const dirMode, fileMode = 0o755, 0o444

// Lookup implements view.Tree.
func (t *Table) Lookup(ctx context.Context, dir view.ID, name string) (view.ID, error) {
	id, found, err := t.Holder(dir, name)
	if !found && len(t.misnamed) > 0 { // it may be a name that is lost
		err = cmp.Or(err, t.doubt)
	}
	if !found {
		return 0, cmp.Or(err, error(syscall.ENOENT))
	}
	n, err := t.node(id)
	if err != nil {
		return 0, err
	}
	found = t.isShown(n.number, &n.Entry) && !t.isLeftOut(&n.Entry)
	if found && n.isSidecar() {
		found, err = t.sidecarExists(&n)
	}
	if !found {
		return 0, cmp.Or(err, error(syscall.ENOENT))
	}
	return id, nil
}

func (t *Table) isLeftOut(e *names.Entry) bool {
	return t.leavesOut != nil && e.HasRow() && !e.IsDir() && t.leavesOut(e.Row)
}

// List implements view.Tree. Entries come in the order of their rows, which is the
// cheapest one to read them in. Each has a position for itself, and one for each sidecar.
func (t *Table) List(ctx context.Context, dir view.ID, from uint64, yield func(view.Entry) bool) error {
	d, err := t.directory(dir)
	if err != nil {
		return err
	}
	prefix, err := t.prefixOf(d.number)
	if err != nil {
		return err
	}
	l := lister{Table: t, prefix: prefix, from: from, yield: yield}
	stride := uint64(len(t.env.Selection.Sidecars) + 1)
	var failure error
	more := true
	err = t.names.Children(&d.Entry, from/stride, func(position uint64, child uint32) bool {
		more, failure = l.list(child, position*stride+1)
		return more
	})
	if err != nil || !more {
		return cmp.Or(err, failure)
	}
	return t.doubt
}

type lister struct {
	*Table
	prefix string
	from   uint64
	yield  func(view.Entry) bool
}

// list yields an entry and its sidecars. next is the position after the entry.
func (l *lister) list(number uint32, next uint64) (more bool, err error) {
	if !l.passesFilter(number) {
		return true, nil
	}
	n, err := l.node(idOf(number, -1))
	if err != nil || l.isLeftOut(&n.Entry) {
		return err == nil, err
	}
	ino := naming.InoIn(l.prefix, n.Name, n.Checksum)
	costly := n.HasRow() && !n.IsDir() && l.isRemote
	if next > l.from && !l.yield(view.Entry{Name: n.Name, ID: n.id(), Type: n.fileType(), Ino: ino, Next: next, Costly: costly}) {
		return false, nil
	}
	for nth := range l.sidecarsOf(&n.Entry) {
		n.sidecar = nth
		next++
		if next <= l.from {
			continue
		}
		exists, err := l.sidecarExists(&n)
		if err != nil {
			return false, err
		}
		name, _ := l.sidecarName(&n.Entry, nth)
		if exists && !l.yield(view.Entry{Name: name, ID: n.id(), Type: syscall.S_IFREG, Ino: l.sidecarIno(ino, nth), Next: next}) {
			return false, nil
		}
	}
	return true, nil
}

// prefixOf is what the paths in a directory start with, from the top of the source.
func (t *Table) prefixOf(dir uint32) (string, error) {
	if last := t.lastPrefix.Load(); last != nil && last.dir == dir {
		return last.text, nil
	}
	path, err := t.names.Path(dir)
	if err != nil {
		return "", err
	}
	text := naming.Join(naming.Join(t.at.Path, path), "")
	t.lastPrefix.Store(&pathPrefix{dir, text})
	return text, nil
}

type pathPrefix struct {
	dir  uint32
	text string
}

func (t *Table) sidecarIno(file uint64, nth int) uint64 {
	return naming.Ino(t.env.Selection.Sidecars[nth].Extension, binary.LittleEndian.AppendUint64(nil, file))
}

func (t *Table) ino(n *node) (uint64, error) {
	if n.number == names.Root {
		return naming.Ino(t.at.Path, nil), nil
	}
	prefix, err := t.prefixOf(n.Parent)
	ino := naming.InoIn(prefix, n.Name, n.Checksum)
	if n.isSidecar() {
		ino = t.sidecarIno(ino, n.sidecar)
	}
	return ino, err
}

// Path implements datafile.Tree.
func (t *Table) Path(id view.ID) (string, error) {
	n, err := t.node(id)
	if err != nil || n.number == names.Root {
		return ".", err
	}
	name := n.Name
	if n.isSidecar() {
		name, _ = t.sidecarName(&n.Entry, n.sidecar)
	}
	dir, err := t.names.Path(n.Parent)
	return naming.Join(dir, name), err
}

// Stat implements view.Tree. A sidecar has its file's attributes, but is no program.
func (t *Table) Stat(ctx context.Context, id view.ID) (view.Attr, error) {
	n, err := t.locate(id)
	if err != nil {
		return view.Attr{}, err
	}
	attr, err := t.attributes(&n)
	if n.IsDir() && isLasting(err) { // to fail would lose everything below it
		t.env.NotifyOnce("damaged directory", fmt.Sprintf("%v; a directory whose attributes are lost is shown with mode 0700", err))
		attr.Mode, err = syscall.S_IFDIR|0o700, nil
	}
	if err != nil {
		return attr, err
	}
	switch {
	case n.isSidecar():
		attr.Mode &= syscall.S_IFMT | 0o666
		attr.Size, err = t.sidecarSize(&n)
	case n.Kind == names.File:
		attr.Size, err = n.size()
	case n.Kind == names.Generated:
		attr.Mtime = t.metadata.mtime
		attr.Size, err = t.metadata.size()
	case n.Kind == names.Symlink:
		var target string
		target, err = t.Readlink(ctx, id)
		attr.Size = int64(len(target))
	case t.outline.HasTreeColumns: // our own tables do not count subdirectories
	case t.filter != nil:
		attr.Links = 2 + t.filter.Entries.Subdirectories[n.number]
	default:
		attr.Links = 2 + n.Subdirectories
	}
	return attr, err
}

// attributes is Stat without the size.
func (t *Table) attributes(n *node) (view.Attr, error) {
	ino, err := t.ino(n)
	if err != nil {
		return view.Attr{}, err
	}
	attr := view.Attr{Ino: ino, Mode: fileMode, UID: t.env.UID, GID: t.env.GID, Links: 1, Mtime: t.mtime}
	if n.IsDir() {
		attr.Mode = dirMode
	}
	if g := n.group; g != nil {
		attr.Mtime = g.file.modTime()
		if g.Mtime != nil || g.Mode != nil {
			r := g.takeReader(n.slot)
			err = r.readAttributes(&attr)
			g.readers.Put(r)
		}
	}
	attr.Mode = n.fileType() | attr.Mode&0o7777
	return attr, err
}

func (r *reader) readAttributes(attr *view.Attr) error {
	var values [5][]byte
	for i, n := range [...]*parquet.Node{r.Mode, r.UID, r.GID, r.Mtime, r.Nanos} {
		value, err := r.field(n)
		if err != nil {
			return err
		}
		values[i] = value
	}
	for i, number := range [...]*uint32{&attr.Mode, &attr.UID, &attr.GID} {
		if len(values[i]) > 0 {
			*number = uint32(parquet.Entry{Value: values[i]}.Int())
		}
	}
	if mtime, nanos := values[3], values[4]; len(mtime) > 0 {
		attr.Mtime = celltext.Time(r.Mtime, mtime).Add(time.Duration(parquet.Entry{Value: nanos}.Int()))
	}
	return nil
}

// withContent calls use with the bytes of a file or a sidecar that has been located.
func (t *Table) withContent(n *node, use func(content) error) error {
	if n.fault != nil {
		return n.fault
	}
	if n.isSidecar() {
		c, err := t.openSidecar(n)
		if err != nil {
			return err
		}
		return use(c)
	}
	r := n.group.takeReader(n.slot)
	defer n.group.readers.Put(r)
	c, err := r.open()
	if err != nil {
		return err
	}
	return use(c)
}

// ReadAt implements view.Tree.
func (t *Table) ReadAt(ctx context.Context, id view.ID, p []byte, off int64) (count int, err error) {
	n, err := t.locate(id)
	switch {
	case err != nil:
		return 0, err
	case n.IsDir():
		return 0, syscall.EISDIR
	case n.Kind == names.Symlink || off < 0:
		return 0, syscall.EINVAL
	case n.Kind == names.Generated:
		return t.metadata.readAt(p, off)
	}
	err = t.withContent(&n, func(c content) (err error) {
		count, err = readContent(c, p, off)
		return err
	})
	return count, err
}

// Data implements view.Tree. It takes a file that fails for data, so that reading it
// gives the reason.
func (t *Table) Data(ctx context.Context, id view.ID, off int64) (view.Range, error) {
	data, err := view.Rest(ctx, t, id, off)
	size := off + data.Size
	if err != nil || data.Size == 0 || size <= packed.MaxLoaded {
		return data, err
	}
	n, err := t.locate(id)
	if err != nil || n.Kind != names.File {
		return data, err
	}
	_ = t.withContent(&n, func(c content) error {
		start, end, err := view.DataIn(c, size, off)
		if err == nil {
			data = view.Range{Off: start, Size: end - start}
		}
		return err
	})
	return data, nil
}

// Readlink implements view.Tree.
func (t *Table) Readlink(ctx context.Context, id view.ID) (string, error) {
	n, err := t.node(id)
	if err != nil || n.Kind != names.Symlink {
		return "", cmp.Or(err, error(syscall.EINVAL))
	}
	if err := t.findSlot(&n); err != nil {
		return "", err
	}
	r := n.group.takeReader(n.slot)
	defer r.readers.Put(r)
	target, err := r.field(r.Target)
	return string(target), cmp.Or(err, n.fault)
}

// Xattrs implements view.Tree.
func (t *Table) Xattrs(ctx context.Context, id view.ID) ([]view.Xattr, error) {
	n, err := t.node(id)
	if err != nil || n.isSidecar() || !t.outline.HasTreeColumns {
		return nil, err
	}
	if err := t.findSlot(&n); err != nil || n.group == nil || n.group.XattrName == nil {
		return nil, err
	}
	r := n.group.takeReader(n.slot)
	defer r.readers.Put(r)
	keys, err := r.entries(r.XattrName)
	if err != nil {
		return nil, err
	}
	values, err := r.entries(r.XattrValue)
	if err != nil {
		return nil, err
	}
	if len(values) != len(keys) {
		return nil, r.uneven(r.XattrValue)
	}
	var xattrs []view.Xattr
	for i, key := range keys {
		if name, valid := schema.XattrName(string(key.Value)); valid {
			xattrs = append(xattrs, view.Xattr{Name: name, Value: bytes.Clone(values[i].Value)})
		}
	}
	return xattrs, nil
}

// Xattr implements view.Tree, for stored attributes.
func (t *Table) Xattr(ctx context.Context, id view.ID, name string) ([]byte, error) {
	return datafile.StoredXattr(ctx, t, id, name)
}

// Origin implements datafile.Tree.
func (t *Table) Origin(ctx context.Context, id view.ID) (datafile.Origin, error) {
	n, err := t.locate(id)
	g := n.group
	if err != nil || g == nil {
		return datafile.Origin{}, err
	}
	origin := datafile.Origin{File: g.file.File, Row: g.rowOf(n.slot), TableRow: n.Row}
	origin.Numbered, err = t.isMadeUp(&n, names.Numbered)
	switch {
	case err != nil:
		return origin, err
	case n.isSidecar():
		err = g.file.describeSidecar(n.sidecar, &origin)
		return origin, err
	case n.Kind != names.File || g.slots[n.slot].isNull():
		return origin, nil
	}
	r := g.takeReader(n.slot)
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
func (t *Table) Verify(ctx context.Context, id view.ID) error {
	origin, err := t.Origin(ctx, id)
	if err != nil {
		return err
	}
	n, err := t.locate(id)
	if err != nil {
		return err
	}
	if n.Kind == names.File {
		return t.withContent(&n, func(c content) error { return c.Verify(origin.Checksum) })
	}
	if _, err := t.attributes(&n); err != nil {
		return err
	}
	_, err = t.Stat(ctx, id)
	return err
}

// StoresMode implements datafile.Tree.
func (t *Table) StoresMode(id view.ID) bool {
	if !t.outline.HasTreeColumns {
		return false
	}
	n, err := t.locate(id)
	return err == nil && n.group != nil && n.group.Mode != nil
}
