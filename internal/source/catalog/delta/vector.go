package delta

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"path"
	"strings"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/source/catalog/lake"
)

// vector says where a deletion vector is.
type vector struct {
	StorageType    string `json:"storageType"`
	PathOrInlineDv string `json:"pathOrInlineDv"`
	Offset         *int64 `json:"offset,omitempty"` // a remove must have it just as its add has
	SizeInBytes    int64  `json:"sizeInBytes"`
	Cardinality    int64  `json:"cardinality"`
}

type vectorKey struct {
	storageType, pathOrInline string
	offset                    int64
}

func (v *vector) key() vectorKey {
	return vectorKey{v.StorageType, v.PathOrInlineDv, *cmp.Or(v.Offset, new(int64))}
}

func (v *vector) reader(folder lake.Folder) func(*parquet.File) (*roaring64.Bitmap, error) {
	return func(stored *parquet.File) (*roaring64.Bitmap, error) {
		name := "the log's deletion vector for " + stored.Name()
		var location string
		var err error
		switch v.StorageType {
		case "i":
			deleted, err := v.inline(stored.Rows())
			if err != nil {
				return nil, lake.Damaged(name, err)
			}
			return deleted, nil
		case "u":
			location, err = v.relativePath()
			if err != nil {
				return nil, lake.Damaged(name, err)
			}
		case "p":
			location = decodePath(v.PathOrInlineDv, "./")
		default:
			return nil, lake.Unsupported("%s has the storage type %q", name, v.StorageType)
		}
		// A file of vectors starts with a byte for its version.
		return lake.ReadVector(folder, location, max(v.key().offset, 1), v.SizeInBytes+lake.VectorFrame, v.Cardinality, stored.Rows())
	}
}

func (v *vector) inline(rows int64) (*roaring64.Bitmap, error) {
	data, err := decodeZ85(v.PathOrInlineDv)
	if err != nil {
		return nil, err
	}
	if v.SizeInBytes < 0 || v.SizeInBytes > int64(len(data)) {
		return nil, fmt.Errorf("it has %d bytes, and should have %d", len(data), v.SizeInBytes)
	}
	return lake.ParseVector(data[:v.SizeInBytes], v.Cardinality, rows)
}

// relativePath reads a folder's name followed by a UUID.
func (v *vector) relativePath() (string, error) {
	const encodedUUID = 20
	at := len(v.PathOrInlineDv) - encodedUUID
	if at < 0 {
		return "", errors.New("its name is too short")
	}
	id, err := decodeZ85(v.PathOrInlineDv[at:])
	if err != nil {
		return "", err
	}
	return "./" + path.Join(v.PathOrInlineDv[:at], "deletion_vector_"+spellUUID(id)+".bin"), nil
}

const z85Digits = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#"

func decodeZ85(text string) (data []byte, err error) {
	for ; len(text) >= 5; text = text[5:] {
		var word uint64
		for i := range 5 {
			digit := strings.IndexByte(z85Digits, text[i])
			word = word*85 + uint64(digit)
			if digit < 0 || word > math.MaxUint32 {
				return nil, errors.New("it is not Z85")
			}
		}
		data = binary.BigEndian.AppendUint32(data, uint32(word))
	}
	if text != "" {
		return nil, errors.New("it is not Z85")
	}
	return data, nil
}
