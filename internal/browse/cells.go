package browse

import (
	"context"
	"slices"

	"github.com/parquetfs/parquetfs/internal/source/celltext"
	"github.com/parquetfs/parquetfs/internal/source/datafile"
	"github.com/parquetfs/parquetfs/internal/view"
	"github.com/parquetfs/parquetfs/parquet"
)

// Reader reads the columns of one row after another. It is not safe for concurrent use.
type Reader struct {
	browser *Browser
	// Only the last shard is kept, since it holds a footer that the cache may have let go.
	*columns
	text *celltext.Reader
}

// Cell is a top-level column of a row.
type Cell struct {
	Column string
	// Text is as celltext.Text gives it.
	Text             string
	IsNull, IsNested bool
	// Classes lists the names that a class label can have.
	Classes []string
	Err     error
}

// NewReader returns a Reader.
func (b *Browser) NewReader() *Reader { return &Reader{browser: b} }

// turnTo gives an Origin without a File for a file that comes from no row.
func (r *Reader) turnTo(ctx context.Context, id view.ID) (datafile.Origin, error) {
	origin, err := r.browser.tree.Origin(ctx, id)
	if origin.File != nil && (r.columns == nil || r.file != origin.File) {
		r.columns = r.browser.columnsOf(origin.File)
		r.text = celltext.NewReader(origin.File.File, r.classes, r.hidden)
	}
	return origin, err
}

// Cells returns the columns of a file's row, apart from those that hold files.
func (r *Reader) Cells(ctx context.Context, id view.ID) ([]Cell, error) {
	cells, _, err := r.cells(ctx, id, func(*parquet.Node, int) bool { return true })
	return cells, err
}

// Summary returns at most limit of a row's Cells, and how many others there are. It
// passes over those that make up a packed tree, and bytes that are not text.
func (r *Reader) Summary(ctx context.Context, id view.ID, limit int) (cells []Cell, others int, err error) {
	return r.cells(ctx, id, func(field *parquet.Node, taken int) bool {
		isBytes := field.Type != parquet.Group && r.kindOf(field) == opaque
		return taken < limit && !r.isPlumbing(field) && !isBytes
	})
}

func (r *Reader) cells(ctx context.Context, id view.ID, wants func(field *parquet.Node, taken int) bool) (cells []Cell, others int, err error) {
	origin, err := r.turnTo(ctx, id)
	if origin.File == nil {
		return nil, 0, err
	}
	for _, field := range r.file.Schema().Root().Children {
		switch {
		case !r.text.Shows(field):
		case wants(field, len(cells)):
			cells = append(cells, r.cell(field, origin.Row))
		case !r.isPlumbing(field):
			others++
		}
	}
	return cells, others, err
}

func (r *Reader) cell(field *parquet.Node, row int64) Cell {
	c := Cell{Column: field.Name, IsNested: field.Type == parquet.Group || field.MaxRep() > 0, Classes: r.classes[field]}
	var text []byte
	if !c.IsNested && r.kindOf(field) == opaque {
		text, c.Err = r.text.AppendJSON(nil, field, row) // in Base64
		c.IsNull = string(text) == "null"
	} else {
		text, c.IsNull, c.Err = r.text.Text(field, row)
	}
	c.Text = string(text)
	return c
}

// AppendMetadata appends the line of metadata.jsonl for a file that is shown under
// a name. A file that is no payload, such as a caption beside one, has none.
func (r *Reader) AppendMetadata(ctx context.Context, line []byte, id view.ID, name string) ([]byte, error) {
	origin, err := r.turnTo(ctx, id)
	if err != nil || origin.Column == nil {
		return line, err
	}
	line = celltext.AppendString(append(line, `{"`+ByName+`":`...), []byte(name))
	top := r.file.Schema().Root()
	for _, field := range top.Children {
		if !r.text.Shows(field) || slices.ContainsFunc(field.Columns(), r.isLocked) {
			continue
		}
		key := field.Name
		for key == ByName || key != field.Name && top.Child(key) != nil {
			key += "_"
		}
		line = append(celltext.AppendString(append(line, ','), []byte(key)), ':')
		line, err = r.text.AppendJSON(line, field, origin.Row)
		if err != nil {
			return nil, err
		}
	}
	return append(line, "}\n"...), nil
}
