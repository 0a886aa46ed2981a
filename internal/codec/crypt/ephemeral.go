package crypt

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"encoding/binary"
)

// Ephemeral encrypts a temporary file with AES-CTR, under a random key that is only ever in
// memory. An offset is its own counter, so each one must be written only once.
type Ephemeral struct{ block cipher.Block }

// NewEphemeral makes a new key.
func NewEphemeral() *Ephemeral {
	var key [32]byte
	_, _ = rand.Read(key[:])          // never fails
	block, _ := aes.NewCipher(key[:]) // fails only for a key of the wrong length
	return &Ephemeral{block}
}

// StreamAt returns the stream that encrypts, and decrypts, the file from an offset on.
func (e *Ephemeral) StreamAt(offset int64) cipher.Stream {
	var counter, skipped [aes.BlockSize]byte
	binary.BigEndian.PutUint64(counter[8:], uint64(offset/aes.BlockSize))
	stream := cipher.NewCTR(e.block, counter[:])
	stream.XORKeyStream(skipped[:offset%aes.BlockSize], skipped[:offset%aes.BlockSize])
	return stream
}
