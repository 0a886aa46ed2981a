package parquet

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/parquetfs/parquetfs/internal/codec/encoding"
	"github.com/parquetfs/parquetfs/internal/codec/format"
)

// openPage collects the entries of the page that is being written.
type openPage struct {
	def, rep []uint8
	indexes  []uint32
	// plain holds PLAIN values after levelRoom spare bytes, in which the levels
	// of a page of payloads fit, so that its values need not move.
	plain []byte
	room  int // what plain starts with, going by the pages before
	// frameEnds are offsets in plain at which the codec should start afresh.
	frameEnds []int

	entries, rows, nulls int
	// size counts an index as four bytes, so that it does not depend on what
	// came before the page.
	size     int64
	bounds   bounds
	anchored bool // the page ends with its current row
}

const levelRoom = 512

func (p *openPage) addLevels(column *Node, e Entry) {
	if column.maxDef > 0 {
		p.def = append(p.def, uint8(e.Def))
	}
	if column.maxRep > 0 {
		p.rep = append(p.rep, uint8(e.Rep))
	}
	p.entries++
	if e.Rep == 0 {
		p.rows++
	}
	if e.Def < column.maxDef {
		p.nulls++
	}
}

func (p *openPage) addIndex(index uint32) {
	p.indexes = append(p.indexes, index)
	p.size += 4
}

func (p *openPage) addPlain(value []byte, width int) {
	p.reserve()
	p.plain = appendPlain(growBuffer(p.plain, 4+len(value)), value, width)
	p.size = int64(len(p.plain) - levelRoom)
}

func (p *openPage) reserve() {
	if p.plain == nil {
		p.plain = takeBuffer(max(p.room, levelRoom))[:levelRoom]
	}
}

func appendPlain(out, value []byte, width int) []byte {
	if width == 0 {
		out = binary.LittleEndian.AppendUint32(out, uint32(len(value)))
	}
	return append(out, value...)
}

// unpackedPage is a page before compression and encryption.
type unpackedPage struct {
	header format.PageHeader // less its sizes and CRC
	levels []byte            // of a V2 page
	plain  []byte
	// frameEnds are offsets in plain at which the codec should start afresh.
	frameEnds []int
	buffer    []byte // to give back once plain is compressed
}

// encode lays the page out. A dictionary of indexWidth bits is used unless that
// is 0.
func (p *openPage) encode(column *Node, version, indexWidth int) unpackedPage {
	p.reserve()
	how := format.Plain
	switch {
	case indexWidth > 0:
		how = format.RLEDictionary
		p.plain = encoding.AppendHybrid(append(p.plain, byte(indexWidth)), p.indexes, indexWidth)
	case column.Type == Boolean:
		p.plain = encoding.AppendPacked(p.plain[:levelRoom:levelRoom], p.plain[levelRoom:], 1)
	}
	rep := encoding.AppendHybrid(nil, p.rep, bits.Len(uint(column.maxRep)))
	def := encoding.AppendHybrid(nil, p.def, bits.Len(uint(column.maxDef)))
	page := unpackedPage{plain: p.plain[levelRoom:], buffer: p.plain}
	if version == 2 {
		page.frameEnds = p.frameEndsAfter(0)
		page.levels = slices.Concat(rep, def)
		page.header = format.PageHeader{Type: format.DataPageV2, V2: &format.DataPageHeaderV2{
			NumValues: int32(p.entries), NumNulls: int32(p.nulls), NumRows: int32(p.rows), Encoding: how,
			DefinitionLength: int32(len(def)), RepetitionLength: int32(len(rep)),
		}}
		return page
	}
	page.header = format.PageHeader{Type: format.DataPage, V1: &format.DataPageHeader{
		NumValues: int32(p.entries), Encoding: how, DefinitionEncoding: format.RLE, RepetitionEncoding: format.RLE,
	}}
	var levels []byte
	for _, encoded := range [][]byte{rep, def} {
		if encoded != nil {
			levels = appendPlain(levels, encoded, 0)
		}
	}
	if len(levels) > levelRoom {
		page.plain = append(levels, page.plain...)
	} else {
		page.plain = p.plain[levelRoom-len(levels):]
		copy(page.plain, levels)
	}
	page.frameEnds = p.frameEndsAfter(len(levels))
	return page
}

// frameEndsAfter returns frameEnds for values that follow so many bytes of levels.
func (p *openPage) frameEndsAfter(levels int) (ends []int) {
	for _, end := range p.frameEnds {
		ends = append(ends, end-levelRoom+levels)
	}
	return ends
}

// reset keeps the memory that encode did not hand over.
func (p *openPage) reset() {
	*p = openPage{def: p.def[:0], rep: p.rep[:0], indexes: p.indexes[:0], room: min(cap(p.plain), defaultPageSize)}
}

// bounds is the least and the greatest of some byte arrays.
type bounds struct {
	min, max []byte
	set      bool
}

func (b *bounds) widen(low, high []byte) {
	if !b.set || bytes.Compare(low, b.min) < 0 {
		b.min = append([]byte{}, low...)
	}
	if !b.set {
		b.max = []byte{}
	}
	if bytes.Compare(high, b.max) > 0 {
		b.max = append(b.max[:0], high...)
	}
	b.set = true
}

// dictionary collects the distinct values of a chunk.
type dictionary struct {
	indexes map[string]uint32
	plain   []byte
	// closed is set once later pages are PLAIN.
	closed bool

	last      []byte
	lastIndex uint32
}

func (d *dictionary) indexOf(value []byte, width int) uint32 {
	if len(d.indexes) > 0 && bytes.Equal(value, d.last) {
		return d.lastIndex
	}
	index, known := d.indexes[string(value)]
	if !known {
		index = uint32(len(d.indexes))
		d.indexes[string(value)] = index
		d.plain = appendPlain(d.plain, value, width)
	}
	d.last, d.lastIndex = append(d.last[:0], value...), index
	return index
}

// indexWidth is 0 when pages do not use the dictionary.
func (d *dictionary) indexWidth() int {
	if d == nil || d.closed {
		return 0
	}
	return bits.Len(uint(max(len(d.indexes), 2) - 1))
}

func (d *dictionary) encode() unpackedPage {
	return unpackedPage{plain: d.plain, header: format.PageHeader{
		Type:       format.DictionaryPage,
		Dictionary: &format.DictionaryPageHeader{NumValues: int32(len(d.indexes)), Encoding: format.Plain},
	}}
}
