package edit

import (
	"slices"
	"time"
	"unicode/utf8"

	"github.com/parquetfs/parquetfs/internal/naming"
	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/source/celltext"
	"github.com/parquetfs/parquetfs/internal/source/schema"
	"github.com/parquetfs/parquetfs/internal/view"
)

// fields changes one file of a row, and the columns that describe it. It keeps the first
// error, and passes over a column that the table lacks.
type fields struct {
	row *row
	slot
	old *value // nil in a new row
	err error
}

func (c *Changes) fieldsOf(r *row, at slot) (*fields, error) {
	f := &fields{row: r, slot: at}
	if r.isNew {
		return f, nil
	}
	var err error
	f.old, err = c.reader(r.shard).valueAt(r.index, at)
	return f, err
}

// entry returns the file's entry in a column, to be changed.
func (f *fields) entry(leaf *parquet.Node) *parquet.Entry {
	if f.old == nil {
		f.row.setLeaf(leaf, make([]parquet.Entry, 1))
		return &f.row.leaves[leaf][0]
	}
	if f.row.leaves[leaf] == nil && f.err == nil {
		var entries []parquet.Entry
		entries, f.err = f.old.entries(leaf, f.row.index)
		f.row.setLeaf(leaf, entries)
	}
	entries, nth := f.row.leaves[leaf], f.old.before[leaf.MaxRep()]
	if f.err == nil && nth >= len(entries) {
		f.err = f.old.uneven(leaf)
	}
	if f.err != nil {
		return new(parquet.Entry)
	}
	return &entries[nth]
}

// set takes a nil value for a null.
func (f *fields) set(leaf *parquet.Node, value []byte) {
	if leaf == nil {
		return
	}
	e := f.entry(leaf)
	e.Def, e.Value = leaf.MaxDef(), value
	if value == nil && leaf.Repetition == parquet.Optional {
		e.Def--
	}
}

func (f *fields) setInt(leaf *parquet.Node, number int64) {
	if leaf != nil {
		f.set(leaf, celltext.IntValue(leaf, number))
	}
}

func (f *fields) setName(nameLeaf *parquet.Node, name string) {
	if nameLeaf == f.column.TreePath && f.column.RawPath != nil {
		var raw []byte
		if !utf8.ValidString(name) {
			raw, name = []byte(name), naming.Escape(name)
		}
		f.set(f.column.RawPath, raw)
	}
	f.set(nameLeaf, []byte(name))
}

func (f *fields) setContent(bytes *content) {
	f.row.setContent(f.slot, bytes)
	f.setInt(f.column.Length, bytes.size)
}

// setNull takes the file out of a row that stays.
func (f *fields) setNull() {
	c := f.column
	f.row.setContent(f.slot, nil)
	for _, leaf := range c.Node.Columns() {
		if leaf == c.Path || c.Node.Repetition == parquet.Optional && !slices.Contains(c.Column.Fields(), leaf) {
			e := f.entry(leaf)
			e.Def, e.Value = c.nullLevel(), nil
		}
	}
}

// fillGroup makes the other fields of a group null, where the whole group was.
func (f *fields) fillGroup() {
	c := f.column
	for _, leaf := range c.Node.Columns() {
		if !slices.Contains(c.Column.Fields(), leaf) {
			e := f.entry(leaf)
			e.Def, e.Value = c.Node.MaxDef(), nil
		}
	}
}

func (f *fields) setModeAndOwner(attr view.Attr) {
	f.setInt(f.column.Mode, int64(attr.Mode))
	f.setInt(f.column.UID, int64(attr.UID))
	f.setInt(f.column.GID, int64(attr.GID))
}

func (f *fields) setMtime(mtime time.Time) {
	leaf := f.column.Mtime
	if leaf == nil {
		return
	}
	// A plain number has no unit but that of the column's other values.
	var like []byte
	if f.row.shard.Rows() > 0 {
		if entries, err := f.row.shard.Cursor(leaf).Row(0); err == nil {
			like = entries[0].Value
		}
	}
	f.set(leaf, celltext.TimeValue(leaf, mtime, like))
	if f.column.Nanos != nil {
		f.setInt(f.column.Nanos, int64(time.Duration(mtime.Nanosecond())%leaf.Unit))
	}
}

func (f *fields) setXattrs(xattrs []view.Xattr) {
	c := f.column
	if c.XattrName == nil {
		return
	}
	names, values := make([]parquet.Entry, max(1, len(xattrs))), make([]parquet.Entry, max(1, len(xattrs)))
	for i, xattr := range xattrs {
		names[i] = parquet.Entry{Def: c.XattrName.MaxDef(), Rep: min(i, 1), Value: []byte(schema.XattrKey(xattr.Name))}
		values[i] = parquet.Entry{Def: c.XattrValue.MaxDef(), Rep: min(i, 1), Value: xattr.Value}
	}
	f.row.setLeaf(c.XattrName, names)
	f.row.setLeaf(c.XattrValue, values)
}
