package block

import (
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/klauspost/compress/zstd"

	"github.com/parquetfs/parquetfs/internal/corrupt"
)

// frameDecoder decodes frames that are in memory, never past the capacity of
// the destination. It keeps nothing between calls but its buffers.
var frameDecoder = sync.OnceValues(func() (*zstd.Decoder, error) {
	return zstd.NewReader(nil, zstd.WithDecoderConcurrency(0), zstd.WithDecodeAllCapLimit(true))
})

// decodeFrames fills dst with exactly the content of src. It may write to all of
// the capacity of dst.
func decodeFrames(dst, src []byte) error {
	decoder, err := frameDecoder()
	if err != nil {
		return err
	}
	out, err := decoder.DecodeAll(src, dst[:0])
	switch {
	case errors.Is(err, zstd.ErrDecoderSizeExceeded):
		return fmt.Errorf("it holds more than its stated %d bytes", len(dst))
	case err != nil:
		return err
	case len(out) != len(dst):
		return fmt.Errorf("it holds %d bytes, but its stated size is %d", len(out), len(dst))
	case len(out) > 0 && &out[0] != &dst[0]:
		copy(dst, out)
	}
	return nil
}

// frameHeader is what the start of a frame promises. It promises nothing if it
// cannot be parsed.
type frameHeader struct {
	plain    int64 // or Unknown
	window   int64
	checksum bool
}

func parseFrameHeader(frame []byte) frameHeader {
	var h zstd.Header
	if h.Decode(frame) != nil {
		return frameHeader{plain: Unknown}
	}
	if h.Skippable {
		return frameHeader{}
	}
	parsed := frameHeader{plain: Unknown, window: int64(h.WindowSize), checksum: h.HasCheckSum}
	if h.HasFCS {
		parsed.plain = int64(min(h.FrameContentSize, 1<<62))
	}
	if h.SingleSegment {
		parsed.window = parsed.plain
	}
	return parsed
}

func readFrameHeader(s Stored, off int64) (frameHeader, error) {
	buf := make([]byte, min(zstd.HeaderMaxSize, s.Size-off))
	err := readFull(s.Data, buf, off)
	return parseFrameHeader(buf), err
}

// covers reports whether the frame's checksum covers this many plain bytes.
func (h frameHeader) covers(plain int64) bool { return h.checksum && h.plain == plain }

// frames is the seek map of a zstd block.
type frames struct {
	*seekTable
	data io.ReaderAt
	// checksummed is taken from the first frame, and demanded of all.
	checksummed bool
}

// framesOf returns nil unless r is a zstd Block with a seek map.
func framesOf(r io.ReaderAt) *frames {
	b, ok := r.(*seekable)
	if !ok {
		return nil
	}
	f, _ := b.pieces.(*frames)
	return f
}

func (p *Pool) openZstd(s Stored) (Block, error) {
	b, err := p.openFrames(s)
	if errors.Is(err, errNotSeekable) {
		return p.openUnseekable(s)
	}
	return b, err
}

func (p *Pool) openFrames(s Stored) (Block, error) {
	first, err := readFrameHeader(s, 0)
	if err != nil {
		return nil, err
	}
	newBlock := func(t *seekTable) *seekable {
		f := &frames{seekTable: t, data: s.Data, checksummed: first.checksum && first.plain != Unknown}
		return &seekable{pool: p, stored: s, pieces: f, size: t.end().plain, selfChecking: f.checksummed}
	}
	tail := make([]byte, min(s.Size, tailSize))
	if err := readFull(s.Data, tail, s.Size-int64(len(tail))); err != nil {
		return nil, err
	}
	table, err := readSeekTable(p.cache, s, tail)
	if err == nil && s.Plain == Unknown {
		err = table.eachFrame(func(frame piece) error { return confirmPlainSize(s, frame) })
	}
	if err == nil {
		return newBlock(table), nil
	}
	small := first.plain > 0 && plausibleFrame(s.Size, first.plain)
	if !errors.Is(err, errNotSeekable) || !small || s.checkPlain(first.plain) != nil {
		return nil, err
	}
	b := newBlock(oneFrame(s, first.plain))
	if s.Plain != Unknown {
		return b, nil
	}
	// Only decoding shows whether the first frame is all there is.
	_, err = b.load(piece{end: position{s.Size, first.plain}})
	if errors.Is(err, corrupt.Err) {
		err = errNotSeekable
	}
	if err != nil {
		return nil, err
	}
	return b, nil
}

// confirmPlainSize checks an entry of a seek table against the frame itself.
// With no total to add up to, a wrong entry would shift every later byte.
func confirmPlainSize(s Stored, frame piece) error {
	h, err := readFrameHeader(s, frame.start.stored)
	if err != nil || h.plain == frame.plainSize() {
		return err
	}
	// If the frame is sound, the table is wrong or cannot be confirmed. If the
	// frame is damaged, that explains the difference and spares the others.
	s.Data, s.Size = io.NewSectionReader(s.Data, frame.start.stored, frame.storedSize()), frame.storedSize()
	switch err := decodeStream(io.Discard, s, maxPiece); {
	case err == nil || errors.Is(err, errPastLimit):
		return errNotSeekable
	case errors.Is(err, corrupt.Err):
		return nil
	default:
		return err
	}
}

func (f *frames) decode(dst []byte, p piece) error {
	stored := newScratch(p.storedSize())
	defer stored.release()
	if err := readFull(f.data, stored.bytes, p.start.stored); err != nil {
		return err
	}
	err := decodeFrames(dst, stored.bytes)
	if err == nil && f.checksummed && !parseFrameHeader(stored.bytes).covers(p.plainSize()) {
		err = errors.New("it lacks the checksum that the first frame has")
	}
	if err != nil {
		return Zstd.damaged(fmt.Errorf("frame at byte %d: %w", p.start.stored, err))
	}
	return nil
}

// streamDecoders saves allocating a window for each of many small blocks.
var streamDecoders sync.Pool

func streamZstd(w io.Writer, c *cursor) (err error) {
	// Refuse an impossible size before a window is made for it.
	if err := c.peek(zstd.HeaderMaxSize); err != nil {
		return err
	}
	header := parseFrameHeader(c.ahead)
	if header.plain/MaxExpansion > c.size {
		return errors.New("a frame states a size that it is too short to hold")
	}
	decoder, ok := streamDecoders.Get().(*zstd.Decoder)
	if !ok {
		// With a concurrency of 1 a decoder starts no goroutine, so needs no Close.
		decoder, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(MaxWindow))
		if err != nil {
			return err
		}
	}
	if err := decoder.Reset(strictReader{c}); err != nil {
		return err
	}
	n, err := decoder.WriteTo(w)
	if errors.Is(err, zstd.ErrWindowSizeExceeded) && header.window > MaxWindow {
		return fmt.Errorf("a frame has a window of %d bytes, over the limit of %d MiB", header.window, MaxWindow>>20)
	}
	// A long stream may have filled a large window, which is not worth keeping.
	if err == nil && n <= decoderCost && decoder.Reset(nil) == nil {
		streamDecoders.Put(decoder)
	}
	return err
}

// strictReader fails a read that is only partly inside the block. The decoder asks
// for just what it needs, and would take a few stray bytes for a clean end.
type strictReader struct{ c *cursor }

func (e strictReader) Read(p []byte) (int, error) {
	if left := e.c.size - e.c.offset(); left > 0 && left < int64(len(p)) {
		return 0, errCutShort
	}
	return e.c.Read(p)
}
