// Package checksum reads and writes the "ALGORITHM:digest" of a FILE value.
package checksum

import (
	"crypto/md5"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"hash"
	"hash/crc32"
	"io"
	"strings"

	"github.com/parquetfs/parquetfs/internal/corrupt"
)

const sha256Prefix = "SHA-256:"

// Append appends the checksum for a SHA-256.
func Append(out []byte, sum [sha256.Size]byte) []byte {
	return hex.AppendEncode(append(out, sha256Prefix...), sum[:])
}

// SHA256 reverses Append. It gives zeros for any other checksum.
func SHA256(checksum []byte) (sum [sha256.Size]byte) {
	if len(checksum) == len(sha256Prefix)+2*len(sum) {
		_, _ = hex.Decode(sum[:], checksum[len(sha256Prefix):])
	}
	return sum
}

func hasher(checksum string) (h hash.Hash, digest string) {
	algorithm, digest, found := strings.Cut(checksum, ":")
	if !found {
		return nil, ""
	}
	switch strings.ToUpper(algorithm) {
	case "SHA-256":
		h = sha256.New()
	case "MD5":
		h = md5.New()
	case "CRC32":
		h = crc32.NewIEEE()
	case "CRC32C":
		h = crc32.New(crc32.MakeTable(crc32.Castagnoli))
	}
	return h, digest
}

// Known reports whether Verify can check a checksum.
func Known(checksum string) bool {
	h, _ := hasher(checksum)
	return h != nil
}

// ErrMismatch is Verify's verdict on wrong bytes.
var ErrMismatch = corrupt.Errorf("the value does not match its checksum, so it is damaged or has changed; " +
	"fetch it again or restore it from a backup, save the rest with `parquetfs extract --salvage`, or read it anyway with --no-verify")

// Verify reads size bytes, and compares them with a checksum if it is Known.
func Verify(data io.ReaderAt, size int64, checksum string) error {
	h, digest := hasher(checksum)
	buffer := make([]byte, min(size, 256<<10))
	for offset := int64(0); offset < size; offset += int64(len(buffer)) {
		part := buffer[:min(int64(len(buffer)), size-offset)]
		if n, err := data.ReadAt(part, offset); n < len(part) {
			if errors.Is(err, io.EOF) {
				return io.ErrUnexpectedEOF
			}
			return err
		}
		if h != nil {
			h.Write(part)
		}
	}
	// A CRC is a number, and may have been printed without leading zeros.
	if h != nil && !strings.EqualFold(strings.TrimLeft(digest, "0"), strings.TrimLeft(hex.EncodeToString(h.Sum(nil)), "0")) {
		return ErrMismatch
	}
	return nil
}

// VerifyETag compares an ETAG checksum with an object's ETag, if there are both.
func VerifyETag(etag, checksum string) error {
	algorithm, stated, _ := strings.Cut(checksum, ":")
	bare := func(tag string) string { return strings.Trim(strings.TrimPrefix(tag, "W/"), `"`) }
	if etag != "" && strings.EqualFold(algorithm, "ETAG") && bare(stated) != bare(etag) {
		return corrupt.Errorf("the object's ETag is not the value's ETAG checksum, so it has changed since the table was written; " +
			"read it anyway with --no-verify")
	}
	return nil
}
