// Package checksum reads and writes the "ALGORITHM:digest" of a FILE value.
//
// We write SHA-256, or for a file that is mostly holes SPARSE-SHA-256, whose cost is only
// that of the data. MD5, CRC32, CRC32C and ETAG from other writers are checked too. A
// checksum of any other algorithm is kept, and never fails.
package checksum

import (
	"crypto/md5"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"hash"
	"hash/crc32"
	"io"
	"slices"
	"strings"

	"github.com/parquetfs/parquetfs/internal/corrupt"
	"github.com/parquetfs/parquetfs/internal/setting"
	"github.com/parquetfs/parquetfs/internal/view"
)

const sha256Prefix = "SHA-256:"

// Append appends the checksum for a SHA-256.
func Append(out []byte, sum [sha256.Size]byte) []byte { return AppendDigest(out, sum[:]) }

// AppendDigest appends the checksum for the sum of a hash from New.
func AppendDigest(out, digest []byte) []byte {
	prefix := sha256Prefix
	if len(digest) == sparseSize {
		prefix = sparseAlgorithm + ":"
	}
	return hex.AppendEncode(append(out, prefix...), digest)
}

// SHA256 returns the SHA-256 in a checksum of ours, and zeros for any other. That of
// a sparse file is not of its bytes, so only whole checksums prove files equal.
func SHA256(checksum []byte) (sum [sha256.Size]byte) {
	if len(checksum) == len(sha256Prefix)+2*len(sum) {
		_, _ = hex.Decode(sum[:], checksum[len(sha256Prefix):])
	} else if digest, ok := sparseDigest(checksum); ok {
		copy(sum[:], digest[:])
	}
	return sum
}

// New returns the hash that content is stored with: SHA-256, unless it is a
// view.Sparse that is mostly holes. Either sum starts with a SHA-256.
func New(content io.ReaderAt, size int64) (hash.Hash, error) {
	var data int64
	for off := int64(0); off < size && 2*data < size; {
		start, end, err := view.Stretch(content, size, off)
		if err != nil {
			return nil, err
		}
		data, off = data+end-start, end
	}
	if 2*data < size {
		return newSparseHash(), nil
	}
	return sha256.New(), nil
}

// Of returns the checksum that content is stored with. It reads no holes.
func Of(content io.ReaderAt, size int64) (string, error) {
	h, err := New(content, size)
	if err == nil {
		err = feed(h, content, size)
	}
	if err != nil {
		return "", err
	}
	return string(AppendDigest(nil, h.Sum(nil))), nil
}

// feed reads all the data of content, and gives the content to h unless that is nil.
func feed(h hash.Hash, content io.ReaderAt, size int64) error {
	buffer := make([]byte, min(size, 256<<10))
	for off := int64(0); off < size; {
		start, end, err := view.Stretch(content, size, off)
		if err != nil {
			return err
		}
		if h != nil {
			WriteZeros(h, start-off)
		}
		for off = start; off < end; {
			part := buffer[:min(int64(len(buffer)), end-off)]
			if n, err := content.ReadAt(part, off); n < len(part) {
				if err == nil || errors.Is(err, io.EOF) {
					return io.ErrUnexpectedEOF
				}
				return err
			}
			off += int64(len(part))
			if h != nil {
				h.Write(part)
			}
		}
	}
	return nil
}

func hasher(checksum string) (h hash.Hash, digest string) {
	algorithm, digest, found := strings.Cut(checksum, ":")
	if !found {
		return nil, ""
	}
	switch strings.ToUpper(algorithm) {
	case "SHA-256":
		h = sha256.New()
	case sparseAlgorithm:
		h = newSparseHash()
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

// Comparable reports whether two checksums tell if their files are equal. A CRC is
// too short to prove that.
func Comparable(a, b string) bool {
	return slices.ContainsFunc([]string{sha256Prefix, sparseAlgorithm + ":", "MD5:"}, func(prefix string) bool {
		return strings.HasPrefix(a, prefix) && strings.HasPrefix(b, prefix)
	})
}

// ErrMismatch is what Verify returns for wrong bytes.
var ErrMismatch = corrupt.Mark(setting.Errorf("the value does not match its checksum, so it is damaged or has changed; "+
	"%w, or read it anyway with %v", corrupt.ErrRestore, setting.NoVerify))

// Verify reads size bytes, and compares them with a checksum if it is Known.
func Verify(data io.ReaderAt, size int64, checksum string) error {
	h, digest := hasher(checksum)
	if err := feed(h, data, size); err != nil {
		return err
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
		return corrupt.Errorf("the object's ETag is not the value's ETAG checksum, so it has changed since the table was written; "+
			"read it anyway with %v", setting.NoVerify)
	}
	return nil
}
