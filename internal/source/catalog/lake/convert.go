package lake

import (
	"encoding/binary"
	"errors"
	"math"
	"math/big"
	"slices"
	"time"

	"github.com/parquetfs/parquetfs/internal/corrupt"
	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/source/celltext"
)

// converter turns a stored value into one of the table's type.
type converter func(value []byte) ([]byte, error)

var errRange = errors.New("it is out of range")

// conversion returns nil if the stored bytes will do. A type that cannot be converted
// fails value by value, so that it does no harm to a reader of other columns.
func conversion(from, to *parquet.Node, typeName string) converter {
	if isStoredAlike(from, to) {
		return nil
	}
	convert := converterFor(from, to)
	return func(value []byte) ([]byte, error) {
		converted, err := convert(value)
		if err != nil {
			return nil, corrupt.Errorf("the table says that it is a %s, but the file stores %s: %w; restore the file", typeName, describe(from), err)
		}
		return converted, nil
	}
}

func isStoredAlike(from, to *parquet.Node) bool {
	switch {
	case from.Type != to.Type, from.Type == parquet.FixedLenByteArray && from.Width != to.Width:
		return false
	case from.Annotation == parquet.AsDecimal || to.Annotation == parquet.AsDecimal:
		return from.Annotation == to.Annotation && from.Scale == to.Scale
	}
	return from.Unit == 0 || to.Unit == 0 || from.Unit == to.Unit
}

func converterFor(from, to *parquet.Node) converter {
	isExact := celltext.IsInteger(from) || from.Annotation == parquet.AsDecimal && uint(from.Scale) <= maxScale
	isFloat := from.Type == parquet.Float || from.Annotation == parquet.AsFloat16 && from.Width == 2
	isInstant := from.Type == parquet.Int96 || from.Type == parquet.Int64 && from.Annotation == parquet.AsTimestamp
	switch {
	case isExact && (to.Annotation == parquet.AsDecimal || celltext.IsInteger(to)):
		return func(value []byte) ([]byte, error) { return encodeExact(to, exact(from, value)) }
	case celltext.IsInteger(from) && to.Type == parquet.Double:
		return func(value []byte) ([]byte, error) {
			number, _ := exact(from, value).Float64()
			return encodeFloat(to, number), nil
		}
	case isFloat && (to.Type == parquet.Float || to.Type == parquet.Double):
		return func(value []byte) ([]byte, error) { return encodeFloat(to, celltext.Float(from, value)), nil }
	case isInstant && to.Annotation == parquet.AsTimestamp:
		return func(value []byte) ([]byte, error) { return encodeTime(to, celltext.Time(from, value)) }
	case from.Annotation == parquet.AsDate && to.Annotation == parquet.AsTimestamp:
		return func(value []byte) ([]byte, error) { return encodeTime(to, dayOf(value)) }
	case from.Annotation == parquet.AsTime && to.Annotation == parquet.AsTime:
		return func(value []byte) ([]byte, error) {
			return encodeTime(to, time.Unix(0, parquet.Entry{Value: value}.Int()*int64(from.Unit)))
		}
	case from.Type == parquet.FixedLenByteArray && from.Annotation != parquet.AsDecimal && to.Type == parquet.ByteArray:
		return func(value []byte) ([]byte, error) { return value, nil }
	}
	return func([]byte) ([]byte, error) { return nil, errors.New("the two do not go together") }
}

const (
	secondsPerDay = 24 * 60 * 60
	maxScale      = 99
)

func dayOf(value []byte) time.Time {
	return time.Unix(parquet.Entry{Value: value}.Int()*secondsPerDay, 0).UTC()
}

func powerOfTen(n int) *big.Int { return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(n)), nil) }

// exact reads an integer or a decimal.
func exact(column *parquet.Node, value []byte) *big.Rat {
	var digits *big.Int
	switch {
	case column.Type != parquet.Int32 && column.Type != parquet.Int64:
		digits = celltext.TwosComplement(value)
	case column.Annotation == parquet.AsUnsigned:
		bigEndian := slices.Clone(value)
		slices.Reverse(bigEndian)
		digits = new(big.Int).SetBytes(bigEndian)
	default:
		digits = big.NewInt(parquet.Entry{Value: value}.Int())
	}
	if column.Annotation != parquet.AsDecimal {
		return new(big.Rat).SetInt(digits)
	}
	return new(big.Rat).SetFrac(digits, powerOfTen(column.Scale))
}

// encodeExact fails rather than round.
func encodeExact(column *parquet.Node, number *big.Rat) ([]byte, error) {
	scaled := new(big.Rat).Mul(number, new(big.Rat).SetInt(powerOfTen(column.Scale)))
	width := map[parquet.Type]int{parquet.Int32: 4, parquet.Int64: 8, parquet.FixedLenByteArray: column.Width}[column.Type]
	half := new(big.Int).Lsh(big.NewInt(1), uint(8*width-1))
	digits := scaled.Num()
	if !scaled.IsInt() || digits.Cmp(half) >= 0 || digits.CmpAbs(half) > 0 {
		return nil, errRange
	}
	if column.Type != parquet.FixedLenByteArray {
		return celltext.IntValue(column, digits.Int64()), nil
	}
	whole := half.Lsh(half, 1)
	return digits.Mod(digits, whole).FillBytes(make([]byte, width)), nil
}

func encodeFloat(column *parquet.Node, number float64) []byte {
	if column.Type == parquet.Float {
		return binary.LittleEndian.AppendUint32(nil, math.Float32bits(float32(number)))
	}
	return binary.LittleEndian.AppendUint64(nil, math.Float64bits(number))
}

// encodeTime drops what is finer than the column's unit, as engines do.
func encodeTime(column *parquet.Node, t time.Time) ([]byte, error) {
	perSecond := int64(time.Second / column.Unit)
	if t.Unix() >= math.MaxInt64/perSecond || t.Unix() <= math.MinInt64/perSecond {
		return nil, errRange
	}
	return celltext.IntValue(column, t.Unix()*perSecond+int64(t.Nanosecond())/int64(column.Unit)), nil
}
