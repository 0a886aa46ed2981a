package history

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"sort"
	"sync"

	"github.com/zeebo/xxh3"

	"github.com/parquetfs/parquetfs/internal/corrupt"
	"github.com/parquetfs/parquetfs/internal/gear"
	"github.com/parquetfs/parquetfs/internal/store"
)

// A piece is small enough to be checked whole for one short read, and large enough that
// its checksum costs a thousandth of it.
const (
	minPiece    = 4 << 10
	pieceBits   = 14 // past the minimum, one ends once in 1<<pieceBits bytes
	maxPiece    = 64 << 10
	sumSize     = 16
	encodedSize = 4 + sumSize
)

var errChecksum = corrupt.Errorf("it does not match its checksum")

type sum = [sumSize]byte

func sumOf(data []byte) sum { return xxh3.Hash128(data).Bytes() }

func digestOf(data []byte) []byte {
	digest := sumOf(data)
	return digest[:]
}

// piece is a stretch of a file that has a checksum.
type piece struct {
	start, end int64
	sum        sum
}

// pieces cover a file, in order.
type pieces []piece

func (ps pieces) size() int64 {
	if len(ps) == 0 {
		return 0
	}
	return ps[len(ps)-1].end
}

func (ps pieces) add(length int, s sum) pieces {
	return append(ps, piece{ps.size(), ps.size() + int64(length), s})
}

func (ps pieces) encode() []byte {
	data := make([]byte, 0, len(ps)*encodedSize)
	for _, p := range ps {
		data = binary.LittleEndian.AppendUint32(data, uint32(p.end-p.start))
		data = append(data, p.sum[:]...)
	}
	return data
}

// maxListSize is the length of the longest list of pieces for a file of this size.
func maxListSize(size int64) int64 { return (size/minPiece + 1) * encodedSize }

// parsePieces takes only the list that has this digest, for a file of this size.
func parsePieces(data, digest []byte, size int64) (pieces, error) {
	if !bytes.Equal(digestOf(data), digest) {
		return nil, errChecksum
	}
	ps := make(pieces, 0, len(data)/encodedSize)
	for ; len(data) >= encodedSize; data = data[encodedSize:] {
		length := binary.LittleEndian.Uint32(data)
		if length == 0 || length > maxPiece {
			return nil, corrupt.Errorf("it lists a piece of %d bytes", length)
		}
		ps = ps.add(int(length), sum(data[4:]))
	}
	if ps.size() != size {
		return nil, corrupt.Errorf("its pieces have %d bytes, not %d", ps.size(), size)
	}
	return ps, nil
}

// cut returns the length of the piece that starts data, which has maxPiece bytes unless
// the file ends sooner.
func cut(data []byte) int {
	if len(data) <= minPiece {
		return len(data)
	}
	_, n, _ := gear.Default().Find(0, 1<<(64-pieceBits), data[minPiece:])
	return minPiece + n
}

// checkedFile gives only bytes that match the checksums of their pieces.
type checkedFile struct {
	store.Object
	pieces pieces
	// explain completes the error for a piece that does not.
	explain func(error) error
}

const batchSize = 256 << 10

var buffers = sync.Pool{New: func() any { return new([batchSize]byte) }}

// ReadAt takes a range within the pieces.
func (c *checkedFile) ReadAt(p []byte, off int64) (n int, err error) {
	if off < 0 || int64(len(p)) > c.pieces.size()-off {
		return 0, io.ErrUnexpectedEOF
	}
	buffer := buffers.Get().(*[batchSize]byte)
	defer buffers.Put(buffer)
	rest := c.pieces[sort.Search(len(c.pieces), func(i int) bool { return c.pieces[i].end > off }):]
	for end := off + int64(len(p)); n < len(p); {
		start, count := rest[0].start, 1
		for count < len(rest) && rest[count].start < end && rest[count].end-start <= batchSize {
			count++
		}
		data := buffer[:rest[count-1].end-start]
		if _, err := c.Object.ReadAt(data, start); errors.Is(err, io.EOF) {
			return n, c.explain(errors.New("it is cut short"))
		} else if err != nil {
			return n, err
		}
		for _, piece := range rest[:count] {
			if sumOf(data[piece.start-start:piece.end-start]) != piece.sum {
				return n, c.explain(fmt.Errorf("at offset %d %w", piece.start, errChecksum))
			}
		}
		n += copy(p[n:], data[off+int64(n)-start:])
		rest = rest[count:]
	}
	return n, nil
}

// check reads every piece.
func (c *checkedFile) check(ctx context.Context) error {
	buffer := make([]byte, min(c.pieces.size(), 4*batchSize))
	for off := int64(0); off < c.pieces.size() && ctx.Err() == nil; off += int64(len(buffer)) {
		if _, err := c.ReadAt(buffer[:min(int64(len(buffer)), c.pieces.size()-off)], off); err != nil {
			return err
		}
	}
	return ctx.Err()
}
