package lake

import (
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"
	"time"

	"github.com/parquetfs/parquetfs/internal/corrupt"
	"github.com/parquetfs/parquetfs/parquet"
)

// Constant returns the field as a column that has one value in every row.
func (f Field) Constant(v Value) (parquet.Projection, error) {
	column := parquet.Projection{Name: f.Name, Constant: f.node()}
	if !v.Valid {
		return column, nil
	}
	var err error
	if column.Value, err = encode(column.Constant, v.Text); err != nil {
		return column, corrupt.Errorf("the table's log gives the column %s the value %.80q, which is no %s; restore the log", f.Name, v.Text, f.Type)
	}
	return column, nil
}

var (
	decimalType = lazily(`^decimal\(\s*\d+\s*,\s*(\d\d?)\s*\)$`)
	decimalText = lazily(`^[-+]?[\d.]{1,80}([eE][-+]?\d\d?)?$`)
)

// Scale returns the number of decimal places of a field that is a decimal.
func (f Field) Scale() (scale int, isDecimal bool) {
	match := decimalType().FindStringSubmatch(f.Type)
	if match == nil {
		return 0, false
	}
	scale, _ = strconv.Atoi(match[1])
	return scale, true
}

func (f Field) node() *parquet.Node {
	switch f.Type {
	case "string":
		return &parquet.Node{Type: parquet.ByteArray, Annotation: parquet.AsString}
	case "boolean":
		return &parquet.Node{Type: parquet.Boolean}
	case "long":
		return &parquet.Node{Type: parquet.Int64}
	case "float":
		return &parquet.Node{Type: parquet.Float}
	case "double":
		return &parquet.Node{Type: parquet.Double}
	case "date":
		return &parquet.Node{Type: parquet.Int32, Annotation: parquet.AsDate}
	case "time":
		return &parquet.Node{Type: parquet.Int64, Annotation: parquet.AsTime, Unit: time.Microsecond}
	case "timestamp", "timestamptz":
		return &parquet.Node{Type: parquet.Int64, Annotation: parquet.AsTimestamp, Unit: time.Microsecond}
	case "timestamp_ns", "timestamptz_ns":
		return &parquet.Node{Type: parquet.Int64, Annotation: parquet.AsTimestamp, Unit: time.Nanosecond}
	case "uuid":
		return &parquet.Node{Type: parquet.FixedLenByteArray, Width: 16, Annotation: parquet.AsUUID}
	}
	if scale, is := f.Scale(); is {
		return &parquet.Node{Type: parquet.FixedLenByteArray, Width: 16, Annotation: parquet.AsDecimal, Scale: scale}
	}
	// A nested column is only ever null here, and must look like files only if it may hold some.
	if f.HoldsBytes() {
		return &parquet.Node{Type: parquet.ByteArray}
	}
	if width, is := strings.CutPrefix(f.Type, "fixed["); is {
		n, _ := strconv.Atoi(strings.TrimSuffix(width, "]"))
		return &parquet.Node{Type: parquet.FixedLenByteArray, Width: n}
	}
	return &parquet.Node{Type: parquet.Int32}
}

func encode(n *parquet.Node, text string) ([]byte, error) {
	switch n.Annotation {
	case parquet.AsDate:
		t, err := time.Parse(time.DateOnly, text)
		return littleEndian(t.Unix()/(24*60*60), 4), err
	case parquet.AsTime:
		t, err := time.Parse(time.DateTime, "1970-01-01 "+text)
		return littleEndian(t.UnixMicro(), 8), err
	case parquet.AsTimestamp:
		text = strings.Replace(text, " ", "T", 1)
		t, err := time.Parse(time.RFC3339, text)
		if err != nil {
			t, err = time.Parse(time.RFC3339, text+"Z")
		}
		if n.Unit == time.Nanosecond {
			return littleEndian(t.UnixNano(), 8), err
		}
		return littleEndian(t.UnixMicro(), 8), err
	case parquet.AsUUID:
		return hex.DecodeString(strings.ReplaceAll(text, "-", ""))
	case parquet.AsDecimal:
		return encodeDecimal(text, n.Scale)
	}
	switch n.Type {
	case parquet.Boolean:
		is, err := strconv.ParseBool(text)
		if is {
			return []byte{1}, err
		}
		return []byte{0}, err
	case parquet.Int32:
		number, err := strconv.ParseInt(text, 10, 32)
		return littleEndian(number, 4), err
	case parquet.Int64:
		number, err := strconv.ParseInt(text, 10, 64)
		return littleEndian(number, 8), err
	case parquet.Float:
		number, err := strconv.ParseFloat(text, 32)
		return littleEndian(int64(math.Float32bits(float32(number))), 4), err
	case parquet.Double:
		number, err := strconv.ParseFloat(text, 64)
		return littleEndian(int64(math.Float64bits(number)), 8), err
	}
	return append([]byte{}, text...), nil
}

func littleEndian(number int64, width int) []byte {
	return binary.LittleEndian.AppendUint64(nil, uint64(number))[:width]
}

// encodeDecimal gives 16 bytes of two's complement.
func encodeDecimal(text string, scale int) ([]byte, error) {
	number, shift := new(big.Rat), new(big.Rat)
	shift.SetString(fmt.Sprint("1e", scale))
	if !decimalText().MatchString(text) {
		return nil, errors.New("not a decimal")
	}
	if _, ok := number.SetString(text); !ok || !number.Mul(number, shift).IsInt() || number.Num().BitLen() > 127 {
		return nil, errors.New("out of range")
	}
	return new(big.Int).Mod(number.Num(), new(big.Int).Lsh(big.NewInt(1), 128)).FillBytes(make([]byte, 16)), nil
}
