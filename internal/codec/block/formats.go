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
	defaultZstdLevel = 3
	fixedFrameSize   = 64 << 10
	// maxSeekableSize keeps a seek table's length within its 32 bits.
	maxSeekableSize = 8 << 40
)

// zstdEncoders returns a function that encodes one frame. Each core tends to get
// the same encoder back, whose tables are then still in its cache.
func zstdEncoders(level int, entropyCoding bool) func(dst, piece []byte) []byte {
	encoders := &sync.Pool{New: func() any {
		encoder, _ := zstd.NewWriter(nil, // fails only for an option out of range
			zstd.WithEncoderConcurrency(1),
			zstd.WithWindowSize(chunk.MaxFrame), // before the level, so that a frame is one block
			zstd.WithEncoderLevel(zstd.EncoderLevelFromZstd(level)),
			zstd.WithEncoderCRC(true),
			zstd.WithSingleSegment(true), // or a tiny frame would not state its size
			zstd.WithZeroFrames(true),
			zstd.WithAllLitEntropyCompression(entropyCoding),
			zstd.WithNoEntropyCompression(!entropyCoding),
		)
		return encoder
	}}
	return func(dst, piece []byte) []byte {
		encoder := encoders.Get().(*zstd.Encoder)
		defer encoders.Put(encoder)
		return encoder.EncodeAll(piece, dst)
	}
}

func zstdFormat(level int, contentDefined bool) *pieceFormat {
	// On media, nearly all of the encoder's time goes on counting bytes, only to
	// find that no Huffman code pays. What repeats there is long, so unless a
	// high level was asked for, the quickest search finds it.
	mediaLevel := level
	if level <= defaultZstdLevel {
		mediaLevel = 1
	}
	full, repeatsOnly := zstdEncoders(level, true), zstdEncoders(mediaLevel, false)
	f := &pieceFormat{
		longest:     fixedFrameSize,
		newEnvelope: func() envelope { return new(seekTableWriter) },
		encode: func(dst, piece []byte) []byte {
			if looksRandom(piece) {
				return repeatsOnly(dst, piece)
			}
			return full(dst, piece)
		},
	}
	if contentDefined {
		f.longest, f.cut = chunk.MaxFrame, chunk.Frame
		// Media gains nothing from sharing a frame, and is read faster without.
		f.endsPiece = func(value []byte) bool { return len(value) >= minRawFrame && looksRandom(value) }
	}
	return f
}

// looksRandom reports whether a sample of data has over 7.7 bits of entropy in
// a byte, going by how often two of its bytes are equal. Padding does not count.
func looksRandom(data []byte) bool {
	const runs, runLength = 64, 16
	if len(data) < 4*runs*runLength {
		return false
	}
	var counts [256]uint16
	sample, equalPairs := 0, 0
	// Text passes the limit of a whole sample after a few runs.
	for i := uint32(0); i < runs && equalPairs < pairLimit(runs*runLength); i++ {
		// Steps of the golden ratio fall in with no period that the data may have.
		at := uint64(i*0x9E3779B9) * uint64(len(data)-runLength) >> 32
		run := data[at : at+runLength]
		if isPadding(run) || isPadding(run[runLength-4:]) {
			continue
		}
		sample += runLength
		for _, b := range run {
			equalPairs += int(counts[b])
			counts[b]++
		}
	}
	return sample >= runs*runLength/4 && equalPairs < pairLimit(sample)
}

// pairLimit is a fifth more than the equal pairs among so many bytes of noise.
func pairLimit(sample int) int {
	inNoise := sample * (sample - 1) / 2 / 256
	return inNoise + inNoise/5
}

// isPadding reports whether b starts with four equal bytes.
func isPadding(b []byte) bool { return binary.LittleEndian.Uint32(b) == uint32(b[0])*0x01010101 }

// noEnvelope is the envelope of a format that needs none.
type noEnvelope struct{}

func (noEnvelope) begin(dst []byte, _ int64) []byte { return dst }
func (noEnvelope) note([]byte, int)                 {}
func (noEnvelope) end(dst []byte) []byte            { return dst }

type snappyEnvelope struct{ noEnvelope }

func (snappyEnvelope) begin(dst []byte, size int64) []byte {
	return binary.AppendUvarint(dst, uint64(size))
}

func snappyFormat() *pieceFormat {
	return &pieceFormat{
		longest:     fragmentSize,
		newEnvelope: func() envelope { return snappyEnvelope{} },
		encode:      appendFragment,
	}
}

// appendFragment appends the snappy elements for at most fragmentSize bytes.
func appendFragment(dst, plain []byte) []byte {
	dst = slices.Grow(dst, snappy.MaxEncodedLen(len(plain)))
	encoded := snappy.Encode(dst[len(dst):cap(dst)], plain)
	_, sizeLength := binary.Uvarint(encoded)
	return append(dst, encoded[sizeLength:]...)
}

// appendLiteral is appendFragment without compression.
func appendLiteral(dst, plain []byte) []byte {
	const oneByteLength, twoByteLength = 60, 61
	switch n := len(plain) - 1; {
	case n < 0:
	case n < oneByteLength:
		dst = append(dst, byte(n<<2))
	case n < 1<<8:
		dst = append(dst, oneByteLength<<2, byte(n))
	default:
		dst = binary.LittleEndian.AppendUint16(append(dst, twoByteLength<<2), uint16(n))
	}
	return append(dst, plain...)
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
	return func(w io.Writer) io.WriteCloser { return batchWriter{brotli.NewWriterLevel(w, level)} }
}

// batchWriter hands an encoder its input as Stream does, for the output of some
// depends on where writes end.
type batchWriter struct{ io.WriteCloser }

func (b batchWriter) Write(p []byte) (int, error) {
	for part := range slices.Chunk(p, batchSize) {
		if _, err := b.WriteCloser.Write(part); err != nil {
			return 0, err
		}
	}
	return len(p), nil
}
