package names

import (
	"encoding/binary"
	"errors"
	"io"
	"os"

	"github.com/cespare/xxhash/v2"

	"github.com/parquetfs/parquetfs/internal/cache"
	"github.com/parquetfs/parquetfs/internal/corrupt"
)

// An index is stored in blocks, each of which ends in a digest of its data, its number
// and the index's key. Offsets count only the data.
const (
	blockSize = 4096
	blockData = blockSize - 8

	// spread is an odd number that mixes the bits of what it multiplies.
	spread = 0x9E3779B97F4A7C15
)

// ErrDamaged is the error of an index that makes no sense.
var ErrDamaged = corrupt.Errorf("its name index in the cache directory is damaged; open the table again")

// storage is a file, or memory in its place.
type storage interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
}

// newScratch makes a private file that vanishes when it is closed, or memory if there
// is no folder.
func newScratch(folder string) (storage, error) {
	if folder == "" {
		return new(memory), nil
	}
	file, err := cache.NewDraft(folder)
	if err != nil {
		return nil, err
	}
	if err := os.Remove(file.Name()); err != nil && !errors.Is(err, os.ErrNotExist) {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// memory grows a block at a time, so that it is never copied.
type memory struct{ blocks []*[blockSize]byte }

func (m *memory) Close() error { return nil }

func (m *memory) ReadAt(p []byte, off int64) (n int, err error) {
	for n < len(p) {
		at := off + int64(n)
		if at/blockSize >= int64(len(m.blocks)) {
			return n, io.EOF
		}
		n += copy(p[n:], m.blocks[at/blockSize][at%blockSize:])
	}
	return n, nil
}

func (m *memory) WriteAt(p []byte, off int64) (n int, err error) {
	for n < len(p) {
		at := off + int64(n)
		for at/blockSize >= int64(len(m.blocks)) {
			m.blocks = append(m.blocks, new([blockSize]byte))
		}
		n += copy(m.blocks[at/blockSize][at%blockSize:], p[n:])
	}
	return n, nil
}

// block needs no check, and no copy.
func (m *memory) block(number int64) ([]byte, error) {
	if number >= int64(len(m.blocks)) {
		return nil, ErrDamaged
	}
	return m.blocks[number][:blockData], nil
}

func blockDigest(seed uint64, number int64, data []byte) uint64 {
	return xxhash.Sum64(data) ^ (seed + uint64(number)*spread)
}

func readBlock(from io.ReaderAt, seed uint64, number int64) ([]byte, error) {
	block := make([]byte, blockSize)
	_, err := from.ReadAt(block, number*blockSize)
	if err != nil || binary.LittleEndian.Uint64(block[blockData:]) != blockDigest(seed, number, block[:blockData]) {
		return nil, ErrDamaged
	}
	return block[:blockData], nil
}

// blockWriter writes in order, and keeps its first error for the end.
type blockWriter struct {
	to   storage
	seed uint64
	next int64 // the block that pending starts
	err  error

	pending, sealed []byte
}

func (w *blockWriter) offset() int64 { return w.next*blockData + int64(len(w.pending)) }

func (w *blockWriter) write(data []byte) {
	w.pending = append(w.pending, data...)
	if len(w.pending) >= 64*blockData {
		w.flush()
	}
}

func (w *blockWriter) writeOffset(offset int64) {
	w.write(binary.LittleEndian.AppendUint64(make([]byte, 0, 8), uint64(offset)))
}

// flush writes the blocks that are full.
func (w *blockWriter) flush() {
	start, rest := w.next, w.pending
	w.sealed = w.sealed[:0]
	for len(rest) >= blockData {
		w.sealed = append(w.sealed, rest[:blockData]...)
		w.sealed = binary.LittleEndian.AppendUint64(w.sealed, blockDigest(w.seed, w.next, rest[:blockData]))
		rest = rest[blockData:]
		w.next++
	}
	w.pending = append(w.pending[:0], rest...)
	if w.err == nil {
		_, w.err = w.to.WriteAt(w.sealed, start*blockSize)
	}
}

// endBlock pads the last block and writes it.
func (w *blockWriter) endBlock() {
	w.pending = append(w.pending, make([]byte, (blockData-len(w.pending)%blockData)%blockData)...)
	w.flush()
}

func (w *blockWriter) rewind(block int64) { w.next, w.pending = block, w.pending[:0] }
