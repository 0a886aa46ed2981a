package lake

import (
	"encoding/hex"
	"errors"
	"math"
	"math/big"
	"strconv"
	"strings"
	"time"

	"github.com/parquetfs/parquetfs/internal/corrupt"
	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/source/celltext"
)

// Value is a cell that a log gives: a partition's, or a default.
type Value struct {
	// Text is a primitive, spelt as SQL would cast it to text.
	Text string
	// Parts has a struct's fields, a list's elements, or a map's keys and values in turn.
	Parts []Value
	Valid bool // false for a null
}

// Constant returns the field as one that has the same value everywhere.
func (f Field) Constant(v Value) (parquet.Projection, error) {
	p := parquet.Projection{Constant: f.Node()}
	var err error
	p.Entries, err = f.shred(v, parquet.Entry{}, 0, true)
	return p, err
}

// shred returns the entries of each of a field's columns. at has the levels of the
// field's parent, which is inside depth lists.
func (f Field) shred(v Value, at parquet.Entry, depth int, isOptional bool) ([][]parquet.Entry, error) {
	node := f.Node()
	columns := make([][]parquet.Entry, len(node.Columns()))
	if v.Valid && isOptional {
		at.Def++
	}
	switch {
	case !v.Valid && !isOptional:
		return nil, corrupt.Errorf("the table's log gives a map a null as a key; restore the log")
	case v.Valid && node.Type != parquet.Group:
		value, err := f.Parse(v.Text)
		if err != nil {
			return nil, corrupt.Errorf("the table's log gives the column %s the value %.80q, which is not a valid %s; restore the log", f.Name, v.Text, f.Type)
		}
		at.Value = value
	case v.Valid && f.Type == Variant:
		return nil, Unsupported("the variant %s has a default value", f.Name)
	}
	if len(v.Parts) == 0 {
		for i := range columns {
			columns[i] = []parquet.Entry{at}
		}
		return columns, nil
	}
	if f.Type != Struct {
		at.Def++
		depth++
	}
	next := 0
	for i, part := range v.Parts {
		nth := i % len(f.Fields)
		if i > 0 && nth == 0 {
			at.Rep, next = depth, 0
		}
		below, err := f.Fields[nth].shred(part, at, depth, f.Type != Map || nth == 1)
		if err != nil {
			return nil, err
		}
		for _, entries := range below {
			columns[next] = append(columns[next], entries...)
			next++
		}
	}
	return columns, nil
}

var decimalText = lazily(`^[-+]?[\d.]{1,80}([eE][-+]?\d\d?)?$`)

// Parse turns the text of a Value into a value of the field's Node.
func (f Field) Parse(text string) ([]byte, error) {
	n := primitive(f.Type)
	switch {
	case n == nil:
		return nil, errors.New("the type is unknown")
	case n.Annotation == parquet.AsDate:
		t, err := time.Parse(time.DateOnly, text)
		return celltext.IntValue(n, t.Unix()/secondsPerDay), err
	case n.Annotation == parquet.AsTime:
		return parseTime(n, "1970-01-01 "+text)
	case n.Annotation == parquet.AsTimestamp:
		return parseTime(n, text)
	case n.Annotation == parquet.AsUUID:
		return hex.DecodeString(strings.ReplaceAll(text, "-", ""))
	case n.Annotation == parquet.AsDecimal, celltext.IsInteger(n):
		number := new(big.Rat)
		if !decimalText().MatchString(text) || number.UnmarshalText([]byte(text)) != nil {
			return nil, errors.New("it is not a number")
		}
		if !f.hasRoomFor(number) {
			return nil, errRange
		}
		return encodeExact(n, number)
	case n.Type == parquet.Boolean:
		is, err := strconv.ParseBool(text)
		if is {
			return []byte{1}, err
		}
		return []byte{0}, err
	case n.Type == parquet.Float, n.Type == parquet.Double:
		number, err := strconv.ParseFloat(text, floatBits(n))
		return encodeFloat(n, number), err
	}
	return append([]byte{}, text...), nil
}

// hasRoomFor applies the limits of a type that is narrower than what it is stored in.
func (f Field) hasRoomFor(number *big.Rat) bool {
	n := f.Node()
	if bits := n.Bits(); bits > 0 {
		half := int64(1) << (bits - 1)
		return number.Cmp(big.NewRat(-half, 1)) >= 0 && number.Cmp(big.NewRat(half, 1)) < 0
	}
	match := decimalType().FindStringSubmatch(f.Type)
	if match == nil {
		return true
	}
	precision, _ := strconv.Atoi(match[1])
	limit := new(big.Rat).SetFrac(powerOfTen(precision), powerOfTen(n.Scale))
	return new(big.Rat).Abs(number).Cmp(limit) < 0
}

// parseTime takes a date too, since a column of dates can be widened.
func parseTime(n *parquet.Node, text string) ([]byte, error) {
	text = strings.Replace(text, " ", "T", 1)
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", time.DateOnly} {
		if t, err := time.Parse(layout, text); err == nil {
			return encodeTime(n, t)
		}
	}
	return nil, errors.New("it is not a time")
}

func floatBits(n *parquet.Node) int {
	if n.Type == parquet.Float {
		return 32
	}
	return 64
}

// Spell is the inverse of Parse, and spells a value as Hive does.
func (f Field) Spell(value []byte) string {
	n := f.Node()
	switch {
	case n.Annotation == parquet.AsTimestamp:
		return celltext.Time(n, value).UTC().Format("2006-01-02 15:04:05.999999999")
	case n.Type == parquet.Float, n.Type == parquet.Double:
		return spellFloat(celltext.Float(n, value), floatBits(n))
	}
	return string(celltext.Labels(nil).AppendText(nil, n, value))
}

// spellFloat follows Java.
func spellFloat(number float64, bits int) string {
	withPoint := func(digits string) string {
		if strings.Contains(digits, ".") {
			return digits
		}
		return digits + ".0"
	}
	switch size := math.Abs(number); {
	case math.IsNaN(number):
		return "NaN"
	case math.IsInf(number, 1):
		return "Infinity"
	case math.IsInf(number, -1):
		return "-Infinity"
	case size == 0, size >= 1e-3 && size < 1e7:
		return withPoint(strconv.FormatFloat(number, 'f', -1, bits))
	}
	digits, exponent, _ := strings.Cut(strconv.FormatFloat(number, 'e', -1, bits), "e")
	power, _ := strconv.Atoi(exponent)
	return withPoint(digits) + "E" + strconv.Itoa(power)
}

// Respell gives each value one spelling, whoever wrote it and whatever type its
// column had then. Text that is no value stays, and fails when its file is read.
func (f Field) Respell(text string) string {
	value, err := f.Parse(text)
	if err != nil {
		return text
	}
	return f.Spell(value)
}
