// Package encoding implements Parquet's encodings of levels and numbers, on
// byte slices. Each decoder is told how many values to produce, grows its
// result only as the input backs it, and reports input that runs out as
// corruption.
package encoding

import (
	"encoding/binary"
	"slices"

	"github.com/parquetfs/parquetfs/internal/corrupt"
)

// Small is a level or a dictionary index.
type Small interface{ uint8 | uint32 }

var errShort = corrupt.Errorf("the page ends before its last value")

// bitsAt returns the width bits, at most 64, that start at a bit position,
// least significant first. Bits past the end of src are zero.
func bitsAt(src []byte, position, width uint) uint64 {
	at, shift := position/8, position%8
	var word uint64
	if at+8 <= uint(len(src)) {
		word = binary.LittleEndian.Uint64(src[at:])
	} else {
		var tail [8]byte
		copy(tail[:], src[min(at, uint(len(src))):])
		word = binary.LittleEndian.Uint64(tail[:])
	}
	word >>= shift
	if shift+width > 64 && at+8 < uint(len(src)) {
		word |= uint64(src[at+8]) << (64 - shift)
	}
	return word & (1<<width - 1)
}

// AppendPacked appends values at width bits each, least significant first, and
// pads the last byte with zeros. With a width of 1 that is PLAIN for booleans.
func AppendPacked[T Small](out []byte, values []T, width int) []byte {
	var word uint64
	filled := 0
	for _, v := range values {
		word |= uint64(v) << filled
		for filled += width; filled >= 8; filled -= 8 {
			out = append(out, byte(word))
			word >>= 8
		}
	}
	if filled > 0 {
		out = append(out, byte(word))
	}
	return out
}

// Booleans decodes PLAIN booleans to a byte each.
func Booleans(src []byte, count int) ([]byte, error) {
	if (count+7)/8 > len(src) {
		return nil, errShort
	}
	out := make([]byte, count)
	for i := range out {
		out[i] = src[i/8] >> (i % 8) & 1
	}
	return out, nil
}

// LegacyLevels decodes the deprecated BIT_PACKED encoding, whose bits run from
// the most significant.
func LegacyLevels(src []byte, width, count, maxLevel int) ([]uint8, error) {
	if (count*width+7)/8 > len(src) {
		return nil, errShort
	}
	out := make([]uint8, count)
	for bit := range count * width {
		out[bit/width] = out[bit/width]<<1 | src[bit/8]>>(7-bit%8)&1
	}
	if count > 0 && int(slices.Max(out)) > maxLevel {
		return nil, corrupt.Errorf("a level is over its column's maximum of %d", maxLevel)
	}
	return out, nil
}

// JoinStreams decodes BYTE_STREAM_SPLIT to PLAIN.
func JoinStreams(src []byte, width, count int) ([]byte, error) {
	if len(src) != width*count {
		return nil, corrupt.Errorf("%d bytes cannot be split into %d values of %d bytes", len(src), count, width)
	}
	out := make([]byte, len(src))
	for i := range count {
		for stream := range width {
			out[i*width+stream] = src[stream*count+i]
		}
	}
	return out, nil
}
