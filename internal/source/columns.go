package source

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/parquetfs/parquetfs/internal/keys"
	"github.com/parquetfs/parquetfs/internal/naming"
	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/source/catalog"
	"github.com/parquetfs/parquetfs/internal/source/celltext"
	"github.com/parquetfs/parquetfs/internal/source/datafile"
	"github.com/parquetfs/parquetfs/internal/source/layout"
	"github.com/parquetfs/parquetfs/internal/source/schema"
	"github.com/parquetfs/parquetfs/internal/source/where"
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

// Rows returns a RowReader.
func (s *Source) Rows() RowReader {
	return &rowReader{source: s, seen: map[*catalog.Directory]*roaring64.Bitmap{}}
}

// RowReader reads the rows of files. It is not safe for concurrent use.
type RowReader interface {
	// Read gives the row of the file with an ID.
	Read(ctx context.Context, id view.ID) (Row, error)
	// Unread visits the selected rows of other writers' tables that Read has not given. Once
	// every file has been read, those are the rows that show no file.
	Unread(ctx context.Context, visit func(path string, row Row)) error
}

type rowReader struct {
	source *Source
	seen   map[*catalog.Directory]*roaring64.Bitmap // the rows that Read has given, by table
	file   *datafile.File
	reader *celltext.Reader
	labels celltext.Labels
	fields []*parquet.Node
}

func (r *rowReader) Read(ctx context.Context, id view.ID) (Row, error) {
	origin, err := r.source.Origin(ctx, id)
	if err != nil || origin.File == nil {
		return Row{}, err
	}
	row := Row{Numbered: origin.Numbered}
	if origin.Column == nil {
		row.IsSidecar = len(r.source.env.Options.Sidecars) > 0
		return row, nil
	}
	d, _ := r.source.split(id)
	r.seenIn(d).Add(uint64(origin.TableRow))
	row.IsValue = true
	row.Cells, err = r.cells(origin.File, origin.Row)
	return row, err
}

func (r *rowReader) seenIn(d *catalog.Directory) *roaring64.Bitmap {
	if r.seen[d] == nil {
		r.seen[d] = roaring64.New()
	}
	return r.seen[d]
}

func (r *rowReader) Unread(ctx context.Context, visit func(path string, row Row)) error {
	for _, d := range r.source.catalog.Directories {
		files, err := r.source.loadAll(d.Shards)
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		seen, first := r.seenIn(d), int64(0)
		for _, file := range files {
			isWanted := WantedRows(file, r.source.env.Selection.Where)
			isTree := schema.HasTreeColumns(file.Schema()) // its rows without a file are directories and links
			for index := int64(0); !isTree && index < file.Rows(); index++ {
				if seen.Contains(uint64(first+index)) || !isWanted(index) {
					continue
				}
				cells, err := r.cells(file, index)
				if err := cmp.Or(err, ctx.Err()); err != nil {
					return err
				}
				visit(naming.RowPath(d.Path, first+index), Row{Cells: cells, IsValue: true})
			}
			first += file.Rows()
		}
	}
	return nil
}

// WantedRows tests for the rows that are not deleted, and that a condition keeps. That may
// be nil, and its faults are left for a walk of the tree to report.
func WantedRows(f *datafile.File, condition *where.Condition) func(row int64) bool {
	exists := func(row int64) bool { return f.Deleted == nil || !f.Deleted.Contains(uint64(row)) }
	if condition == nil {
		return exists
	}
	filters, err := condition.BindShards(where.Shard{File: f.File, Classes: f.Classes()})
	if err != nil {
		return func(int64) bool { return false }
	}
	cursor := filters[0].Cursor()
	return func(row int64) bool {
		keeps, _ := cursor.Keeps(row)
		return keeps && exists(row)
	}
}

func (r *rowReader) cells(file *datafile.File, row int64) (cells []Cell, _ error) {
	if r.file != file {
		r.turnTo(file)
	}
	for _, field := range r.fields {
		text, err := r.reader.AppendJSON(nil, field, row)
		if err != nil {
			return nil, err
		}
		cells = append(cells, Cell{field.Name, string(text), r.labels[field]})
	}
	return cells, nil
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
