package parquet

import (
	"cmp"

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

// Details is what a schema may say of a field, beyond what a [Node] has. A zero
// value leaves the field as it is.
type Details struct {
	FieldID   *int32 // by which a table format knows the field
	Bits      int    // 8 or 16, for a signed integer that is narrower than its Int32
	Precision int    // the most digits of a decimal
	NoZone    bool   // a time or a timestamp is a clock's reading, and not in UTC
}

// With returns a copy of a field that has these details.
func (n *Node) With(d Details) *Node {
	e := n.element()
	if d.FieldID != nil {
		e.FieldID = d.FieldID
	}
	switch {
	case n.Type == Int32 && (d.Bits == 8 || d.Bits == 16):
		e.ConvertedType = new(format.ConvertedInt8 + int32(d.Bits/16))
		e.LogicalType = &format.LogicalType{Integer: &format.IntType{Bits: new(int8(d.Bits)), Signed: true}}
	case n.Annotation == AsDecimal && d.Precision > 0:
		e.ConvertedType, e.LogicalType = n.storedAnnotation()
		e.Precision = new(int32(d.Precision))
		e.LogicalType.Decimal.Precision = e.Precision
	case (n.Annotation == AsTimestamp || n.Annotation == AsTime) && d.NoZone:
		// A converted type would mean UTC.
		e.ConvertedType = nil
		_, e.LogicalType = n.storedAnnotation()
		cmp.Or(e.LogicalType.Timestamp, e.LogicalType.Time).AdjustedToUTC = false
	}
	other := *n
	other.stored = &e
	return &other
}
