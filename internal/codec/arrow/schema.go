// Package arrow reads and edits the copy of a schema that Arrow's writers keep in a
// Parquet footer, and that pyarrow and Polars believe over the real one. It is a
// FlatBuffer, laid out as in Arrow's Message.fbs and Schema.fbs.
//
// The FlatBuffer is decoded into a tree of tables, edited there, and encoded afresh
// (flatbuffer.go). That code is our own because neither library suits. Arrow's Go module
// would add more to the binary than this one use is worth. The FlatBuffers runtime for Go
// checks no offset, so a hostile footer would make it panic, and copying a schema through
// it takes generated code for each of Arrow's types.
package arrow

import (
	"cmp"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// Slots, by table.
const (
	messageHeaderType, messageHeader  = 1, 2
	schemaFields, schemaMetadata      = 1, 2
	fieldName, fieldTypeID, fieldType = 0, 2, 3
	fieldChildren, fieldMetadata      = 5, 6
	fieldDictionary, dictionaryIndex  = 4, 1
	intBits, intIsSigned              = 0, 1
	pairValue                         = 1
	fixedListSize                     = 0
)

// The members of the union Type that are used by name.
const (
	typeNull, typeInt, typeFloat, typeBinary, typeString = 1, 2, 3, 4, 5
	typeBool, typeDate, typeTimestamp                    = 6, 8, 10
	typeList, typeStruct, typeFixedList, typeLargeList   = 12, 13, 16, 21
)

func scalars(widths ...int64) []slot {
	layout := []slot{}
	for _, width := range widths {
		layout = append(layout, slot{kind: scalar, width: width})
	}
	return layout
}

func messageLayout() []slot {
	return append(scalars(2, 1), slot{kind: oneTable, layout: schemaLayout}, slot{kind: scalar, width: 8})
}

// schemaLayout leaves out the list of features, which concern only Arrow's own record batches.
func schemaLayout(*table) []slot {
	return append(scalars(2), slot{kind: tableList, layout: fieldLayout}, slot{kind: tableList, layout: pairLayout})
}

func pairLayout(*table) []slot { return []slot{{kind: text}, {kind: text}} }

func fieldLayout(*table) []slot {
	return []slot{
		{kind: text}, {kind: scalar, width: 1}, {kind: scalar, width: 1}, {kind: oneTable, layout: typeLayout},
		{kind: oneTable, layout: dictionaryLayout}, {kind: tableList, layout: fieldLayout}, {kind: tableList, layout: pairLayout},
	}
}

func dictionaryLayout(*table) []slot {
	index := slot{kind: oneTable, layout: func(*table) []slot { return scalars(4, 1) }}
	return slices.Concat(scalars(8), []slot{index}, scalars(1, 2))
}

// typeLayout is nil for a union, which Parquet cannot hold, and for unknown types.
func typeLayout(field *table) []slot {
	const decimal, time, interval, union, fixedBinary, mapType, duration, last = 7, 9, 11, 14, 15, 17, 18, 26
	switch id := field.slots[fieldTypeID].number(); {
	case id == typeInt:
		return scalars(4, 1)
	case id == typeFloat, id == typeDate, id == interval, id == duration:
		return scalars(2)
	case id == decimal:
		return scalars(4, 4, 4)
	case id == time:
		return scalars(2, 4)
	case id == typeTimestamp:
		return append(scalars(2), slot{kind: text})
	case id == fixedBinary, id == typeFixedList:
		return scalars(4)
	case id == mapType:
		return scalars(1)
	case id == union, id > last:
		return nil
	}
	return scalars()
}

// Schema is a list of fields, with keys and values.
type Schema struct{ message, schema *table }

// A message starts with this since Arrow 0.15, and then with its length.
const continuation = "\xff\xff\xff\xff"

// Decode reads the value of the footer key ARROW:schema.
func Decode(encoded string) (*Schema, error) {
	const headerSchema = 1
	data, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil || len(data) < 8 {
		return nil, errInvalid
	}
	if string(data[:4]) == continuation {
		data = data[4:]
	}
	r := &reader{data: data[4:], budget: 16 * int64(len(data))}
	message := r.table(r.follow(0), messageLayout(), 0)
	if r.err != nil || message.slots[messageHeaderType].number() != headerSchema || message.slots[messageHeader].kind == absent {
		return nil, errInvalid
	}
	return &Schema{message, message.slots[messageHeader].tables[0]}, nil
}

// Encode is the inverse of Decode.
func (s *Schema) Encode() string {
	var w writer
	w.table(w.reserve(4), s.message)
	w.align(8)
	data := binary.LittleEndian.AppendUint32([]byte(continuation), uint32(len(w.data)))
	return base64.StdEncoding.EncodeToString(append(data, w.data...))
}

// find returns the field or the pair that has a name, or nil. Both have it first.
func find(list value, name string) *table {
	for _, t := range list.tables {
		if string(t.slots[0].bytes) == name {
			return t
		}
	}
	return nil
}

// Value returns that of a key, or "".
func (s *Schema) Value(key string) string {
	if pair := find(s.schema.slots[schemaMetadata], key); pair != nil {
		return string(pair.slots[pairValue].bytes)
	}
	return ""
}

// SetValue changes that of a key, if the schema has it.
func (s *Schema) SetValue(key, to string) {
	if pair := find(s.schema.slots[schemaMetadata], key); pair != nil {
		pair.slots[pairValue] = textValue(to)
	}
}

// Rename gives a top-level field another name.
func (s *Schema) Rename(from, to string) {
	if field := find(s.schema.slots[schemaFields], from); field != nil {
		field.slots[fieldName] = textValue(to)
	}
}

// Drop removes a top-level field.
func (s *Schema) Drop(name string) {
	fields := &s.schema.slots[schemaFields]
	dropped := find(*fields, name)
	fields.tables = slices.DeleteFunc(fields.tables, func(t *table) bool { return t == dropped })
}

// Add appends a top-level field.
func (s *Schema) Add(f Field) {
	fields := &s.schema.slots[schemaFields]
	fields.kind, fields.tables = tableList, append(fields.tables, f.table)
}

// Lengths returns the length of each of a field's nested lists, from the outermost. It
// is 0 for one that may have any. A path has the names of a top-level field and of the
// fields inside it, and nothing for the lists between them. s may be nil.
func (s *Schema) Lengths(path ...string) []int {
	_, lengths := s.field(path)
	return lengths
}

// Enum returns the values of a field that Polars wrote as an Enum, or nil. The path is as
// for Lengths.
func (s *Schema) Enum(path ...string) (values []string) {
	field, _ := s.field(path)
	if field == nil {
		return nil
	}
	pair := cmp.Or(find(field.slots[fieldMetadata], "_PL_ENUM_VALUES2"), find(field.slots[fieldMetadata], "_PL_ENUM_VALUES"))
	if pair == nil {
		return nil
	}
	// Each value follows its length in bytes, as in "3;cat4;bird".
	for rest := string(pair.slots[pairValue].bytes); rest != ""; {
		digits, after, _ := strings.Cut(rest, ";")
		length, err := strconv.Atoi(digits)
		if err != nil || length < 0 || length > len(after) {
			return nil
		}
		values, rest = append(values, after[:length]), after[length:]
	}
	return values
}

// MaxCategories returns how many values a field of the type dictionary can have, which is
// what pandas writes for a Categorical. It is 0 for any other. The path is as for Lengths.
func (s *Schema) MaxCategories(path ...string) int {
	field, _ := s.field(path)
	if field == nil || field.slots[fieldDictionary].kind == absent {
		return 0
	}
	index := field.slots[fieldDictionary].tables[0].slots[dictionaryIndex]
	if index.kind == absent {
		return math.MaxInt32
	}
	bits := index.tables[0].slots[intBits].number() - index.tables[0].slots[intIsSigned].number()
	return 1<<min(max(bits, 1), 31) - 1
}

// field returns what is inside the lists at a path, or nil, and their lengths.
func (s *Schema) field(path []string) (field *table, lengths []int) {
	if s == nil {
		return nil, nil
	}
	fields := s.schema.slots[schemaFields]
	for _, name := range path {
		field = find(fields, name)
		if field == nil {
			return nil, nil
		}
		lengths = nil
		for isList(field) {
			lengths = append(lengths, listLength(field))
			field = field.slots[fieldChildren].tables[0]
		}
		fields = field.slots[fieldChildren]
	}
	return field, lengths
}

func isList(field *table) bool {
	id := field.slots[fieldTypeID].number()
	return (id == typeList || id == typeFixedList || id == typeLargeList) && len(field.slots[fieldChildren].tables) == 1
}

func listLength(field *table) int {
	if field.slots[fieldTypeID].number() != typeFixedList || field.slots[fieldType].kind == absent {
		return 0
	}
	return int(field.slots[fieldType].tables[0].slots[fixedListSize].number())
}

// Field is a new field, which can be null.
type Field struct{ table *table }

func newField(name string, typeID int64, settings []value, children ...Field) Field {
	inner := value{kind: tableList}
	for _, child := range children {
		inner.tables = append(inner.tables, child.table)
	}
	described := value{kind: oneTable, tables: []*table{{settings}}}
	return Field{&table{[]value{textValue(name), number(1, 1), number(1, typeID), described, {}, inner, {}}}}
}

// List returns a field that holds any number of items.
func List(name string, item Field) Field { return newField(name, typeList, nil, item) }

// Struct returns a field that holds others.
func Struct(name string, children []Field) Field { return newField(name, typeStruct, nil, children...) }

// Scalar returns a field of a type that is named as pyarrow names it.
func Scalar(name, dtype string) (Field, error) {
	const double, days = 2, 0
	switch dtype {
	case "null":
		return newField(name, typeNull, nil), nil
	case "bool":
		return newField(name, typeBool, nil), nil
	case "string":
		return newField(name, typeString, nil), nil
	case "binary":
		return newField(name, typeBinary, nil), nil
	case "int64":
		return newField(name, typeInt, []value{number(4, 64), number(1, 1)}), nil
	case "uint64":
		return newField(name, typeInt, []value{number(4, 64), number(1, 0)}), nil
	case "float64":
		return newField(name, typeFloat, []value{number(2, double)}), nil
	case "date32":
		return newField(name, typeDate, []value{number(2, days)}), nil
	}
	unit, zone, hasZone := strings.Cut(strings.TrimSuffix(dtype, "]"), ", tz=")
	index := slices.Index([]string{"timestamp[s", "timestamp[ms", "timestamp[us", "timestamp[ns"}, unit)
	if index < 0 {
		return Field{}, fmt.Errorf("a column of the type %q cannot be added", dtype)
	}
	settings := []value{number(2, int64(index))}
	if hasZone {
		settings = append(settings, textValue(zone))
	}
	return newField(name, typeTimestamp, settings), nil
}
