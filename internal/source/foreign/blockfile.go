package foreign

import (
	"encoding/binary"
	"errors"
	"io"
	"os"

	"github.com/cespare/xxhash/v2"

	"github.com/parquetfs/parquetfs/internal/corrupt"
)

// A name index is stored in blocks, each of which ends in a digest of its data, its
// number and the index's key. Offsets count only the data.
const (
	blockSize = 4096
	blockData = blockSize - digestSize
)

var errBadIndex = corrupt.Errorf("its name index in the cache directory is damaged; open the table again")

// medium is a file, or memory in its place.
type medium interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
}

// scratchIn makes private files that vanish when they are closed.
func scratchIn(folder string) func() (medium, error) {
	return func() (medium, error) {
		file, err := os.CreateTemp(folder, ".draft")
		if err != nil {
			return nil, err
		}
		if err := os.Remove(file.Name()); err != nil && !errors.Is(err, os.ErrNotExist) {
			return nil, errors.Join(err, file.Close())
		}
		return file, nil
	}
}

type memoryFile struct{ data []byte }

func newMemoryFile() (medium, error) { return new(memoryFile), nil }

func (m *memoryFile) Close() error { return nil }

func (m *memoryFile) ReadAt(p []byte, off int64) (int, error) {
	if off < 0 || off > int64(len(m.data)-len(p)) {
		return 0, io.EOF
	}
	return copy(p, m.data[off:]), nil
}

func (m *memoryFile) WriteAt(p []byte, off int64) (int, error) {
	m.data = append(m.data, make([]byte, max(0, int(off)+len(p)-len(m.data)))...)
	return copy(m.data[off:], p), nil
}

func blockDigest(seed uint64, number int64, data []byte) uint64 {
	return xxhash.Sum64(data) ^ (seed + uint64(number)*spread)
}

func readBlock(from io.ReaderAt, seed uint64, number int64) ([]byte, error) {
	block := make([]byte, blockSize)
	if _, err := from.ReadAt(block, number*blockSize); err != nil ||
		binary.LittleEndian.Uint64(block[blockData:]) != blockDigest(seed, number, block[:blockData]) {
		return nil, errBadIndex
	}
	return block[:blockData], nil
}

// blockWriter writes in order, and keeps its first error for the end.
type blockWriter struct {
	to   medium
	seed uint64
	next int64 // the block that pending starts
	err  error

	pending, sealed []byte
}

func (w *blockWriter) offset() int64 { return w.next*blockData + int64(len(w.pending)) }

func (w *blockWriter) write(data []byte) {
	if w.pending = append(w.pending, data...); len(w.pending) >= 64*blockData {
		w.flush()
	}
}

// flush writes the blocks that are full.
func (w *blockWriter) flush() {
	start, rest := w.next, w.pending
	for w.sealed = w.sealed[:0]; len(rest) >= blockData; rest, w.next = rest[blockData:], w.next+1 {
		w.sealed = binary.LittleEndian.AppendUint64(append(w.sealed, rest[:blockData]...), blockDigest(w.seed, w.next, rest[:blockData]))
	}
	if w.pending = append(w.pending[:0], rest...); w.err == nil {
		_, w.err = w.to.WriteAt(w.sealed, start*blockSize)
	}
}

// endBlock pads the last block and writes it.
func (w *blockWriter) endBlock() {
	w.pending = append(w.pending, make([]byte, (blockData-len(w.pending)%blockData)%blockData)...)
	w.flush()
}

func (w *blockWriter) rewind(block int64) { w.next, w.pending = block, w.pending[:0] }
