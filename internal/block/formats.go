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
	newEncoder := func(entropyCoding bool) (*zstd.Encoder, error) {
		return zstd.NewWriter(nil,
			zstd.WithEncoderLevel(zstd.EncoderLevelFromZstd(level)),
			zstd.WithWindowSize(chunk.MaxFrame),
			zstd.WithEncoderCRC(true),
			zstd.WithSingleSegment(true), // or a tiny frame would not state its size
			zstd.WithZeroFrames(true),
			zstd.WithAllLitEntropyCompression(entropyCoding),
			zstd.WithNoEntropyCompression(!entropyCoding),
		)
	}
	full, err := newEncoder(true)
	if err != nil {
		return nil, err
	}
	// On media, nearly all of the encoder's time goes on counting bytes, only to
	// find that no Huffman code pays. The search for repeats is cheap, and stays.
	repeatsOnly, err := newEncoder(false)
	if err != nil {
		return nil, err
	}
	f := &pieceFormat{
		longest:     fixedFrameSize,
		newEnvelope: func() envelope { return new(seekTableWriter) },
		encode: func(dst, piece []byte) []byte {
			if evenlySpread(piece) {
				return repeatsOnly.EncodeAll(piece, dst)
			}
			return full.EncodeAll(piece, dst)
		},
	}
	if contentDefined {
		f.longest, f.cut = chunk.MaxFrame, chunk.Frame
	}
	return f, nil
}

// evenlySpread reports whether a sample of data has over 7.7 bits of entropy in
// a byte, going by how often two of its bytes are equal.
func evenlySpread(data []byte) bool {
	const runs, runLength, sample = 64, 16, 64 * 16
	if len(data) < 4*sample {
		return false
	}
	var counts [256]uint16
	equalPairs := 0
	for i := range uint32(runs) {
		// Steps of the golden ratio fall in with no period that the data may have.
		at := uint64(i*0x9E3779B9) * uint64(len(data)-runLength) >> 32
		for _, b := range data[at : at+runLength] {
			equalPairs += int(counts[b])
			counts[b]++
		}
	}
	const inNoise = sample * (sample - 1) / 2 / 256
	return equalPairs < inNoise+inNoise/5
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
