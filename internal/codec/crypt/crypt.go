// Package crypt encrypts and decrypts the modules of Parquet's modular encryption.
//
//	GCM: length (4, little-endian) | nonce (12) | ciphertext | tag (16)
//	CTR: length (4, little-endian) | nonce (12) | ciphertext
//
// A GCM module is bound to its place by additional authenticated data: the
// file's prefix and id, the module's type, and its ordinals.
package crypt

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"crypto/subtle"
	"encoding/binary"
	"fmt"
	"math"
	"slices"

	"github.com/parquetfs/parquetfs/internal/corrupt"
	"github.com/parquetfs/parquetfs/internal/setting"
)

const (
	// LengthSize is the size of the length that starts a module.
	LengthSize = 4
	nonceSize  = 12
	tagSize    = 16
	headSize   = LengthSize + nonceSize
	// SignatureSize is the size of a plaintext footer's signature.
	SignatureSize = nonceSize + tagSize
	// MaxOrdinal is the highest number of a row group, a column or a page.
	MaxOrdinal = math.MaxInt16
	// MaxPlain is the most that one module can hold.
	MaxPlain = math.MaxInt32 - headSize - tagSize
)

// ErrAuthentication means that a tag did not match.
var ErrAuthentication = corrupt.Mark(setting.Errorf("decryption failed: the key or the AAD prefix is wrong, "+
	"or the encrypted bytes were damaged, altered, moved or swapped; check %v and %v, and if they are right, %w",
	setting.KeyFile, setting.AADPrefix, corrupt.ErrRestore))

// ErrWrongKey is ErrAuthentication for a key that has opened nothing yet. It does not
// match corrupt.ErrRestore, since a salvage would need the key too.
var ErrWrongKey error = wrongKeyError{}

type wrongKeyError struct{}

func (wrongKeyError) Is(target error) bool {
	return target == ErrAuthentication || target == corrupt.Err
}

func (wrongKeyError) Error() string {
	return fmt.Sprintf("the key or the AAD prefix is wrong, or the footer was damaged or altered; "+
		"check %v and %v, and if they are right, restore the file from a backup", setting.KeyFile, setting.AADPrefix)
}

// Type is a kind of module.
type Type byte

// The module types. 8 and 9 are Bloom filters.
const (
	Footer Type = iota
	ColumnMetaData
	DataPage
	DictionaryPage
	DataPageHeader
	DictionaryPageHeader
	ColumnIndex
	OffsetIndex
	SelfReference Type = 10
)

// Place says where in its file a module belongs.
type Place struct {
	Type             Type
	RowGroup, Column int
	// Position is the ordinal of a data page, or the offset of a self-reference.
	Position int64
}

// Cipher is one key, applied to one file.
type Cipher struct {
	block    cipher.Block
	gcm      cipher.AEAD
	fileAAD  []byte
	ctrPages bool
}

// New returns a Cipher for the file whose AAD prefix and id make up fileAAD.
// ctrPages selects AES_GCM_CTR_V1.
func New(key, fileAAD []byte, ctrPages bool) (*Cipher, error) {
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, fmt.Errorf("a key has %d bytes, but must have 16, 24 or 32", len(key))
	}
	gcm, err := cipher.NewGCM(block)
	if err != nil {
		return nil, err
	}
	return &Cipher{block: block, gcm: gcm, fileAAD: fileAAD, ctrPages: ctrPages}, nil
}

// Authenticates reports whether modules of a type carry a tag.
func (c *Cipher) Authenticates(t Type) bool {
	return !c.ctrPages || t != DataPage && t != DictionaryPage && t != SelfReference
}

// Overhead is how much longer a module is than what it holds.
func (c *Cipher) Overhead(t Type) int {
	if c.Authenticates(t) {
		return headSize + tagSize
	}
	return headSize
}

func (c *Cipher) aad(at Place) []byte {
	aad := append(slices.Clip(c.fileAAD), byte(at.Type))
	if at.Type == Footer {
		return aad
	}
	aad = binary.LittleEndian.AppendUint16(aad, uint16(at.RowGroup))
	aad = binary.LittleEndian.AppendUint16(aad, uint16(at.Column))
	switch at.Type {
	case DataPage, DataPageHeader:
		return binary.LittleEndian.AppendUint16(aad, uint16(at.Position))
	case SelfReference:
		return binary.LittleEndian.AppendUint64(aad, uint64(at.Position))
	}
	return aad
}

func (c *Cipher) xorCounter(dst, src, nonce []byte) {
	var counter [aes.BlockSize]byte
	copy(counter[:], nonce)
	counter[aes.BlockSize-1] = 1
	cipher.NewCTR(c.block, counter[:]).XORKeyStream(dst, src)
}

// Encrypt returns a module that holds plain, at most MaxPlain bytes, under a fresh
// nonce.
func (c *Cipher) Encrypt(plain []byte, at Place) []byte {
	module := make([]byte, len(plain)+c.Overhead(at.Type))
	binary.LittleEndian.PutUint32(module, uint32(len(module)-LengthSize))
	nonce := module[LengthSize:headSize]
	rand.Read(nonce)
	if c.Authenticates(at.Type) {
		c.gcm.Seal(module[headSize:headSize], nonce, plain, c.aad(at))
	} else {
		c.xorCounter(module[headSize:], plain, nonce)
	}
	return module
}

// Size returns the size of the module that starts with these LengthSize bytes.
func Size(start []byte) int64 {
	return LengthSize + int64(binary.LittleEndian.Uint32(start))
}

// Decrypt decrypts a module in place, so its bytes are lost even if that fails.
func (c *Cipher) Decrypt(module []byte, at Place) ([]byte, error) {
	if len(module) < c.Overhead(at.Type) || Size(module) != int64(len(module)) {
		return nil, fmt.Errorf("an encrypted range of %d bytes states another length: %w", len(module), ErrAuthentication)
	}
	nonce, encrypted := module[LengthSize:headSize], module[headSize:]
	if !c.Authenticates(at.Type) {
		c.xorCounter(encrypted, encrypted, nonce)
		return encrypted, nil
	}
	plain, err := c.gcm.Open(encrypted[:0], nonce, encrypted, c.aad(at))
	if err != nil {
		return nil, ErrAuthentication
	}
	return plain, nil
}

// Sign returns the signature of a plaintext footer: the nonce and the tag that
// encrypting it would give.
func (c *Cipher) Sign(footer []byte) []byte {
	module := c.Encrypt(footer, Place{Type: Footer})
	return slices.Concat(module[LengthSize:headSize], module[len(module)-tagSize:])
}

// Verify checks the SignatureSize bytes that follow a plaintext footer.
func (c *Cipher) Verify(footer, signature []byte) error {
	encrypted := c.gcm.Seal(nil, signature[:nonceSize], footer, c.aad(Place{Type: Footer}))
	if subtle.ConstantTimeCompare(encrypted[len(footer):], signature[nonceSize:]) != 1 {
		return ErrAuthentication
	}
	return nil
}
