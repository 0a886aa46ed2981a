package foreign

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"syscall"
	"time"
	"unicode/utf8"

	"github.com/parquetfs/parquetfs/internal/naming"
	"github.com/parquetfs/parquetfs/internal/source/celltext"
	"github.com/parquetfs/parquetfs/internal/source/schema"
	"github.com/parquetfs/parquetfs/internal/view"
	"github.com/parquetfs/parquetfs/parquet"
)

// rowChange is how a row differs from the old one, or from a blank one.
type rowChange struct {
	// leaves holds all the entries of each ordinary column that changes.
	leaves map[*parquet.Node][]parquet.Entry
	// values holds the payloads that get new bytes, or become null.
	values map[cell]outcome
}

func newRowChange() rowChange {
	return rowChange{map[*parquet.Node][]parquet.Entry{}, map[cell]outcome{}}
}

// fieldSetter changes the columns that describe one value.
type fieldSetter struct {
	rowChange
	*payload
	old *reader // nil in a new row
	err error
}

// entry returns the value's entry in a column, to be changed.
func (s *fieldSetter) entry(n *parquet.Node) *parquet.Entry {
	if s.old == nil {
		s.leaves[n] = make([]parquet.Entry, 1)
		return &s.leaves[n][0]
	}
	if _, err := s.old.entry(n); err != nil {
		s.err = err
		return &parquet.Entry{}
	}
	if s.leaves[n] == nil {
		s.leaves[n] = slices.Clone(s.old.columnOf(n).entries)
	}
	return &s.leaves[n][s.old.passed[n.MaxRep()]]
}

// set passes over a column that the table lacks. A nil value is a null.
func (s *fieldSetter) set(n *parquet.Node, value []byte) {
	if n == nil {
		return
	}
	e := s.entry(n)
	if e.Def, e.Value = n.MaxDef(), value; value == nil && n.Repetition == parquet.Optional {
		e.Def--
	}
}

func (s *fieldSetter) setInt(n *parquet.Node, number int64) {
	if n != nil {
		s.set(n, celltext.IntValue(n, number))
	}
}

func (s *fieldSetter) setName(home *parquet.Node, name string) {
	if home == s.path && s.rawPath != nil {
		var raw []byte
		if !utf8.ValidString(name) {
			raw, name = []byte(name), naming.Escape(name)
		}
		s.set(s.rawPath, raw)
	}
	s.set(home, []byte(name))
}

func (s *fieldSetter) setModeAndOwner(attr view.Attr) {
	s.setInt(s.mode, int64(attr.Mode))
	s.setInt(s.uid, int64(attr.UID))
	s.setInt(s.gid, int64(attr.GID))
}

func (s *fieldSetter) setMtime(mtime time.Time) {
	if s.mtime == nil {
		return
	}
	// A plain number has no unit but that of the column's other values.
	var like []byte
	if s.file.Rows() > 0 {
		if entries, err := s.file.Cursor(s.mtime).Row(0); err == nil {
			like = entries[0].Value
		}
	}
	s.set(s.mtime, celltext.TimeValue(s.mtime, mtime, like))
	if s.nanos != nil {
		s.setInt(s.nanos, int64(time.Duration(mtime.Nanosecond())%s.mtime.Unit))
	}
}

func (s *fieldSetter) setXattrs(xattrs []view.Xattr) {
	if s.xattrName == nil {
		return
	}
	names, values := make([]parquet.Entry, max(1, len(xattrs))), make([]parquet.Entry, max(1, len(xattrs)))
	for i, xattr := range xattrs {
		names[i] = parquet.Entry{Def: s.xattrName.MaxDef(), Rep: min(i, 1), Value: []byte(schema.XattrKey(xattr.Name))}
		values[i] = parquet.Entry{Def: s.xattrValue.MaxDef(), Rep: min(i, 1), Value: xattr.Value}
	}
	s.leaves[s.xattrName], s.leaves[s.xattrValue] = names, values
}

// setColumns applies the attributes that stand for columns, and returns the others.
func (p *plan) setColumns(change rowChange, xattrs []view.Xattr) (others []view.Xattr) {
	for _, x := range xattrs {
		if column, isColumn := strings.CutPrefix(x.Name, view.ColumnXattr); !isColumn || p.file.Schema().Find(column) == nil {
			others = append(others, x)
		} else if cell, err := p.parseColumn(p.file.classes(), column, x.Value); err == nil {
			maps.Copy(change.leaves, cell)
		} else {
			p.env.Notify(fmt.Sprintf("%s: an attribute was not stored, because %v", p.name, err))
		}
	}
	return others
}

// newRow is the change from a blank row to one that holds an entry.
func (p *plan) newRow(column *payload, name string, f outcome) rowChange {
	s := fieldSetter{rowChange: newRowChange(), payload: column}
	attr := f.put.Attr
	s.setName(p.abilities[column.number].homes[0], name)
	s.setModeAndOwner(attr)
	s.setMtime(attr.Mtime)
	s.setXattrs(p.setColumns(s.rowChange, f.put.Xattrs))
	if attr.Mode&syscall.S_IFMT == syscall.S_IFLNK {
		s.set(s.target, []byte(f.put.Target))
	}
	if f.content == nil {
		attr.Size = int64(len(f.put.Target))
	}
	s.setInt(s.length, attr.Size)
	return s.rowChange
}

// editedRow is the change to a row that stays. It touches only the columns that
// differ, so that the pages of the others are copied as they are.
func (p *plan) editedRow(ctx context.Context, row int64) (rowChange, error) {
	change := newRowChange()
	for _, i := range p.edited[row] {
		g, at := p.groupOf(&p.entries[i]), int(p.entries[i].slot)
		s := fieldSetter{rowChange: change, payload: g.payload, old: g.takeReader(at)}
		var err error
		if p.outcomes[i].put == nil {
			s.setNull()
		} else {
			err = p.editEntry(ctx, &s, i)
		}
		if g.readers.Put(s.old); err == nil {
			err = s.err
		}
		if err != nil {
			return change, err
		}
	}
	return change, nil
}

// nullLevel is the definition level of a value that is removed from its row.
func nullLevel(node *parquet.Node) int {
	if node.Repetition == parquet.Optional {
		return node.MaxDef() - 1
	}
	return node.MaxDef()
}

func (s *fieldSetter) setNull() {
	s.values[s.old.group.cellOf(s.old.at)] = outcome{}
	for _, leaf := range s.Node.Columns() {
		if leaf == s.Path || s.Node.Repetition == parquet.Optional && !slices.Contains(s.Fields(), leaf) {
			e := s.entry(leaf)
			e.Def, e.Value = nullLevel(s.Node), nil
		}
	}
}

func (p *plan) editEntry(ctx context.Context, s *fieldSetter, i uint32) error {
	f := p.outcomes[i]
	if err := p.editName(ctx, s, &f, i); err != nil {
		return err
	}
	old, err := p.attributes(i)
	if err != nil {
		return err
	}
	oldXattrs, err := p.Xattrs(ctx, idOf(i))
	if err != nil {
		return err
	}
	attr := f.put.Attr
	if !sameModeAndOwner(old, attr) {
		s.setModeAndOwner(attr)
	}
	if !old.Mtime.Equal(attr.Mtime) {
		s.setMtime(attr.Mtime)
	}
	xattrs := p.setColumns(s.rowChange, f.put.Xattrs)
	if !slices.EqualFunc(oldXattrs, xattrs, func(a, b view.Xattr) bool { return a.Name == b.Name && slices.Equal(a.Value, b.Value) }) {
		s.setXattrs(xattrs)
	}
	if f.content != nil {
		s.setInt(s.length, attr.Size)
		s.values[s.old.group.cellOf(s.old.at)] = f
	}
	return nil
}

// editName stores a name that has changed or is about to be lost. It gives f the
// content of a reference that would be lost with the old name.
func (p *plan) editName(ctx context.Context, s *fieldSetter, f *outcome, i uint32) error {
	a := &p.abilities[s.number]
	byURI, err := s.old.isNamedByURI()
	if err != nil || f.put.Path == p.path(i) && (!byURI || f.content == nil) {
		return err
	}
	if a.noName != "" {
		return fmt.Errorf("%s: the edits rename a file, but %s", p.name, a.noName)
	}
	home, _, err := s.old.nameHome(a.homes)
	if _, name := p.locate(f.put.Path); s.canSpell(home, name) {
		s.setName(home, name)
	}
	if f.content == nil && s.old.isReferencedBy(home) {
		f.content = view.Content(ctx, p, idOf(i), f.put.Attr.Size)
	}
	return err
}
