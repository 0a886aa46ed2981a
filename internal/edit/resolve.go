package edit

import (
	"cmp"
	"context"
	"errors"
	"path"
	"syscall"

	"github.com/parquetfs/parquetfs/internal/naming"
	"github.com/parquetfs/parquetfs/internal/view"
)

// resolution is what the edits of a tree mean for its rows.
type resolution struct {
	*owners
	edits view.Edits

	backups []*file
	folders []folder
	// components are the columns that paths set.
	components []component
	// settings holds, for each cell that is set, how that was done.
	settings map[cellOf]assignment
	// isGiven has the files that are given a column's value, and so are new no longer.
	isGiven map[*file]bool
	// sidecarsOf holds, by number, the sidecars that have come to each file or been written.
	sidecarsOf map[*file]map[int]*file
}

// resolve works out the changes that some edits of the tree make.
func (v *Version) resolve(ctx context.Context, edits view.Edits) (*resolution, error) {
	o, err := findOwners(v.newChanges(ctx), edits)
	if err != nil {
		return nil, err
	}
	r := &resolution{
		owners: o, edits: edits, settings: map[cellOf]assignment{}, isGiven: map[*file]bool{}, sidecarsOf: map[*file]map[int]*file{},
	}
	sidecars, free := r.sortFiles()
	if err := r.matchBytes(free); err != nil {
		return nil, err
	}
	r.matchStems(free)
	steps := []func() error{
		r.checkReappliedPaths,
		r.editStoredFiles,
		r.editFolders,
		func() error { return r.addRows(free) },
		r.removeEmptyRows,
		r.applyComponents,
		func() error { return r.applySidecars(sidecars) },
		r.applyAttributes,
		r.checkVacatedTables,
	}
	for _, step := range steps {
		if err := cmp.Or(ctx.Err(), step()); err != nil {
			return nil, err
		}
	}
	return r, nil
}

// sortFiles goes through the files that are no row's own. It returns the sidecars, and
// those that are free to become a row's file.
func (r *resolution) sortFiles() (sidecars, free []*file) {
	for _, f := range r.files {
		if f.path == "" || f.role.rank() == rowFileRank {
			continue
		}
		isAdded := f.role.is(fileKind) // by an earlier commit of this mount
		_, _, isSidecar := r.sidecarShape(f.path)
		switch original := r.originalOf(f); {
		case naming.IsJunk(f.path):
			// never stored
		case isAdded && isSidecar && f.path == f.role.entry.Path:
			// keeps the row that it was given
		case original != "":
			r.backups = append(r.backups, f)
			r.problem(f.path, "is a backup of %s; remove it or move it out", path.Base(original))
		case isSidecar:
			if isAdded {
				f.role.release()
				r.giveOwnRole(f)
			}
			sidecars = append(sidecars, f)
		case f.old != nil && f.old.Kind == unstoredKind && !f.hasMoved && !f.isWritten():
			// an earlier commit left it out, and nothing has happened to it since
		default:
			free = append(free, f)
		}
	}
	return sidecars, free
}

func (f *file) isWritten() bool { return f.old == nil || f.put != nil && f.put.Content != nil }

// originalOf returns the path of the file that a backup was made of, or "" for any other file.
func (r *resolution) originalOf(f *file) string {
	if was := f.backupOf; was != nil && was.holder != nil && (was.entry != nil || isBackupName(f.path, was.holder.path)) {
		return was.holder.path
	}
	if _, _, isSidecar := r.sidecarShape(f.path); isSidecar || f.role.entry != nil {
		return ""
	}
	for _, at := range backedUpPaths(f.path) {
		if replacement := r.at[at]; replacement != nil && replacement.role.rank() > newFileRank && replacement.role.own != replacement {
			return at
		}
	}
	return ""
}

// noteRefusal turns a refusal into a problem with a file, and passes any other error on.
func (c *Changes) noteRefusal(at string, err error) error {
	if refused, isRefusal := errors.AsType[refusal](err); isRefusal {
		c.problem(at, "cannot be stored, because %s; move it away", refused.reason)
		return nil
	}
	return err
}

// rowFor returns the change to the row of a file that has one.
func (r *resolution) rowFor(f *file) (_ *row, err error) {
	if f.row != nil {
		return f.row, nil
	}
	f.row, f.slot, err = r.rowOf(f.role.entry.Address)
	if err != nil {
		return nil, err
	}
	f.kind = fileKind
	f.row.files = append(f.row.files, fileChange{from: f.path, path: f.path, fileType: syscall.S_IFREG})
	return f.row, nil
}
