package block

import (
	"bytes"
	"errors"
	"io"

	"github.com/andybalholm/brotli"
	"github.com/golang/snappy"
	"github.com/klauspost/compress/gzip"
	"github.com/pierrec/lz4/v4"

	"github.com/parquetfs/parquetfs/internal/corrupt"
)

var errPastLimit = errors.New("expands past the limit")

// Decompress decodes a whole block in memory. plain is its stated size, or
// Unknown; either way, memory is taken as the block proves to need it. The
// result for Uncompressed is stored itself.
func Decompress(codec Codec, stored []byte, plain int64) ([]byte, error) {
	s := Stored{Data: bytes.NewReader(stored), Size: int64(len(stored)), Codec: codec, Plain: plain}
	if err := s.check(); err != nil {
		return nil, err
	}
	if s.verbatim() {
		return stored, nil
	}
	if out, ok := decodeAtOnce(codec, stored, plain); ok {
		return out, nil
	}
	return decodeToMemory(s, MaxInMemory)
}

// decodeAtOnce is the fast path for a block whose stated size is modest. When
// it fails, the stream decoder finds the reason.
func decodeAtOnce(codec Codec, stored []byte, plain int64) (out []byte, ok bool) {
	if plain <= 0 || plain > min(max(maxPiece, 8*int64(len(stored))), int64(len(stored))*MaxExpansion, MaxInMemory) {
		return nil, false
	}
	switch codec {
	case Zstd:
		out = newPlain(plain)
		return out, decodeFrames(out, stored) == nil
	case Snappy:
		if n, err := snappy.DecodedLen(stored); err != nil || int64(n) != plain {
			return nil, false
		}
		out, err := snappy.Decode(newPlain(plain), stored)
		return out, err == nil
	case LZ4Raw:
		out = newPlain(plain)
		n, err := lz4.UncompressBlock(stored, out)
		return out, err == nil && n == len(out)
	}
	return nil, false
}

func decodeToMemory(s Stored, limit int64) ([]byte, error) {
	out := growingBuffer{expected: s.Plain}
	if err := decodeStream(&out, s, limit); err != nil {
		return nil, err
	}
	return out.bytes, nil
}

// growingBuffer is a buffer that grows with what is written, and ends up no larger
// than the expected size if that turns out to be true.
type growingBuffer struct {
	bytes    []byte
	expected int64
}

func (g *growingBuffer) Write(p []byte) (int, error) {
	if need := int64(len(g.bytes) + len(p)); need > int64(cap(g.bytes)) {
		room := max(need, 2*int64(len(g.bytes)))
		if g.expected >= need && g.expected <= 4*room {
			room = g.expected
		}
		g.bytes = append(make([]byte, 0, room), g.bytes...)
	}
	g.bytes = append(g.bytes, p...)
	return len(p), nil
}

// decodeStream decodes s to its end in bounded memory. If it fails, nothing that
// it wrote may be used.
func decodeStream(w io.Writer, s Stored, limit int64) error {
	out := limitedWriter{w: w, stated: s.Plain, limit: limit}
	if s.Plain > limit {
		return out.pastLimit()
	}
	reach := int64(fragmentSize)
	if s.Codec == Snappy {
		f, err := mapSnappy(s, 0)
		if err != nil {
			return err
		}
		reach = max(reach, f.reach)
	}
	in := newCursor(s)
	defer in.release()
	var err error
	switch s.Codec {
	case Snappy:
		err = streamSnappy(&out, in, reach)
	case Gzip:
		err = streamGzip(&out, in)
	case Brotli:
		_, err = io.Copy(&out, brotli.NewReader(in))
	case LZ4:
		err = streamLegacyLZ4(&out, in)
	case LZ4Raw:
		err = streamLZ4(&out, in)
	case Zstd:
		err = streamZstd(&out, in)
	}
	switch {
	case in.failure != nil:
		return in.failure
	case out.failure != nil:
		return out.failure
	case err != nil:
		return s.Codec.damaged(err)
	case in.offset() != s.Size:
		return s.Codec.damaged(errors.New("bytes follow its end"))
	}
	return s.checkPlain(out.count)
}

func streamGzip(w io.Writer, r io.Reader) error {
	members, err := gzip.NewReader(r)
	if err != nil {
		return err
	}
	_, err = io.Copy(w, members)
	return err
}

// limitedWriter counts plain bytes, and stops a decoder that gives too many.
type limitedWriter struct {
	w                    io.Writer
	count, stated, limit int64
	failure              error
}

func (m *limitedWriter) Write(p []byte) (int, error) {
	m.count += int64(len(p))
	switch {
	case m.failure != nil:
	case m.stated != Unknown && m.count > m.stated:
		m.failure = corrupt.Errorf("a block holds more than its stated %d bytes", m.stated)
	case m.count > m.limit:
		m.failure = m.pastLimit()
	default:
		_, m.failure = m.w.Write(p)
	}
	if m.failure != nil {
		return 0, m.failure
	}
	return len(p), nil
}

func (m *limitedWriter) pastLimit() error {
	return corrupt.Errorf("a block %w of %d bytes", errPastLimit, m.limit)
}
