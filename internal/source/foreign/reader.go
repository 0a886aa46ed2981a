package foreign

import (
	"cmp"
	"slices"

	"github.com/parquetfs/parquetfs/internal/corrupt"
	"github.com/parquetfs/parquetfs/internal/filevalue"
	"github.com/parquetfs/parquetfs/internal/parquet"
)

// reader stands at one slot of a payload, and reads its value and the columns
// that describe it. It is not safe for concurrent use.
type reader struct {
	*payload
	values  *filevalue.Cursor
	columns []*column

	group *group
	at    int
	row   int64
	// For each depth of list, passed counts the row's entries at that depth
	// before the slot's, and ordinals only those in the slot's own list.
	passed, ordinals []int

	content     content           // of the slot, once opened
	rowValues   []filevalue.Value // nil until the row is read
	isDuplicate bool              // is set with rowValues
}

// column is a cursor and the row that it last read.
type column struct {
	node    *parquet.Node
	cursor  *parquet.Cursor
	row     int64
	entries []parquet.Entry
	// surveyed holds its values in the last group that was surveyed, from the first row
	// to the first that was passed over. It spares reading a path again for its name.
	surveyed [][]byte
}

func (p *payload) newReader() *reader {
	depths := len(p.Lists) + 1
	return &reader{payload: p, values: p.file.Values.Cursor(p.Column), passed: make([]int, depths), ordinals: make([]int, depths)}
}

// takeReader returns a reader at a slot, which goes back into g.readers.
func (g *group) takeReader(i int) *reader {
	r, _ := g.readers.Get().(*reader)
	if r == nil {
		r = g.newReader()
	}
	r.moveTo(g, i)
	return r
}

func (r *reader) moveTo(g *group, i int) {
	if r.group == g && r.at == i {
		return
	}
	sameRow := r.group == g && r.row == g.rowOf(i)
	if !sameRow {
		r.rowValues = nil
	}
	if !sameRow || r.at > i {
		r.group, r.at, r.row = g, i-int(g.slots[i].nth), g.rowOf(i)
		clear(r.passed)
		clear(r.ordinals)
	}
	r.content = nil
	for r.at < i {
		r.at++
		rep := int(g.slots[r.at].rep)
		r.ordinals[rep]++
		clear(r.ordinals[rep+1:])
		for depth := rep; depth < len(r.passed); depth++ {
			r.passed[depth]++
		}
	}
}

func (r *reader) slot() *slot { return &r.group.slots[r.at] }

func (r *reader) columnOf(n *parquet.Node) *column {
	for _, c := range r.columns {
		if c.node == n {
			return c
		}
	}
	r.columns = append(r.columns, &column{node: n, cursor: r.file.Cursor(n), row: -1})
	return r.columns[len(r.columns)-1]
}

// entries returns all that a column has in the slot's row.
func (r *reader) entries(n *parquet.Node) (_ []parquet.Entry, err error) {
	c := r.columnOf(n)
	if c.row != r.row {
		c.entries, err = c.cursor.Row(r.row)
		if err != nil {
			c.row = -1
			return nil, err
		}
		c.row = r.row
	}
	return c.entries, nil
}

// entry returns the slot's entry in a column that describes the payload.
func (r *reader) entry(n *parquet.Node) (parquet.Entry, error) {
	entries, err := r.entries(n)
	if err != nil {
		return parquet.Entry{}, err
	}
	nth := r.passed[n.MaxRep()]
	if nth >= len(entries) {
		return parquet.Entry{}, r.uneven(n)
	}
	return entries[nth], nil
}

func (r *reader) uneven(n *parquet.Node) error {
	return corrupt.Errorf("row %d of %s: the column %s disagrees with its neighbours on the length of a list", r.row, r.file.Name(), n.Path())
}

// field is the value of entry: empty for a null, and for a column that is nil.
func (r *reader) field(n *parquet.Node) ([]byte, error) {
	if n == nil {
		return nil, nil
	}
	e, err := r.entry(n)
	return e.Value, err
}

// shape returns the levels of a row, from the payloads only as a last resort.
func (r *reader) shape(row int64) (entries []parquet.Entry, err error) {
	for _, n := range [...]*parquet.Node{r.Path, r.URI, r.Offset, r.Size, r.ContentType, r.Checksum, r.Inline} {
		if n == nil {
			continue
		}
		c := r.columnOf(n)
		c.row = -1
		entries, err = c.cursor.Levels(row)
		if !isLasting(err) {
			break
		}
	}
	// What repeats more deeply than the values is the bytes of one.
	return slices.DeleteFunc(entries, func(e parquet.Entry) bool { return e.Rep > len(r.Lists) }), err
}

// value returns all the fields of the slot's value.
func (r *reader) value() (filevalue.Value, error) {
	if r.rowValues == nil {
		var err error
		r.rowValues, r.isDuplicate, err = r.valuesOf(r.row)
		if err != nil {
			return filevalue.Value{}, err
		}
	}
	values := r.rowValues
	i, found := slices.BinarySearchFunc(values, int(r.slot().nth), func(v filevalue.Value, nth int) int { return cmp.Compare(v.Entry, nth) })
	if !found {
		return filevalue.Value{}, r.uneven(r.Node)
	}
	if values[i].Err != nil {
		r.rowValues = nil // it may pass
	}
	return values[i], nil
}

// open returns the slot's bytes.
func (r *reader) open() (content, error) {
	if r.content != nil {
		return r.content, nil
	}
	s := r.slot()
	v := filevalue.Value{Row: r.row, Entry: int(s.nth), Placement: filevalue.Inline}
	var err error
	if s.placement() != filevalue.Inline || r.Checksum != nil {
		v, err = r.value()
	}
	var content content
	if err == nil && r.isDuplicate {
		content, err = r.openDuplicate(v.Checksum)
	} else if err == nil {
		content, err = r.file.open(r.Column, r.values, v)
	}
	r.group.measured(r.at, content)
	switch {
	case err != nil:
		return nil, err
	case s.isStored() && content.Size() != s.size.Load()-sizeBias:
		return nil, corrupt.Errorf("row %d of %s: the value does not have the length that is recorded for it", r.row, r.file.Name())
	case s.isStored(): // an external file may be replaced, so it is not held on to
		r.content = content
	case content.Size() != s.size.Load()-sizeBias:
		return nil, corrupt.Errorf("row %d of %s: the target of its external reference has changed its length; mount the table again", r.row, r.file.Name())
	}
	return content, nil
}
