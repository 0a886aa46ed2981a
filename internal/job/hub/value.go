package hub

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/parquetfs/parquetfs/internal/bulk"
	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/source/packed"
)

// kind is what a value is, in the words of an error message.
type kind string

const (
	null    kind = ""
	boolean kind = "true or false"
	integer kind = "a whole number"
	// longInteger does not fit 64 bits. It is stored as text, which keeps every digit.
	longInteger kind = "a whole number of more than 64 bits"
	float       kind = "a number"
	timestamp   kind = "a date"
	text        kind = "text"
	blob        kind = "bytes"
	class       kind = "a class"
	file        kind = "a file"
	list        kind = "a list"
	record      kind = "an object"
)

// value is a row that is being packed, or a part of one.
type value struct {
	kind  kind
	name  string  // in the record that holds it
	whole int64   // a boolean, an integer, a class, or a timestamp's milliseconds
	real  float64 // a float
	text  string  // also a timestamp or a whole number as it was spelled, and a file's name
	items []value // of a list or a record
	// absent is set for a null whose kind is known all the same.
	absent bool

	media packed.Feature // what a file is
	// open gives the bytes of a file or a blob.
	open   func() (*io.SectionReader, error)
	stored storedFile // where a file is
	// typed is a CSV cell as it was written, for a column whose type is given.
	typed *bulk.Value
}

func (v value) named(name string) value {
	v.name = name
	return v
}

// field returns a record's field, which is null if it has none.
func (v value) field(name string) value {
	if i := slices.IndexFunc(v.items, func(f value) bool { return f.name == name }); i >= 0 {
		return v.items[i]
	}
	return value{}
}

const maxColumns = 2000

// shape is the type that holds every value of a column that was seen so far.
type shape struct {
	kind    kind
	name    string
	media   packed.Feature
	classes []string
	items   []*shape // a record's fields, or the one shape of a list's items
}

// holds reports whether a column of one kind can hold values of another.
func holds(wide, narrow kind) bool {
	return wide == narrow || narrow == integer && (wide == float || wide == longInteger) || narrow == timestamp && wide == text
}

// isExactAsFloat reports whether a float64 keeps every digit of a whole number.
func isExactAsFloat(n int64) bool { return -1<<53 <= n && n <= 1<<53 }

// widen makes the shape hold one more value. room is how many fields may be added.
func (s *shape) widen(v value, room *int) error {
	switch {
	case v.kind == null:
		return nil
	case s.kind == null:
		s.kind, s.media = v.kind, v.media
	case holds(v.kind, s.kind):
		s.kind = v.kind
	case !holds(s.kind, v.kind):
		return fmt.Errorf("%q is %s here and %s earlier; give it one type", s.name, v.kind, s.kind)
	}
	if s.kind == list && s.items == nil {
		s.items = []*shape{{name: s.name}}
	}
	for n, item := range v.items {
		i := 0
		if s.kind == record {
			if slices.ContainsFunc(v.items[:n], func(other value) bool { return other.name == item.name }) {
				return fmt.Errorf("two columns would be called %q; rename one", item.name)
			}
			i = slices.IndexFunc(s.items, func(f *shape) bool { return f.name == item.name })
			if i < 0 {
				*room--
				if *room < 0 {
					return fmt.Errorf("%q is over the limit of %d columns; keep keys that differ from row to row in a list", item.name, maxColumns)
				}
				i, s.items = len(s.items), append(s.items, &shape{name: item.name})
			}
		}
		if err := s.items[i].widen(item, room); err != nil {
			return err
		}
	}
	return nil
}

// scalars has each kind's column, and its name in `datasets`. One that has had no
// value, or only empty objects, becomes text.
var scalars = map[kind]struct {
	node  parquet.Node
	dtype string
}{
	boolean:   {parquet.Node{Type: parquet.Boolean}, "bool"},
	integer:   {parquet.Node{Type: parquet.Int64}, "int64"},
	class:     {parquet.Node{Type: parquet.Int64}, "int64"},
	float:     {parquet.Node{Type: parquet.Double}, "float64"},
	timestamp: {parquet.Node{Type: parquet.Int64, Annotation: parquet.AsTimestamp, Unit: time.Millisecond}, "timestamp[s]"},
	blob:      {parquet.Node{Type: parquet.ByteArray}, "binary"},
	text:      {parquet.Node{Type: parquet.ByteArray, Annotation: parquet.AsString}, "string"},
}

func (s *shape) stored() kind {
	if s.kind == null || s.kind == longInteger || s.kind == record && s.items == nil {
		return text
	}
	return s.kind
}

func (s *shape) node(name string) *parquet.Node {
	n := scalars[s.stored()].node
	n.Name, n.Repetition = name, parquet.Optional
	switch s.stored() {
	case timestamp:
		return n.With(parquet.Details{NoZone: true})
	case file:
		n.Children = []*parquet.Node{(&shape{kind: blob}).node("bytes"), (&shape{kind: text}).node("path")}
	case list:
		n.Annotation = parquet.AsList
		n.Children = []*parquet.Node{{Name: "list", Repetition: parquet.Repeated, Children: []*parquet.Node{s.items[0].node("element")}}}
	case record:
		for _, field := range s.items {
			n.Children = append(n.Children, field.node(field.name))
		}
	}
	return &n
}

func asJSON[T string | []string](v T) string {
	encoded, _ := json.Marshal(v) // text cannot fail
	return string(encoded)
}

// feature is the shape in the JSON of `datasets`, whose keys are in the columns' order.
func (s *shape) feature() string {
	switch s.stored() {
	case file:
		return `{"_type":` + asJSON(string(s.media)) + `}`
	case class:
		return `{"names":` + asJSON(s.classes) + `,"_type":"ClassLabel"}`
	case list:
		return `{"feature":` + s.items[0].feature() + `,"_type":"List"}`
	case record:
		var fields []string
		for _, field := range s.items {
			fields = append(fields, asJSON(field.name)+":"+field.feature())
		}
		return "{" + strings.Join(fields, ",") + "}"
	}
	return `{"dtype":` + asJSON(scalars[s.stored()].dtype) + `,"_type":"Value"}`
}

// shred adds a value to the columns at or below n, which its shape has made.
func (r row) shred(n *parquet.Node, v value, rep int) error {
	switch {
	case v.kind == null, v.absent, v.kind == record && n.Type != parquet.Group:
		r.addNull(n, n.MaxDef()-1, rep)
	case v.kind == file:
		if err := r.shred(n.Children[0], value{kind: blob, open: v.open}, rep); err != nil {
			return err
		}
		return r.shred(n.Children[1], value{kind: text, text: v.text}, rep)
	case v.kind == record:
		for _, child := range n.Children {
			if err := r.shred(child, v.field(child.Name), rep); err != nil {
				return err
			}
		}
	case v.kind == list:
		if len(v.items) == 0 {
			r.addNull(n, n.MaxDef(), rep)
		}
		for _, item := range v.items {
			if err := r.shred(n.Children[0].Children[0], item, rep); err != nil {
				return err
			}
			rep = n.Children[0].MaxRep()
		}
	default:
		c, err := v.cell(n.Type)
		c.Def, c.Rep = n.MaxDef(), rep
		r[n.Index()] = append(r[n.Index()], c)
		return err
	}
	return nil
}

func (r row) addNull(n *parquet.Node, def, rep int) {
	for _, column := range n.Columns() {
		r[column.Index()] = append(r[column.Index()], cell{Entry: parquet.Entry{Def: def, Rep: rep}})
	}
}

func (v value) cell(t parquet.Type) (c cell, err error) {
	switch {
	case v.kind == blob:
		var content *io.SectionReader
		content, err = v.open()
		if err == nil {
			err = c.load(content)
		}
	case t == parquet.Boolean:
		c.Value = []byte{byte(v.whole)}
	case t == parquet.Int64:
		c.Value = binary.LittleEndian.AppendUint64(nil, uint64(v.whole))
	case t == parquet.Double && v.kind == integer && !isExactAsFloat(v.whole):
		err = fmt.Errorf("%d would lose digits in a column that also has fractions; put that column's values in quotes", v.whole)
	case t == parquet.Double:
		if v.kind == integer {
			v.real = float64(v.whole)
		}
		c.Value = binary.LittleEndian.AppendUint64(nil, math.Float64bits(v.real))
	default:
		c.Value = []byte(v.text)
	}
	return c, err
}
