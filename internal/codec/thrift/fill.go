package thrift

import (
	"math/bits"
	"reflect"

	"github.com/parquetfs/parquetfs/internal/corrupt"
)

var rawFieldSize = reflect.TypeFor[rawField]().Size()

// structure decodes a struct's fields into to, which has the layout l.
func (d *decoder) structure(l *layout, to reflect.Value, depth int) {
	var seen uint64
	var room [8]rawField
	unknown, likely := room[:0], 0
	for id := int16(0); ; {
		wire, more := d.nextField(&id)
		if !more {
			break
		}
		at := l.find(id, wire, likely)
		if at < 0 {
			start := d.pos
			if !wire.isBool() {
				d.skip(wire, depth+1)
			}
			d.spend(2 * rawFieldSize)
			unknown = append(unknown, rawField{id, wire, d.data[start:d.pos]})
			continue
		}
		seen, likely = seen|1<<at, at+1
		member, target := l.fields[at].layout, to.Field(l.fields[at].index)
		if member.kind == reflect.Pointer {
			member = member.element
			d.spend(member.size)
			target.Set(reflect.New(member.of))
			target = target.Elem()
		}
		if wire.isBool() {
			target.SetBool(wire == wireTrue)
		} else {
			d.value(member, target, depth+1)
		}
	}
	if len(unknown) > 0 && d.err == nil {
		kept := l.unknownOf(to)
		*kept = append(*kept, unknown...)
	}
	if absent := l.required &^ seen; absent != 0 && d.err == nil {
		d.fail(corrupt.Errorf("a %s lacks its %s", l.of.Name(), l.fields[bits.TrailingZeros64(absent)].name))
	}
}

func (d *decoder) value(l *layout, to reflect.Value, depth int) {
	switch l.wire {
	case wireTrue:
		to.SetBool(wireType(d.byte()) == wireTrue)
	case wireByte:
		to.SetInt(int64(int8(d.byte())))
	case wireStruct:
		d.structure(l, to, depth)
	case wireList:
		d.list(l, to, depth)
	case wireBinary:
		if l.kind == reflect.String {
			to.SetString(string(d.take(d.uvarint())))
		} else {
			to.SetBytes(d.take(d.uvarint()))
		}
	default:
		n := d.varint()
		if to.OverflowInt(n) {
			d.fail(corrupt.Errorf("the Thrift number %d does not fit its field", n))
		}
		to.SetInt(n)
	}
}

func (d *decoder) list(l *layout, to reflect.Value, depth int) {
	wire, count := d.listHeader()
	if count > 0 && !l.element.wire.accepts(wire) {
		d.fail(corrupt.Errorf("a Thrift list has elements of the wrong type"))
		return
	}
	// The count is only a claim, so the slice grows with what really decodes. An empty list
	// is not nil, which would mean that it is absent.
	const firstRoom = 64
	to.SetZero()
	to.Grow(int(max(1, min(count, firstRoom))))
	for i := 0; i < int(count) && d.err == nil; i++ {
		d.spend(l.element.size)
		to.Grow(1)
		to.SetLen(i + 1)
		d.value(l.element, to.Index(i), depth+1)
	}
}
