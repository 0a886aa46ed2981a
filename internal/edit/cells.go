package edit

import (
	"slices"

	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/source/celltext"
)

// cellList holds the top-level columns that are set in one row. It is a list because a bulk
// edit keeps one for each of a million rows, and maps take five times the memory.
type cellList []leafEntries

// leafEntries is one leaf of a cell.
type leafEntries struct {
	field, leaf *parquet.Node
	entries     []parquet.Entry
}

func (l cellList) has(field *parquet.Node) bool {
	return slices.ContainsFunc(l, func(e leafEntries) bool { return e.field == field })
}

func (l cellList) get(field *parquet.Node) celltext.Cell {
	cell := celltext.Cell{}
	for _, e := range l {
		if e.field == field {
			cell[e.leaf] = e.entries
		}
	}
	return cell
}

func (l *cellList) set(field *parquet.Node, cell celltext.Cell) {
	l.remove(field)
	for leaf, entries := range cell {
		*l = append(*l, leafEntries{field, leaf, entries})
	}
}

func (l *cellList) remove(field *parquet.Node) {
	*l = slices.DeleteFunc(*l, func(e leafEntries) bool { return e.field == field })
}

// setCell sets a top-level column, unless it has that value.
func (c *Changes) setCell(r *row, field *parquet.Node, cell celltext.Cell) {
	if !r.isNew {
		old, err := c.storedCell(r, field)
		if err == nil && old.Equal(cell) { // a value that cannot be read may be replaced
			r.cells.remove(field)
			return
		}
	}
	r.cells.set(field, cell)
}

func (c *Changes) storedCell(r *row, field *parquet.Node) (celltext.Cell, error) {
	cell := celltext.Cell{}
	for _, leaf := range field.Columns() {
		entries, err := c.reader(r.shard).entries(leaf, r.index)
		if err != nil {
			return nil, err
		}
		cell[leaf] = entries
	}
	return cell, nil
}

// keepHiddenValues is for a cell that was read from JSON which we wrote and the user
// edited. It puts back the stored values that JSON could only show as null, such as NaN.
func (c *Changes) keepHiddenValues(r *row, field *parquet.Node, cell celltext.Cell) error {
	if r.isNew {
		return nil
	}
	stored, _ := c.storedCell(r, field) // a cell that cannot be read has nothing to keep
	return r.shard.rules.Labels.KeepHidden(cell, stored)
}

// storedJSON returns a cell of a row as the user last saw it, before its columns or classes changed.
func (c *Changes) storedJSON(r *row, field *parquet.Node) ([]byte, error) {
	reshaped := r.shard.reshaped
	if reshaped == nil {
		return c.reader(r.shard).exact.AppendJSON(nil, field, r.index)
	}
	i := slices.Index(reshaped.names, field.Name)
	if i < 0 {
		return []byte("null"), nil
	}
	origin := &shard{shardFile: reshaped.origin}
	return c.reader(origin).exact.AppendJSON(nil, origin.Schema().Root().Children[i], r.index)
}
