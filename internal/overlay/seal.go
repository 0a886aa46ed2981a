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

// sealer protects the pieces of one segment: with a CRC, or given a secret with
// AES-GCM. Either covers the segment's header and the piece's label, so a piece
// is valid only where it was written.
type sealer struct {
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

// newSealer derives a segment's key from its header, which holds a fresh salt.
func newSealer(header, secret []byte) (sealer, error) {
	if secret == nil {
		return sealer{seed: checksum(0, header)}, nil
	}
	key, err := hkdf.Key(sha256.New, secret, header, "parquetfs journal", 32)
	if err != nil {
		return sealer{}, err
	}
	block, err := aes.NewCipher(key)
	if err != nil {
		return sealer{}, err
	}
	// Nonces are random because an offset is written again after a failed write.
	aead, err := cipher.NewGCMWithRandomNonce(block)
	return sealer{aead: aead}, err
}

func (s sealer) overhead() int64 {
	if s.aead != nil {
		return int64(s.aead.Overhead())
	}
	return crc32.Size
}

func (s sealer) seal(dst, plain []byte, l label) []byte {
	if s.aead != nil {
		return s.aead.Seal(dst, nil, plain, l[:])
	}
	return le.AppendUint32(append(dst, plain...), checksum(checksum(s.seed, l[:]), plain))
}

// open unseals in place.
func (s sealer) open(sealed []byte, l label) (plain []byte, ok bool) {
	if s.aead != nil {
		plain, err := s.aead.Open(sealed[:0], nil, sealed, l[:])
		return plain, err == nil
	}
	plain = sealed[:len(sealed)-crc32.Size]
	return plain, le.Uint32(sealed[len(plain):]) == checksum(checksum(s.seed, l[:]), plain)
}
