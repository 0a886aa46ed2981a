package parquet

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/parquetfs/parquetfs/internal/codec/format"
)

// Projection describes a field of the result of [File.Project]. Set either From
// or Constant.
type Projection struct {
	// Name is the field's new name. If it is "", the field keeps the one it has.
	Name string
	// From is a stored field: a child of the file's root or, within Fields, of
	// the enclosing From.
	From *Node
	// Fields picks the fields of a group. If it is nil they all stay as they are.
	Fields []Projection
	// As, unless nil, gives From another type or annotation. Its name, repetition
	// and children are ignored.
	As *Node
	// Convert turns a stored value into one of As. It is needed if the two are
	// stored differently, and must leave its argument as it is.
	Convert func(value []byte) ([]byte, error)

	// Constant is a column or a group that is not stored. It is optional, and is
	// the same wherever its parent is not null.
	Constant *Node
	// Value is what a Constant column holds. nil is a null.
	Value []byte
	// Entries, unless nil, has instead the entries of each of the Constant's
	// columns, with the levels that they would have at the top of a schema.
	Entries [][]Entry
}

// columnOrigin is where the entries of a projected column come from.
type columnOrigin struct {
	position int       // among the stored columns
	computed *computed // nil for one of those
}

func (f *File) originOf(column int) columnOrigin {
	if f.origins == nil {
		return columnOrigin{position: column}
	}
	return f.origins[column]
}

// storedLike returns the column whose codec suits this one: itself if it has pages, and
// otherwise the last column that has.
func (f *File) storedLike(column *Node) *Node {
	for _, other := range slices.Backward(append(slices.Clip(f.schema.columns), column)) {
		if f.originOf(other.index).computed == nil {
			return other
		}
	}
	return column
}

// Project returns the same rows under another schema, which has only the fields
// given, in that order. It reads nothing, and f stays as it is. Use the result
// with the nodes of its own schema. Constant and converted columns have no pages.
func (f *File) Project(fields ...Projection) (*File, error) {
	for group := range f.deferred {
		f.decodeDeferred(group)
	}
	p := projector{from: f}
	root, err := p.group(f.schema.root, fields)
	projected := *f
	projected.deferred = nil
	if err == nil {
		projected.schema, err = newSchema(root)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", f.Name(), err)
	}
	projected.origins = p.origins
	projected.chunks = make([]lazyChunk, len(f.groups)*len(p.origins))
	projected.footer, projected.indexDigests = p.footer(projected.schema), p.indexDigests()
	return &projected, nil
}

// projector collects the columns of a projection, in order.
type projector struct {
	from    *File
	origins []columnOrigin
	indexes []int // in from's schema, or newColumn
}

const newColumn = -1

func (p *projector) group(from *Node, fields []Projection) (*Node, error) {
	if len(fields) == 0 || from.Type != Group {
		return nil, fmt.Errorf("no fields can be picked so from %q: it must be a group, and keep at least one", from.Name)
	}
	group := *from
	group.Children = nil
	names := map[string]bool{}
	for _, field := range fields {
		child, err := p.field(from, field)
		if err != nil {
			return nil, err
		}
		child.Name = cmp.Or(field.Name, child.Name)
		if names[child.Name] {
			return nil, fmt.Errorf("two fields would be called %q", child.Name)
		}
		names[child.Name] = true
		group.Children = append(group.Children, child)
	}
	return &group, nil
}

func (p *projector) field(parent *Node, field Projection) (*Node, error) {
	switch from := field.From; {
	case from == nil && field.Constant != nil:
		return p.constant(parent, field)
	case from == nil || from.parent != parent || field.Constant != nil:
		return nil, fmt.Errorf("%q must be either a field of %q or a constant", field.Name, parent.Name)
	}
	n, err := p.stored(field)
	if err != nil || field.As == nil {
		return n, err
	}
	as := *field.As
	as.Name, as.Repetition, as.Children = n.Name, n.Repetition, n.Children
	isStoredAlike := as.Type == n.Type && as.valueWidth() == n.valueWidth()
	if !isStoredAlike && (field.Convert == nil || as.Type == Group) {
		return nil, fmt.Errorf("the %v %q cannot be shown as a %v", n.Type, n.Name, as.Type)
	}
	return &as, nil
}

// stored returns a copy of a field, and takes its columns.
func (p *projector) stored(field Projection) (*Node, error) {
	from := field.From
	switch {
	case field.Convert != nil && from.Type == Group:
		return nil, fmt.Errorf("the group %q cannot be converted", from.Name)
	case field.Fields != nil:
		return p.group(from, field.Fields)
	case field.Convert != nil:
		p.addComputed(&computed{file: p.from, source: from, convert: field.Convert})
		return new(*from), nil
	}
	for _, column := range from.Columns() {
		p.origins = append(p.origins, p.from.originOf(column.index))
		p.indexes = append(p.indexes, column.index)
	}
	return new(*from), nil
}

func (p *projector) addComputed(c *computed) {
	p.origins = append(p.origins, columnOrigin{computed: c})
	p.indexes = append(p.indexes, newColumn)
}

func (p *projector) constant(parent *Node, field Projection) (*Node, error) {
	n := *field.Constant
	n.Name, n.Repetition = cmp.Or(field.Name, n.Name), Optional
	alone, err := NewSchema(&n)
	if err != nil {
		return nil, err
	}
	entries := field.Entries
	if entries == nil && field.Value == nil {
		entries = slices.Repeat([][]Entry{{{}}}, len(alone.columns))
	} else if entries == nil {
		entries = [][]Entry{{{Def: 1, Value: field.Value}}}
	}
	if len(entries) != len(alone.columns) || slices.ContainsFunc(entries, func(e []Entry) bool { return len(e) == 0 }) {
		return nil, fmt.Errorf("the constant %q needs entries for each of its %d columns", n.Name, len(alone.columns))
	}
	source, err := p.shapeOf(parent)
	if err != nil {
		return nil, err
	}
	for i, column := range alone.columns {
		c, err := constantBelow(parent, column, entries[i])
		if err != nil {
			return nil, err
		}
		c.file, c.source = p.from, source
		p.addComputed(c)
	}
	return &n, nil
}

// shapeOf returns the smallest column whose levels say where a group occurs, or nil
// for a group that is there once in every row.
func (p *projector) shapeOf(group *Node) (*Node, error) {
	if group.maxDef == 0 {
		return nil, nil
	}
	columns := group.Columns()
	if len(columns) == 0 {
		return nil, fmt.Errorf("nothing says where the group %q is null, since it has no column", group.Name)
	}
	size := func(column *Node) int64 {
		groups := p.from.footer.RowGroups
		if len(groups) == 0 || groups[0].Columns[column.index].MetaData == nil {
			return math.MaxInt64
		}
		return groups[0].Columns[column.index].MetaData.TotalUncompressedSize
	}
	return slices.MinFunc(columns, func(a, b *Node) int { return cmp.Compare(size(a), size(b)) }), nil
}

// schemaKeys are the footer keys in which writers keep a copy of the schema, and believe it.
var schemaKeys = []string{"ARROW:schema", "org.apache.spark.sql.parquet.row.metadata", "parquet.avro.schema", "avro.schema"}

// footer returns the footer that the file would have under the new schema.
func (p *projector) footer(schema *Schema) format.FileMetaData {
	footer := p.from.footer
	footer.Schema = schema.root.appendElements(nil)
	footer.KeyValues = slices.DeleteFunc(slices.Clone(footer.KeyValues), func(pair format.KeyValue) bool {
		return slices.Contains(schemaKeys, pair.Key)
	})
	if len(footer.ColumnOrders) == len(p.from.schema.columns) {
		footer.ColumnOrders = pick(footer.ColumnOrders, p.indexes, format.ColumnOrder{TypeDefined: &format.Opaque{}})
	} else {
		footer.ColumnOrders = nil
	}
	footer.RowGroups = slices.Clone(footer.RowGroups)
	for i := range footer.RowGroups {
		group := &footer.RowGroups[i]
		group.Columns, group.SortingColumns = pick(group.Columns, p.indexes, format.ColumnChunk{}), nil
	}
	return footer
}

func (p *projector) indexDigests() []byte {
	if p.from.indexDigests == nil {
		return nil
	}
	const perChunk = 2 * digestSize
	digests := []byte{}
	for group := range slices.Chunk(p.from.indexDigests, perChunk*len(p.from.schema.columns)) {
		chunks := slices.Collect(slices.Chunk(group, perChunk))
		digests = append(digests, slices.Concat(pick(chunks, p.indexes, make([]byte, perChunk))...)...)
	}
	return digests
}

func pick[T any](from []T, indexes []int, forNew T) []T {
	picked := make([]T, len(indexes))
	for i, index := range indexes {
		picked[i] = forNew
		if index != newColumn {
			picked[i] = from[index]
		}
	}
	return picked
}
