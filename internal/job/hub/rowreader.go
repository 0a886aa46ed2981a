package hub

import (
	"io"
	"maps"
	"slices"

	"github.com/parquetfs/parquetfs/internal/card"
	"github.com/parquetfs/parquetfs/internal/corrupt"
	"github.com/parquetfs/parquetfs/internal/filevalue"
	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/source/celltext"
	"github.com/parquetfs/parquetfs/internal/source/datafile"
)

// rowReader reads whole rows of a table. The bytes that a reference points to
// take its place, since it would point to nothing from the new file.
type rowReader struct {
	file     *datafile.File
	layout   *layout
	cursors  []*parquet.Cursor // by new column; nil for the bytes of a payload
	payloads []payloadReader
	// verify reads a long value twice, since a fault halfway through writing it
	// would cost the whole output.
	verify bool
	row    row
}

type payloadReader struct {
	from, to *filevalue.Column
	values   *filevalue.Cursor
	shape    *parquet.Cursor // has an entry for each value, and for each null
}

func newRowReader(f *datafile.File, verify bool) (*rowReader, error) {
	found, _ := filevalue.Find(f.Schema()) // a dataset need not hold files
	found = slices.DeleteFunc(found, func(p *filevalue.Column) bool {
		return p.Inline != nil && p.Inline.Type != parquet.ByteArray || slices.Contains(f.Added, p.Node.Name)
	})
	r := &rowReader{file: f, verify: verify, layout: new(layout)}
	root := withBytes(f.Schema().Root(), found)
	var err error
	r.layout.schema, err = parquet.NewSchema(root.Children...)
	if err != nil {
		return nil, err
	}
	r.row, r.cursors = make(row, len(r.layout.schema.Columns())), make([]*parquet.Cursor, len(r.layout.schema.Columns()))
	r.pair(f.Schema().Root(), r.layout.schema.Root(), found)
	r.layout.categories = map[*parquet.Node][][]byte{}
	for column := range f.Rules().Categoricals {
		categories, err := parquet.FirstDictionary(f.File, column)
		if twin := r.layout.schema.Find(column.Path()); err == nil && twin != nil { // reading the rows reports damage
			r.layout.categories[twin] = categories
		}
	}
	r.layout.rangeIndex, r.layout.rangeRows = card.RangeIndex(f.Value(card.PandasKey), f.Rows()), f.Rows()
	r.layout.footer, err = card.EditFooter(f.Value, cardClasses(f), nil)
	if err != nil {
		return nil, err
	}
	if len(f.Added) > 0 || slices.ContainsFunc(found, func(p *filevalue.Column) bool { return p.Inline == nil }) {
		delete(r.layout.footer, card.ArrowKey)
	}
	return r, nil
}

// cardClasses makes a footer name the classes that its card does.
func cardClasses(f *datafile.File) (edits []card.ClassEdit) {
	for _, column := range f.Schema().Columns() {
		path := celltext.FieldPath(column)
		if names := f.Card.Classes(path...); names != nil {
			edits = append(edits, card.ClassEdit{Path: path, Names: names})
		}
	}
	return edits
}

func payloadAt(n *parquet.Node, payloads []*filevalue.Column) *filevalue.Column {
	if i := slices.IndexFunc(payloads, func(p *filevalue.Column) bool { return p.Node == n }); i >= 0 {
		return payloads[i]
	}
	return nil
}

func bytesField(p *filevalue.Column) string {
	if p.Node.Child("bytes") != nil {
		return "bytes"
	}
	return "inline"
}

// withBytes copies a field. Each payload group gets a place for bytes, and loses
// the FILE annotation, which the Hub cannot read.
func withBytes(n *parquet.Node, payloads []*filevalue.Column) *parquet.Node {
	out := *n
	out.Children = nil
	for _, child := range n.Children {
		out.Children = append(out.Children, withBytes(child, payloads))
	}
	if n.Annotation == parquet.AsFile {
		out.Annotation = parquet.Unannotated
	}
	if p := payloadAt(n, payloads); p != nil && p.Inline == nil {
		field := &parquet.Node{Name: bytesField(p), Type: parquet.ByteArray, Repetition: parquet.Optional}
		if i := slices.Index(n.Children, n.Child(field.Name)); i >= 0 {
			out.Children[i] = field
		} else {
			out.Children = append(out.Children, field)
		}
	}
	return &out
}

// pair finds the source of each new column at or below to.
func (r *rowReader) pair(from, to *parquet.Node, payloads []*filevalue.Column) {
	if from.Type != parquet.Group {
		r.cursors[to.Index()] = r.file.Cursor(from)
	}
	for i, child := range from.Children {
		r.pair(child, to.Children[i], payloads)
	}
	p := payloadAt(from, payloads)
	if p == nil {
		return
	}
	twin := &filevalue.Column{Node: to, Inline: to}
	if to.Type == parquet.Group {
		twin.Inline, twin.Path, twin.Checksum = to.Child(bytesField(p)), to.Child("path"), to.Child("checksum")
		twin.URI, twin.Offset, twin.Size = to.Child("uri"), to.Child("offset"), to.Child("size")
	}
	r.cursors[twin.Inline.Index()] = nil
	r.layout.payloads = append(r.layout.payloads, twin)
	r.payloads = append(r.payloads, payloadReader{p, twin, r.file.Values.Cursor(p), r.file.Cursor(from.Columns()[0])})
}

// read fills r.row.
func (r *rowReader) read(index int64) error {
	r.row.reset()
	for i, cursor := range r.cursors {
		if cursor == nil {
			continue
		}
		entries, err := cursor.Row(index)
		if err != nil {
			return err
		}
		for _, e := range entries {
			r.row[i] = append(r.row[i], cell{Entry: e})
		}
	}
	for _, p := range r.payloads {
		if err := r.readPayload(p, index); err != nil {
			return err
		}
	}
	return nil
}

func (r *rowReader) readPayload(p payloadReader, index int64) error {
	shape, err := p.shape.Levels(index)
	if err != nil {
		return err
	}
	inline := p.to.Inline
	for _, e := range shape {
		r.row[inline.Index()] = append(r.row[inline.Index()], cell{Entry: parquet.Entry{Def: min(e.Def, p.to.Node.MaxDef()), Rep: e.Rep}})
	}
	values, err := p.values.Row(index)
	if err != nil {
		return err
	}
	for _, v := range values {
		content, err := p.values.Open(v)
		if err != nil {
			return err
		}
		if slices.ContainsFunc(p.to.Node.Columns(), func(n *parquet.Node) bool { return v.Entry >= len(r.row[n.Index()]) }) {
			return corrupt.Errorf("row %d of %s: the fields of %s disagree on the length of a list", index, r.file.Name(), p.from.Node.Path())
		}
		c := &r.row[inline.Index()][v.Entry]
		c.Def = inline.MaxDef()
		err = c.load(io.NewSectionReader(content, 0, content.Size()))
		if err == nil && r.verify && c.stream != nil {
			_, err = io.Copy(io.Discard, c.stream)
		}
		if err != nil {
			return err
		}
		for _, field := range []*parquet.Node{p.to.URI, p.to.Offset, p.to.Size} {
			if v.Placement != filevalue.Inline && field != nil && field.Repetition == parquet.Optional {
				c := &r.row[field.Index()][v.Entry]
				c.Def, c.Value = p.to.Node.MaxDef(), nil
			}
		}
	}
	return nil
}

func (l *layout) equal(other *layout) bool {
	return maps.Equal(l.footer, other.footer) && sameFields(l.schema.Root(), other.schema.Root())
}

func sameFields(a, b *parquet.Node) bool {
	return a.Name == b.Name && a.Repetition == b.Repetition && parquet.SameType(a, b) && slices.EqualFunc(a.Children, b.Children, sameFields)
}
