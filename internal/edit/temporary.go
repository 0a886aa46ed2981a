package edit

import (
	"path"
	"slices"
	"syscall"

	"github.com/parquetfs/parquetfs/internal/naming"
	"github.com/parquetfs/parquetfs/internal/view"
)

// noteTemporary tells the user, once for each kind, what the tree shows and the next mount will not.
func (r *resolution) noteTemporary() {
	if slices.ContainsFunc(r.files, (*file).hasUnsafeName) {
		r.env.NotifyOnce("unsafe name", r.source.Name+": a new name, such as one with a backslash, is stored as it is, but the next mount will show it changed")
	}
	if slices.ContainsFunc(r.files, r.losesAttributes) || r.hasEmptyFolder() {
		r.env.NotifyOnce("temporary", r.source.Name+": empty directories, and modes, owners and times that it has no column for, last only until unmount")
	}
	if slices.ContainsFunc(r.roles, (*role).renumbersNames) {
		r.env.NotifyOnce("renumbered", r.source.Name+": names made from row numbers hold only while a mount lasts; whatever opens the table next will number them differently")
	}
}

func (f *file) isEditedRowFile() bool { return f.put != nil && f.kind == fileKind }

func (f *file) hasUnsafeName() bool {
	return f.isEditedRowFile() && f.slot.column.TreePath == nil && f.hasMoved && naming.Safe(f.path) != f.path
}

// losesAttributes reports whether a file was given a mode, an owner or a time that no column holds.
func (r *resolution) losesAttributes(f *file) bool {
	if !f.isEditedRowFile() {
		return false
	}
	defaults := view.Attr{Mode: syscall.S_IFREG | 0o644, UID: r.env.UID, GID: r.env.GID}
	if f.slot.column.Mode == nil && !hasModeAndOwner(defaults, f.put.Attr) {
		return true
	}
	// A time that only follows from another edit is not worth a notice.
	if f.slot.column.Mtime != nil || f.isWritten() || f.path != f.old.Path || f.put.Xattrs != nil {
		return false
	}
	attr, _ := r.Stat(r.ctx, f.old.id) // if it is lost, it differs
	return !attr.Mtime.Equal(f.put.Attr.Mtime)
}

// hasEmptyFolder reports whether a new folder has neither a file nor a row.
func (r *resolution) hasEmptyFolder() bool {
	isFilled := map[string]bool{}
	for _, f := range r.files {
		for dir := path.Dir(f.path); dir != "." && !isFilled[dir]; dir = path.Dir(dir) {
			isFilled[dir] = true
		}
	}
	return slices.ContainsFunc(r.folders, func(f folder) bool { return f.old == nil && f.row == nil && !isFilled[f.put.Path] })
}

// renumbersNames reports whether a row that is named by its number leaves its table.
func (r *role) renumbersNames() bool {
	if !r.is(fileKind) || !r.entry.IsMadeUp {
		return false
	}
	return r.holder == nil || r.holder.row != nil && r.holder.row.isMoved()
}
