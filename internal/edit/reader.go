package edit

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/parquetfs/parquetfs/internal/corrupt"
	"github.com/parquetfs/parquetfs/internal/filevalue"
	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/source/celltext"
)

// rowReader reads the rows of one shard by their indexes. It is not safe for concurrent use.
type rowReader struct {
	*celltext.Reader
	exact  *celltext.Reader // also tells NaN and the class -1 from a null
	file   *shardFile
	leaves map[*parquet.Node]*parquet.Cursor
	files  map[*column]*filevalue.Cursor

	// opened is kept for the next read of the same file.
	opened   *filevalue.Content
	openedAt openedAt
}

type openedAt struct {
	slot
	row int64
}

// slot is the place of a file in its row.
type slot struct {
	column *column
	nth    int
}

func (f *shardFile) newReader() *rowReader {
	return &rowReader{
		Reader: celltext.NewReader(f.File.File, f.rules.Labels, nil),
		exact:  celltext.NewReader(f.File.File, f.rules.Labels, nil).Exact(),
		file:   f,
		leaves: map[*parquet.Node]*parquet.Cursor{},
		files:  map[*column]*filevalue.Cursor{},
	}
}

// takeReader returns a reader that goes back into f.readers.
func (f *shardFile) takeReader() *rowReader {
	if r, isIdle := f.readers.Get().(*rowReader); isIdle {
		return r
	}
	return f.newReader()
}

func (r *rowReader) cursor(leaf *parquet.Node) *parquet.Cursor {
	if r.leaves[leaf] == nil {
		r.leaves[leaf] = r.file.Cursor(leaf)
	}
	return r.leaves[leaf]
}

func (r *rowReader) fileCursor(c *column) *filevalue.Cursor {
	if r.files[c] == nil {
		r.files[c] = r.file.Values.Cursor(c.Column)
	}
	return r.files[c]
}

// entries returns a copy of all that a leaf has in a row.
func (r *rowReader) entries(leaf *parquet.Node, row int64) ([]parquet.Entry, error) {
	stored, err := r.cursor(leaf).Row(row)
	entries := slices.Clone(stored)
	for i := range entries {
		entries[i].Value = bytes.Clone(entries[i].Value)
	}
	return entries, err
}

// shape returns the levels of a payload column in a row, if it can without its bytes.
func (r *rowReader) shape(c *column, row int64) ([]parquet.Entry, error) {
	leaf := cmp.Or(c.Path, c.URI, c.Offset, c.Size, c.ContentType, c.Checksum, c.Inline)
	levels, err := r.cursor(leaf).Levels(row)
	return slices.Clone(levels), err
}

// countFiles counts a row's files in some columns.
func (r *rowReader) countFiles(columns []*column, row int64) (count int, err error) {
	for _, c := range columns {
		values, err := r.fileCursor(c).Row(row)
		if err != nil {
			return 0, err
		}
		count += len(values)
	}
	return count, nil
}

// value is one slot of a stored row.
type value struct {
	*rowReader
	slot
	row int64
	// stored is nil for a null.
	stored *filevalue.Value
	// before counts, for each depth of list, the row's entries that come before the slot's.
	before []int
}

func (r *rowReader) valueAt(row int64, at slot) (*value, error) {
	v := &value{rowReader: r, slot: at, row: row, before: make([]int, at.column.Node.MaxRep()+1)}
	values, err := r.fileCursor(at.column).Row(row)
	if err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(values, func(v filevalue.Value) bool { return v.Entry == at.nth }); i >= 0 {
		v.stored = new(values[i])
	}
	if at.nth == 0 {
		return v, nil
	}
	shape, err := r.shape(at.column, row)
	if err != nil {
		return nil, err
	}
	if at.nth >= len(shape) {
		return nil, v.uneven(at.column.Node)
	}
	for _, e := range shape[1 : at.nth+1] {
		for depth := e.Rep; depth < len(v.before); depth++ {
			v.before[depth]++
		}
	}
	return v, nil
}

func (v *value) uneven(n *parquet.Node) error {
	return corrupt.Errorf("row %d of %s: the column %s disagrees with its neighbours on the length of a list", v.row, v.file.Name(), n.Path())
}

// entry returns the slot's entry in a column that describes the payload.
func (v *value) entry(leaf *parquet.Node) (parquet.Entry, error) {
	entries, err := v.entries(leaf, v.row)
	if err != nil {
		return parquet.Entry{}, err
	}
	nth := v.before[leaf.MaxRep()]
	if nth >= len(entries) {
		return parquet.Entry{}, v.uneven(leaf)
	}
	return entries[nth], nil
}

// name returns the first of some columns that names the value, or nil, and that name.
func (v *value) name(columns []*parquet.Node) (nameLeaf *parquet.Node, name string, err error) {
	for _, leaf := range columns {
		e, err := v.entry(leaf)
		if err != nil || len(e.Value) > 0 {
			return leaf, string(e.Value), err
		}
	}
	return nil, "", nil
}

// nameColumn returns the column that a new name goes to. The value's column must have one.
func (v *value) nameColumn() (*parquet.Node, error) {
	nameLeaf, _, err := v.name(v.column.nameColumns)
	return cmp.Or(nameLeaf, v.column.nameColumns[0]), err
}

// isReferencedBy reports whether a name is all that leads to the bytes.
func (v *value) isReferencedBy(nameLeaf *parquet.Node) bool {
	return nameLeaf == v.column.Path && v.isExternal()
}

func (v *value) isExternal() bool { return v.stored != nil && v.stored.Placement == filevalue.External }

// nameInURI returns the uri of a value that nothing else names, or "".
func (v *value) nameInURI() (string, error) {
	if v.stored == nil || v.column.URI == nil || v.column.IsMapValue() {
		return "", nil
	}
	nameLeaf, _, err := v.name(v.column.Names)
	if nameLeaf != nil || err != nil {
		return "", err
	}
	uri, err := v.entry(v.column.URI)
	return string(uri.Value), err
}

// losesName reports whether new bytes, which clear a reference, would take the name
// too. Beside inline bytes a uri refers to nothing, and so can stay.
func (v *value) losesName() (bool, error) {
	uri, err := v.nameInURI()
	return uri != "" && v.stored.Placement != filevalue.Inline, err
}

// open returns the bytes of a value that is not null.
func (r *rowReader) open(row int64, at slot) (*filevalue.Content, error) {
	if r.opened != nil && r.openedAt == (openedAt{at, row}) {
		return r.opened, nil
	}
	v, err := r.valueAt(row, at)
	if err != nil {
		return nil, err
	}
	if v.stored == nil {
		return nil, v.uneven(at.column.Node)
	}
	content, err := r.fileCursor(at.column).Open(*v.stored)
	if err == nil && !v.isExternal() { // an external file may be replaced
		r.opened, r.openedAt = content, openedAt{at, row}
	}
	return content, err
}
