package parquet

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"

	"github.com/parquetfs/parquetfs/internal/codec/format"
	"github.com/parquetfs/parquetfs/internal/codec/thrift"
	"github.com/parquetfs/parquetfs/internal/corrupt"
)

// Parquet has no checksum for its footer or its page index, and one wrong bit
// there can serve a neighbour's bytes. So a file from NewWriter has digests of both
// in footer keys. Other engines copy keys while they change rows, so the keys
// count only when created_by is ours.
const (
	// createdBy has no release number, so that equal trees stay equal bytes.
	createdBy = "parquetfs version 1"
	// formatVersion is the newest. A file has it only if its writer has set formatKey so.
	formatVersion = 2

	formatKey = "parquetfs.format"
	// indexDigestKey holds, for each chunk in order, the first digestSize bytes
	// of the SHA-256 of its stored column index and then of its offset index.
	indexDigestKey = "parquetfs.digest.index"
	// footerDigestKey holds the SHA-256 of the plaintext footer with this
	// value's own digits all "0".
	footerDigestKey = "parquetfs.digest.footer"

	digestSize = 8
)

var blankDigest = strings.Repeat("0", 2*sha256.Size)

// HasDigests reports whether parquetfs wrote the file and its footer matches its digest.
// Its page index and page headers are then checked too, as they are read.
func (f *File) HasDigests() bool { return f.indexDigests != nil }

func (f *File) checkDigests(footer []byte) error {
	if name, _, _ := strings.Cut(f.CreatedBy(), " "); name != "parquetfs" {
		return nil
	}
	if version, err := strconv.Atoi(f.Value(formatKey)); err == nil && version > formatVersion {
		return fmt.Errorf("its %s is version %d, and this parquetfs reads up to version %d; upgrade parquetfs",
			formatKey, version, formatVersion)
	}
	stated := f.Value(footerDigestKey)
	at := bytes.LastIndex(footer, []byte(stated))
	if len(stated) != len(blankDigest) || footerDigest(footer, at) != stated {
		return corrupt.Errorf("the footer is damaged: it does not match its digest; %w", corrupt.ErrRestore)
	}
	digests, err := hex.DecodeString(f.Value(indexDigestKey))
	chunks := 0
	for _, group := range f.footer.RowGroups {
		chunks += len(group.Columns)
	}
	if err != nil || len(digests) != chunks*2*digestSize {
		return corrupt.Errorf("the footer lacks the digests of its page index")
	}
	f.indexDigests = append([]byte{}, digests...)
	return nil
}

// footerDigest hashes a footer whose own digest stands at a position.
func footerDigest(footer []byte, at int) string {
	h := sha256.New()
	h.Write(footer[:at])
	h.Write([]byte(blankDigest))
	h.Write(footer[at+len(blankDigest):])
	return hex.EncodeToString(h.Sum(nil))
}

func indexDigest(stored []byte) []byte {
	sum := sha256.Sum256(stored)
	return sum[:digestSize]
}

// marshalWithDigests encodes a footer with the digest keys after all others.
func marshalWithDigests(footer format.FileMetaData, indexDigests []byte) []byte {
	var pairs []format.KeyValue
	version := "1"
	for _, pair := range footer.KeyValues {
		if pair.Key == formatKey && deref(pair.Value) == strconv.Itoa(formatVersion) {
			version = *pair.Value
		}
		if pair.Key != formatKey && pair.Key != indexDigestKey && pair.Key != footerDigestKey {
			pairs = append(pairs, pair)
		}
	}
	footer.KeyValues = append(pairs,
		format.KeyValue{Key: formatKey, Value: &version},
		format.KeyValue{Key: indexDigestKey, Value: new(hex.EncodeToString(indexDigests))},
		format.KeyValue{Key: footerDigestKey, Value: new(blankDigest)})
	digest := footer.KeyValues[len(footer.KeyValues)-1].Value
	sum := sha256.Sum256(thrift.Marshal(&footer))
	*digest = hex.EncodeToString(sum[:])
	return thrift.Marshal(&footer)
}
