package thrift

import (
	"math/bits"
	"reflect"
	"unsafe"

	"github.com/parquetfs/parquetfs/internal/corrupt"
)

// A footer can have a million fields, so values are filled in through pointers, which
// is several times quicker than through reflect.Value. A pointer always goes with the
// layout of what it points to, and no offset comes from the input.

func (d *decoder) structure(l *layout, to unsafe.Pointer, depth int) {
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
			d.spend(2 * unsafe.Sizeof(rawField{}))
			unknown = append(unknown, rawField{id, wire, d.data[start:d.pos]})
			continue
		}
		seen, likely = seen|1<<at, at+1
		member, target := l.fields[at].layout, unsafe.Add(to, l.fields[at].offset)
		if member.kind == reflect.Pointer {
			member = member.element
			d.spend(member.size)
			*(*unsafe.Pointer)(target) = d.allocate(member, 1)
			target = *(*unsafe.Pointer)(target)
		}
		if wire.isBool() {
			*(*bool)(target) = wire == wireTrue
		} else {
			d.value(member, target, depth+1)
		}
	}
	if len(unknown) > 0 && d.err == nil {
		kept := (*Unknown)(unsafe.Add(to, l.unknown.Offset))
		*kept = append(*kept, unknown...)
	}
	if absent := l.required &^ seen; absent != 0 && d.err == nil {
		d.fail(corrupt.Errorf("a %s lacks its %s", l.of.Name(), l.fields[bits.TrailingZeros64(absent)].name))
	}
}

func (d *decoder) value(l *layout, to unsafe.Pointer, depth int) {
	switch l.kind {
	case reflect.Bool:
		*(*bool)(to) = wireType(d.byte()) == wireTrue
	case reflect.Int8:
		*(*int8)(to) = int8(d.byte())
	case reflect.Int16:
		*(*int16)(to) = narrow[int16](d)
	case reflect.Int32:
		*(*int32)(to) = narrow[int32](d)
	case reflect.Int64:
		*(*int64)(to) = d.varint()
	case reflect.String:
		*(*string)(to) = string(d.take(d.uvarint()))
	case reflect.Struct:
		d.structure(l, to, depth)
	case reflect.Slice:
		if l.wire == wireBinary {
			*(*[]byte)(to) = d.take(d.uvarint())
		} else {
			d.list(l, to, depth)
		}
	default:
		panic("thrift: cannot decode a " + l.of.String())
	}
}

func narrow[T int16 | int32](d *decoder) T {
	n := d.varint()
	if int64(T(n)) != n {
		d.fail(corrupt.Errorf("the Thrift number %d does not fit its field", n))
	}
	return T(n)
}

// sliceHeader is a slice of any type.
type sliceHeader struct {
	first            unsafe.Pointer
	length, capacity int
}

func (d *decoder) list(l *layout, to unsafe.Pointer, depth int) {
	wire, count := d.listHeader()
	element, list := l.element, (*sliceHeader)(to)
	if count > 0 && !element.wire.accepts(wire) {
		d.fail(corrupt.Errorf("a Thrift list has elements of the wrong type"))
		return
	}
	// The count is only a claim, so the slice grows with what really decodes.
	room := int(min(count, slabLength))
	*list = sliceHeader{d.allocate(element, room), 0, room}
	for i := 0; i < int(count) && d.err == nil; i++ {
		d.spend(element.size)
		if i == list.capacity {
			reflect.NewAt(l.of, to).Elem().Grow(min(i, int(count)-i))
		}
		list.length++
		d.value(element, unsafe.Add(list.first, uintptr(i)*element.size), depth+1)
	}
}

// slab is an array of one type, which is handed out in parts.
type slab struct {
	first unsafe.Pointer
	left  int
}

const (
	slabLength = 64
	// slabsFrom is the decoded size from which slabs waste little.
	slabsFrom = 16 << 10
)

// allocate returns an array of count zero values, where count is at most slabLength.
func (d *decoder) allocate(l *layout, count int) unsafe.Pointer {
	if count <= 1 && d.decoded < slabsFrom || count == 0 {
		return reflect.New(l.of).UnsafePointer()
	}
	if d.decoded < slabsFrom {
		return newArray(l, count)
	}
	if l.number >= len(d.slabs) {
		d.slabs = append(d.slabs, make([]slab, l.number+1-len(d.slabs))...)
	}
	s := &d.slabs[l.number]
	if s.left < count {
		*s = slab{newArray(l, slabLength), slabLength}
	}
	s.left -= count
	return unsafe.Add(s.first, uintptr(s.left)*l.size)
}

func newArray(l *layout, count int) unsafe.Pointer {
	return reflect.MakeSlice(reflect.SliceOf(l.of), count, count).UnsafePointer()
}
