package job

import (
	"fmt"
	"slices"
	"strings"

	"github.com/parquetfs/parquetfs/internal/card"
	"github.com/parquetfs/parquetfs/internal/filevalue"
	"github.com/parquetfs/parquetfs/internal/naming"
	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/source"
	"github.com/parquetfs/parquetfs/internal/source/datafile"
	"github.com/parquetfs/parquetfs/internal/source/layout"
	"github.com/parquetfs/parquetfs/internal/source/schema"
	"github.com/parquetfs/parquetfs/internal/source/where"
	"github.com/parquetfs/parquetfs/option"
)

// otherColumns carries what a source's rows hold besides files through Convert.
type otherColumns struct {
	// fields are the new table's. None is required, since a directory has no row
	// to take a value from.
	fields     []*parquet.Node
	renamed    map[string]string // the new name of each top-level field
	files      map[*datafile.File]*fileColumns
	nameColumn string
	repeats    int64 // how often a row was carried over again
}

type fileColumns struct {
	payloads []*filevalue.Column
	// kept holds the source of each new column, by the new one's path.
	kept map[string]*keptColumn
	seen map[int64]uint64 // a bit for each row that was carried over
}

type keptColumn struct {
	source *parquet.Node
	cursor *parquet.Cursor
	row    []parquet.Entry // the last that was read
}

// findOtherColumns renames a field whose name is taken by the new format, in any
// letter case, because query engines do not tell those apart.
func findOtherColumns(files []*datafile.File, o option.Read, taken []string) (*otherColumns, error) {
	c := &otherColumns{renamed: map[string]string{}, files: map[*datafile.File]*fileColumns{}, nameColumn: o.NameColumn}
	for _, f := range files {
		payloads, err := layout.Columns(f, o)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", f.Name(), err)
		}
		own := &fileColumns{payloads: payloads, kept: map[string]*keptColumn{}, seen: map[int64]uint64{}}
		c.files[f] = own
		if path, repeated := repeatedPath(f.Schema()); repeated {
			return nil, fmt.Errorf("%s: two of its columns have the path %q; rename one", f.Name(), path)
		}
		if index := card.RangeIndex(f.Value(card.PandasKey), f.Rows()); index != "" {
			return nil, fmt.Errorf("%s: %w", f.Name(), card.LostIndexError(index))
		}
		for _, field := range f.Schema().Root().Children {
			if slices.Contains(schema.OwnFields(f.Schema()), field.Name) {
				continue
			}
			name := field.Name
			isTaken := func(other string) bool { return strings.EqualFold(name, other) }
			for slices.ContainsFunc(taken, isTaken) || name != field.Name && f.Schema().Root().Child(name) != nil {
				name = "source_" + name
			}
			kept := own.withoutPayloads(f, field, name)
			if kept == nil {
				continue
			}
			kept.Name = name
			if kept.Repetition == parquet.Required {
				kept.Repetition = parquet.Optional
			}
			if i := slices.IndexFunc(c.fields, func(n *parquet.Node) bool { return n.Name == name }); i < 0 {
				c.fields, c.renamed[field.Name] = append(c.fields, kept), name
			} else if !schema.SameShape(c.fields[i], kept) {
				return nil, fmt.Errorf("%s: its column %s has another type than in the other files; convert them apart", f.Name(), field.Name)
			}
		}
	}
	merged, err := parquet.NewSchema(c.fields...)
	if err != nil {
		return nil, err
	}
	if path, repeated := repeatedPath(merged); repeated {
		return nil, fmt.Errorf("%s: the path %q means another column in another file; convert them apart", files[0].Name(), path)
	}
	return c, nil
}

func repeatedPath(s *parquet.Schema) (string, bool) {
	seen := map[string]bool{}
	for _, column := range s.Columns() {
		path := column.Path()
		if seen[path] {
			return path, true
		}
		seen[path] = true
	}
	return "", false
}

// withoutPayloads copies a field without its payloads, or returns nil if nothing is left.
// path is the field's in the new table.
func (c *fileColumns) withoutPayloads(f *datafile.File, field *parquet.Node, path string) *parquet.Node {
	if slices.ContainsFunc(c.payloads, func(p *filevalue.Column) bool { return p.Node == field }) {
		return nil
	}
	kept := *field
	if field.Type != parquet.Group {
		c.kept[path] = &keptColumn{source: field, cursor: f.Cursor(field)}
		return &kept
	}
	kept.Children = nil
	for _, child := range field.Children {
		if child := c.withoutPayloads(f, child, path+"."+child.Name); child != nil {
			kept.Children = append(kept.Children, child)
		}
	}
	// The keys of a map of files are in the files' names.
	isMapOfFiles := field.Annotation == parquet.AsMap && len(kept.Children) == 1 &&
		len(kept.Children[0].Children) < len(field.Children[0].Children)
	if kept.Children == nil || isMapOfFiles {
		return nil
	}
	return &kept
}

// of reads a row, and returns it as an Entry's Extras until the next call.
func (c *otherColumns) of(f *datafile.File, row int64) (func([]*parquet.Node, *parquet.Writer) error, error) {
	own := c.files[f]
	if own.seen[row/64]&(1<<(row%64)) != 0 {
		c.repeats++
	}
	own.seen[row/64] |= 1 << (row % 64)
	for _, kept := range own.kept {
		var err error
		kept.row, err = kept.cursor.Row(row)
		if err != nil {
			return nil, err
		}
	}
	return own.appendRow, nil
}

func (c *fileColumns) appendRow(columns []*parquet.Node, to *parquet.Writer) error {
	for _, column := range columns {
		kept := c.kept[column.Path()]
		if kept == nil {
			if err := to.Append(column, schema.Absent(column, 0)); err != nil {
				return err
			}
			continue
		}
		for _, e := range kept.row {
			e.Def += column.MaxDef() - kept.source.MaxDef()
			if err := to.Append(column, e); err != nil {
				return err
			}
		}
	}
	return nil
}

// appendAbsent is the Extras of an entry that no row stands for.
func appendAbsent(columns []*parquet.Node, to *parquet.Writer) error {
	return new(fileColumns).appendRow(columns, to)
}

// rowsNotSeen counts the rows that were wanted, but whose other columns were not
// carried over.
func (c *otherColumns) rowsNotSeen(condition *where.Condition) (count int64) {
	for f, own := range c.files {
		if len(own.kept) == 0 || schema.HasTreeColumns(f.Schema()) {
			continue
		}
		isWanted := source.WantedRows(f, condition)
		for row := range f.Rows() {
			if own.seen[row/64]&(1<<(row%64)) == 0 && isWanted(row) {
				count++
			}
		}
	}
	return count
}

// successors lists the new columns that hold what a column of the source held.
func (c *otherColumns) successors(f *datafile.File, column *parquet.Node, target *parquet.Schema, payload *filevalue.Column) (paths []string) {
	own := c.files[f]
	for path, kept := range own.kept {
		if kept.source == column && target.Find(path) != nil {
			paths = append(paths, path)
		}
	}
	if paths == nil && target.Find(column.Path()) != nil {
		paths = append(paths, column.Path())
	}
	if slices.ContainsFunc(own.payloads, func(p *filevalue.Column) bool { return p.Inline == column }) {
		paths = append(paths, payload.Inline.Path())
	}
	if naming.ColumnRank(column.Name) >= 0 || column.Path() == c.nameColumn {
		if payload.Path != nil {
			return append(paths, payload.Path.Path())
		}
		paths = append(paths, "path", "raw_path")
	}
	return paths
}
