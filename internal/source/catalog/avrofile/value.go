package avrofile

import (
	"errors"
	"fmt"
	"io"

	"github.com/hamba/avro/v2"
)

// Value is an Avro value. The zero Value is a null.
type Value struct {
	Type  avro.Type // "" for a null
	Int   int64     // of a boolean, an int, a long or an enum
	Float float64
	Text  string // of a string, bytes or a fixed
	// Items holds a record's fields, or an array's items if they are numbers. The
	// other arrays and the maps of a manifest are statistics, which are passed over.
	Items []Value

	record *avro.RecordSchema
}

// IsNull is true too for a field that a record lacks.
func (v Value) IsNull() bool { return v.Type == "" }

// Field returns a field of a record.
func (v Value) Field(name string) Value {
	if v.record != nil {
		for i, field := range v.record.Fields() {
			if field.Name() == name {
				return v.Items[i]
			}
		}
	}
	return Value{}
}

const (
	maxDepth  = 32
	maxValues = 1 << 20 // in one record
	maxText   = 16 << 20
)

var config = avro.Config{MaxByteSliceSize: maxText}.Freeze()

type decoder struct {
	*avro.Reader
	// A null takes no bytes, so the values of a block and of a record are counted.
	blockLeft, recordLeft int64
}

func decodeBlock(schema avro.Schema, block []byte, records int64, use func(Value) error) error {
	d := decoder{Reader: avro.NewReader(nil, 0, avro.WithReaderConfig(config)).Reset(block), blockLeft: 16 * int64(len(block))}
	for range records {
		d.recordLeft = maxValues
		record := d.value(schema, 0)
		if d.Error != nil {
			return fmt.Errorf("a record does not decode: %w", d.Error)
		}
		if err := use(record); err != nil {
			return err
		}
	}
	d.Peek()
	if !errors.Is(d.Error, io.EOF) {
		return errors.New("a block has more records than it says")
	}
	return nil
}

func (d *decoder) fail(cause string) {
	if d.Error == nil {
		d.Error = errors.New(cause)
	}
}

func (d *decoder) value(schema avro.Schema, depth int) Value {
	d.blockLeft--
	d.recordLeft--
	if d.blockLeft < 0 || d.recordLeft < 0 || depth > maxDepth {
		d.fail("it is over the limit on values or on nesting")
	}
	if d.Error != nil {
		return Value{}
	}
	v := Value{Type: schema.Type()}
	switch s := schema.(type) {
	case *avro.RefSchema:
		return d.value(s.Schema(), depth+1)
	case *avro.UnionSchema:
		if branch := d.ReadLong(); branch >= 0 && branch < int64(len(s.Types())) {
			return d.value(s.Types()[branch], depth+1)
		}
		d.fail("a union has no such branch")
	case *avro.RecordSchema:
		v.record, v.Items = s, make([]Value, len(s.Fields()))
		for i, field := range s.Fields() {
			v.Items[i] = d.value(field.Type(), depth+1)
		}
	case *avro.ArraySchema:
		d.repeat(func() {
			if item := d.value(s.Items(), depth+1); item.Type == avro.Int || item.Type == avro.Long {
				v.Items = append(v.Items, item)
			}
		})
	case *avro.MapSchema:
		d.repeat(func() {
			d.ReadString()
			d.value(s.Values(), depth+1)
		})
	case *avro.FixedSchema:
		if s.Size() < 0 || s.Size() > maxText {
			d.fail("a fixed is over the limit on length")
			break
		}
		data := make([]byte, s.Size())
		d.Read(data)
		v.Text = string(data)
	default:
		d.primitive(&v)
	}
	return v
}

func (d *decoder) primitive(v *Value) {
	switch v.Type {
	case avro.Null:
		v.Type = ""
	case avro.Boolean:
		if d.ReadBool() {
			v.Int = 1
		}
	case avro.Float:
		v.Float = float64(d.ReadFloat())
	case avro.Double:
		v.Float = d.ReadDouble()
	case avro.String, avro.Bytes:
		v.Text = d.ReadString()
	default:
		v.Int = d.ReadLong()
	}
}

func (d *decoder) repeat(item func()) {
	for d.Error == nil {
		count, _ := d.ReadBlockHeader()
		if count == 0 {
			return
		}
		for ; count > 0 && d.Error == nil; count-- {
			item()
		}
	}
}
