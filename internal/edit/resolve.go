package edit

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"path"
	"slices"
	"strings"
	"syscall"

	"github.com/parquetfs/parquetfs/internal/naming"
	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/source/celltext"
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

type cellOf struct {
	row   *row
	field *parquet.Node
}

type assignment struct {
	way  way
	by   string // the path of the file that sets it
	cell celltext.Cell
}

// way is how a column is set. Of two ways, the later one here wins.
type way uint8

const (
	byJSON way = iota
	bySidecar
	byPath
	byAttribute
)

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
		r.editStoredFiles,
		r.editFolders,
		func() error { return r.addRows(free) },
		r.removeEmptyRows,
		r.applyComponents,
		func() error { return r.applySidecars(sidecars) },
		r.applyAttributes,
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
		if f.path == "" || f.role.rank() == 2 {
			continue
		}
		isAdded := f.role.is(fileKind) // by an earlier commit of this mount
		_, _, isSidecar := r.sidecarShape(f.path)
		switch original := r.originalOf(f); {
		case isAdded && (naming.IsLitter(f.path) || isSidecar && f.path == f.role.entry.Path):
		case naming.IsLitter(f.path):
		case original != "":
			r.backups = append(r.backups, f)
			r.problem(f.path, "is a backup of %s; remove it or move it out", path.Base(original))
		case isSidecar:
			if isAdded {
				f.role.release()
				r.giveOwnRole(f)
			}
			sidecars = append(sidecars, f)
		case f.old != nil && f.old.Kind == looseKind && !f.hasMoved && !f.isWritten():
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
		if heir := r.at[at]; heir != nil && heir.role.rank() > 0 && heir.role.own != heir {
			return at
		}
	}
	return ""
}

// settle turns a refusal into a problem with a file, and passes any other error on.
func (c *Changes) settle(at string, err error) error {
	if refused, isRefusal := errors.AsType[refusal](err); isRefusal {
		c.problem(at, "cannot be stored, because %s; move it away", refused.reason)
		return nil
	}
	return err
}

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
		if err := r.settle(at, r.editStoredFile(role)); err != nil {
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
		r.checkNamesHold(old)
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
	if naming.IsLitter(f.path) && path.Base(f.path) != path.Base(old.Path) {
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
	if f.path == old.home() || f.path == old.Path {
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
	home, err := f.old.home()
	if err == nil {
		f.setName(home, name)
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
		// New bytes clear a reference, so a name that was in it needs another home.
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
	at := e.home()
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

// set sets a column of a file's row. by is the path of the file that says so.
func (r *resolution) set(changed *row, by string, how way, field *parquet.Node, cell celltext.Cell) {
	key := cellOf{changed, field}
	earlier, wasSet := r.settings[key]
	switch {
	case !wasSet, earlier.cell.Equal(cell):
	case earlier.way == how && earlier.by != by:
		r.problem(by, "gives %s another value than %s, which has the same row; make the two agree", field.Name, earlier.by)
	case earlier.way != how:
		r.notice(by, "was given two values for %s; an attribute wins over the path, and the path over a sidecar", field.Name)
	}
	if !wasSet || earlier.way <= how {
		r.settings[key] = assignment{how, by, cell}
		r.setCell(changed, field, cell)
	}
}

// applyAttributes sets the columns that attributes stand for, also those of files that
// others have replaced.
func (r *resolution) applyAttributes() error {
	for _, f := range r.files {
		if f.row == nil || f.kind != fileKind {
			continue
		}
		xattrs := f.role.xattrs
		if f.put != nil {
			xattrs = slices.Concat(xattrs, f.put.Xattrs)
		}
		for _, x := range xattrs {
			name, isColumn := strings.CutPrefix(x.Name, view.ColumnXattr)
			if !isColumn {
				continue
			}
			field, cell, misfit := f.row.shard.parseAttribute(r.rulesOf(f.row.shard), name, x.Value)
			if misfit != nil {
				r.problem(f.path, "has an attribute that does not fit: %v; set it again", misfit)
				continue
			}
			if f.role.is(fileKind) {
				r.checkNamesHold(f.role.entry)
			}
			r.checkNumberHolds(f, field, x.Value)
			r.isGiven[f] = true
			r.set(f.row, f.path, byAttribute, field, cell)
		}
	}
	return nil
}
