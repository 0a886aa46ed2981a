package source

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/parquetfs/parquetfs/internal/keys"
	"github.com/parquetfs/parquetfs/internal/source/celltext"
	"github.com/parquetfs/parquetfs/internal/source/datafile"
	"github.com/parquetfs/parquetfs/internal/source/layout"
	"github.com/parquetfs/parquetfs/internal/source/schema"
	"github.com/parquetfs/parquetfs/internal/view"
	"github.com/parquetfs/parquetfs/option"
	"github.com/parquetfs/parquetfs/parquet"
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

type columnReader struct {
	source *Source
	file   *datafile.File
	reader *celltext.Reader
	fields map[string]*parquet.Node
}

// Columns returns a function that gives, by name and as JSON, the top-level columns
// of a file's row, apart from times and those that hold files or make up a packed
// tree. The function is not safe for concurrent use.
func (s *Source) Columns() func(context.Context, view.ID) (map[string]string, error) {
	return (&columnReader{source: s}).read
}

func (c *columnReader) read(ctx context.Context, id view.ID) (map[string]string, error) {
	origin, err := c.source.Origin(ctx, id)
	if err != nil || origin.Column == nil {
		return nil, err
	}
	if c.file != origin.File {
		c.turnTo(origin.File)
	}
	columns := make(map[string]string, len(c.fields))
	for name, field := range c.fields {
		text, err := c.reader.AppendJSON(nil, field, origin.Row)
		if err != nil {
			return nil, err
		}
		columns[name] = string(text)
	}
	return columns, nil
}

func (c *columnReader) turnTo(file *datafile.File) {
	var omit []*parquet.Node
	for _, o := range []option.Read{{}, c.source.env.Options} {
		payloads, _ := layout.Columns(file, o) // with none, there are none to leave out
		for _, payload := range payloads {
			omit = append(omit, payload.Node)
		}
	}
	c.file, c.reader, c.fields = file, celltext.NewReader(file.File, celltext.ClassLabels(file.File), omit), map[string]*parquet.Node{}
	for _, field := range file.Schema().Root().Children {
		c.fields[field.Name] = field
	}
	own := schema.OwnFields(file.Schema())
	maps.DeleteFunc(c.fields, func(name string, field *parquet.Node) bool {
		isTime := strings.EqualFold(name, "mtime") || strings.EqualFold(name, "modificationTime")
		return !c.reader.Shows(field) || isTime || slices.Contains(own, name) || !hasKeys(file, field)
	})
}

func hasKeys(file *datafile.File, field *parquet.Node) bool {
	return !slices.ContainsFunc(field.Columns(), func(leaf *parquet.Node) bool {
		_, err := file.Chunk(0, leaf)
		return errors.Is(err, keys.ErrMissing)
	})
}
