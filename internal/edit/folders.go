package edit

import (
	"cmp"
	"path"
	"syscall"

	"github.com/parquetfs/parquetfs/internal/view"
)

// Directories have rows only in a packed tree that another engine has written again.
// Anywhere else they last until the mount ends.

// folder is a directory that is new, changed or moved.
type folder struct {
	old *entry // nil if it is new
	put *view.Put
	row *row // nil if it has none
	slot
}

func (r *resolution) editFolders() error {
	for _, id := range r.edits.Removed {
		old, err := r.entry(id)
		if err != nil {
			return err
		}
		if old.Kind != folderKind || !old.HasRow {
			continue
		}
		changed, _, err := r.rowOf(old.Address)
		if err != nil {
			return err
		}
		changed.files = append(changed.files, fileChange{from: old.Path, fileType: syscall.S_IFDIR})
	}
	for i := range r.edits.Put {
		f := folder{put: &r.edits.Put[i]}
		if f.put.Attr.Mode&syscall.S_IFMT != syscall.S_IFDIR {
			continue
		}
		if err := r.noteRefusal(f.put.Path, r.editFolder(&f)); err != nil {
			return err
		}
		r.folders = append(r.folders, f)
	}
	return nil
}

func (r *resolution) editFolder(f *folder) (err error) {
	if f.put.From != 0 {
		f.old, err = r.entry(f.put.From)
		if err != nil {
			return err
		}
	}
	if f.old == nil || !f.old.HasRow {
		return r.addFolderRow(f)
	}
	f.row, f.slot, err = r.rowOf(f.old.Address)
	if err != nil {
		return err
	}
	set, err := r.fieldsOf(f.row, f.slot)
	if err != nil {
		return err
	}
	if f.put.Path != f.old.Path {
		if err := set.rename(below(f.put.Path, f.row.shard.table.Path)); err != nil {
			return err
		}
	}
	what := fileChange{from: f.old.Path, path: f.put.Path, fileType: syscall.S_IFDIR}
	what.hasAttributes, err = r.editAttributes(f.old, f.put, set)
	f.row.files = append(f.row.files, what)
	return cmp.Or(err, set.err)
}

// addFolderRow gives a directory a row only if it has something to store, and not merely
// because a change inside it has moved its time.
func (r *resolution) addFolderRow(f *folder) error {
	p, err := r.destinationOf(f.put.Path, nil)
	if err != nil || !p.column.storesTree() {
		return nil //nolint:nilerr // it has no row, like most
	}
	if f.old != nil && len(f.put.Xattrs) == 0 {
		attr, err := r.Stat(r.ctx, f.old.id)
		if err != nil || hasModeAndOwner(attr, f.put.Attr) {
			return err
		}
	}
	f.row, f.slot = r.addRow(p.destination), slot{column: p.column}
	f.row.files = []fileChange{{path: f.put.Path, fileType: syscall.S_IFDIR}}
	set := &fields{row: f.row, slot: f.slot}
	set.setNull()
	set.setName(p.column.nameColumns[0], p.rest)
	set.setInt(p.column.Length, 0)
	set.setAll(f.put)
	return set.err
}

// checkVacatedTables finds rows that would stay in a table whose folder was removed or
// renamed, because they have no file that could have gone with it.
func (r *resolution) checkVacatedTables() error {
	vacated, err := r.vacatedFolders()
	if err != nil || len(vacated) == 0 || r.env.Selection.Where != nil { // the rows that a condition hides are meant to stay
		return err
	}
	leaving := map[*table]int64{}
	for _, changed := range r.rows {
		if changed.leavesShard() {
			leaving[changed.shard.table]++
		}
	}
	for _, t := range r.tables {
		gone := t.Path
		for gone != "." && !vacated[gone] {
			gone = path.Dir(gone)
		}
		staying := -leaving[t]
		for _, s := range t.shards {
			staying += s.Rows()
			if s.shown.Deleted != nil {
				staying -= int64(s.shown.Deleted.GetCardinality())
			}
		}
		if gone != "." && staying > 0 {
			r.problem(t.Path, "is gone, but rows that show no file are still in it (%d); make the folder again, "+
				"and delete or move them with `parquetfs edit` after the commit", staying)
		}
	}
	return nil
}

// vacatedFolders returns the paths at which the tree had a directory, and has none now.
func (r *resolution) vacatedFolders() (map[string]bool, error) {
	vacated := map[string]bool{}
	for _, id := range r.edits.Removed {
		old, err := r.entry(id)
		if err != nil {
			return nil, err
		}
		if old.Kind == folderKind {
			vacated[old.Path] = true
		}
	}
	for _, f := range r.folders {
		if f.old != nil {
			vacated[f.old.Path] = true
		}
	}
	for _, f := range r.folders {
		delete(vacated, f.put.Path)
	}
	return vacated, nil
}
