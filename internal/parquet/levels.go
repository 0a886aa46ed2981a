package parquet

import (
	"encoding/binary"
	"math/bits"

	"github.com/parquetfs/parquetfs/internal/codec/encoding"
	"github.com/parquetfs/parquetfs/internal/codec/format"
	"github.com/parquetfs/parquetfs/internal/corrupt"
)

// levels is the shape of a page's entries, without their values.
type levels struct {
	body     *pageBody
	count    int
	def, rep []uint8 // nil if the column has no such level
	present  int     // the entries that are not null
	// valueAt maps an entry to its value. It is nil if all or none are null.
	valueAt []int32
	// rowStarts lists the entries that start a row, in a repeated column.
	rowStarts []int32
	// valuesStart is where the values begin in the body's plain bytes.
	valuesStart int64
}

func (l *levels) footprint() int64 {
	return l.body.plain.footprint() + int64(len(l.body.levels)+cap(l.def)+cap(l.rep)+4*(len(l.valueAt)+cap(l.rowStarts)))
}

// entry returns the levels of entry i and the number of its value.
func (l *levels) entry(i int) (e Entry, value int) {
	if l.def != nil {
		e.Def = int(l.def[i])
	}
	if l.rep != nil {
		e.Rep = int(l.rep[i])
	}
	if l.valueAt != nil {
		return e, int(l.valueAt[i])
	}
	return e, i
}

// span returns the entries of the nth row that starts in the page. Row -1 is
// the rest of a row from the page before.
func (l *levels) span(n int) (first, end int) {
	if l.rep == nil {
		return n, n + 1
	}
	end = l.count
	if n >= 0 {
		first = int(l.rowStarts[n])
	}
	if n+1 < len(l.rowStarts) {
		end = int(l.rowStarts[n+1])
	}
	return first, end
}

func decodeLevels(column *Node, body *pageBody) (*levels, error) {
	h := body.header
	l := &levels{body: body, count: h.Entries, present: h.Entries}
	if h.Type == DictionaryPage || l.count == 0 {
		return l, nil
	}
	var err error
	l.rep, err = l.decode(column.maxRep, h.repEncoding, body.levels[:h.repSize])
	if err != nil {
		return nil, err
	}
	l.def, err = l.decode(column.maxDef, h.defEncoding, body.levels[h.repSize:])
	if err != nil {
		return nil, err
	}
	for i, rep := range l.rep {
		if rep == 0 {
			l.rowStarts = append(l.rowStarts, int32(i))
		}
	}
	defined := uint8(column.maxDef)
	for _, def := range l.def {
		if def != defined {
			l.present--
		}
	}
	if l.present > 0 && l.present < l.count {
		l.valueAt = make([]int32, l.count)
		var next int32
		for i, def := range l.def {
			l.valueAt[i] = next
			if def == defined {
				next++
			}
		}
	}
	return l, nil
}

// decode reads one kind of level, from v2 or else from the plain bytes.
func (l *levels) decode(maxLevel int, how format.Encoding, v2 []byte) ([]uint8, error) {
	if maxLevel == 0 {
		return nil, nil
	}
	width := bits.Len(uint(maxLevel))
	take := func(size int64) ([]byte, error) {
		taken, err := l.body.plain.slice(l.valuesStart, size)
		l.valuesStart += size
		return taken, err
	}
	switch {
	case l.body.header.Type == DataPageV2:
		return encoding.Hybrid[uint8](v2, width, l.count, uint64(maxLevel)+1)
	case how == format.RLE:
		length, err := take(4)
		if err != nil {
			return nil, err
		}
		size := int64(binary.LittleEndian.Uint32(length))
		if size > encodedBound(l.count) {
			return nil, corrupt.Errorf("%d levels cannot take %d bytes", l.count, size)
		}
		encoded, err := take(size)
		if err != nil {
			return nil, err
		}
		return encoding.Hybrid[uint8](encoded, width, l.count, uint64(maxLevel)+1)
	case how == format.BitPacked:
		encoded, err := take(int64(l.count*width+7) / 8)
		if err != nil {
			return nil, err
		}
		return encoding.LegacyLevels(encoded, width, l.count, maxLevel)
	}
	return nil, corrupt.Errorf("its levels have the unknown encoding %d", how)
}

// encodedBound is more than any encoding needs for count levels, indexes or
// lengths, so that a large page need not be read to decode them.
func encodedBound(count int) int64 { return 10*int64(count) + 64<<10 }
