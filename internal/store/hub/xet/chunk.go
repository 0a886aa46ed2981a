package xet

import (
	"bufio"
	"context"
	"errors"
	"io"

	"github.com/parquetfs/parquetfs/internal/gear"
)

const (
	minChunk  = 8 << 10
	chunkBits = 16 // past the minimum, one ends once in 1<<chunkBits bytes
	maxChunk  = 128 << 10
)

// Chunk is a run of a file's bytes, whose ends depend only on those bytes.
type Chunk struct {
	Hash Hash
	Size int64
}

// NewChunk describes data as one chunk.
func NewChunk(data []byte) Chunk { return Chunk{Keyed(chunkKey, data), int64(len(data))} }

// IsIndexed reports whether the service can be asked about a chunk that does not
// start a file. It can about one in 1,024.
func (c Chunk) IsIndexed() bool { return c.Hash.divisibleBy(1024) }

func sizeOf(chunks []Chunk) (size int64) {
	for _, c := range chunks {
		size += c.Size
	}
	return size
}

// Split cuts a file into chunks.
func Split(ctx context.Context, file io.Reader) ([]Chunk, error) {
	buffered := bufio.NewReaderSize(file, 8*maxChunk)
	var chunks []Chunk
	for ctx.Err() == nil {
		ahead, err := buffered.Peek(maxChunk)
		if err != nil && !errors.Is(err, io.EOF) {
			return nil, err
		}
		if len(ahead) == 0 {
			return chunks, nil
		}
		length := chunkLength(ahead)
		chunks = append(chunks, NewChunk(ahead[:length]))
		_, _ = buffered.Discard(length)
	}
	return nil, ctx.Err()
}

// chunkLength is that of the first chunk of data, which has at most maxChunk bytes.
func chunkLength(data []byte) int {
	if len(data) <= minChunk {
		return len(data)
	}
	const first = minChunk - 1 // the first byte that may end a chunk
	hash := gearTable.Roll(0, data[minChunk-gear.Window:first])
	_, n, _ := gearTable.Find(hash, 1<<(64-chunkBits), data[first:])
	return first + n
}
