package chunk

import "encoding/binary"

// EndsPage reports whether a page ends after a value with this SHA-256 and
// length. The chance grows with the length, so that pages average a quarter of
// pageSize. The caller still ends a page that reaches pageSize.
func EndsPage(sum [32]byte, length, pageSize int64) bool {
	return anchors(sum[:8], length, pageSize/4)
}

// Weight returns what a row with a payload of this length counts towards its
// row group. The constant part bounds the rows in a group of tiny files.
func Weight(length int64) int64 { return length + 256 }

// EndsGroup reports whether a row group ends after a row whose payload has this
// SHA-256. groupWeight includes that row. A group never ends under a quarter of
// the ceiling, and always ends at or past the ceiling.
func EndsGroup(sum [32]byte, rowWeight, groupWeight, ceiling int64) bool {
	floor := ceiling / 4
	return groupWeight >= ceiling || groupWeight >= floor && anchors(sum[8:16], rowWeight, floor)
}

// anchors is true for one in every period/weight hashes.
func anchors(hash []byte, weight, period int64) bool {
	return int64(binary.BigEndian.Uint64(hash)%uint64(max(period, 1))) < weight
}
