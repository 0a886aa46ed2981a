package edit

import (
	"slices"
	"strings"

	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/source/celltext"
	"github.com/parquetfs/parquetfs/internal/view"
)

// A tree has several ways to set a column. They all end in set, which settles their conflicts.

type cellOf struct {
	row   *row
	field *parquet.Node
}

type assignment struct {
	origin origin
	by     string // the path of the file that sets it
	cell   celltext.Cell
}

// origin is how a column is set. If a column is set in two ways, the one listed later here wins.
type origin uint8

const (
	byJSON origin = iota
	bySidecar
	byPath
	byAttribute
)

// set sets a column of a file's row. by is the path of the file that says so.
func (r *resolution) set(changed *row, by string, how origin, field *parquet.Node, cell celltext.Cell) {
	key := cellOf{changed, field}
	earlier, wasSet := r.settings[key]
	switch {
	case !wasSet, earlier.cell.Equal(cell):
	case earlier.origin == how && earlier.by != by:
		r.problem(by, "gives %s another value than %s, which has the same row; make the two agree", field.Name, earlier.by)
	case earlier.origin != how:
		r.notice(by, "was given two values for %s; an attribute wins over the path, and the path over a sidecar", field.Name)
	}
	if !wasSet || earlier.origin <= how {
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
			field, cell, invalid := f.row.shard.parseAttribute(r.rulesOf(f.row.shard), name, x.Value)
			if invalid != nil {
				r.problem(f.path, "has an attribute that does not fit: %v; set it again", invalid)
				continue
			}
			if f.role.is(fileKind) {
				r.checkReappliedName(f.role.entry)
			}
			r.checkReappliedClass(f, field, x.Value)
			r.isGiven[f] = true
			r.set(f.row, f.path, byAttribute, field, cell)
		}
	}
	return nil
}
