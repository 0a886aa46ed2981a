package parquet

import (
	"fmt"
	"io"
)

// Blob is a value that can be read at any offset without being in memory. It is
// safe for concurrent use. The zero Blob is empty.
type Blob struct {
	from         io.ReaderAt
	offset, size int64
	name         string // for errors
	checked      bool
	origin       int64 // where from starts in the file, or 0 if it is not stored as it is
}

// Size returns the value's length.
func (b Blob) Size() int64 { return b.size }

// Checked reports whether every read is covered by a GCM tag, or by the frame
// checksums of a file with digests, so that the value needs no check of its own.
func (b Blob) Checked() bool { return b.checked }

// StoredAt returns the value's offset in the Parquet file, if it lies there in
// one piece, neither compressed nor encrypted.
func (b Blob) StoredAt() (offset int64, ok bool) {
	if _, isFile := b.from.(*rangeSource); !isFile && b.origin == 0 {
		return 0, false
	}
	return b.origin + b.offset, true
}

// ReadAt implements io.ReaderAt.
func (b Blob) ReadAt(p []byte, offset int64) (int, error) {
	if offset < 0 {
		return 0, fmt.Errorf("%s: the offset %d is negative", b.name, offset)
	}
	n := int(max(0, min(int64(len(p)), b.size-offset)))
	if n > 0 {
		if err := readFull(b.from, p[:n], b.offset+offset); err != nil {
			return 0, fmt.Errorf("%s: %w", b.name, withAdvice(err))
		}
	}
	if n < len(p) {
		return n, io.EOF
	}
	return n, nil
}

// Slice returns a part of the value, cut to fit.
func (b Blob) Slice(offset, size int64) Blob {
	offset = max(0, min(offset, b.size))
	b.offset, b.size = b.offset+offset, max(0, min(size, b.size-offset))
	return b
}
