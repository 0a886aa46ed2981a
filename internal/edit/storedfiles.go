package edit

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"
	"syscall"

	"github.com/parquetfs/parquetfs/internal/naming"
	"github.com/parquetfs/parquetfs/internal/view"
)

// This file changes the rows that the table has already, to match what became of their files.

// editStoredFiles changes the rows whose files are written, moved, replaced or gone.
func (r *resolution) editStoredFiles() error {
	var touched []*role
	for _, role := range r.roles {
		if role.is(fileKind) && (role.holder != role.own || role.own.put != nil) {
			touched = append(touched, role)
		}
	}
	// Rows are cheapest to read in order, and those that move arrive in it.
	slices.SortFunc(touched, func(a, b *role) int { return a.entry.Address.compare(b.entry.Address) })
	for _, role := range touched {
		if err := r.ctx.Err(); err != nil {
			return err
		}
		at := role.entry.Path
		if role.holder != nil {
			at = role.holder.path
		}
		if err := r.noteRefusal(at, r.editStoredFile(role)); err != nil {
			return err
		}
	}
	return nil
}

func (a address) compare(b address) int {
	return cmp.Or(cmp.Compare(a.Table, b.Table), cmp.Compare(a.Row, b.Row), cmp.Compare(a.Column, b.Column), cmp.Compare(a.Nth, b.Nth))
}

func (r *resolution) editStoredFile(role *role) error {
	old, f := role.entry, role.holder
	if f != role.own || f.isWritten() || f.path != old.Path {
		r.checkReappliedName(old)
	}
	changed, at, err := r.rowOf(old.Address)
	if err != nil {
		return err
	}
	set, err := r.fieldsOf(changed, at)
	if err != nil {
		return err
	}
	if f == nil {
		// A conversion that was committed before its original was removed has had a row of its own.
		isStillShown := role.own.path == old.Path && role.own.role.is(fileKind)
		changed.files = append(changed.files, fileChange{from: old.Path, fileType: old.fileType(), isStillShown: isStillShown})
		set.setNull()
		return cmp.Or(set.err, set.old.checkRemove())
	}
	f.row, f.slot, f.kind = changed, at, fileKind
	if naming.IsJunk(f.path) && path.Base(f.path) != path.Base(old.Path) {
		r.problem(f.path, "is its row's only file, under a name that is never stored; rename it, or remove it to remove the row")
		return nil
	}
	what := fileChange{from: old.Path, path: f.path, fileType: old.fileType()}
	name, err := r.follow(old, f, set)
	if err != nil {
		return err
	}
	if old.fileType() == syscall.S_IFREG {
		what.isModified, err = r.editContent(old, f, set, name)
	} else if name != "" {
		err = set.rename(name)
	}
	if err != nil {
		return err
	}
	put, err := r.putOf(f)
	if err == nil {
		what.hasAttributes, err = r.editAttributes(old, put, set)
	}
	changed.files = append(changed.files, what)
	return cmp.Or(err, set.err)
}

// putOf also describes a file that takes another row without being touched itself.
func (r *resolution) putOf(f *file) (*view.Put, error) {
	if f.put != nil {
		return f.put, nil
	}
	attr, err := r.Stat(r.ctx, f.old.id)
	if err != nil {
		return nil, err
	}
	xattrs, err := r.Xattrs(r.ctx, f.old.id)
	return &view.Put{Attr: attr, Xattrs: xattrs}, err
}

// follow takes a row to where its file has moved, and returns the name to store, if any.
func (r *resolution) follow(old *entry, f *file, set *fields) (name string, err error) {
	if f.path == old.settledPath() || f.path == old.Path {
		return "", nil
	}
	p, err := r.placeMoved(old, f.row.shard, set.old, f.path)
	if err != nil {
		return "", err
	}
	f.row.to = p.destination
	if f.old == old && !f.hasMoved {
		// A folder's new name says nothing of a file that an attribute has taken out of it.
		maps.DeleteFunc(p.fields, func(column, _ string) bool { return !r.agreesWith(f.row, column, p.former[column]) })
	}
	r.addComponents(f, p)
	return p.name, nil
}

func (f *fields) rename(name string) error {
	nameLeaf, err := f.old.nameColumn()
	if err == nil {
		f.setName(nameLeaf, name)
	}
	return err
}

// editContent stores a file's bytes if they differ, and its name if that is not "".
func (r *resolution) editContent(old *entry, f *file, set *fields, name string) (isModified bool, err error) {
	var bytes *content
	if f.old != old || f.isWritten() {
		bytes, err = r.contentOf(f)
		if err != nil {
			return false, err
		}
		committed, unreadable := r.committedContent(old, "")
		isModified = unreadable != nil || old.HasContent || !bytes.isSameAs(committed)
	}
	if isModified {
		if err := set.old.checkRewrite(); err != nil {
			return false, err
		}
		r.checkContent(f.row.shard, set.column, bytes, f.old != old)
		// New bytes clear a reference, so a name that was in it needs another column.
		if losesName, _ := set.old.losesName(); losesName && name == "" {
			name, err = r.nameIn(old)
		}
	}
	if name != "" && err == nil {
		err = set.rename(name)
	}
	if err != nil {
		return false, err
	}
	// If the name was the reference, the bytes must come into the table.
	losesBytes := set.old.isExternal() && f.row.leaves[set.column.Path] != nil
	if losesBytes && bytes == nil {
		bytes, err = r.contentOf(f)
	}
	if err == nil && (isModified || losesBytes) {
		set.setContent(bytes)
	}
	return isModified, err
}

// nameIn returns the name that a file shows under.
func (v *Version) nameIn(e *entry) (string, error) {
	at := e.settledPath()
	if e.IsDisplaced {
		at = withoutMark(at)
	}
	p, err := v.destinationOf(at, nil)
	if err != nil {
		return "", err
	}
	fields, err := p.shard.table.fieldsOf(p.rest)
	return cmp.Or(fields["name"], path.Base(at)), err
}

// editAttributes stores those that the table has columns for, and that differ.
func (r *resolution) editAttributes(old *entry, put *view.Put, set *fields) (differ bool, err error) {
	c := set.column
	if c.Mtime == nil && c.Mode == nil {
		return false, nil
	}
	attr, _ := r.Stat(r.ctx, old.id) // if it is lost, it differs
	if !hasModeAndOwner(attr, put.Attr) && c.Mode != nil {
		set.setModeAndOwner(put.Attr)
		differ = true
	}
	if !attr.Mtime.Equal(put.Attr.Mtime) && c.Mtime != nil {
		set.setMtime(put.Attr.Mtime)
		differ = true
	}
	was, err := r.Xattrs(r.ctx, old.id)
	isSame := func(a, b view.Xattr) bool { return a.Name == b.Name && slices.Equal(a.Value, b.Value) }
	if xattrs := ordinaryXattrs(put); err == nil && c.XattrName != nil && !slices.EqualFunc(was, xattrs, isSame) {
		set.setXattrs(xattrs)
		differ = true
	}
	return differ, err
}

func hasModeAndOwner(a, b view.Attr) bool {
	return a.Mode == b.Mode && a.UID == b.UID && a.GID == b.GID
}

func isColumnXattr(x view.Xattr) bool { return strings.HasPrefix(x.Name, view.ColumnXattr) }

func ordinaryXattrs(put *view.Put) []view.Xattr {
	return slices.DeleteFunc(slices.Clone(put.Xattrs), isColumnXattr)
}

// removeEmptyRows removes each row that has lost all its files.
func (r *resolution) removeEmptyRows() error {
	for _, changed := range r.rows {
		stays := func(f fileChange) bool { return f.path != "" }
		if changed.isNew || len(changed.files) == 0 || slices.ContainsFunc(changed.files, stays) {
			continue
		}
		count, err := r.reader(changed.shard).countFiles(changed.shard.ownColumns(), changed.index)
		if err != nil {
			return err
		}
		changed.isRemoved = count <= len(changed.files)
	}
	return nil
}
