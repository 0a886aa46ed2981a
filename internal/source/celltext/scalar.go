package celltext

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/parquetfs/parquetfs/internal/parquet"
)

// Past these, a decimal is shown as its bytes: printing takes quadratic time.
const maxDecimalSize, maxDecimalScale = 128, 308

// AppendText appends a value of a column that is not null. Bytes stay as they
// are.
func (l Labels) AppendText(out []byte, column *parquet.Node, value []byte) []byte {
	out, _ = l.appendScalar(out, column, value)
	return out
}

// spelling is how JSON takes a scalar's text.
type spelling int

const (
	literal spelling = iota
	quoted
	opaque    // in Base64
	notFinite // JSON has no word for it
)

func (l Labels) appendJSON(out []byte, column *parquet.Node, value []byte, isExact bool) []byte {
	var scratch [64]byte
	text, how := l.appendScalar(scratch[:0], column, value)
	switch {
	case how == quoted, how == notFinite && isExact:
		return AppendString(out, text)
	case how == opaque:
		return append(base64.StdEncoding.AppendEncode(append(out, '"'), text), '"')
	case how == notFinite, l[column] != nil && !isExact: // a class without a name, such as -1 for "unlabelled"
		return append(out, "null"...)
	}
	return append(out, text...)
}

func (l Labels) appendScalar(out []byte, column *parquet.Node, value []byte) ([]byte, spelling) {
	number := parquet.Entry{Value: value}.Int()
	isNumber := column.Type == parquet.Int32 || column.Type == parquet.Int64
	if name, ok := l.name(column, value); ok {
		return append(out, name...), quoted
	}
	switch annotation := column.Annotation; {
	case column.Type == parquet.Boolean:
		return strconv.AppendBool(out, bytes.Equal(value, []byte{1})), literal
	case isTimestamp(column):
		return Time(column, value).UTC().AppendFormat(out, time.RFC3339Nano), quoted
	case column.Type == parquet.Double:
		return appendFloat(out, Float(column, value), 64)
	case column.Type == parquet.Float && len(value) == 4, annotation == parquet.AsFloat16 && len(value) == 2:
		return appendFloat(out, Float(column, value), 32)
	case annotation == parquet.AsDecimal && len(value) <= maxDecimalSize && uint(column.Scale) <= maxDecimalScale:
		if isNumber {
			return appendDecimal(out, big.NewInt(number), column.Scale), literal
		}
		return appendDecimal(out, TwosComplement(value), column.Scale), literal
	case annotation == parquet.AsUUID && len(value) == 16:
		return fmt.Appendf(out, "%x-%x-%x-%x-%x", value[:4], value[4:6], value[6:8], value[8:10], value[10:]), quoted
	case !isNumber && IsText(column):
		return append(out, value...), quoted
	case !isNumber:
		return append(out, value...), opaque
	case annotation == parquet.AsDate:
		return time.Unix(number*secondsPerDay, 0).UTC().AppendFormat(out, time.DateOnly), quoted
	case annotation == parquet.AsTime:
		return sinceEpoch(number, column.Unit).UTC().AppendFormat(out, "15:04:05.999999999"), quoted
	case annotation == parquet.AsUnsigned && column.Type == parquet.Int32:
		return strconv.AppendUint(out, uint64(uint32(number)), 10), literal
	case annotation == parquet.AsUnsigned:
		return strconv.AppendUint(out, uint64(number), 10), literal
	}
	return strconv.AppendInt(out, number, 10), literal
}

// appendFloat always writes a point or an exponent, so that a reader which
// infers types sees a float.
func appendFloat(out []byte, f float64, bits int) ([]byte, spelling) {
	start := len(out)
	out = strconv.AppendFloat(out, f, 'g', -1, bits)
	if math.IsNaN(f) || math.IsInf(f, 0) {
		return out, notFinite
	}
	if !bytes.ContainsAny(out[start:], ".e") {
		out = append(out, ".0"...)
	}
	return out, literal
}

// Float reads a value of a column of floats, of any of the three widths.
func Float(column *parquet.Node, value []byte) float64 {
	switch bits := (parquet.Entry{Value: value}).Int(); column.Type {
	case parquet.Double:
		return math.Float64frombits(uint64(bits))
	case parquet.Float:
		return float64(math.Float32frombits(uint32(bits)))
	}
	return float16(binary.LittleEndian.Uint16(value))
}

func float16(bits uint16) float64 {
	sign, exponent, fraction := 1-2*float64(bits>>15), int(bits>>10&31), float64(bits&1023)
	switch {
	case exponent == 0:
		return sign * math.Ldexp(fraction, -24)
	case exponent < 31:
		return sign * math.Ldexp(1024+fraction, exponent-25)
	case fraction == 0:
		return math.Inf(int(sign))
	}
	return math.NaN()
}

// TwosComplement reads the digits of a decimal that is stored as bytes.
func TwosComplement(bigEndian []byte) *big.Int {
	n := new(big.Int).SetBytes(bigEndian)
	if len(bigEndian) > 0 && bigEndian[0] >= 0x80 {
		n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(bigEndian))))
	}
	return n
}

func appendDecimal(out []byte, unscaled *big.Int, scale int) []byte {
	digits, negative := strings.CutPrefix(unscaled.String(), "-")
	if negative {
		out = append(out, '-')
	}
	digits = strings.Repeat("0", max(0, scale+1-len(digits))) + digits
	out = append(out, digits[:len(digits)-scale]...)
	if scale > 0 {
		out = append(append(out, '.'), digits[len(digits)-scale:]...)
	}
	return out
}

// AppendString appends text as a JSON string. A byte that is not UTF-8 becomes
// U+FFFD.
func AppendString(out, text []byte) []byte {
	out = append(out, '"')
	for _, r := range string(text) {
		switch {
		case r == '"' || r == '\\':
			out = append(out, '\\', byte(r))
		case r == '\n':
			out = append(out, `\n`...)
		case r < ' ' || r == '\u0085' || r == '\u2028' || r == '\u2029': // some readers end a line at these
			out = fmt.Appendf(out, `\u%04x`, r)
		default:
			out = utf8.AppendRune(out, r)
		}
	}
	return append(out, '"')
}
