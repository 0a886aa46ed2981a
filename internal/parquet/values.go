package parquet

import (
	"encoding/binary"
	"io"
	"math"

	"github.com/parquetfs/parquetfs/internal/codec/encoding"
	"github.com/parquetfs/parquetfs/internal/codec/format"
	"github.com/parquetfs/parquetfs/internal/corrupt"
)

// values locates the values of one page. Byte arrays stay where they are, so a
// page behind a block costs four bytes of memory a value.
type values struct {
	header *PageHeader
	count  int
	plain  *plainBytes
	start  int64
	// A value has a fixed width, or ends at ends[i] and starts gap bytes after
	// the one before.
	width int64
	ends  []uint32
	gap   int64
	// Under DELTA_BYTE_ARRAY those are suffixes. Value i starts with shared[i]
	// bytes, the last of which are in the suffix of value prefixFrom[i].
	shared     []uint32
	prefixFrom []int32
	// Under a dictionary encoding there are only indexes.
	indexes []uint32

	decodedSize int // of plain, if it is not the page's own
}

func (v *values) footprint() int64 {
	return int64(v.decodedSize + 4*(cap(v.ends)+len(v.shared)+len(v.prefixFrom)+cap(v.indexes)))
}

// stored returns the place of value i, or of its suffix.
func (v *values) stored(i int) (offset, size int64) {
	if v.width > 0 {
		return v.start + int64(i)*v.width, v.width
	}
	offset = v.start
	if i > 0 {
		offset = int64(v.ends[i-1])
	}
	offset += v.gap
	return offset, int64(v.ends[i]) - offset
}

func (v *values) length(i int) int64 {
	_, size := v.stored(i)
	if v.shared != nil {
		size += int64(v.shared[i])
	}
	return size
}

// reader returns value i as a range of a reader.
func (v *values) reader(i int) (from io.ReaderAt, offset, size int64) {
	if v.shared != nil && v.shared[i] > 0 {
		return prefixed{v, i}, 0, v.length(i)
	}
	offset, size = v.stored(i)
	return v.plain, offset, size
}

func (v *values) bytes(i int) ([]byte, error) {
	if v.shared != nil && v.shared[i] > 0 {
		return readAt(v.reader(i))
	}
	return v.plain.slice(v.stored(i))
}

// prefixed reads a value whose start is spread over the suffixes before it.
// Building every value instead could take the square of the page's size.
type prefixed struct {
	values *values
	index  int
}

func (r prefixed) ReadAt(p []byte, offset int64) (int, error) {
	v, end := r.values, offset+int64(len(p))
	for i := r.index; end > offset; i = int(v.prefixFrom[i]) {
		shared := int64(v.shared[i])
		if shared >= end {
			continue
		}
		from := max(shared, offset)
		suffix, _ := v.stored(i)
		if err := readFull(v.plain, p[from-offset:end-offset], suffix+from-shared); err != nil {
			return 0, err
		}
		end = from
	}
	return len(p), nil
}

// decodeValues finds the values that follow a page's levels. If exact is set, as
// for our own files, PLAIN values must fill the page.
func decodeValues(column *Node, l *levels, exact bool) (*values, error) {
	v := &values{header: l.body.header, count: l.present, plain: &l.body.plain, start: l.valuesStart, width: int64(column.valueWidth())}
	how := format.Encoding(l.body.header.Encoding)
	if l.body.header.holdsPlainValues() {
		how = format.Plain
	}
	isBytes := column.Type == ByteArray || column.Type == FixedLenByteArray
	switch {
	case how > format.ByteStreamSplit && !exact:
		return nil, corrupt.Unsupported("the encoding " + Encoding(how).describe())
	case how == format.Plain && column.Type != Boolean:
		return v, v.findPlain(exact)
	case v.count == 0:
		return v, nil
	case how.UsesDictionary() && l.body.header.isData():
		return v, v.decodeIndexes()
	case how == format.DeltaLengthByteArray && column.Type == ByteArray:
		return v, v.findByLengths()
	case how == format.DeltaByteArray && isBytes:
		return v, v.findPrefixed()
	}
	encoded, err := v.head(encodedBound(v.count) + int64(v.count)*v.width)
	if err != nil {
		return nil, err
	}
	var decoded []byte
	switch {
	case how == format.Plain:
		decoded, err = encoding.Booleans(encoded, v.count)
	case how == format.RLE && column.Type == Boolean && len(encoded) >= 4:
		decoded, err = encoding.Hybrid[uint8](encoded[4:], 1, v.count, 2)
	case how == format.ByteStreamSplit && v.width > 0:
		decoded, err = encoding.JoinStreams(encoded, int(v.width), v.count)
	case how == format.DeltaBinaryPacked && (column.Type == Int32 || column.Type == Int64):
		var numbers []int64
		numbers, _, err = encoding.Delta(encoded, v.count)
		for _, n := range numbers {
			decoded = binary.LittleEndian.AppendUint64(decoded, uint64(n))[:len(decoded)+int(v.width)]
		}
	default:
		err = corrupt.Errorf("the encoding %v is not valid for %v values", Encoding(how), column.Type)
	}
	v.plain, v.start, v.decodedSize = &plainBytes{data: decoded}, 0, cap(decoded)
	return v, err
}

// head returns up to most bytes from the start of the values.
func (v *values) head(most int64) ([]byte, error) {
	return v.plain.slice(v.start, min(most, v.plain.size()-v.start))
}

func (v *values) findPlain(exact bool) error {
	size := v.plain.size()
	end := v.start + int64(v.count)*v.width
	if v.width == 0 {
		v.gap = 4
		if int64(v.count)*v.gap > size-v.start {
			return errPageShort
		}
		v.ends = make([]uint32, v.count)
		window, windowStart := v.plain.data, int64(0)
		buffer := make([]byte, 0, lengthWindow(v.plain, v.count))
		for i := range v.ends {
			if end+v.gap > size {
				return errPageShort
			}
			if end+v.gap > windowStart+int64(len(window)) {
				window, windowStart = buffer[:min(int64(cap(buffer)), size-end)], end
				if err := readFull(v.plain, window, end); err != nil {
					return err
				}
			}
			end += v.gap + int64(binary.LittleEndian.Uint32(window[end-windowStart:]))
			v.ends[i] = uint32(end)
		}
	}
	if end > size {
		return errPageShort
	}
	if exact && end != size {
		return corrupt.Errorf("it holds more than its header says, so it is damaged; %w", corrupt.ErrRestore)
	}
	return nil
}

// lengthWindow is how much to read at once when walking the lengths in a block:
// many short values, or only the length of a long one.
func lengthWindow(plain *plainBytes, count int) int {
	switch {
	case plain.block == nil:
		return 0
	case plain.size() < int64(count)<<12:
		return 32 << 10
	}
	return 4
}

func (v *values) decodeIndexes() error {
	encoded, err := v.head(encodedBound(v.count))
	if err != nil {
		return err
	}
	if len(encoded) == 0 {
		return errPageShort
	}
	v.indexes, err = encoding.Hybrid[uint32](encoded[1:], int(encoded[0]), v.count, math.MaxInt32)
	return err
}

// takeLengths decodes a run of DELTA_BINARY_PACKED lengths and moves past it.
func (v *values) takeLengths() ([]uint32, error) {
	encoded, err := v.head(encodedBound(v.count))
	if err != nil {
		return nil, err
	}
	numbers, size, err := encoding.Delta(encoded, v.count)
	if err != nil {
		return nil, err
	}
	v.start += int64(size)
	lengths := make([]uint32, len(numbers))
	for i, n := range numbers {
		lengths[i] = uint32(n)
	}
	return lengths, nil
}

func (v *values) findByLengths() (err error) {
	v.ends, err = v.takeLengths()
	if err != nil {
		return err
	}
	end, size := v.start, v.plain.size()
	for i, length := range v.ends {
		end += int64(length)
		if end > size {
			return errPageShort
		}
		v.ends[i] = uint32(end)
	}
	return nil
}

func (v *values) findPrefixed() (err error) {
	fixedWidth := v.width
	v.width = 0
	v.shared, err = v.takeLengths()
	if err != nil {
		return err
	}
	if err := v.findByLengths(); err != nil {
		return err
	}
	v.prefixFrom = make([]int32, v.count)
	var previous int64
	for i, shared := range v.shared {
		_, suffix := v.stored(i)
		if int64(shared) > previous || fixedWidth > 0 && int64(shared)+suffix != fixedWidth {
			return corrupt.Errorf("a value's prefix does not fit the value before it")
		}
		previous = int64(shared) + suffix
		prefixFrom := int32(i - 1)
		for shared > 0 && v.shared[prefixFrom] >= shared {
			prefixFrom = v.prefixFrom[prefixFrom]
		}
		v.prefixFrom[i] = prefixFrom
	}
	return nil
}
