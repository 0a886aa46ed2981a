package edit

import (
	"context"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"syscall"

	"github.com/parquetfs/parquetfs/internal/naming"
	"github.com/parquetfs/parquetfs/internal/view"
)

// This file pins the entries that a commit touches, so that they show as they did before it.

// maxUnstored bounds the bytes of the files that no row holds, which are kept in memory.
const maxUnstored = 256 << 20

// addressOf says where a file of a row is in the next version.
func (n *pinner) addressOf(r *row, at slot) address {
	a := address{Table: r.to.dir, Row: r.number, Column: at.column.Node.Path(), Nth: at.nth}
	if number, arrives := n.numbers[r]; arrives {
		a.Row = number
	}
	return a
}

func (n *pinner) pinFiles() error {
	for i := 0; i < len(n.files); i++ { // finding a sidecar's file may add one
		f := n.files[i]
		if f.path == "" {
			continue
		}
		p, err := n.pinFile(f)
		if err != nil {
			return err
		}
		n.pinned[f.path] = p
	}
	return nil
}

// pinOf describes an entry as it shows.
func (v *Version) pinOf(ctx context.Context, e *entry) (pin, error) {
	p := e.pin
	attr, err := v.Stat(ctx, e.id)
	if err != nil {
		return p, err
	}
	p.Attr = attributesOf(attr)
	if p.fileType() == syscall.S_IFLNK {
		p.Target, err = v.Readlink(ctx, e.id)
	}
	if err != nil {
		return p, err
	}
	p.Xattrs, err = v.Xattrs(ctx, e.id)
	return p, err
}

func pinOfPut(put *view.Put) pin {
	return pin{Path: put.Path, Attr: attributesOf(put.Attr), Target: put.Target, Xattrs: ordinaryXattrs(put)}
}

func (n *pinner) pinFile(f *file) (p pin, err error) {
	if f.put != nil {
		p = pinOfPut(f.put)
	} else {
		p, err = n.pinOf(n.ctx, f.old)
	}
	if err != nil {
		return p, err
	}
	// A name stays made up for as long as it keeps its stem.
	if was := f.role.entry; was != nil && naming.Stem(path.Base(was.Path)) == naming.Stem(path.Base(f.path)) {
		p.IsMadeUp, p.IsDisplaced = was.IsMadeUp, was.IsDisplaced
	}
	if f.hasRow() {
		return n.pinRowFile(f, p)
	}
	return n.pinOther(f, p)
}

// placeOf returns the next address of a row's file.
func (n *pinner) placeOf(f *file) (address, *row) {
	if f.row != nil {
		return n.addressOf(f.row, f.slot), f.row
	}
	a := f.role.entry.Address
	at, _ := n.locate(a) // it shows, so it has a row
	if r := n.rowAt[storedRow{at.shard, at.row}]; r != nil {
		return n.addressOf(r, at.slot), r
	}
	return a, nil
}

func (n *pinner) pinRowFile(f *file, p pin) (pin, error) {
	p.Kind, p.HasRow = fileKind, true
	p.Address, _ = n.placeOf(f)
	was := f.role.entry
	isAdded := !f.role.is(fileKind) || was.IsNew
	p.IsNew = isAdded && !n.isGiven[f] && p.fileType() == syscall.S_IFREG
	for _, at := range f.role.paths {
		if isBackupName(f.path, at) {
			p.Former = at
		}
	}
	if f.old != nil && f.old.Kind == fileKind && f.old.HasContent && !f.isWritten() {
		p.HasContent, p.Content = true, f.old.Content
	}
	return p, nil
}

// pinOther pins a sidecar, or a file that no row holds.
func (n *pinner) pinOther(f *file, p pin) (pin, error) {
	owner, err := n.sidecarOwner(f)
	if err != nil {
		return p, err
	}
	p.Kind, p.HasRow, p.HasContent, p.Content = unstoredKind, false, false, nil
	if owner != nil {
		var r *row
		p.Kind, p.HasRow, p.Sidecar = sidecarKind, true, f.sidecar
		p.Address, r = n.placeOf(owner)
		if n.showsItsColumn(f, r) {
			return p, nil
		}
	}
	bytes, err := n.contentOf(f)
	if err != nil {
		return p, err
	}
	if owner == nil {
		n.unstoredBytes += bytes.size
	}
	if n.unstoredBytes > maxUnstored {
		return p, fmt.Errorf("the files that belong to no row are over the limit of %d MiB; "+
			"remove the sidecars of the files that you removed, and any that editors have left", maxUnstored>>20)
	}
	p.HasContent = true
	p.Content, err = io.ReadAll(bytes.reader())
	return p, err
}

// sidecarOwner returns the file whose sidecar another is after the commit, or nil.
func (n *pinner) sidecarOwner(f *file) (*file, error) {
	if f.kind == sidecarKind {
		return f.owner, nil
	}
	owner, err := n.fileOfSidecar(f.role)
	if owner == nil || f.role.own != f || f.isWritten() || n.sidecarsOf[owner][f.old.Sidecar] != nil {
		return nil, err
	}
	f.sidecar = f.old.Sidecar
	return owner, nil
}

// showsItsColumn reports whether reading a sidecar from its row gives what it holds now.
// JSON has its file's old path, and text may have a newline that the column loses.
func (n *pinner) showsItsColumn(f *file, r *row) bool {
	if r != nil && r.shard.sidecarColumn(f.sidecar) != nil {
		return f.isWritten() || !f.old.HasContent || f.kind == sidecarKind
	}
	isOwn := f.old != nil && f.kind != sidecarKind && !f.old.HasContent
	return isOwn && !n.isJSON(f.sidecar) && (r == nil || len(r.cells)+len(r.leaves) == 0 && len(n.labels) == 0)
}

// pinFolders pins those that have changed, and every one above a pin or a removed entry.
func (n *pinner) pinFolders() error {
	for _, f := range n.folders {
		p := pinOfPut(f.put)
		if f.row != nil {
			p.HasRow, p.Address = true, n.addressOf(f.row, f.slot)
		}
		n.pinned[p.Path] = p
		delete(n.gone, p.Path)
	}
	needed := slices.Collect(maps.Keys(n.pinned))
	for _, f := range n.files {
		if f.old != nil {
			needed = append(needed, f.old.Path)
		}
	}
	for _, at := range needed {
		if err := n.pinAbove(at); err != nil {
			return err
		}
	}
	return nil
}

func (n *pinner) pinAbove(at string) error {
	for dir := path.Dir(at); ; dir = path.Dir(dir) {
		if _, isPinned := n.pinned[dir]; isPinned {
			return nil
		}
		if n.gone[dir] {
			continue
		}
		id, err := view.Resolve(n.ctx, n.Version, dir)
		if err != nil {
			return err
		}
		e, err := n.entry(id)
		if err != nil {
			return err
		}
		n.pinned[dir], err = n.pinOf(n.ctx, e)
		if err != nil {
			return err
		}
	}
}
