package parquet

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/parquetfs/parquetfs/internal/codec/format"
)

// FieldID returns the number by which a table format knows the field, if the
// file's writer gave it one.
func (n *Node) FieldID() (int32, bool) {
	if n.stored == nil || n.stored.FieldID == nil {
		return 0, false
	}
	return *n.stored.FieldID, true
}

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
	// Constant gives the type of a top-level column that is not stored. The
	// column is optional.
	Constant *Node
	// Value is what a Constant holds in every row. nil is a null.
	Value []byte
}

// columnOrigin is where the entries of a projected column come from.
type columnOrigin struct {
	position int // among the stored columns
	constant bool
	value    []byte
}

func (f *File) originOf(column int) columnOrigin {
	if f.origins == nil {
		return columnOrigin{position: column}
	}
	return f.origins[column]
}

// Project returns the same rows under another schema, which has only the fields
// given, in that order. It reads nothing, and f stays as it is. Use the result
// with the nodes of its own schema.
func (f *File) Project(fields ...Projection) (*File, error) {
	for group := range f.deferred {
		f.describe(group)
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
		if child.Name = cmp.Or(field.Name, child.Name); names[child.Name] {
			return nil, fmt.Errorf("two fields would be called %q", child.Name)
		}
		names[child.Name] = true
		group.Children = append(group.Children, child)
	}
	return &group, nil
}

func (p *projector) field(parent *Node, field Projection) (*Node, error) {
	switch from := field.From; {
	case from == nil && field.Constant != nil && parent.parent == nil:
		return p.constant(field)
	case from == nil || from.parent != parent || field.Constant != nil:
		return nil, fmt.Errorf("%q must be either a field of %q or a top-level constant", field.Name, parent.Name)
	case field.Fields != nil:
		return p.group(from, field.Fields)
	}
	for _, column := range field.From.Columns() {
		p.origins, p.indexes = append(p.origins, p.from.originOf(column.index)), append(p.indexes, column.index)
	}
	return new(*field.From), nil
}

func (p *projector) constant(field Projection) (*Node, error) {
	n := *field.Constant
	n.Repetition = Optional
	if n.Type <= Group || n.Type > FixedLenByteArray || field.Value != nil && n.Type != ByteArray && len(field.Value) != n.valueWidth() {
		return nil, fmt.Errorf("the constant %q cannot be a %v of %d bytes", cmp.Or(field.Name, n.Name), n.Type, len(field.Value))
	}
	p.origins = append(p.origins, columnOrigin{constant: true, value: slices.Clone(field.Value)})
	p.indexes = append(p.indexes, newColumn)
	return &n, nil
}

// footer returns the footer that the file would have under the new schema.
func (p *projector) footer(schema *Schema) format.FileMetaData {
	footer := p.from.footer
	footer.Schema = schema.root.appendElements(nil)
	footer.KeyValues = slices.DeleteFunc(slices.Clone(footer.KeyValues), func(pair format.KeyValue) bool { return pair.Key == "ARROW:schema" })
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
		if picked[i] = forNew; index != newColumn {
			picked[i] = from[index]
		}
	}
	return picked
}
