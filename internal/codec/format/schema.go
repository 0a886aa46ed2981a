package format

import "github.com/parquetfs/parquetfs/internal/codec/thrift"

// The converted types that parquetfs interprets. They predate LogicalType, and
// some writers still set nothing else.
const (
	ConvertedUTF8            int32 = 0
	ConvertedMap             int32 = 1
	ConvertedMapKeyValue     int32 = 2
	ConvertedList            int32 = 3
	ConvertedEnum            int32 = 4
	ConvertedDecimal         int32 = 5
	ConvertedDate            int32 = 6
	ConvertedTimeMillis      int32 = 7
	ConvertedTimeMicros      int32 = 8
	ConvertedTimestampMillis int32 = 9
	ConvertedTimestampMicros int32 = 10
	ConvertedUint8           int32 = 11
	ConvertedUint64          int32 = 14
	ConvertedInt8            int32 = 15
	ConvertedInt64           int32 = 18
	ConvertedJSON            int32 = 19
)

// SchemaElement is a node of the schema, which is stored depth first.
type SchemaElement struct {
	Type          *int32       `thrift:"1"`
	TypeLength    *int32       `thrift:"2"`
	Repetition    *int32       `thrift:"3"`
	Name          string       `thrift:"4,required"`
	NumChildren   *int32       `thrift:"5"`
	ConvertedType *int32       `thrift:"6"`
	Scale         *int32       `thrift:"7"`
	Precision     *int32       `thrift:"8"`
	FieldID       *int32       `thrift:"9"`
	LogicalType   *LogicalType `thrift:"10"`
	Unknown       thrift.Unknown
}

// LogicalType is a union of annotations.
type LogicalType struct {
	String    *Opaque      `thrift:"1"`
	Map       *Opaque      `thrift:"2"`
	List      *Opaque      `thrift:"3"`
	Enum      *Opaque      `thrift:"4"`
	Decimal   *DecimalType `thrift:"5"`
	Date      *Opaque      `thrift:"6"`
	Time      *TimeType    `thrift:"7"`
	Timestamp *TimeType    `thrift:"8"`
	Integer   *IntType     `thrift:"10"`
	JSON      *Opaque      `thrift:"12"`
	UUID      *Opaque      `thrift:"14"`
	Float16   *Opaque      `thrift:"15"`
	File      *Opaque      `thrift:"19"`
	Unknown   thrift.Unknown
}

// DecimalType annotates a scaled integer.
type DecimalType struct {
	Scale     int32  `thrift:"1,required"`
	Precision *int32 `thrift:"2"`
	Unknown   thrift.Unknown
}

// TimeType annotates a time of day or a timestamp.
type TimeType struct {
	AdjustedToUTC bool     `thrift:"1,required"`
	Unit          TimeUnit `thrift:"2,required"`
	Unknown       thrift.Unknown
}

// TimeUnit is a union.
type TimeUnit struct {
	Millis  *Opaque `thrift:"1"`
	Micros  *Opaque `thrift:"2"`
	Nanos   *Opaque `thrift:"3"`
	Unknown thrift.Unknown
}

// IntType annotates an integer.
type IntType struct {
	Bits    *int8 `thrift:"1"`
	Signed  bool  `thrift:"2,required"`
	Unknown thrift.Unknown
}

// NameOf names a value of an enumeration, even one that is out of range.
func NameOf[T ~int | ~int32](value T, names ...string) string {
	if value < 0 || int(value) >= len(names) {
		return "unknown"
	}
	return names[value]
}
