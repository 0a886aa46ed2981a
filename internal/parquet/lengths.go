package parquet

import (
	"encoding/base64"
	"encoding/binary"
	"math"
	"slices"

	"github.com/parquetfs/parquetfs/internal/codec/format"
)

// Parquet stores a value's length only in its page. So a chunk of ours can have the
// lengths under a key of its own metadata, as varints in Base64: 0 for a null, and
// otherwise the length plus 1.
//
// They count only in a footer that matches our digest, and only beside size statistics
// that give their sum. Every release of parquetfs drops those statistics when it changes a
// chunk's pages, even one that copies the key without knowing it.
const lengthsKey = "parquetfs.lengths"

// leastAverageLength keeps the lengths to about a hundredth of a file.
const leastAverageLength = 256

// NullLength stands for the length of a null.
const NullLength = -1

// notedLengths is those of the open chunk.
type notedLengths struct {
	encoded    []byte
	count, sum int64
}

// NoteLength records the length of an entry of a byte array column, or [NullLength]. If it
// is called for each entry of a row group in turn, [Chunk.Lengths] can give them back.
func (c *ColumnWriter) NoteLength(length int64) {
	c.lengths.encoded = binary.AppendUvarint(c.lengths.encoded, uint64(length+1))
	c.lengths.count++
	c.lengths.sum += max(length, 0)
}

// storeLengths comes after whatever the chunk inherits.
func (c *ColumnWriter) storeLengths(meta *format.ColumnMetaData) {
	noted := c.lengths
	isNoted := noted.count == c.entries && noted.sum >= leastAverageLength*noted.count && c.writer.digests && c.cipher == nil
	if isNoted || meta.SizeStatistics == nil || c.cipher != nil {
		meta.KeyValues = slices.DeleteFunc(slices.Clone(meta.KeyValues), isLengths)
	}
	if isNoted {
		meta.KeyValues = append(meta.KeyValues, format.KeyValue{Key: lengthsKey, Value: new(base64.RawStdEncoding.EncodeToString(noted.encoded))})
		meta.SizeStatistics = &format.SizeStatistics{ValueBytes: &noted.sum}
	}
	if len(meta.KeyValues) == 0 {
		meta.KeyValues = nil
	}
}

func isLengths(pair format.KeyValue) bool { return pair.Key == lengthsKey }

// Lengths returns the length of each entry, or [NullLength], without reading a page. It
// returns nil unless they were noted when these very pages were written.
func (c *Chunk) Lengths() []int64 {
	i, statistics := slices.IndexFunc(c.meta.KeyValues, isLengths), c.meta.SizeStatistics
	if i < 0 || !c.file.HasDigests() || statistics == nil || statistics.ValueBytes == nil {
		return nil
	}
	encoded, err := base64.RawStdEncoding.DecodeString(deref(c.meta.KeyValues[i].Value))
	if err != nil {
		return nil
	}
	var lengths []int64
	var sum int64
	for len(encoded) > 0 {
		stored, width := binary.Uvarint(encoded)
		if width <= 0 || stored > math.MaxInt32 {
			return nil
		}
		lengths = append(lengths, int64(stored)-1)
		sum += max(int64(stored)-1, 0)
		encoded = encoded[width:]
	}
	if int64(len(lengths)) != c.meta.NumValues || sum != *statistics.ValueBytes {
		return nil
	}
	return lengths
}
