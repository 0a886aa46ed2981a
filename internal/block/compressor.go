package block

import (
	"fmt"
	"io"
	"math"
	"runtime"
	"sync"
	"sync/atomic"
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
		c.maxSize, c.serial = math.MaxInt64, func(w io.Writer) io.WriteCloser { return unclosed{w} }
	}
	return c, nil
}

func chooseLevel(codec Codec, level *int) (int, error) {
	var lowest, usual, highest int
	switch codec {
	case Zstd:
		lowest, usual, highest = 1, defaultZstdLevel, 22
	case Gzip:
		lowest, usual, highest = 1, 6, 9
	case Brotli:
		lowest, usual, highest = 0, 5, 11
	}
	switch {
	case level == nil:
		return usual, nil
	case highest == 0:
		return 0, fmt.Errorf("the codec %v has no levels; leave the level out, or choose zstd, gzip or brotli", codec)
	case *level < lowest || *level > highest:
		return 0, fmt.Errorf("%v has no level %d; choose one from %d to %d", codec, *level, lowest, highest)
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
		if at += len(piece); len(ends) > 0 && at == ends[0] {
			ends = ends[1:]
		}
	}
	return envelope.end(dst)
}

// Stream writes the block that Append would for the content of r, in bounded
// memory and, but for brotli and lz4_raw, on all cores. It reads r to its end,
// and fails unless that comes after exactly size bytes.
func (c *Compressor) Stream(w io.Writer, r io.Reader, size int64) (written int64, err error) {
	if size < 0 || size > c.maxSize {
		return 0, fmt.Errorf("a %v block cannot hold %d bytes, only up to %d; choose zstd", c.codec, size, c.maxSize)
	}
	out := &meter{w: w, stated: Unknown, limit: math.MaxInt64}
	in := &exactReader{r: r, size: size}
	if c.serial != nil {
		err = c.streamSerial(out, in)
	} else {
		err = c.pieces.stream(out, in)
	}
	return out.count, err
}

func (c *Compressor) streamSerial(w io.Writer, in *exactReader) error {
	buf := newScratch(batchSize)
	defer buf.release()
	encoder := c.serial(w)
	for first := true; first || !in.done(); first = false {
		n, err := in.fill(buf.bytes)
		if err != nil {
			return err
		}
		if _, err := encoder.Write(buf.bytes[:n]); err != nil {
			return err
		}
	}
	return encoder.Close()
}

// A stream is read in batches of pieces, each compressed by one goroutine.
const (
	batchSize  = 1 << 20 // at least any format's longest piece
	maxBatches = 16      // in flight, however many cores there are
)

type batch struct {
	plain, stored *scratch
	ends          []position // of its pieces
	encoded       sync.WaitGroup
}

func (f *pieceFormat) stream(w io.Writer, in *exactReader) error {
	envelope := f.newEnvelope()
	if _, err := w.Write(envelope.begin(nil, in.size)); err != nil {
		return err
	}
	queue := make(chan *batch, min(runtime.GOMAXPROCS(0)+2, maxBatches))
	var writer sync.WaitGroup
	var writeErr error
	var failed atomic.Bool
	writer.Go(func() {
		for b := range queue {
			b.encoded.Wait()
			if writeErr == nil {
				writeErr = b.write(w, envelope)
				failed.Store(writeErr != nil)
			}
			b.plain.release()
			b.stored.release()
		}
	})
	err := f.readBatches(queue, in, &failed)
	writer.Wait()
	switch {
	case err != nil:
		return err
	case writeErr != nil:
		return writeErr
	}
	_, err = w.Write(envelope.end(nil))
	return err
}

func (f *pieceFormat) readBatches(queue chan<- *batch, in *exactReader, stop *atomic.Bool) error {
	defer close(queue)
	var uncut []byte
	for first := true; first || !in.done() && !stop.Load(); first = false {
		b := &batch{plain: newScratch(batchSize), stored: newScratch(batchSize)}
		carried := copy(b.plain.bytes, uncut)
		n, err := in.fill(b.plain.bytes[carried:])
		if err != nil {
			return err
		}
		plain := b.plain.bytes[:carried+n]
		cut := 0
		for len(b.ends) == 0 || len(plain)-cut >= f.longest || in.done() && cut < len(plain) {
			cut += f.next(plain[cut:])
			b.ends = append(b.ends, position{plain: int64(cut)})
		}
		uncut = append(uncut[:0], plain[cut:]...)
		b.encoded.Go(func() { b.encode(f) })
		queue <- b
	}
	return nil
}

func (b *batch) encode(f *pieceFormat) {
	stored := b.stored.bytes[:0]
	var start int64
	for i, end := range b.ends {
		stored = f.encode(stored, b.plain.bytes[start:end.plain])
		b.ends[i].stored, start = int64(len(stored)), end.plain
	}
	b.stored.bytes = stored
}

func (b *batch) write(w io.Writer, envelope envelope) error {
	var start position
	for _, end := range b.ends {
		envelope.note(b.plain.bytes[start.plain:end.plain], int(end.stored-start.stored))
		start = end
	}
	_, err := w.Write(b.stored.bytes)
	return err
}

// exactReader reads an input that must hold exactly size bytes.
type exactReader struct {
	r          io.Reader
	size, read int64
}

func (e *exactReader) done() bool { return e.read == e.size }

// fill reads as much of what is left as fits in p. With the last of it, it
// reads on to the input's end, where a reader may report a late failure.
func (e *exactReader) fill(p []byte) (int, error) {
	p = p[:min(int64(len(p)), e.size-e.read)]
	var beyond [1]byte
	for rest := p; len(rest) > 0 || e.done(); {
		into := rest
		if e.done() {
			into = beyond[:]
		}
		n, err := e.r.Read(into)
		e.read += int64(n)
		switch {
		case err != nil && err != io.EOF:
			return 0, err
		case e.read > e.size:
			return 0, fmt.Errorf("the input holds more than the %d bytes expected", e.size)
		case err == io.EOF && !e.done():
			return 0, fmt.Errorf("the input ended after %d of %d bytes: %w", e.read, e.size, io.ErrUnexpectedEOF)
		case err == io.EOF:
			return len(p), nil
		}
		rest = rest[n:]
	}
	return len(p), nil
}

type appender struct{ bytes []byte }

func (a *appender) Write(p []byte) (int, error) {
	a.bytes = append(a.bytes, p...)
	return len(p), nil
}

type unclosed struct{ io.Writer }

func (unclosed) Close() error { return nil }
