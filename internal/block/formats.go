package block

import (
	"encoding/binary"
	"hash/crc32"
	"io"
	"slices"
	"sync"

	"github.com/andybalholm/brotli"
	"github.com/golang/snappy"
	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/zstd"

	"github.com/parquetfs/parquetfs/chunk"
)

const (
	fixedFrameSize = 64 << 10
	// maxSeekableSize keeps a seek table's length within its 32 bits.
	maxSeekableSize = 8 << 40
)

func zstdFormat(level int, contentDefined bool) (*pieceFormat, error) {
	encoder, err := zstd.NewWriter(nil,
		zstd.WithEncoderLevel(zstd.EncoderLevelFromZstd(level)),
		zstd.WithWindowSize(chunk.MaxFrame),
		zstd.WithEncoderCRC(true),
		zstd.WithSingleSegment(true), // or a tiny frame would not state its size
		zstd.WithZeroFrames(true),
		zstd.WithAllLitEntropyCompression(true),
	)
	if err != nil {
		return nil, err
	}
	f := &pieceFormat{
		longest:     fixedFrameSize,
		encode:      func(dst, piece []byte) []byte { return encoder.EncodeAll(piece, dst) },
		newEnvelope: func() envelope { return new(seekTableWriter) },
	}
	if contentDefined {
		f.longest, f.cut = chunk.MaxFrame, chunk.Frame
	}
	return f, nil
}

// bare is the envelope of a format that needs none.
type bare struct{}

func (bare) begin(dst []byte, _ int64) []byte { return dst }
func (bare) note([]byte, int)                 {}
func (bare) end(dst []byte) []byte            { return dst }

type snappyEnvelope struct{ bare }

func (snappyEnvelope) begin(dst []byte, size int64) []byte {
	return binary.AppendUvarint(dst, uint64(size))
}

func snappyFormat() *pieceFormat {
	return &pieceFormat{
		longest:     fragmentSize,
		newEnvelope: func() envelope { return snappyEnvelope{} },
		encode: func(dst, piece []byte) []byte {
			dst = slices.Grow(dst, snappy.MaxEncodedLen(len(piece)))
			encoded := snappy.Encode(dst[len(dst):cap(dst)], piece)
			_, sizeLength := binary.Uvarint(encoded)
			return append(dst, encoded[sizeLength:]...)
		},
	}
}

// gzipFormat writes one member, since parquet-java reads no further. Each piece
// is a run of deflate blocks that is flushed to a whole byte, so they join up.
func gzipFormat(level int) *pieceFormat {
	writers := &sync.Pool{New: func() any {
		w, _ := flate.NewWriter(nil, level) // fails only for a level out of range
		return w
	}}
	return &pieceFormat{
		longest:     batchSize,
		newEnvelope: func() envelope { return new(gzipEnvelope) },
		encode: func(dst, piece []byte) []byte {
			out := appender{dst}
			w := writers.Get().(*flate.Writer)
			w.Reset(&out)
			// An appender never fails.
			_, _ = w.Write(piece)
			_ = w.Flush()
			dst, out.bytes = out.bytes, nil
			writers.Put(w)
			return dst
		},
	}
}

type gzipEnvelope struct{ crc, size uint32 }

func (*gzipEnvelope) begin(dst []byte, _ int64) []byte {
	const deflate, unknownSystem = 8, 0xFF
	return append(dst, 0x1F, 0x8B, deflate, 0, 0, 0, 0, 0, 0, unknownSystem)
}

func (g *gzipEnvelope) note(plain []byte, _ int) {
	g.crc = crc32.Update(g.crc, crc32.IEEETable, plain)
	g.size += uint32(len(plain))
}

func (g *gzipEnvelope) end(dst []byte) []byte {
	dst = append(dst, 0x03, 0x00) // an empty final deflate block
	return binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint32(dst, g.crc), g.size)
}

func brotliWriters(level int) func(io.Writer) io.WriteCloser {
	return func(w io.Writer) io.WriteCloser { return inBatches{brotli.NewWriterLevel(w, level)} }
}

// inBatches hands an encoder its input as Stream does, for the output of some
// depends on where writes end.
type inBatches struct{ io.WriteCloser }

func (b inBatches) Write(p []byte) (int, error) {
	for part := range slices.Chunk(p, batchSize) {
		if _, err := b.WriteCloser.Write(part); err != nil {
			return 0, err
		}
	}
	return len(p), nil
}
