package parquet

import (
	"bytes"
	"cmp"
	"math"
	"time"

	"github.com/parquetfs/parquetfs/internal/codec/format"
	"github.com/parquetfs/parquetfs/internal/codec/thrift"
)

// Annotation says what a node's stored values mean.
type Annotation int32

// The annotations. A new node can be written with any but AsUnsigned and AsOther;
// a node read from a file is written back with whatever it had.
const (
	Unannotated Annotation = iota
	AsString
	AsList
	AsMap
	AsFile
	AsTimestamp
	AsEnum
	AsJSON
	AsDecimal
	AsDate
	AsTime
	AsUnsigned
	AsUUID
	AsFloat16
	AsOther // one that this package does not interpret
)

// String returns a name such as "STRING", or "" for Unannotated.
func (a Annotation) String() string {
	return format.NameOf(a, "", "STRING", "LIST", "MAP", "FILE", "TIMESTAMP", "ENUM", "JSON", "DECIMAL", "DATE", "TIME",
		"UNSIGNED", "UUID", "FLOAT16", "OTHER")
}

// annotationOf also returns a decimal's scale and a time's unit.
func annotationOf(e *format.SchemaElement) (Annotation, int, time.Duration) {
	l := e.LogicalType
	switch {
	case l == nil:
		return convertedAnnotation(e)
	case l.Decimal != nil:
		return AsDecimal, int(l.Decimal.Scale), 0
	case l.Time != nil:
		return AsTime, 0, unitOf(l.Time.Unit)
	case l.Timestamp != nil:
		return AsTimestamp, 0, unitOf(l.Timestamp.Unit)
	case l.Integer != nil && l.Integer.Signed:
		return Unannotated, 0, 0
	case l.Integer != nil:
		return AsUnsigned, 0, 0
	}
	for annotation, member := range [...]*format.Opaque{
		AsString: l.String, AsList: l.List, AsMap: l.Map, AsFile: l.File, AsEnum: l.Enum,
		AsJSON: l.JSON, AsDate: l.Date, AsUUID: l.UUID, AsFloat16: l.Float16,
	} {
		if member != nil {
			return Annotation(annotation), 0, 0
		}
	}
	return AsOther, 0, 0
}

// Bits returns the width that an integer column's annotation gives its values: 8,
// 16, 32 or 64. It is 0 if there is no such annotation.
func (n *Node) Bits() int {
	e := n.element()
	if l := e.LogicalType; l != nil && l.Integer != nil && l.Integer.Bits != nil {
		return int(*l.Integer.Bits)
	}
	if converted := deref(e.ConvertedType); converted >= format.ConvertedUint8 && converted <= format.ConvertedInt64 {
		return 8 << ((converted - format.ConvertedUint8) % 4)
	}
	return 0
}

func unitOf(unit format.TimeUnit) time.Duration {
	switch {
	case unit.Millis != nil:
		return time.Millisecond
	case unit.Micros != nil:
		return time.Microsecond
	}
	return time.Nanosecond
}

var convertedTypes = map[int32]struct {
	annotation Annotation
	unit       time.Duration
}{
	format.ConvertedUTF8:            {AsString, 0},
	format.ConvertedMap:             {AsMap, 0},
	format.ConvertedMapKeyValue:     {AsMap, 0},
	format.ConvertedList:            {AsList, 0},
	format.ConvertedEnum:            {AsEnum, 0},
	format.ConvertedDecimal:         {AsDecimal, 0},
	format.ConvertedDate:            {AsDate, 0},
	format.ConvertedTimeMillis:      {AsTime, time.Millisecond},
	format.ConvertedTimeMicros:      {AsTime, time.Microsecond},
	format.ConvertedTimestampMillis: {AsTimestamp, time.Millisecond},
	format.ConvertedTimestampMicros: {AsTimestamp, time.Microsecond},
	format.ConvertedJSON:            {AsJSON, 0},
}

func convertedAnnotation(e *format.SchemaElement) (Annotation, int, time.Duration) {
	converted := deref(e.ConvertedType)
	switch {
	case e.ConvertedType == nil, converted >= format.ConvertedInt8 && converted <= format.ConvertedInt64:
		return Unannotated, 0, 0
	case converted >= format.ConvertedUint8 && converted <= format.ConvertedUint64:
		return AsUnsigned, 0, 0
	}
	if known, ok := convertedTypes[converted]; ok {
		return known.annotation, int(deref(e.Scale)), known.unit
	}
	return AsOther, 0, 0
}

// SameType reports whether two nodes' values are stored in the same way and mean
// the same, down to what Annotation does not tell apart. It ignores their names,
// repetitions and children.
func SameType(a, b *Node) bool {
	encode := func(n *Node) []byte {
		e := n.element()
		return thrift.Marshal(&format.SchemaElement{
			Type: e.Type, ConvertedType: e.ConvertedType, Scale: e.Scale, Precision: e.Precision, LogicalType: e.LogicalType,
		})
	}
	return a.valueWidth() == b.valueWidth() && bytes.Equal(encode(a), encode(b))
}

// storedAnnotation gives both forms, since old readers know only the first.
func (n *Node) storedAnnotation() (*int32, *format.LogicalType) {
	set := &format.Opaque{}
	switch n.Annotation {
	case AsString:
		return new(format.ConvertedUTF8), &format.LogicalType{String: set}
	case AsList:
		return new(format.ConvertedList), &format.LogicalType{List: set}
	case AsMap:
		return new(format.ConvertedMap), &format.LogicalType{Map: set}
	case AsFile:
		return nil, &format.LogicalType{File: set}
	case AsTimestamp:
		converted, unit := n.storedUnit(format.ConvertedTimestampMillis, format.ConvertedTimestampMicros)
		return converted, &format.LogicalType{Timestamp: unit}
	case AsTime:
		converted, unit := n.storedUnit(format.ConvertedTimeMillis, format.ConvertedTimeMicros)
		return converted, &format.LogicalType{Time: unit}
	case AsDate:
		return new(format.ConvertedDate), &format.LogicalType{Date: set}
	case AsDecimal:
		return new(format.ConvertedDecimal), &format.LogicalType{Decimal: &format.DecimalType{Scale: int32(n.Scale), Precision: new(n.mostDigits())}}
	case AsEnum:
		return new(format.ConvertedEnum), &format.LogicalType{Enum: set}
	case AsJSON:
		return new(format.ConvertedJSON), &format.LogicalType{JSON: set}
	case AsUUID:
		return nil, &format.LogicalType{UUID: set}
	case AsFloat16:
		return nil, &format.LogicalType{Float16: set}
	}
	return nil, nil
}

func (n *Node) storedUnit(millis, micros int32) (*int32, *format.TimeType) {
	set := &format.Opaque{}
	converted, unit := (*int32)(nil), format.TimeUnit{Nanos: set}
	switch n.Unit {
	case time.Millisecond:
		converted, unit = &millis, format.TimeUnit{Millis: set}
	case time.Microsecond:
		converted, unit = &micros, format.TimeUnit{Micros: set}
	}
	return converted, &format.TimeType{AdjustedToUTC: true, Unit: unit}
}

// mostDigits is the precision of a new decimal: all that its type can hold, or
// for a byte array the most that engines take.
func (n *Node) mostDigits() int32 {
	return int32(float64(8*cmp.Or(n.valueWidth(), 16)-1) * math.Log10(2))
}
