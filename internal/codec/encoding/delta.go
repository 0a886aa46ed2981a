package encoding

import (
	"encoding/binary"

	"github.com/parquetfs/parquetfs/internal/corrupt"
)

// Delta decodes count values of DELTA_BINARY_PACKED, and says how many bytes
// they took. Sums wrap, so a 32-bit value is the low half of its result.
//
//	header: block size | miniblocks per block | count | first value
//	block:  least delta | a bit width per miniblock | the miniblocks
func Delta(src []byte, count int) ([]int64, int, error) {
	var header [4]uint64
	pos := 0
	for i := range header {
		v, n := binary.Uvarint(src[pos:])
		if n <= 0 {
			return nil, 0, errShort
		}
		header[i], pos = v, pos+n
	}
	blockSize, miniblocks, stated := header[0], header[1], header[2]
	if stated != uint64(count) {
		return nil, 0, corrupt.Errorf("the page has %d delta-encoded values, not %d", stated, count)
	}
	if count == 0 {
		return nil, pos, nil
	}
	if miniblocks == 0 || blockSize == 0 || blockSize > 1<<30 || miniblocks > blockSize || blockSize%(miniblocks*8) != 0 {
		return nil, 0, corrupt.Errorf("a delta block of %d values cannot have %d miniblocks", blockSize, miniblocks)
	}
	perMiniblock := int(blockSize / miniblocks)
	value := int64(header[3]>>1) ^ -int64(header[3]&1)
	out := append(make([]int64, 0, min(count, 1<<16)), value)
	for len(out) < count {
		least, n := binary.Varint(src[pos:])
		if n <= 0 || int(miniblocks) > len(src)-pos-n {
			return nil, 0, errShort
		}
		widths := src[pos+n:][:miniblocks]
		pos += n + len(widths)
		// The widths of miniblocks that the last block does not need are arbitrary.
		for ; len(widths) > 0 && len(out) < count; widths = widths[1:] {
			width, wanted := int(widths[0]), min(perMiniblock, count-len(out))
			if width > 64 {
				return nil, 0, corrupt.Errorf("a delta bit width of %d is over 64", width)
			}
			if (wanted*width+7)/8 > len(src)-pos {
				return nil, 0, errShort
			}
			for i := range wanted {
				value += least + int64(bitsAt(src[pos:], uint(i*width), uint(width)))
				out = append(out, value)
			}
			pos = min(pos+perMiniblock*width/8, len(src))
		}
	}
	return out, pos, nil
}
