package block

import (
	"fmt"
	"io"
	"math"

	"github.com/parquetfs/parquetfs/internal/setting"
)

// Compressor writes blocks in one codec. Its output depends only on the input
// and the settings. It is safe for concurrent use.
type Compressor struct {
	codec   Codec
	maxSize int64
	// Exactly one of these is set.
	pieces *pieceFormat
	serial func(io.Writer) io.WriteCloser
}

// pieceFormat writes a block as pieces that are compressed independently.
type pieceFormat struct {
	longest int
	// cut returns the length of the piece that starts src, which holds at least
	// longest bytes or all that are left. If nil, pieces have a fixed size.
	cut func(src []byte) int
	// endsPiece, unless nil, says whether a piece should end with a value.
	endsPiece   func(value []byte) bool
	encode      func(dst, piece []byte) []byte
	newEnvelope func() envelope
}

// envelope is what a format puts around the pieces of one block.
type envelope interface {
	begin(dst []byte, size int64) []byte
	note(plain []byte, stored int)
	end(dst []byte) []byte
}

func (f *pieceFormat) next(src []byte) int {
	if f.cut == nil {
		return min(len(src), f.longest)
	}
	return f.cut(src)
}

// NewCompressor returns a Compressor. A nil level is the codec's default.
// contentDefined makes zstd frames end where the content says, not at a fixed
// size.
func NewCompressor(codec Codec, level *int, contentDefined bool) (*Compressor, error) {
	if err := codec.checkSupported(); err != nil {
		return nil, err
	}
	n, err := chooseLevel(codec, level)
	if err != nil {
		return nil, err
	}
	c := &Compressor{codec: codec}
	switch codec {
	case Zstd:
		c.maxSize, c.pieces = maxSeekableSize, zstdFormat(n, contentDefined)
	case Snappy:
		c.maxSize, c.pieces = math.MaxUint32, snappyFormat()
	case Gzip:
		c.maxSize, c.pieces = MaxStreamed, gzipFormat(n)
	case LZ4:
		c.maxSize, c.pieces = maxLZ4Size, hadoopFormat()
	case LZ4Raw:
		c.maxSize, c.serial = maxLZ4Size, newLZ4Writer
	case Brotli:
		c.maxSize, c.serial = ExpansionFloor, brotliWriters(n)
	default:
		c.maxSize, c.serial = math.MaxInt64, func(w io.Writer) io.WriteCloser { return nopCloser{w} }
	}
	return c, nil
}

func chooseLevel(codec Codec, level *int) (int, error) {
	var lowest, preset, highest int
	switch codec {
	case Zstd:
		lowest, preset, highest = 1, defaultZstdLevel, 22
	case Gzip:
		lowest, preset, highest = 1, 6, 9
	case Brotli:
		lowest, preset, highest = 0, 5, 11
	}
	switch {
	case level == nil:
		return preset, nil
	case highest == 0:
		return 0, fmt.Errorf("the codec %v has no levels; leave out %v, or choose zstd, gzip or brotli", codec, setting.Level)
	case *level < lowest || *level > highest:
		return 0, fmt.Errorf("%v is %d, but for %v it must be from %d to %d", setting.Level, *level, codec, lowest, highest)
	}
	return *level, nil
}

// MaxSize returns the length of the longest input that one block can hold.
func (c *Compressor) MaxSize() int64 { return c.maxSize }

// EndsPiece reports whether Append should be told where this value ends.
func (c *Compressor) EndsPiece(value []byte) bool {
	return c.pieces != nil && c.pieces.endsPiece != nil && c.pieces.endsPiece(value)
}

// Append appends the block for src to dst, working on the calling goroutine.
// src must not be longer than MaxSize. ends are ascending offsets in src, and a
// piece ends at the next of them if it can reach it.
func (c *Compressor) Append(dst, src []byte, ends ...int) []byte {
	if c.serial != nil {
		out := appender{dst}
		w := c.serial(&out)
		// These writers fail only when what they write to does.
		_, _ = w.Write(src)
		_ = w.Close()
		return out.bytes
	}
	envelope := c.pieces.newEnvelope()
	dst = envelope.begin(dst, int64(len(src)))
	// An empty input is one empty piece: decoders refuse a block with none.
	for at, first := 0, true; first || at < len(src); first = false {
		piece := src[at:]
		if len(ends) > 0 {
			piece = src[at:ends[0]]
		}
		if len(ends) == 0 || len(piece) > c.pieces.longest {
			piece = piece[:c.pieces.next(piece)]
		}
		before := len(dst)
		dst = c.pieces.encode(dst, piece)
		envelope.note(piece, len(dst)-before)
		at += len(piece)
		if len(ends) > 0 && at == ends[0] {
			ends = ends[1:]
		}
	}
	return envelope.end(dst)
}

type appender struct{ bytes []byte }

func (a *appender) Write(p []byte) (int, error) {
	a.bytes = append(a.bytes, p...)
	return len(p), nil
}

type nopCloser struct{ io.Writer }

func (nopCloser) Close() error { return nil }
