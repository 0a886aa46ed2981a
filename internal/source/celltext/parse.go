package celltext

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/parquetfs/parquetfs/parquet"
)

// Cell is a field of one row as it is stored: the entries of each of its leaves.
type Cell map[*parquet.Node][]parquet.Entry

// Equal reports whether two cells of one field hold the same.
func (c Cell) Equal(other Cell) bool {
	return maps.EqualFunc(c, other, func(a, b []parquet.Entry) bool {
		return slices.EqualFunc(a, b, func(a, b parquet.Entry) bool {
			return a.Def == b.Def && a.Rep == b.Rep && bytes.Equal(a.Value, b.Value)
		})
	})
}

// Parse is the inverse of Text, for a top-level field. Its errors say what the
// field takes, and never repeat the text, which may be secret.
func (l Labels) Parse(field *parquet.Node, text []byte) (Cell, error) {
	if field.Type == parquet.Group || field.MaxRep() > 0 {
		return l.ParseJSON(field, text)
	}
	value, err := l.parseScalar(field, string(text))
	return Cell{field: {{Def: field.MaxDef(), Value: value}}}, err
}

// ParseJSON is the inverse of AppendJSON, for a top-level field.
func (l Labels) ParseJSON(field *parquet.Node, text json.RawMessage) (Cell, error) {
	if !json.Valid(text) || !utf8.Valid(text) {
		return nil, fmt.Errorf("the column %s takes JSON", field.Path())
	}
	s := shredder{l, Cell{}}
	return s.cell, s.field(field, bytes.TrimSpace(text), 0)
}

// Null is the cell of a top-level field that has no value.
func Null(field *parquet.Node) (Cell, error) { return Labels(nil).ParseJSON(field, null) }

var null = json.RawMessage("null")

// shredder takes JSON apart into leaves, as a Reader puts it together.
type shredder struct {
	labels Labels
	cell   Cell
}

func (s shredder) absent(n *parquet.Node, rep int) {
	for _, leaf := range n.Columns() {
		s.cell[leaf] = append(s.cell[leaf], parquet.Entry{Def: n.MaxDef() - 1, Rep: rep})
	}
}

func (s shredder) field(n *parquet.Node, text json.RawMessage, rep int) error {
	isNull := text == nil || bytes.Equal(text, null)
	switch {
	case isNull && n.Repetition == parquet.Required:
		return fmt.Errorf("the column %s cannot be null", n.Path())
	case isNull:
		s.absent(n, rep)
		return nil
	case n.Repetition != parquet.Repeated:
		return s.value(n, text, rep)
	case IsPair(n):
		return fmt.Errorf("the column %s is a map, which cannot be edited", n.Parent().Path())
	}
	var items []json.RawMessage
	if json.Unmarshal(text, &items) != nil {
		return fmt.Errorf("the column %s takes a JSON array", n.Path())
	}
	if len(items) == 0 {
		s.absent(n, rep)
	}
	for _, item := range items {
		if err := s.value(n, item, rep); err != nil {
			return err
		}
		rep = n.MaxRep()
	}
	return nil
}

func (s shredder) value(n *parquet.Node, text json.RawMessage, rep int) error {
	switch {
	case n.Type != parquet.Group:
		value, err := s.labels.parseJSONScalar(n, text)
		s.cell[n] = append(s.cell[n], parquet.Entry{Def: n.MaxDef(), Rep: rep, Value: value})
		return err
	case len(n.Children) == 1 && IsWrapped(n.Children[0]):
		return s.field(n.Children[0], text, rep)
	}
	var fields map[string]json.RawMessage
	if json.Unmarshal(text, &fields) != nil || slices.ContainsFunc(slices.Collect(maps.Keys(fields)), func(key string) bool { return n.Child(key) == nil }) {
		return fmt.Errorf("the column %s takes a JSON object with its own fields", n.Path())
	}
	for _, child := range n.Children {
		if err := s.field(child, fields[child.Name], rep); err != nil {
			return err
		}
	}
	return nil
}

func (l Labels) parseJSONScalar(n *parquet.Node, text json.RawMessage) ([]byte, error) {
	var inner string
	isString := text[0] == '"' && json.Unmarshal(text, &inner) == nil
	switch {
	case !isString && (IsText(n) || isOpaque(n)):
		return nil, fmt.Errorf("the column %s takes a JSON string", n.Path())
	case !isString && l[n] != nil: // a number, even if a class is named like one
		return l.parseClassNumber(n, string(text))
	case !isString:
		inner = string(text)
	case isOpaque(n):
		decoded, err := base64.StdEncoding.DecodeString(inner)
		if err != nil {
			return nil, fmt.Errorf("the column %s takes Base64", n.Path())
		}
		inner = string(decoded)
	}
	return l.parseScalar(n, inner)
}

func isOpaque(n *parquet.Node) bool {
	return (n.Type == parquet.ByteArray || n.Type == parquet.FixedLenByteArray) && n.Annotation == parquet.Unannotated
}

func (l Labels) parseClassNumber(n *parquet.Node, text string) ([]byte, error) {
	class, err := strconv.Atoi(text)
	if err != nil || class < -1 || class >= len(l[n]) { // -1 is "unlabelled"
		return nil, fmt.Errorf("the column %s takes the name or the number of one of its %d classes", n.Path(), len(l[n]))
	}
	return IntValue(n, int64(class)), nil
}

func (l Labels) parseScalar(n *parquet.Node, text string) ([]byte, error) {
	if l[n] != nil {
		if class := slices.Index(l[n], text); class >= 0 {
			return IntValue(n, int64(class)), nil
		}
		return l.parseClassNumber(n, strings.TrimSpace(text))
	}
	value, takes, err := parsePlain(n, text)
	switch {
	case takes == "":
		return nil, fmt.Errorf("the column %s is of a type that cannot be edited", n.Path())
	case err != nil:
		return nil, fmt.Errorf("the column %s takes %s", n.Path(), takes)
	}
	return value, nil
}

func unless(fits bool) error {
	if fits {
		return nil
	}
	return strconv.ErrSyntax
}

// parsePlain also says what the column takes, or "" if it knows no way.
func parsePlain(n *parquet.Node, text string) (value []byte, takes string, err error) {
	word := strings.TrimSpace(text)
	switch {
	case n.Annotation == parquet.AsJSON:
		return []byte(text), "JSON", unless(utf8.ValidString(text) && json.Valid([]byte(text)))
	case IsText(n):
		return []byte(text), "UTF-8 text", unless(utf8.ValidString(text))
	case isOpaque(n):
		return []byte(text), fmt.Sprint(n.Width, " bytes"), unless(n.Type == parquet.ByteArray || len(text) == n.Width)
	case n.Type == parquet.Boolean:
		truth, err := strconv.ParseBool(word)
		if value = []byte{0}; truth {
			value[0] = 1
		}
		return value, "true or false", err
	case n.Type == parquet.Double:
		number, err := strconv.ParseFloat(word, 64)
		return binary.LittleEndian.AppendUint64(nil, math.Float64bits(number)), "a number", err
	case n.Type == parquet.Float:
		number, err := strconv.ParseFloat(word, 32)
		return binary.LittleEndian.AppendUint32(nil, math.Float32bits(float32(number))), "a number", err
	case n.Annotation == parquet.AsUUID:
		value, err = hex.DecodeString(strings.ReplaceAll(word, "-", ""))
		return value, "a UUID", errors.Join(err, unless(len(value) == 16))
	case isTimestamp(n):
		t, err := time.Parse(time.RFC3339Nano, word)
		value = TimeValue(n, t, nil)
		return value, "a time such as 2024-01-31T12:00:00Z, no finer than its unit", errors.Join(err, unless(Time(n, value).Equal(t)))
	case n.Annotation == parquet.AsDate:
		t, err := time.Parse(time.DateOnly, word)
		return IntValue(n, t.Unix()/secondsPerDay), "a date such as 2024-01-31", err
	case IsInteger(n) && n.Annotation == parquet.AsUnsigned:
		number, err := strconv.ParseUint(word, 10, bitsOf(n))
		return IntValue(n, int64(number)), fmt.Sprintf("a whole number of %d bits, without a sign", bitsOf(n)), err
	case IsInteger(n):
		number, err := strconv.ParseInt(word, 10, bitsOf(n))
		return IntValue(n, number), fmt.Sprintf("a whole number of %d bits", bitsOf(n)), err
	}
	return nil, "", nil
}

func bitsOf(n *parquet.Node) int {
	switch {
	case n.Bits() > 0:
		return n.Bits()
	case n.Type == parquet.Int32:
		return 32
	}
	return 64
}
