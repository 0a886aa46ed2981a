package encoding

import (
	"encoding/binary"
	"slices"

	"github.com/parquetfs/parquetfs/internal/corrupt"
)

// Hybrid decodes count values of the RLE and bit-packing hybrid, each of which
// must be below limit.
func Hybrid[T Small](src []byte, width, count int, limit uint64) ([]T, error) {
	if width > 32 {
		return nil, corrupt.Errorf("a bit width of %d is over 32", width)
	}
	out := make([]T, 0, min(count, 1<<16))
	var highest uint64
	for len(out) < count {
		header, n := binary.Uvarint(src)
		if n <= 0 {
			return nil, errShort
		}
		src = src[n:]
		length := int(min(header>>1, 1<<31))
		packed := header&1 == 1
		size, wanted := (width+7)/8, min(length, count-len(out))
		needed := size
		if packed {
			// Some writers leave out the padding of the last group.
			size, wanted = length*width, min(length*8, count-len(out))
			needed = (wanted*width + 7) / 8
		}
		if needed > len(src) {
			return nil, errShort
		}
		out = slices.Grow(out, wanted)[:len(out)+wanted]
		run := out[len(out)-wanted:]
		if packed {
			for i := range run {
				v := bitsAt(src, uint(i*width), uint(width))
				run[i], highest = T(v), max(highest, v)
			}
		} else if wanted > 0 {
			v := bitsAt(src, 0, uint(size*8))
			highest = max(highest, v)
			for i := range run {
				run[i] = T(v)
			}
		}
		src = src[min(size, len(src)):]
	}
	if count > 0 && highest >= limit {
		return nil, corrupt.Errorf("a level or dictionary index is %d, but must be below %d", highest, limit)
	}
	return out, nil
}

// group is how many values are bit-packed together, and so the shortest run
// worth encoding as a repeat.
const group = 8

// AppendHybrid appends values in the RLE and bit-packing hybrid.
func AppendHybrid[T Small](out []byte, values []T, width int) []byte {
	for len(values) > 0 {
		if run := runLength(values, len(values)); run >= group || run == len(values) {
			out = binary.AppendUvarint(out, uint64(run)<<1)
			out = AppendPacked(out, values[:1], (width+7)/8*8)
			values = values[run:]
			continue
		}
		groups := 1
		for groups*group < len(values) && runLength(values[groups*group:], group) < group {
			groups++
		}
		out = binary.AppendUvarint(out, uint64(groups)<<1|1)
		end := len(out) + groups*width
		taken := min(groups*group, len(values))
		out = AppendPacked(out, values[:taken], width)
		out = append(out, make([]byte, end-len(out))...)
		values = values[taken:]
	}
	return out
}

func runLength[T Small](values []T, most int) int {
	n := 1
	for n < min(most, len(values)) && values[n] == values[0] {
		n++
	}
	return n
}
