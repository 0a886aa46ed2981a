package source

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/parquetfs/parquetfs/internal/keys"
	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/source/celltext"
	"github.com/parquetfs/parquetfs/internal/source/datafile"
	"github.com/parquetfs/parquetfs/internal/source/layout"
	"github.com/parquetfs/parquetfs/internal/source/schema"
	"github.com/parquetfs/parquetfs/internal/view"
	"github.com/parquetfs/parquetfs/option"
)

// namesColumn reports whether an attribute stands for a column of an entry's row.
func namesColumn(ctx context.Context, t datafile.Tree, id view.ID, xattr string) bool {
	column, isColumn := strings.CutPrefix(xattr, view.ColumnXattr)
	if !isColumn {
		return false
	}
	origin, err := t.Origin(ctx, id)
	return err == nil && origin.File != nil && origin.File.Schema().Find(column) != nil
}

// Row is what a table has for a file besides its bytes. It is empty for an entry
// that no row stands for.
type Row struct {
	// Cells are the top-level columns, apart from times and those that hold files or
	// make up a packed tree.
	Cells []Cell
	// IsValue is set if the file is a value of the row, so that Cells is complete.
	IsValue bool
	// Numbered is set if the file's path has the row's number in it, which changes
	// when an earlier row is deleted.
	Numbered bool
	// IsSidecar is set if the file only spells out cells of another file's row.
	IsSidecar bool
}

// Cell is the value of one column, as metadata.jsonl spells it.
type Cell struct {
	Column, JSON string
	// Classes names those of a column of class labels.
	Classes []string
}

// RowReader gives the row of the file with an ID. It is not safe for concurrent use.
type RowReader func(ctx context.Context, id view.ID) (Row, error)

// Rows returns a RowReader.
func (s *Source) Rows() RowReader { return (&rowReader{source: s}).read }

type rowReader struct {
	source *Source
	file   *datafile.File
	reader *celltext.Reader
	labels celltext.Labels
	fields []*parquet.Node
}

func (r *rowReader) read(ctx context.Context, id view.ID) (Row, error) {
	origin, err := r.source.Origin(ctx, id)
	if err != nil || origin.File == nil {
		return Row{}, err
	}
	row := Row{Numbered: origin.Numbered}
	if origin.Column == nil {
		row.IsSidecar = len(r.source.env.Options.Sidecars) > 0
		return row, nil
	}
	if r.file != origin.File {
		r.turnTo(origin.File)
	}
	row.IsValue = true
	for _, field := range r.fields {
		text, err := r.reader.AppendJSON(nil, field, origin.Row)
		if err != nil {
			return Row{}, err
		}
		row.Cells = append(row.Cells, Cell{field.Name, string(text), r.labels[field]})
	}
	return row, nil
}

func (r *rowReader) turnTo(file *datafile.File) {
	var omit []*parquet.Node
	for _, o := range []option.Read{{}, r.source.env.Options} {
		payloads, _ := layout.Columns(file, o) // with none, there are none to leave out
		for _, payload := range payloads {
			omit = append(omit, payload.Node)
		}
	}
	r.file = file
	r.labels = file.Classes()
	r.reader = celltext.NewReader(file.File, r.labels, omit).Exact()
	own := schema.OwnFields(file.Schema())
	r.fields = slices.DeleteFunc(slices.Clone(file.Schema().Root().Children), func(field *parquet.Node) bool {
		isTime := strings.EqualFold(field.Name, "mtime") || strings.EqualFold(field.Name, "modificationTime")
		return !r.reader.Shows(field) || isTime || slices.Contains(own, field.Name) || !hasKeys(file, field)
	})
}

func hasKeys(file *datafile.File, field *parquet.Node) bool {
	return !slices.ContainsFunc(field.Columns(), func(leaf *parquet.Node) bool {
		_, err := file.Chunk(0, leaf)
		return errors.Is(err, keys.ErrMissing)
	})
}
