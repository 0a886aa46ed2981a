package foreign

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/parquetfs/parquetfs/internal/source/celltext"
	"github.com/parquetfs/parquetfs/internal/view"
	"github.com/parquetfs/parquetfs/parquet"
)

type rowKey struct {
	shard *shardEditor
	row   int64
}

// rowEdit is the change to one row of a dataset. Its nodes are those of from.
type rowEdit struct {
	rowChange
	from, to *shardEditor
	row      int64 // in from
	files    []*fileEdit
	// value is the file of a new row.
	value     outcome
	isNew     bool
	isDropped bool
	// cells holds the columns that have been set, by name.
	cells map[string]celltext.Cell
}

func (e *rowEdit) leavesShard() bool { return e.isDropped || e.to != e.from }

func (r *revision) editRows() error {
	for _, f := range r.fileEdits {
		if err := errors.Join(r.ctx.Err(), r.editFile(f)); err != nil {
			return err
		}
	}
	for _, f := range r.fileEdits {
		e := f.row
		if f != e.files[0] {
			continue
		}
		if !e.isNew && !slices.ContainsFunc(e.files, func(f *fileEdit) bool { return f.item != nil }) {
			count, err := e.from.valuesIn(e.row)
			if e.isDropped = count <= len(e.files); err != nil {
				return err
			}
		}
		if err := e.dropUnchanged(); err != nil {
			return err
		}
		if !e.isNew && (e.leavesShard() || len(e.leaves)+len(e.values) > 0) {
			r.edited[e.from] = append(r.edited[e.from], e.row)
		}
		if e.isNew || e.to != e.from {
			r.arrivals[e.to] = append(r.arrivals[e.to], e)
		}
	}
	for _, rows := range r.edited {
		slices.Sort(rows)
	}
	for _, p := range r.parts {
		r.refill(p)
	}
	return nil
}

// dropUnchanged spares a shard whose cells were only set to what they hold.
func (e *rowEdit) dropUnchanged() error {
	for leaf, entries := range e.leaves {
		if e.isNew {
			break
		}
		old, err := e.from.file.Cursor(leaf).Row(e.row)
		if err != nil {
			return err
		}
		if (celltext.Cell{leaf: old}).Equal(celltext.Cell{leaf: entries}) {
			delete(e.leaves, leaf)
		}
	}
	return nil
}

func (r *revision) editFile(f *fileEdit) (err error) {
	if f.old == 0 {
		err = r.startRow(f)
	} else {
		err = r.editValue(f)
	}
	if err != nil || f.item == nil {
		return err
	}
	// Of two ways to set a column, the later one here wins.
	for _, isJSON := range []bool{true, false} {
		for _, number := range slices.Sorted(maps.Keys(f.sidecars)) {
			if (r.sidecars[number].Column == "") == isJSON && err == nil {
				err = r.applySidecar(f, number)
			}
		}
	}
	for _, number := range f.cleared {
		r.clearSidecar(f, number)
	}
	for _, column := range slices.Sorted(maps.Keys(f.placed.fields)) {
		r.applyComponent(f, column)
	}
	for _, x := range r.xattrsOf(f) {
		column := strings.TrimPrefix(x.Name, view.ColumnXattr)
		cell, misfit := f.row.from.parseColumn(r.classesOf(f.row.from), column, x.Value)
		if r.setCell(f, f.item, column, cell, misfit) && r.shows(f.row.from, column) {
			r.env.NotifyOnce("stale", r.name+": a column that an attribute sets is stored, but paths and sidecars show its old value until unmount")
		}
	}
	return err
}

// xattrsOf includes those that were set on a file which another has replaced.
func (r *revision) xattrsOf(f *fileEdit) []view.Xattr {
	if f.old == 0 || f.item.from == f.old {
		return f.item.xattrs()
	}
	return slices.Concat(r.edits.LastXattrs[idOf(f.old)], r.touched[f.old].xattrs(), f.item.xattrs())
}

func (it *item) xattrs() []view.Xattr {
	if it == nil || it.put == nil {
		return nil
	}
	return it.put.Xattrs
}

func (e *shardEditor) isInTemplate(column string) bool {
	return e.part.template != nil && !e.shard.isBuiltIn(column) && slices.Contains(e.part.template.Fields(), column)
}

func (d *dataset) shows(e *shardEditor, column string) bool {
	return e.isInTemplate(column) || slices.ContainsFunc(d.sidecars, func(s Sidecar) bool { return s.Column == "" || s.Column == column })
}

func (r *revision) startRow(f *fileEdit) error {
	to, p := f.placed.to, f.placed.payload
	value, err := r.contentOf(f.item)
	if err != nil {
		return err
	}
	s := fieldSetter{rowChange: newRowChange(), payload: p}
	if f.placed.name != "" {
		s.setName(to.abilities[p.number].homes[0], f.placed.name)
	}
	s.setMtime(value.put.Attr.Mtime)
	s.setInt(s.length, value.put.Attr.Size)
	f.row = &rowEdit{rowChange: s.rowChange, from: to, to: to, files: []*fileEdit{f}, value: value, isNew: true, cells: map[string]celltext.Cell{}}
	return nil
}

// editValue changes a file's name, its bytes and its table.
func (r *revision) editValue(f *fileEdit) error {
	n := &r.nodes[f.old]
	from, g, at := n.slotOf()
	key := rowKey{from, g.rowOf(at)}
	if r.rows[key] == nil {
		r.rows[key] = &rowEdit{rowChange: newRowChange(), from: from, to: from, row: key.row, cells: map[string]celltext.Cell{}}
	}
	f.row = r.rows[key]
	f.row.files = append(f.row.files, f)
	if f.item != nil {
		if err := r.rehome(f); err != nil {
			return err
		}
	}
	s := fieldSetter{rowChange: f.row.rowChange, payload: g.payload, old: g.takeReader(at)}
	defer g.readers.Put(s.old)
	if f.item == nil {
		s.setNull()
		return s.err
	}
	rewrites := f.item.from != f.old || f.item.put != nil && f.item.put.Content != nil
	if f.item.isUnstored = n.hasOwnContent() && !rewrites; rewrites {
		if misfit := r.checkContent(from, g.payload, f.item); misfit != nil {
			r.remark(f.item.path, "keeps its old bytes in the table, because %v", misfit)
			f.item.isUnstored, rewrites = true, false
		}
	}
	name, homes := f.placed.name, from.abilities[g.number].homes
	byURI, err := s.old.isNamedByURI()
	if byURI && rewrites && name == "" && homes != nil {
		name, err = (&labeller{reader: s.old, allowance: from.part.newAllowance()}).storedName(s.URI)
	}
	if name != "" && err == nil {
		var home *parquet.Node
		home, _, err = s.old.nameHome(homes)
		s.setName(home, name)
		rewrites = rewrites || s.old.isReferencedBy(home)
	}
	if err != nil || !rewrites {
		return errors.Join(err, s.err)
	}
	value, err := r.contentOf(f.item)
	if err != nil {
		return err
	}
	s.setInt(s.length, value.put.Attr.Size)
	s.setMtime(value.put.Attr.Mtime)
	s.values[g.cellOf(at)] = value
	return s.err
}

// rehome reads a file's new path back. If that fails, its row stays as it is.
func (r *revision) rehome(f *fileEdit) error {
	n := &r.nodes[f.old]
	if f.home != f.item.path && f.item.path != n.path {
		r.remark(f.item.path, "has a name that editors and file managers use, so its row keeps the name that it had; remove it to remove the row")
	}
	if f.home == n.home() {
		return nil
	}
	placed, err := r.place(n, f.home)
	if _, isRefusal := errors.AsType[refusal](err); isRefusal {
		r.remark(f.item.path, "is there only until unmount, and its row stays as it was: %v", err)
		f.home = n.home()
		return nil
	}
	if f.placed = placed; err == nil {
		f.row.to = placed.to
	}
	return err
}

// setCell reports a value that does not fit, or that loses to another.
func (r *revision) setCell(f *fileEdit, by *item, column string, cell celltext.Cell, misfit error) bool {
	if misfit != nil {
		r.remark(by.path, "did not change its row's %s, because %v", column, misfit)
		return false
	}
	if earlier := f.row.cells[column]; earlier != nil && !earlier.Equal(cell) {
		r.remark(f.item.path, "was given two values for %s; an attribute wins over the path, and the path over a sidecar", column)
	}
	f.row.cells[column] = cell
	maps.Copy(f.row.leaves, cell)
	return true
}

func (r *revision) classesOf(e *shardEditor) celltext.Labels {
	if extended := r.classes[e]; extended != nil {
		return extended
	}
	return e.shard.classes()
}

func (r *revision) applyComponent(f *fileEdit, column string) {
	e, text := f.row.from, f.placed.fields[column]
	cell, isNewClass, misfit := e.parseComponent(r.classesOf(e), column, text)
	if isNewClass {
		r.addClass(e, column, text)
		cell, _, misfit = e.parseComponent(r.classesOf(e), column, text)
	}
	r.setCell(f, f.item, column, cell, misfit)
}
