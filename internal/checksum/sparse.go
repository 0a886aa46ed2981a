package checksum

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"hash"
)

// A file that is mostly holes has a checksum that costs only its data. The digest
// is a SHA-256 and then the count of bytes in blocks of zeros. The SHA-256 is of
// each other block, followed by its index, and then of the file's length. Numbers
// are 8 bytes, big-endian.
const (
	sparseAlgorithm = "SPARSE-SHA-256"
	sparseSize      = sha256.Size + 8
	sparseBlock     = 4096
)

// sparseHash is the Hash of sparseAlgorithm.
type sparseHash struct {
	blocks hash.Hash
	open   []byte // the start of a block
	// length counts the bytes before open, and zeros those in blocks of zeros.
	length, zeros int64
	number        [8]byte
}

func newSparseHash() *sparseHash { return &sparseHash{blocks: sha256.New()} }

func (h *sparseHash) Size() int      { return sparseSize }
func (h *sparseHash) BlockSize() int { return sparseBlock }
func (h *sparseHash) Reset()         { *h = *newSparseHash() }

func (h *sparseHash) Write(p []byte) (int, error) {
	for rest := p; len(rest) > 0; {
		n := min(len(rest), sparseBlock-len(h.open))
		if n == sparseBlock {
			h.addBlock(rest[:n])
		} else {
			h.open = append(h.open, rest[:n]...)
		}
		if len(h.open) == sparseBlock {
			h.addBlock(h.open)
			h.open = h.open[:0]
		}
		rest = rest[n:]
	}
	return len(p), nil
}

func (h *sparseHash) addBlock(block []byte) {
	if bytes.Equal(block, zeros[:len(block)]) {
		h.zeros += int64(len(block))
	} else {
		h.blocks.Write(block)
		h.addNumber(h.length / sparseBlock)
	}
	h.length += int64(len(block))
}

func (h *sparseHash) addNumber(n int64) {
	h.blocks.Write(binary.BigEndian.AppendUint64(h.number[:0], uint64(n)))
}

func (h *sparseHash) Sum(out []byte) []byte {
	last := *h
	last.blocks, _ = h.blocks.(hash.Cloner).Clone() // SHA-256 never fails to
	last.addBlock(h.open)
	last.addNumber(last.length)
	return binary.BigEndian.AppendUint64(last.blocks.Sum(out), uint64(last.zeros))
}

var zeros [64 << 10]byte

// WriteZeros gives n zeros to a hash. The kind for sparse files takes them at once.
func WriteZeros(to hash.Hash, n int64) {
	if h, ok := to.(*sparseHash); ok && n > sparseBlock {
		lead := sparseBlock - len(h.open)
		_, _ = h.Write(zeros[:lead])
		n -= int64(lead)
		whole := n - n%sparseBlock
		h.length, h.zeros, n = h.length+whole, h.zeros+whole, n-whole
	}
	for ; n > 0; n -= int64(len(zeros)) {
		to.Write(zeros[:min(n, int64(len(zeros)))])
	}
}

// Holes returns how many bytes of a file its checksum says are holes. Only that of
// a file that is mostly holes says so.
func Holes(checksum []byte) int64 {
	digest, ok := sparseDigest(checksum)
	if !ok {
		return 0
	}
	return max(int64(binary.BigEndian.Uint64(digest[sha256.Size:])), 0)
}

func sparseDigest(checksum []byte) (digest [sparseSize]byte, ok bool) {
	digits, ok := bytes.CutPrefix(checksum, []byte(sparseAlgorithm+":"))
	if !ok || len(digits) != 2*len(digest) {
		return digest, false
	}
	_, err := hex.Decode(digest[:], digits)
	return digest, err == nil
}
