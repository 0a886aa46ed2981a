package packed

import (
	"bufio"
	"crypto/cipher"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"hash/maphash"
	"math"
	"os"
	"slices"

	"github.com/parquetfs/parquetfs/internal/codec/crypt"
	"github.com/parquetfs/parquetfs/internal/setting"
)

// identity tells contents apart. The hash of a sparse file is of other bytes than its
// own, so the length is a part of it.
type identity struct {
	sum    [sha256.Size]byte
	length int64
}

// holders finds the path of the row that has some content. Memory holds 8 bytes for
// each, and a temporary file the rest. That is encrypted, since names may be secret.
type holders struct {
	seed    maphash.Seed
	records map[uint32]uint32 // the block at which a record starts, by its tag, with linear probing
	file    *os.File
	out     *bufio.Writer
	cipher  *crypt.Ephemeral
	blocks  int64 // written so far
	scratch []byte
}

// A record is a hash, a length, the length of a path and the path, padded to whole blocks
// so that 32 bits can say where it starts in 64 GiB.
const (
	recordHead = sha256.Size + 8 + 8
	blockSize  = 16
)

func newHolders(dir string) (*holders, error) {
	file, err := os.CreateTemp(dir, ".parquetfs-holders-")
	if err != nil {
		return nil, fmt.Errorf("%v needs a temporary file: %w", setting.Dedupe, err)
	}
	_ = os.Remove(file.Name()) // where that fails, close does it
	h := &holders{seed: maphash.MakeSeed(), records: map[uint32]uint32{}, file: file, cipher: crypt.NewEphemeral()}
	h.out = bufio.NewWriterSize(cipher.StreamWriter{S: h.cipher.StreamAt(0), W: file}, 64<<10)
	return h, nil
}

func (h *holders) close() {
	_ = h.file.Close()
	_ = os.Remove(h.file.Name())
}

func (h *holders) tag(id identity) uint32 { return uint32(maphash.Comparable(h.seed, id)) }

// add takes content that find does not know.
func (h *holders) add(id identity, path string) error {
	if h.blocks > math.MaxUint32 { // later files go without being found
		return nil
	}
	tag := h.tag(id)
	for _, taken := h.records[tag]; taken; _, taken = h.records[tag] {
		tag++
	}
	record := binary.LittleEndian.AppendUint64(append(h.scratch[:0], id.sum[:]...), uint64(id.length))
	record = append(binary.LittleEndian.AppendUint64(record, uint64(len(path))), path...)
	h.scratch = append(record, make([]byte, -len(record)&(blockSize-1))...)
	h.records[tag] = uint32(h.blocks)
	h.blocks += int64(len(h.scratch) / blockSize)
	_, err := h.out.Write(h.scratch)
	return err
}

// find returns "" for content that is new.
func (h *holders) find(id identity) (string, error) {
	for tag := h.tag(id); ; tag++ {
		start, taken := h.records[tag]
		if !taken {
			return "", nil
		}
		head, err := h.read(int64(start), recordHead)
		if err != nil {
			return "", err
		}
		if (identity{[sha256.Size]byte(head), int64(binary.LittleEndian.Uint64(head[sha256.Size:]))}) == id {
			path, err := h.read(int64(start)+recordHead/blockSize, int(binary.LittleEndian.Uint32(head[sha256.Size+8:])))
			return string(path), err
		}
	}
}

func (h *holders) read(block int64, size int) ([]byte, error) {
	h.scratch = slices.Grow(h.scratch[:0], size)[:size]
	err := h.out.Flush()
	if err == nil {
		_, err = h.file.ReadAt(h.scratch, block*blockSize)
	}
	if err != nil {
		return nil, err
	}
	h.cipher.StreamAt(block*blockSize).XORKeyStream(h.scratch, h.scratch)
	return h.scratch, nil
}
