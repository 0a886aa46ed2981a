package xet

import (
	"bytes"
	"encoding/binary"
	"io"
)

const (
	maxXorbBytes    = 64 << 20
	maxXorbChunks   = 8192
	chunkHeaderSize = 8
)

// xorb is a batch of chunks, which the service stores as one object.
type xorb struct {
	hash   Hash // of a new xorb, once it is complete
	chunks []Chunk
	// Of a new xorb: where its chunks lie in the file, and its length as it is sent.
	offsets []int64
	size    int64
}

// place is where a chunk is stored.
type place struct {
	xorb  *xorb
	index uint32
}

func (x *xorb) hasRoomFor(c Chunk) bool {
	return len(x.chunks) < maxXorbChunks && x.size+chunkHeaderSize+c.Size <= maxXorbBytes
}

func (x *xorb) add(c Chunk, offset int64) place {
	x.chunks = append(x.chunks, c)
	x.offsets = append(x.offsets, offset)
	x.size += chunkHeaderSize + c.Size
	return place{x, uint32(len(x.chunks) - 1)}
}

// open reads the xorb out of the file. No chunk is compressed, since Parquet's pages
// already are; so the length is known beforehand, and nothing is held in memory.
func (x *xorb) open(file io.ReaderAt) io.Reader {
	parts := make([]io.Reader, 0, 2*len(x.chunks))
	for i, c := range x.chunks {
		// A version and the stored length, then a scheme and the plain length.
		header := binary.LittleEndian.AppendUint32(nil, uint32(c.Size)<<8)
		header = append(header, header...)
		parts = append(parts, bytes.NewReader(header), io.NewSectionReader(file, x.offsets[i], c.Size))
	}
	return io.MultiReader(parts...)
}
