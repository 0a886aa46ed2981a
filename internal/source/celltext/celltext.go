// Package celltext shows a cell, which is one field of one row, as text or JSON.
//
// A Parquet file stores each leaf of a nested field apart, with levels that say
// where its values belong. A [Reader] puts them together again, and gives each
// value its logical meaning: a timestamp as a date and time, a Hugging Face
// class label as its name.
package celltext

import (
	"slices"

	"github.com/parquetfs/parquetfs/internal/corrupt"
	"github.com/parquetfs/parquetfs/internal/parquet"
)

// Text returns a field of a row: a string as it is, a class label by name, and
// anything nested as JSON. A field inside a list or a map gives an array.
func (r *Reader) Text(field *parquet.Node, row int64) (text []byte, null bool, err error) {
	if field.Type != parquet.Group && field.MaxRep() == 0 && r.Shows(field) {
		entries, err := r.entries(r.leavesOf(field)[0], row)
		if err != nil || entries[0].Def < field.MaxDef() {
			return nil, err == nil, err
		}
		return r.labels.AppendText(nil, field, entries[0].Value), false, nil
	}
	text, err = r.AppendJSON(nil, field, row)
	if err != nil || string(text) == "null" {
		return nil, err == nil, err
	}
	return text, false, nil
}

// Reader assembles the fields of one file. It is not safe for concurrent use.
type Reader struct {
	file   *parquet.File
	labels Labels
	omit   []*parquet.Node
	leaves map[*parquet.Node][]*leaf // the wanted ones at or below each node
	// isExact is set by Exact.
	isExact bool
	out     []byte
	uneven  bool // the leaves disagree on the shape of the row
}

// leaf is a column, and what is left of its entries in the current row.
type leaf struct {
	column  *parquet.Node
	cursor  *parquet.Cursor // once a row has been read
	entries []parquet.Entry
}

// NewReader returns a reader that leaves out the fields in omit.
func NewReader(file *parquet.File, labels Labels, omit []*parquet.Node) *Reader {
	return &Reader{file: file, labels: labels, omit: omit, leaves: map[*parquet.Node][]*leaf{}}
}

// Shows reports whether anything is left of a field.
func (r *Reader) Shows(field *parquet.Node) bool { return len(r.leavesOf(field)) > 0 }

func (r *Reader) leavesOf(n *parquet.Node) []*leaf {
	leaves, known := r.leaves[n]
	switch {
	case known:
		return leaves
	case slices.Contains(r.omit, n), IsPair(n) && len(n.Children) == 2 && !r.Shows(n.Children[1]):
	case n.Type != parquet.Group:
		leaves = []*leaf{{column: n}}
	default:
		for _, child := range n.Children {
			leaves = append(leaves, r.leavesOf(child)...)
		}
	}
	r.leaves[n] = leaves
	return leaves
}

// AppendJSON appends a field of a row as JSON, on one line.
func (r *Reader) AppendJSON(out []byte, field *parquet.Node, row int64) (_ []byte, err error) {
	for _, l := range r.leavesOf(field) {
		l.entries, err = r.entries(l, row)
		if err != nil {
			return nil, err
		}
	}
	r.out, r.uneven = out, false
	r.descend(field, lineage(field))
	if r.uneven {
		return nil, corrupt.Errorf("row %d of %s: the columns of %s disagree on the length of a list", row, r.file.Name(), field.Path())
	}
	return r.out, nil
}

func (r *Reader) entries(l *leaf, row int64) ([]parquet.Entry, error) {
	if l.cursor == nil {
		l.cursor = r.file.Cursor(l.column)
	}
	return l.cursor.Row(row)
}

// CellJSON is what AppendJSON of an Exact reader would give for a row that held the cell.
func (l Labels) CellJSON(field *parquet.Node, cell Cell) []byte {
	return NewReader(nil, l, nil).Exact().cellJSON(field, cell)
}

func (r *Reader) cellJSON(field *parquet.Node, cell Cell) []byte {
	for _, leaf := range r.leavesOf(field) {
		leaf.entries = cell[leaf.column]
	}
	r.descend(field, lineage(field))
	return r.out
}

// CellText is what Reader.Text would give for a row that held the cell.
func (l Labels) CellText(field *parquet.Node, cell Cell) (text []byte, null bool) {
	if field.Type == parquet.Group || field.MaxRep() > 0 {
		text = NewReader(nil, l, nil).cellJSON(field, cell)
		if string(text) == "null" {
			return nil, true
		}
		return text, false
	}
	entries := cell[field]
	if len(entries) == 0 || entries[0].Def < field.MaxDef() {
		return nil, true
	}
	return l.AppendText(nil, field, entries[0].Value), false
}

// descend follows a field's lineage.
func (r *Reader) descend(field *parquet.Node, chain []*parquet.Node) {
	if len(chain) == 0 {
		r.value(field)
		return
	}
	r.occurrences(chain[0], r.leavesOf(field), "[]", func() { r.descend(field, chain[1:]) })
}

// occurrences writes null, one value, or a run of them between brackets.
func (r *Reader) occurrences(n *parquet.Node, leaves []*leaf, brackets string, one func()) {
	present := len(leaves) > 0 && len(leaves[0].entries) > 0 && leaves[0].entries[0].Def >= n.MaxDef()
	if !present {
		for _, l := range leaves {
			r.take(l)
		}
	}
	switch {
	case n.Repetition == parquet.Repeated:
		r.out = append(r.out, brackets[0])
		for present {
			one()
			rest := leaves[0].entries
			present = !r.uneven && len(rest) > 0 && rest[0].Rep == n.MaxRep()
			if present {
				r.out = append(r.out, ',')
			}
		}
		r.out = append(r.out, brackets[1])
	case present:
		one()
	default:
		r.out = append(r.out, "null"...)
	}
}

func (r *Reader) take(l *leaf) (e parquet.Entry) {
	if len(l.entries) == 0 {
		r.uneven = true
		return e
	}
	e, l.entries = l.entries[0], l.entries[1:]
	return e
}

func (r *Reader) field(n *parquet.Node) {
	r.occurrences(n, r.leavesOf(n), "[]", func() { r.value(n) })
}

// value writes one occurrence of a node that is not null.
func (r *Reader) value(n *parquet.Node) {
	switch {
	case n.Type != parquet.Group:
		r.out = r.labels.appendJSON(r.out, n, r.take(r.leavesOf(n)[0]).Value, r.isExact)
	case len(n.Children) == 1 && HasScalarKey(n.Children[0]) && len(n.Children[0].Children) == 2 && r.Shows(n.Children[0].Children[0]):
		pair := n.Children[0]
		r.occurrences(pair, r.leavesOf(pair), "{}", func() {
			key := pair.Children[0]
			r.out = AppendString(r.out, r.labels.AppendText(nil, key, r.take(r.leavesOf(key)[0]).Value))
			r.out = append(r.out, ':')
			r.field(pair.Children[1])
		})
	case len(n.Children) == 1 && IsWrapped(n.Children[0]):
		r.field(n.Children[0])
	default:
		r.object(n)
	}
}

func (r *Reader) object(n *parquet.Node) {
	r.out = append(r.out, '{')
	start := len(r.out)
	for _, child := range n.Children {
		if !r.Shows(child) {
			continue
		}
		if len(r.out) > start {
			r.out = append(r.out, ',')
		}
		r.out = append(AppendString(r.out, []byte(child.Name)), ':')
		r.field(child)
	}
	r.out = append(r.out, '}')
}
