package filevalue

import (
	"cmp"

	"github.com/parquetfs/parquetfs/internal/codec/format"
	"github.com/parquetfs/parquetfs/internal/corrupt"
	"github.com/parquetfs/parquetfs/internal/parquet"
)

// Placement says where a value's bytes are.
type Placement int

// The placements. A value with either of the last two has an Err.
const (
	Inline Placement = iota
	SelfReference
	External
	// Invalid is a combination of fields that resolves to nothing.
	Invalid
	// Unreadable is a value whose fields are damaged, or under a missing key.
	Unreadable
)

// String returns a name such as "inline" or "self-reference".
func (p Placement) String() string {
	return format.NameOf(p, "inline", "self-reference", "external", "invalid", "unreadable")
}

// ToEnd is the Size of a reference to a whole external file.
const ToEnd int64 = -1

// Value is a value that is not null, before its bytes are touched.
type Value struct {
	Row                              int64     // counted from the start of the file
	Entry                            int       // its position in its row's list or map, nulls included; else 0
	Placement                        Placement // where its bytes are
	Offset, Size                     int64     // the stored range of a reference
	URI, ContentType, Checksum, Path string    // its fields; "" for one that is unset
	Err                              error     // why it cannot be opened
}

// The fields of a Cursor, in the order that they are read.
const (
	uriField = iota
	offsetField
	sizeField
	contentTypeField
	checksumField
	pathField
	inlineField
	fieldCount
)

// Cursor reads the values of one column, at any row. It is not safe for
// concurrent use, but the Content that it opens is.
type Cursor struct {
	resolver *Resolver
	column   *Column
	nodes    [fieldCount]*parquet.Node
	cursors  [fieldCount]*parquet.Cursor
	values   []Value
}

// Cursor returns a cursor over a column that was found in the file's schema.
func (r *Resolver) Cursor(column *Column) *Cursor {
	c := &Cursor{resolver: r, column: column, nodes: column.byField()}
	for field, node := range c.nodes {
		if node != nil {
			c.cursors[field] = r.file.Cursor(node)
		}
	}
	return c
}

func (c *Column) byField() [fieldCount]*parquet.Node {
	return [...]*parquet.Node{c.URI, c.Offset, c.Size, c.ContentType, c.Checksum, c.Path, c.Inline}
}

// rowFields is what could be read of one row.
type rowFields struct {
	entries [fieldCount][]parquet.Entry
	shape   []parquet.Entry // of any one field
	err     error
}

func (r *rowFields) add(field int, entries []parquet.Entry, err error) {
	if err == nil && r.shape != nil && len(entries) != len(r.shape) {
		err = corrupt.Errorf("the fields of its group disagree on the length of a list")
	}
	if err != nil {
		r.err = cmp.Or(r.err, err)
		return
	}
	r.entries[field] = entries
	if r.shape == nil {
		r.shape = entries
	}
}

// Row returns the values of a row that are not null; the next call reuses the
// slice. A value that may exist but cannot be read is returned with an Err, so
// that it is not taken for a null. Row itself fails only when it cannot tell
// how long a list is.
func (c *Cursor) Row(row int64) ([]Value, error) {
	var fields rowFields
	for field, cursor := range c.cursors[:inlineField] {
		if cursor != nil {
			entries, err := cursor.Row(row)
			fields.add(field, entries, err)
		}
	}
	allInline := c.readInline(row, &fields)

	c.values = c.values[:0]
	if fields.shape == nil {
		if c.column.Node.MaxRep() > 0 {
			return nil, c.resolver.wrap(row, fields.err)
		}
		fields.shape = []parquet.Entry{{Def: c.column.Node.MaxDef()}}
	}
	for i, e := range fields.shape {
		if e.Def < c.column.Node.MaxDef() {
			continue
		}
		if v, found := c.value(&fields, i, allInline); found {
			v.Row, v.Entry = row, i
			if v.Err != nil {
				v.Err = c.resolver.wrap(row, v.Err)
			}
			c.values = append(c.values, v)
		}
	}
	return c.values, nil
}

// readInline finds out which entries have inline bytes, from metadata if it can,
// because even their levels cost opening a page of payloads.
func (c *Cursor) readInline(row int64, fields *rowFields) (all bool) {
	cursor := c.cursors[inlineField]
	if cursor == nil {
		return false
	}
	if c.column.Inline.MaxRep() == 0 {
		switch cursor.Nullability(row) {
		case parquet.NeverNull:
			return true
		case parquet.AlwaysNull:
			// Statistics alone are not trusted to make a value disappear.
			if c.isSet(fields, uriField, 0) || c.isSet(fields, offsetField, 0) || c.isSet(fields, pathField, 0) {
				return false
			}
		}
	}
	entries, err := cursor.Levels(row)
	if c.column.IsByteList() {
		entries = c.column.oneEntryPerList(entries)
	}
	fields.add(inlineField, entries, err)
	return false
}

func (c *Cursor) isSet(fields *rowFields, field, i int) bool {
	entries := fields.entries[field]
	return entries != nil && entries[i].Def == c.nodes[field].MaxDef() && (field == inlineField || len(entries[i].Value) > 0)
}

// value applies the resolution table to entry i of a row.
func (c *Cursor) value(fields *rowFields, i int, allInline bool) (v Value, found bool) {
	set := func(field int) bool { return c.isSet(fields, field, i) }
	entry := func(field int) parquet.Entry {
		if !set(field) {
			return parquet.Entry{}
		}
		return fields.entries[field][i]
	}
	v = Value{
		URI: string(entry(uriField).Value), Offset: entry(offsetField).Int(), Size: entry(sizeField).Int(),
		ContentType: string(entry(contentTypeField).Value), Checksum: string(entry(checksumField).Value),
		Path: string(entry(pathField).Value),
	}
	invalid := func(why string) {
		v.Placement, v.Err = Invalid, c.invalid(why)
	}
	switch {
	case fields.err != nil:
		v.Placement, v.Err = Unreadable, fields.err
	case allInline || set(inlineField):
		v.Placement = Inline
	case v.Offset < 0 || v.Size < 0:
		invalid("its offset or size is negative")
	case set(offsetField) && !set(sizeField):
		invalid("it has an offset but no size")
	case set(uriField) || set(pathField):
		v.Placement = External
		if !set(sizeField) {
			v.Size = ToEnd
		}
	case set(offsetField):
		v.Placement = SelfReference
	case set(sizeField) || set(contentTypeField) || set(checksumField):
		invalid("it has neither inline bytes, nor a uri, nor an offset")
	default:
		return v, false
	}
	return v, true
}

func (c *Cursor) invalid(why string) error {
	return corrupt.Errorf("%s: the value of %s is invalid: %s", c.resolver.file.Name(), c.column.Node.Path(), why)
}
