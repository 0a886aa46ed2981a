package browse

import (
	"context"
	"slices"

	"github.com/parquetfs/parquetfs/internal/filevalue"
	"github.com/parquetfs/parquetfs/internal/naming"
	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/source/celltext"
	"github.com/parquetfs/parquetfs/internal/source/datafile"
	"github.com/parquetfs/parquetfs/internal/view"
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
	Text                      string
	IsNull, IsNested, IsClass bool
	// IsFixed is set for a column that cannot be set from its Text.
	IsFixed bool
	// Choices lists the values that it can have, if they are few.
	Choices []string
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
		return taken < limit && !r.isTreeField(field) && !r.isBytes(field)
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
		case !r.isTreeField(field):
			others++
		}
	}
	return cells, others, err
}

// Settable describes the columns of a file's row that can be set, class labels first. It reads no value.
func (r *Reader) Settable(ctx context.Context, id view.ID) (cells []Cell) {
	if origin, _ := r.turnTo(ctx, id); origin.File == nil {
		return nil
	}
	var others []Cell
	for _, field := range r.file.Schema().Root().Children {
		switch c := r.emptyCell(field); {
		case c.IsFixed:
		case c.IsClass:
			cells = append(cells, c)
		default:
			others = append(others, c)
		}
	}
	return append(cells, others...)
}

func (c *columns) isBytes(field *parquet.Node) bool {
	return field.Type != parquet.Group && field.MaxRep() == 0 && c.kindOf(field) == opaque
}

func (c *columns) emptyCell(field *parquet.Node) Cell {
	holdsFiles := slices.ContainsFunc(field.Columns(), c.isHidden)
	namesFiles := naming.ColumnRank(field.Name) >= 0 && !slices.ContainsFunc(c.payloads, func(p *filevalue.Column) bool { return p.Path != nil })
	cell := Cell{
		Column: field.Name, IsNested: field.Type == parquet.Group || field.MaxRep() > 0, IsClass: c.classes[field] != nil, Choices: c.classes[field],
		IsFixed: holdsFiles || namesFiles || c.isBytes(field) || slices.Contains(c.treeFields, field.Name) || slices.Contains(c.file.Added, field.Name),
	}
	if field.Type == parquet.Boolean && !cell.IsNested {
		cell.Choices = []string{"true", "false"}
	}
	return cell
}

func (r *Reader) cell(field *parquet.Node, row int64) Cell {
	c := r.emptyCell(field)
	var text []byte
	if r.isBytes(field) {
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
