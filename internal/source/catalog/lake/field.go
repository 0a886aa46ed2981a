package lake

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/parquetfs/parquetfs/internal/corrupt"
	"github.com/parquetfs/parquetfs/internal/parquet"
)

// Field is a column of a table, or a part of one.
type Field struct {
	Name string
	// Type is Struct, List, Map, or a primitive's name: Iceberg's, or Delta's for
	// "byte" and "short".
	Type string
	// Fields holds a struct's fields, a list's element, or a map's key and value.
	Fields []Field
	// IsRequired is set if a writer must not leave it null.
	IsRequired bool

	// ID finds the field in a data file that has field ids, if ByID is set.
	ID   int32
	ByID bool
	// WritesID gives the field its ID in a projection, for a file that is to be written.
	WritesID bool
	// StoredNames find it otherwise.
	StoredNames []string
	// Default is its value in a file that does not store it.
	Default Value
}

// The types that have Fields.
const (
	Struct = "struct"
	List   = "list"
	Map    = "map"
)

// Variant is the type of a value that describes itself. Its parts are no columns of the table.
const Variant = "variant"

// MaxDepth bounds the nesting of a schema.
const MaxDepth = 64

// ErrTooDeep is the error for a schema that is nested past MaxDepth.
var ErrTooDeep = fmt.Errorf("its schema is nested %w of %d levels", corrupt.ErrOverLimit, MaxDepth)

// HoldsBytes reports whether a field is binary, or has a part that is.
func (f Field) HoldsBytes() bool {
	return f.Type == "binary" || slices.ContainsFunc(f.Fields, Field.HoldsBytes)
}

// In returns the child of a stored group that holds the field, or nil.
func (f Field) In(group *parquet.Node) *parquet.Node {
	byID := f.ByID && hasIDs(group)
	var otherCase *parquet.Node
	for _, child := range group.Children {
		id, hasID := child.FieldID()
		switch {
		case byID:
			if hasID && id == f.ID {
				return child
			}
		case slices.Contains(f.StoredNames, child.Name):
			return child
		case !f.ByID && slices.ContainsFunc(f.StoredNames, func(name string) bool { return strings.EqualFold(name, child.Name) }):
			otherCase = child
		}
	}
	return otherCase
}

func hasIDs(group *parquet.Node) bool {
	return slices.ContainsFunc(group.Children, func(child *parquet.Node) bool {
		_, has := child.FieldID()
		return has
	})
}

// Node returns the field as both formats would store it, but optional throughout.
func (f Field) Node() *parquet.Node {
	parts := make([]*parquet.Node, len(f.Fields))
	for i, part := range f.Fields {
		parts[i] = part.Node()
	}
	n := primitive(f.Type)
	switch {
	case f.Type == Struct && len(parts) > 0:
		n = &parquet.Node{Children: parts}
	case f.Type == List:
		parts[0].Name = "element"
		n = &parquet.Node{Annotation: parquet.AsList, Children: []*parquet.Node{{Name: "list", Repetition: parquet.Repeated, Children: parts}}}
	case f.Type == Map:
		parts[0].Name, parts[0].Repetition, parts[1].Name = "key", parquet.Required, "value"
		n = &parquet.Node{Annotation: parquet.AsMap, Children: []*parquet.Node{{Name: "key_value", Repetition: parquet.Repeated, Children: parts}}}
	case f.Type == Variant:
		n = &parquet.Node{Annotation: parquet.AsOther, Children: []*parquet.Node{
			{Name: "value", Type: parquet.ByteArray}, {Name: "metadata", Type: parquet.ByteArray},
		}}
	case n == nil: // Arrow's type for a column of nulls
		n = &parquet.Node{Type: parquet.Int32, Annotation: parquet.AsOther}
	}
	n.Name, n.Repetition = f.Name, parquet.Optional
	if f.WritesID {
		return n.With(parquet.Details{FieldID: &f.ID})
	}
	return n
}

var (
	decimalType = lazily(`^decimal\(\s*([1-9]\d?)\s*,\s*(\d\d?)\s*\)$`)
	fixedType   = lazily(`^fixed\[\s*([1-9]\d{0,8})\s*\]$`)
)

// primitive returns nil for a type that we do not know.
func primitive(name string) *parquet.Node {
	clock := func(annotation parquet.Annotation, unit time.Duration) *parquet.Node {
		n := &parquet.Node{Type: parquet.Int64, Annotation: annotation, Unit: unit}
		return n.With(parquet.Details{NoZone: !strings.Contains(name, "tz")})
	}
	integer := &parquet.Node{Type: parquet.Int32}
	switch name {
	case "string":
		return &parquet.Node{Type: parquet.ByteArray, Annotation: parquet.AsString}
	case "binary":
		return &parquet.Node{Type: parquet.ByteArray}
	case "boolean":
		return &parquet.Node{Type: parquet.Boolean}
	case "byte":
		return integer.With(parquet.Details{Bits: 8})
	case "short":
		return integer.With(parquet.Details{Bits: 16})
	case "int":
		return integer
	case "long":
		return &parquet.Node{Type: parquet.Int64}
	case "float":
		return &parquet.Node{Type: parquet.Float}
	case "double":
		return &parquet.Node{Type: parquet.Double}
	case "date":
		return &parquet.Node{Type: parquet.Int32, Annotation: parquet.AsDate}
	case "time":
		return clock(parquet.AsTime, time.Microsecond)
	case "timestamp", "timestamptz":
		return clock(parquet.AsTimestamp, time.Microsecond)
	case "timestamp_ns", "timestamptz_ns":
		return clock(parquet.AsTimestamp, time.Nanosecond)
	case "uuid":
		return &parquet.Node{Type: parquet.FixedLenByteArray, Width: 16, Annotation: parquet.AsUUID}
	}
	if match := decimalType().FindStringSubmatch(name); match != nil {
		precision, _ := strconv.Atoi(match[1])
		scale, _ := strconv.Atoi(match[2])
		return decimal(precision, scale)
	}
	if match := fixedType().FindStringSubmatch(name); match != nil {
		width, _ := strconv.Atoi(match[1])
		return &parquet.Node{Type: parquet.FixedLenByteArray, Width: width}
	}
	if strings.HasPrefix(name, "geometry") || strings.HasPrefix(name, "geography") {
		return &parquet.Node{Type: parquet.ByteArray, Annotation: parquet.AsOther}
	}
	return nil
}

// decimal takes the narrowest type that has room.
func decimal(precision, scale int) *parquet.Node {
	n := &parquet.Node{Annotation: parquet.AsDecimal, Scale: scale}
	switch {
	case precision <= 9:
		n.Type = parquet.Int32
	case precision <= 18:
		n.Type = parquet.Int64
	default:
		n.Type = parquet.FixedLenByteArray
		n.Width = int(math.Ceil((float64(precision)*math.Log2(10) + 1) / 8))
	}
	return n.With(parquet.Details{Precision: precision})
}
