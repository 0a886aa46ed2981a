package overlay

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
	"encoding/binary"
	"hash/crc32"
)

var le = binary.LittleEndian

func checksum(seed uint32, b []byte) uint32 {
	return crc32.Update(seed, crc32.MakeTable(crc32.Castagnoli), b)
}

// protector protects the pieces of one segment: with a CRC, or given a secret with
// AES-GCM. Either covers the segment's header and the piece's label, so a piece
// is valid only where it was written.
type protector struct {
	seed uint32
	aead cipher.AEAD
}

// label is a piece's offset and, for the records of a frame, the frame's lengths.
type label [16]byte

func labelOf(at int64, lengths uint64) (l label) {
	le.PutUint64(l[:], uint64(at))
	le.PutUint64(l[8:], lengths)
	return l
}

// newProtector derives a segment's key from its header, which holds a fresh salt.
func newProtector(header, secret []byte) (protector, error) {
	if secret == nil {
		return protector{seed: checksum(0, header)}, nil
	}
	key, err := hkdf.Key(sha256.New, secret, header, "parquetfs journal", 32)
	if err != nil {
		return protector{}, err
	}
	block, err := aes.NewCipher(key)
	if err != nil {
		return protector{}, err
	}
	// Nonces are random because an offset is written again after a failed write.
	aead, err := cipher.NewGCMWithRandomNonce(block)
	return protector{aead: aead}, err
}

func (s protector) overhead() int64 {
	if s.aead != nil {
		return int64(s.aead.Overhead())
	}
	return crc32.Size
}

func (s protector) protect(dst, plain []byte, l label) []byte {
	if s.aead != nil {
		return s.aead.Seal(dst, nil, plain, l[:])
	}
	return le.AppendUint32(append(dst, plain...), checksum(checksum(s.seed, l[:]), plain))
}

// open checks, and decrypts in place.
func (s protector) open(protected []byte, l label) (plain []byte, ok bool) {
	if s.aead != nil {
		plain, err := s.aead.Open(protected[:0], nil, protected, l[:])
		return plain, err == nil
	}
	plain = protected[:len(protected)-crc32.Size]
	return plain, le.Uint32(protected[len(plain):]) == checksum(checksum(s.seed, l[:]), plain)
}
