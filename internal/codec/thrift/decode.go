package thrift

import (
	"encoding/binary"
	"reflect"

	"github.com/parquetfs/parquetfs/internal/corrupt"
)

const (
	maxDepth = 64
	// maxDecoded bounds the memory of one result, because a byte of input can
	// stand for a whole struct.
	maxDecoded = 512 << 20
)

// ErrShort means that the input ended inside a value. It is corruption unless
// the caller has more input to try.
var ErrShort = corrupt.Errorf("the Thrift data ends in the middle of a value")

// ErrTooLarge is for input that would take too much memory, and need not be damaged.
var ErrTooLarge = corrupt.Errorf("the Thrift data decodes to more than the limit of %d MiB", maxDecoded>>20)

// Unmarshal decodes one struct from the start of data and says how many bytes
// it took. The result's byte slices point into data.
func Unmarshal[T any](data []byte, into *T) (int, error) {
	d := decoder{data: data}
	d.structure(layoutOf(reflect.TypeFor[T]()), reflect.ValueOf(into).Elem(), 0)
	return d.pos, d.err
}

// decoder keeps its first error, and then reads only zeros.
type decoder struct {
	data    []byte
	pos     int
	decoded int
	err     error
}

func (d *decoder) fail(err error) {
	if d.err == nil {
		d.err = err
	}
	d.pos = len(d.data)
}

func (d *decoder) spend(size uintptr) {
	d.decoded += int(size)
	if d.decoded > maxDecoded {
		d.fail(ErrTooLarge)
	}
}

func (d *decoder) take(n uint64) []byte {
	if n > uint64(len(d.data)-d.pos) {
		d.fail(ErrShort)
		return nil
	}
	start := d.pos
	d.pos += int(n)
	return d.data[start:d.pos:d.pos]
}

func (d *decoder) byte() byte {
	if d.pos >= len(d.data) {
		d.fail(ErrShort)
		return 0
	}
	d.pos++
	return d.data[d.pos-1]
}

func (d *decoder) uvarint() uint64 {
	if d.pos < len(d.data) && d.data[d.pos] < 0x80 {
		d.pos++
		return uint64(d.data[d.pos-1])
	}
	v, n := binary.Uvarint(d.data[d.pos:])
	switch {
	case n == 0:
		d.fail(ErrShort)
	case n < 0:
		d.fail(corrupt.Errorf("a Thrift number is too long"))
	default:
		d.pos += n
	}
	return v
}

func (d *decoder) varint() int64 {
	v := d.uvarint()
	return int64(v>>1) ^ -int64(v&1)
}

// nextField reads a field header, and reports false at the end of a struct.
func (d *decoder) nextField(id *int16) (wireType, bool) {
	header := d.byte()
	wire := wireType(header & 0x0f)
	if wire == wireStop {
		return wire, false
	}
	if delta := int16(header >> 4); delta != 0 {
		*id += delta
	} else {
		*id = int16(d.varint())
	}
	return wire, d.err == nil
}

func (d *decoder) listHeader() (wireType, uint64) {
	header := d.byte()
	count := uint64(header >> 4)
	if count == 15 {
		count = d.uvarint()
	}
	if count > uint64(len(d.data)-d.pos) {
		d.fail(ErrShort)
		count = 0
	}
	return wireType(header & 0x0f), count
}

// skip passes over a value as it is encoded in a list, where a boolean takes a
// byte.
func (d *decoder) skip(wire wireType, depth int) {
	if depth > maxDepth {
		d.fail(corrupt.Errorf("the Thrift data is nested deeper than the limit of %d", maxDepth))
		return
	}
	switch wire {
	case wireTrue, wireFalse, wireByte:
		d.take(1)
	case wireI16, wireI32, wireI64:
		d.uvarint()
	case wireDouble:
		d.take(8)
	case wireUUID:
		d.take(16)
	case wireBinary:
		d.take(d.uvarint())
	case wireList, wireSet:
		element, count := d.listHeader()
		for ; count > 0 && d.err == nil; count-- {
			d.skip(element, depth+1)
		}
	case wireMap:
		if count := d.uvarint(); count > 0 {
			for types := d.byte(); count > 0 && d.err == nil; count-- {
				d.skip(wireType(types>>4), depth+1)
				d.skip(wireType(types&0x0f), depth+1)
			}
		}
	case wireStruct:
		var id int16
		for member, more := d.nextField(&id); more; member, more = d.nextField(&id) {
			if !member.isBool() {
				d.skip(member, depth+1)
			}
		}
	default:
		d.fail(corrupt.Errorf("%d is not a Thrift type", wire))
	}
}
