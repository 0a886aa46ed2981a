package parquet

import (
	"math/bits"
	"sync"
)

// buffers recycles the memory of pages on their way through the codec. Pool i has
// capacities from 1<<i, so that a small page does not hold on to a large buffer,
// and a large one does not grow a small buffer into garbage.
var buffers [24]sync.Pool

// takeBuffer returns an empty buffer with room for n bytes.
func takeBuffer(n int) []byte {
	class := bits.Len(uint(max(n, 1) - 1))
	if class >= len(buffers) {
		return make([]byte, 0, n)
	}
	if b, ok := buffers[class].Get().(*[]byte); ok {
		return (*b)[:0]
	}
	return make([]byte, 0, 1<<class)
}

func giveBuffer(b []byte) {
	if class := bits.Len(uint(cap(b))) - 1; class >= 0 && class < len(buffers) {
		buffers[class].Put(&b)
	}
}

// growBuffer makes room for n more bytes, and may give b away. Past the largest
// pool it leaves that to append.
func growBuffer(b []byte, n int) []byte {
	n += len(b)
	if n <= cap(b) || n > 1<<(len(buffers)-1) {
		return b
	}
	defer giveBuffer(b)
	return append(takeBuffer(n), b...)
}
