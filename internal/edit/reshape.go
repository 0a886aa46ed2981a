package edit

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"

	"github.com/parquetfs/parquetfs/internal/card"
	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/setting"
	"github.com/parquetfs/parquetfs/internal/source/celltext"
	"github.com/parquetfs/parquetfs/internal/source/datafile"
)

// schemaEdit changes the columns and classes of a shard. The shard is shown as if it had
// the new ones already, so all that edits and writes rows needs no other care. Its pages
// are still copied as they are stored.
type schemaEdit struct {
	origin *shardFile
	inCard string
	// names has the new name of each of the origin's top-level fields, or "" if it is dropped.
	names       []string
	added       []*parquet.Node
	columnEdits []card.ColumnEdit
	classes     map[*parquet.Node]*classMapping // by the origin's leaf

	// These are set by apply. footer has the keys that describe the columns.
	footer   map[string]string
	rewrites bool
}

func newSchemaEdit(s *shard) *schemaEdit {
	return &schemaEdit{origin: s.shardFile, inCard: s.inCard(), names: topNames(s.Schema()), classes: map[*parquet.Node]*classMapping{}}
}

// columns names those that the shard will show, partition values too.
func (r *schemaEdit) columns() []string {
	names := slices.DeleteFunc(slices.Clone(r.names), func(name string) bool { return name == "" })
	for _, field := range r.added {
		names = append(names, field.Name)
	}
	if r.origin.listed.Lake != nil { // its shards have them among their own
		return names
	}
	return append(names, r.origin.shown.Added...)
}

// pathOf returns the new path of a leaf of the origin. It starts with "" if that is dropped.
func (r *schemaEdit) pathOf(leaf *parquet.Node) []string {
	path := celltext.FieldPath(leaf)
	path[0] = r.names[slices.Index(topNames(r.origin.Schema()), path[0])]
	return path
}

// dropsAllFiles reports whether the shard has columns of files, and will have none.
func (r *schemaEdit) dropsAllFiles() bool {
	stays := func(c *column) bool { return r.pathOf(c.Node)[0] != "" }
	return len(r.origin.columns) > 0 && !slices.ContainsFunc(r.origin.columns, stays)
}

// classLeaf finds a column with classes by its new or its old dotted path, or returns nil.
func (r *schemaEdit) classLeaf(column string) (found *parquet.Node) {
	for leaf := range r.origin.rules.Labels {
		switch path := r.pathOf(leaf); {
		case path[0] == "":
		case strings.Join(path, ".") == column:
			return leaf
		case strings.Join(celltext.FieldPath(leaf), ".") == column:
			found = leaf
		}
	}
	return found
}

// edits returns what the card must follow. r may be nil.
func (r *schemaEdit) edits() (columns []card.ColumnEdit, classes []card.ClassEdit) {
	if r == nil {
		return nil, nil
	}
	for _, leaf := range r.origin.Schema().Columns() {
		if c := r.classes[leaf]; c != nil {
			classes = append(classes, card.ClassEdit{Shard: r.inCard, Path: r.pathOf(leaf), Names: c.names})
		}
	}
	return r.columnEdits, classes
}

// apply returns the shard with its new columns and classes.
func (r *schemaEdit) apply() (*shardFile, error) {
	old := r.origin
	file, err := r.project()
	if err != nil {
		return nil, err
	}
	columns, classes := r.edits()
	r.footer, err = card.EditFooter(old.Value, classes, columns)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", old.Name(), err)
	}
	r.rewrites = file != old.File
	for key, value := range r.footer {
		r.rewrites = r.rewrites || value != old.Value(key)
	}
	// A Delta table's log adds a column to all its files at once.
	r.rewrites = r.rewrites && old.listed.Lake == nil
	f := &shardFile{shown: old.shown, listed: old.listed, maxSize: math.MaxInt64, reshaped: r}
	f.features = sync.OnceValue(func() card.Features { return old.features().Edited(columns) })
	for i, twin := range old.Schema().Root().Children {
		if r.names[i] != "" {
			f.rules.Follow(file.Schema().Root().Child(r.names[i]), old.rules, twin)
		}
	}
	for leaf := range f.rules.Labels {
		for _, class := range classes {
			if slices.Equal(class.Path, celltext.FieldPath(leaf)) {
				f.rules.Labels[leaf] = class.Names
			}
		}
	}
	f.File = file.WithClasses(f.rules.Labels)
	return f, nil
}

// project returns the origin's own file if only the names of classes change.
func (r *schemaEdit) project() (*datafile.File, error) {
	old := r.origin
	var fields []parquet.Projection
	computes := len(r.added) > 0
	for i, field := range old.Schema().Root().Children {
		if r.names[i] != "" {
			projection, converts := r.renumbered(field)
			projection.Name = r.names[i]
			fields, computes = append(fields, projection), computes || converts
		}
	}
	for _, field := range r.added {
		fields = append(fields, parquet.Projection{Constant: field})
	}
	switch {
	case old.listed.Lake != nil && (len(r.classes) > 0 || !slices.Equal(r.names, topNames(old.Schema()))):
		return nil, errors.New("a Delta table's schema can only be given more columns here; make other changes with its own engine")
	case !computes && len(r.columnEdits) == 0:
		return old.File, nil
	case len(fields) == 0:
		return nil, errors.New("it would have no column left")
	case computes && old.Encrypted():
		return nil, fmt.Errorf("it is encrypted, and nothing says which key a new or renumbered column should have; "+
			"edit a plain copy, which %v makes with %v", setting.Format.To("hub").In("convert"), setting.Decrypt)
	}
	return old.Project(fields)
}

// renumbered projects a field, and reports whether any class in it gets another number.
func (r *schemaEdit) renumbered(field *parquet.Node) (_ parquet.Projection, converts bool) {
	p := parquet.Projection{From: field}
	if c := r.classes[field]; c != nil && c.renumbers() {
		p.Convert, converts = c.converter(field), true
	}
	for _, child := range field.Children {
		inner, convertsInner := r.renumbered(child)
		p.Fields, converts = append(p.Fields, inner), converts || convertsInner
	}
	return p, converts
}

// Value returns a footer key as it is to be written.
func (f *shardFile) Value(key string) string {
	if f.reshaped == nil {
		return f.File.Value(key)
	}
	return cmp.Or(f.reshaped.footer[key], f.File.Value(key))
}
