package arrow

import (
	"encoding/binary"
	"errors"
)

// In a FlatBuffer, a table starts with the distance back to its vtable, which lists where
// in the table each slot is, or 0 for one that is left out:
//
//	vtable:  its own size (2) | the table's size (2) | the offset of each slot (2 each)
//	table:   distance to the vtable (4) | scalars, and offsets ahead to everything else (4 each)
//	text:    length (4) | bytes | 0
//	list:    length (4) | the offset of each table (4 each)
//
// Numbers are little-endian, and aligned to their own width.

// table is a FlatBuffers table. Its values are by slot.
type table struct{ slots []value }

// value is one slot of a table. The zero value is one that is left out.
type value struct {
	kind   kind
	bytes  []byte // of a scalar or a text
	tables []*table
}

type kind int

const (
	absent kind = iota
	scalar
	text
	oneTable
	tableList
)

// slot says how to read a value, since a FlatBuffer does not.
type slot struct {
	kind  kind
	width int64 // of a scalar
	// layout is that of the tables inside. It may depend on the slots before this one.
	layout func(*table) []slot
}

func number(width int, n int64) value {
	return value{kind: scalar, bytes: binary.LittleEndian.AppendUint64(nil, uint64(n))[:width]}
}

func textValue(s string) value { return value{kind: text, bytes: []byte(s)} }

func (v value) number() int64 {
	var padded [8]byte
	copy(padded[:], v.bytes)
	return int64(binary.LittleEndian.Uint64(padded[:]))
}

var errInvalid = errors.New("it is not an Arrow schema that can be read")

// reader reads zeros, and sets err, outside its data.
type reader struct {
	data []byte
	// budget is in bytes. Tables may share children, so few bytes can stand for many.
	budget int64
	err    error
}

const maxDepth = 200

func (r *reader) bytes(at, size int64) []byte {
	r.budget -= size
	if r.err != nil || r.budget < 0 || at < 0 || at+size > int64(len(r.data)) {
		r.err = errInvalid
		return nil
	}
	return r.data[at : at+size]
}

func (r *reader) number(at, size int64) int64 { return value{bytes: r.bytes(at, size)}.number() }

func (r *reader) follow(at int64) int64 { return at + r.number(at, 4) }

func (r *reader) table(at int64, layout []slot, depth int) *table {
	if layout == nil || depth > maxDepth {
		r.err = errInvalid
	}
	t := &table{slots: make([]value, len(layout))}
	vtable := at - int64(int32(r.number(at, 4)))
	for i, s := range layout {
		position := 4 + 2*int64(i)
		if position >= r.number(vtable, 2) {
			break
		}
		if offset := r.number(vtable+position, 2); offset != 0 {
			t.slots[i] = r.value(at+offset, s, t, depth)
		}
	}
	return t
}

func (r *reader) value(at int64, s slot, parent *table, depth int) value {
	v := value{kind: s.kind}
	switch s.kind {
	case scalar:
		v.bytes = r.bytes(at, s.width)
	case text:
		at = r.follow(at)
		v.bytes = r.bytes(at+4, r.number(at, 4))
	case oneTable:
		v.tables = []*table{r.table(r.follow(at), s.layout(parent), depth+1)}
	case tableList:
		at = r.follow(at)
		count := r.number(at, 4)
		for i := int64(0); i < count && r.err == nil; i++ {
			v.tables = append(v.tables, r.table(r.follow(at+4+4*i), s.layout(parent), depth+1))
		}
	}
	return v
}

// writer writes parents before their children, since offsets must point ahead.
type writer struct{ data []byte }

func (w *writer) align(to int) {
	for len(w.data)%to != 0 {
		w.data = append(w.data, 0)
	}
}

// reserve adds room for an aligned number, and returns where it is.
func (w *writer) reserve(width int) int {
	w.align(width)
	w.data = append(w.data, make([]byte, width)...)
	return len(w.data) - width
}

func (w *writer) put(at, n int) { binary.LittleEndian.PutUint32(w.data[at:], uint32(n)) }

// table writes a table, and points the offset at from to it.
func (w *writer) table(from int, t *table) {
	w.align(2)
	vtable := len(w.data)
	w.data = append(w.data, make([]byte, 4+2*len(t.slots))...)
	describe := func(entry, n int) { binary.LittleEndian.PutUint16(w.data[vtable+2*entry:], uint16(n)) }
	start := w.reserve(4)
	w.put(from, start-from)
	w.put(start, start-vtable)
	places := make([]int, len(t.slots))
	for i, v := range t.slots {
		switch v.kind {
		case absent:
			continue
		case scalar:
			places[i] = w.reserve(len(v.bytes))
			copy(w.data[places[i]:], v.bytes)
		default:
			places[i] = w.reserve(4)
		}
		describe(2+i, places[i]-start)
	}
	describe(0, 4+2*len(t.slots))
	describe(1, len(w.data)-start)
	for i, v := range t.slots {
		w.target(places[i], v)
	}
}

// target writes what a value points to, if it does.
func (w *writer) target(from int, v value) {
	switch v.kind {
	case oneTable:
		w.table(from, v.tables[0])
	case text:
		w.length(from, len(v.bytes))
		w.data = append(append(w.data, v.bytes...), 0)
	case tableList:
		w.length(from, len(v.tables))
		first := len(w.data)
		w.data = append(w.data, make([]byte, 4*len(v.tables))...)
		for i, t := range v.tables {
			w.table(first+4*i, t)
		}
	}
}

func (w *writer) length(from, n int) {
	at := w.reserve(4)
	w.put(from, at-from)
	w.put(at, n)
}
