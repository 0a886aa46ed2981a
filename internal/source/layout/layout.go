// Package layout works out which columns of another writer's shard hold files, and
// which describe them: their names, times, modes and sidecars. It reads no row.
// Reading and editing both go by it, so they cannot disagree.
package layout

import (
	"fmt"
	"slices"

	"github.com/parquetfs/parquetfs/internal/filevalue"
	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/setting"
	"github.com/parquetfs/parquetfs/internal/source/datafile"
	"github.com/parquetfs/parquetfs/internal/source/selection"
	"github.com/parquetfs/parquetfs/option"
)

// Layout is the part that each column of one shard plays.
type Layout struct {
	Payloads []*Payload
	// Sidecars follows those of the selection.
	Sidecars []Sidecar
	// MissingKeys holds, by path, why each column that would describe the files cannot be
	// decrypted. The layout does without those.
	MissingKeys map[string]error

	selected      *selection.Selection
	file          *datafile.File
	columns       []*filevalue.Column // of the Payloads
	hasStemColumn bool
}

// Sidecar is where one shard keeps the content of a sidecar.
type Sidecar struct {
	Node    *parquet.Node // nil for JSON, and if the shard lacks the column
	Payload *Payload      // nil unless the node holds files
}

// stemField is the one built-in field of a template that gives way to a column.
const stemField = "stem"

// Shared returns the columns that a shard has, of those whose presence in one shard
// changes the layout of the others.
func Shared(selected *selection.Selection, file *datafile.File) []string {
	asked := slices.Clone(selected.Columns)
	if name := selected.Name; name != nil && slices.Contains(name.Fields(), stemField) {
		asked = append(asked, stemField)
	}
	return slices.DeleteFunc(asked, func(path string) bool { return file.Schema().Find(path) == nil })
}

// Of returns the layout of a shard. shared is what [Shared] gives for the other shards
// of its table, and may be left out for a shard that stands alone.
func Of(selected *selection.Selection, file *datafile.File, shared ...string) (*Layout, error) {
	l := &Layout{selected: selected, MissingKeys: map[string]error{}, file: file}
	l.hasStemColumn = file.Schema().Find(stemField) != nil || slices.Contains(shared, stemField)
	var err error
	l.columns, err = findColumns(file, selected.NameColumn, l.picks(shared))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file.Name(), err)
	}
	if err := l.findSidecars(); err != nil {
		return nil, err
	}
	for _, column := range l.columns {
		l.Payloads = append(l.Payloads, l.describe(column))
	}
	return l, nil
}

// picks leaves out a picked column that only other shards have.
func (l *Layout) picks(shared []string) []string {
	all := l.selected.Columns
	own := slices.DeleteFunc(slices.Clone(all), func(pick string) bool {
		return l.file.Schema().Find(pick) == nil && slices.Contains(shared, pick)
	})
	if len(own) == 0 {
		return all
	}
	return own
}

// IsBuiltIn reports whether a field of the template stands for no column.
func (l *Layout) IsBuiltIn(field string) bool {
	return field == "row" || field == "name" || field == "ext" || field == stemField && !l.hasStemColumn
}

// HoldsPayload reports whether a node is a payload column, or a part of one.
func (l *Layout) HoldsPayload(n *parquet.Node) bool {
	return slices.ContainsFunc(l.columns, func(c *filevalue.Column) bool { return IsWithin(n, c.Node) })
}

// findSidecars takes the columns that are shown as sidecars out of the payloads.
func (l *Layout) findSidecars() error {
	var taken []*parquet.Node
	var columns []*filevalue.Column
	for _, sidecar := range l.selected.Sidecars {
		var node *parquet.Node
		var column *filevalue.Column
		if sidecar.Column != "" {
			node = l.file.Schema().Find(sidecar.Column)
		}
		if node != nil {
			if err := CheckKey(l.file, node); err != nil {
				return err
			}
			column = l.filesAt(node)
		}
		if column != nil {
			if column.Node.MaxRep() > 0 {
				return fmt.Errorf("%s: the column %s holds several files in a row, so it cannot be a sidecar; leave out that %v", l.file.Name(), sidecar.Column, setting.Sidecars)
			}
			taken = append(taken, column.Node)
		}
		l.Sidecars = append(l.Sidecars, Sidecar{Node: node})
		columns = append(columns, column)
	}
	l.columns = slices.DeleteFunc(l.columns, func(c *filevalue.Column) bool { return slices.Contains(taken, c.Node) })
	if len(l.columns) == 0 {
		return fmt.Errorf("%s: %v leaves no column of files to put sidecars beside; pick another with %v", l.file.Name(), setting.Sidecars, setting.Columns)
	}
	for i, column := range columns {
		if column != nil {
			l.Sidecars[i].Payload = l.describeSidecar(column)
		}
	}
	return nil
}

// filesAt returns nil for a field that is shown as text.
func (l *Layout) filesAt(n *parquet.Node) *filevalue.Column {
	for _, c := range l.columns {
		if IsWithin(c.Node, n) && (c.Node == n || c.Node.MaxRep() > 0) {
			return c
		}
	}
	found, _ := filevalue.Find(l.file.Schema(), n.Path())
	if len(found) == 1 && found[0].Node == n && (n.Type == parquet.Group || n.Annotation == parquet.Unannotated && n.MaxRep() == 0) {
		return found[0]
	}
	return nil
}

// Columns returns the columns of a file that hold files under some options, those that
// a sidecar would take included.
func Columns(f *datafile.File, o option.Read) ([]*filevalue.Column, error) {
	return findColumns(f, o.NameColumn, o.Columns)
}

// findColumns guesses from the stored columns alone, whatever a partition is called.
func findColumns(f *datafile.File, nameColumn string, picks []string) ([]*filevalue.Column, error) {
	found, err := filevalue.FindExcept(f.Schema(), nameColumn, picks...)
	if len(picks) > 0 || !slices.ContainsFunc(found, func(c *filevalue.Column) bool { return IsAdded(f, c.Node) }) {
		return found, err
	}
	fields := slices.DeleteFunc(slices.Clone(f.Schema().Root().Children), func(n *parquet.Node) bool { return IsAdded(f, n) })
	stored, err := parquet.NewSchema(fields...)
	if err != nil {
		return nil, err
	}
	found, err = filevalue.FindExcept(stored, nameColumn)
	if err != nil {
		return nil, err
	}
	for _, column := range found {
		picks = append(picks, column.Node.Path())
	}
	return filevalue.Find(f.Schema(), picks...)
}

// GroupsByShape returns the FILE and Hugging Face groups, picked or not.
func GroupsByShape(schema *parquet.Schema) []*filevalue.Column {
	found, _ := filevalue.Find(schema)
	return slices.DeleteFunc(found, func(c *filevalue.Column) bool { return c.Node == c.Inline || c.IsByteList() })
}

// IsAdded reports whether a column is a partition value.
func IsAdded(f *datafile.File, n *parquet.Node) bool {
	return n.Parent() == f.Schema().Root() && slices.Contains(f.Added, n.Name)
}

// IsWithin reports whether a node is another, or lies below it.
func IsWithin(n, ancestor *parquet.Node) bool {
	for n != nil && n != ancestor {
		n = n.Parent()
	}
	return n != nil
}

// CheckKey fails if a field is encrypted under a key that is missing.
func CheckKey(f *datafile.File, field *parquet.Node) error {
	if !f.Encrypted() || len(f.RowGroups()) == 0 {
		return nil
	}
	for _, n := range field.Columns() {
		if _, err := f.Chunk(0, n); err != nil {
			return err
		}
	}
	return nil
}
