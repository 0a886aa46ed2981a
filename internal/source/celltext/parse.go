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

	"github.com/parquetfs/parquetfs/internal/parquet"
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

// Parse is the inverse of Text, for a top-level field. Its errors name the field and say
// what it takes. They never repeat the text, which may be secret.
func (r Rules) Parse(field *parquet.Node, text []byte) (Cell, error) {
	if field.Type == parquet.Group || field.MaxRep() > 0 {
		return r.ParseJSON(field, text)
	}
	value, err := r.Labels.parseScalar(field, string(text))
	if err != nil {
		return nil, fmt.Errorf("%s %w", field.Name, err)
	}
	cell := Cell{field: {{Def: field.MaxDef(), Value: value}}}
	return cell, r.Check(cell)
}

// NullAttribute is the value of a column's attribute that stands for a null, also where an
// empty one does not. It is not UTF-8, and so no text.
const NullAttribute = "\xffnull"

// ParseAttribute is Parse, but takes no text for a null in a column of neither text nor bytes.
func (r Rules) ParseAttribute(field *parquet.Node, text []byte) (Cell, error) {
	if string(text) == NullAttribute || len(text) == 0 && field.Type != parquet.ByteArray {
		return r.Null(field)
	}
	return r.Parse(field, text)
}

// ParseJSON is the inverse of AppendJSON, for a top-level field.
func (r Rules) ParseJSON(field *parquet.Node, text json.RawMessage) (Cell, error) {
	if !utf8.Valid(text) {
		return nil, fmt.Errorf("%s takes UTF-8 text", field.Name)
	}
	if !json.Valid(text) {
		return nil, fmt.Errorf("%s takes JSON", field.Name)
	}
	s := &shredder{labels: r.Labels, cell: Cell{}}
	if err := s.field(field, bytes.TrimSpace(text), 0); err != nil {
		return nil, err
	}
	return s.cell, r.Check(s.cell)
}

// Null is the cell of a top-level field that has no value, if its readers allow that.
func (r Rules) Null(field *parquet.Node) (Cell, error) { return r.ParseJSON(field, null) }

var null = json.RawMessage("null")

// shredder takes JSON apart into leaves, as a Reader puts it together.
type shredder struct {
	labels  Labels
	cell    Cell
	indexes []int // in each list that has been entered
}

func (s *shredder) errorf(n *parquet.Node, format string, args ...any) error {
	return fmt.Errorf("%s %w", place(n, s.indexes), fmt.Errorf(format, args...))
}

func (s *shredder) absent(n *parquet.Node, rep int) {
	for _, leaf := range n.Columns() {
		s.cell[leaf] = append(s.cell[leaf], parquet.Entry{Def: n.MaxDef() - 1, Rep: rep})
	}
}

func (s *shredder) field(n *parquet.Node, text json.RawMessage, rep int) error {
	isNull := text == nil || bytes.Equal(text, null)
	switch {
	case isNull && n.Repetition == parquet.Required:
		return s.errorf(n, "cannot be null")
	case isNull:
		s.absent(n, rep)
		return nil
	case n.Repetition != parquet.Repeated:
		return s.value(n, text, rep)
	case IsPair(n):
		return s.errorf(n, "is a map, which cannot be edited")
	}
	var items []json.RawMessage
	if json.Unmarshal(text, &items) != nil {
		return s.errorf(n, "takes a JSON array")
	}
	if len(items) == 0 {
		s.absent(n, rep)
	}
	for i, item := range items {
		s.indexes = append(s.indexes, i)
		if err := s.value(n, item, rep); err != nil {
			return err
		}
		s.indexes, rep = s.indexes[:len(s.indexes)-1], n.MaxRep()
	}
	return nil
}

func (s *shredder) value(n *parquet.Node, text json.RawMessage, rep int) error {
	switch {
	case n.Type != parquet.Group:
		value, err := s.labels.parseJSONScalar(n, text)
		if err != nil {
			return s.errorf(n, "%w", err)
		}
		s.cell[n] = append(s.cell[n], parquet.Entry{Def: n.MaxDef(), Rep: rep, Value: value})
		return nil
	case len(n.Children) == 1 && IsWrapped(n.Children[0]):
		return s.field(n.Children[0], text, rep)
	}
	var fields map[string]json.RawMessage
	if json.Unmarshal(text, &fields) != nil {
		return s.errorf(n, "takes a JSON object with the fields %s", fieldNames(n))
	}
	for key := range fields {
		if n.Child(key) == nil {
			return s.errorf(n, "has only the fields %s", fieldNames(n))
		}
	}
	for _, child := range n.Children {
		if err := s.field(child, fields[child.Name], rep); err != nil {
			return err
		}
	}
	return nil
}

func fieldNames(group *parquet.Node) string {
	var names []string
	for _, child := range group.Children {
		names = append(names, child.Name)
	}
	return strings.Join(names, ", ")
}

// The errors of the functions below continue a sentence that starts with the field.

func (l Labels) parseJSONScalar(n *parquet.Node, text json.RawMessage) ([]byte, error) {
	var inner string
	isString := text[0] == '"' && json.Unmarshal(text, &inner) == nil
	if IsInteger(n) { // pandas writes whole numbers as 2.0, in a column that has a gap
		text = bytes.TrimSuffix(text, []byte(".0"))
	}
	switch {
	case !isString && (IsText(n) || isOpaque(n)):
		return nil, errors.New("takes a JSON string")
	case !isString && l[n] != nil: // a number, even if a class is named like one
		return l.parseClassNumber(n, string(text))
	case !isString:
		inner = string(text)
	case isOpaque(n):
		decoded, err := base64.StdEncoding.DecodeString(inner)
		if err != nil {
			return nil, errors.New("takes Base64")
		}
		inner = string(decoded)
	}
	return l.parseScalar(n, inner)
}

func isOpaque(n *parquet.Node) bool {
	return (n.Type == parquet.ByteArray || n.Type == parquet.FixedLenByteArray) && n.Annotation == parquet.Unannotated
}

// unlabelled is the class number of a row that has no class.
const unlabelled = -1

func (l Labels) parseClassNumber(n *parquet.Node, text string) ([]byte, error) {
	class, err := strconv.Atoi(text)
	if err != nil || class < unlabelled || class >= len(l[n]) {
		return nil, fmt.Errorf("takes the name or the number of one of its %d classes", len(l[n]))
	}
	return IntValue(n, int64(class)), nil
}

func (l Labels) parseScalar(n *parquet.Node, text string) ([]byte, error) {
	if l[n] != nil {
		for _, name := range []string{text, strings.TrimSpace(text)} {
			if class := slices.Index(l[n], name); class >= 0 {
				return IntValue(n, int64(class)), nil
			}
		}
		return l.parseClassNumber(n, strings.TrimSpace(text))
	}
	value, takes, err := parsePlain(n, text)
	switch {
	case takes == "":
		return nil, errors.New("is of a type that cannot be edited")
	case err != nil:
		return nil, errors.New("takes " + takes)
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
		truth, err := strconv.ParseBool(strings.ToLower(word))
		value = []byte{0}
		if truth {
			value[0] = 1
		}
		return value, "true or false", err
	case n.Type == parquet.Double:
		number, err := parseFloat(word, 64)
		return binary.LittleEndian.AppendUint64(nil, math.Float64bits(number)), "a number", err
	case n.Type == parquet.Float:
		number, err := parseFloat(word, 32)
		return binary.LittleEndian.AppendUint32(nil, math.Float32bits(float32(number))), "a number", err
	case n.Annotation == parquet.AsUUID:
		value, err = hex.DecodeString(strings.ReplaceAll(word, "-", ""))
		return value, "a UUID", errors.Join(err, unless(len(value) == 16))
	case isTimestamp(n):
		t, err := ParseTime(word)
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

// parseFloat refuses the spellings that only Go has, such as 1_0 and 0x1p4.
func parseFloat(word string, bits int) (float64, error) {
	if strings.ContainsAny(word, "_xX") {
		return 0, strconv.ErrSyntax
	}
	return strconv.ParseFloat(word, bits)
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
